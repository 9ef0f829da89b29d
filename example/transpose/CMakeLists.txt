ck_tile_add_example(transpose SOURCES transpose.hip)
