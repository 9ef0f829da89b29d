ck_tile_add_example(softmax SOURCES softmax.hip)
