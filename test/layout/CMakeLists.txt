# These mappings are those of every target, whichever is compiled.
list(GET CK_TILE_TARGETS 0 first_target)
ck_tile_add_host_test(test_ck_tile_layout SOURCES layout.cpp mappings.hip TARGETS ${first_target})
