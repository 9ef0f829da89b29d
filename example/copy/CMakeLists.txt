ck_tile_add_example(copy SOURCES copy.hip)
