# These names are the same on every target, so one is enough.
list(GET CK_TILE_TARGETS 0 target)
ck_tile_add_example(porting_names SOURCES names.hip TARGETS ${target})
set_target_properties(tile_example_porting_names PROPERTIES EXCLUDE_FROM_ALL ON)
ck_tile_add_program_test(test_ck_tile_porting_names TARGETS ${target} OUTPUT "^right on (gfx|sm_)"
                         COMMAND tile_example_porting_names)
