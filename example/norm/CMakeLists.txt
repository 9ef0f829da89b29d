ck_tile_add_library(ck_tile_norm_harness SOURCES harness.cpp LIBRARIES ck_tile_example_common)
ck_tile_add_example(norm SOURCES main.cpp LIBRARIES ck_tile_norm_instances ck_tile_norm_harness)
# The kernels do the work that is timed, and these files are slow to optimise.
set_source_files_properties(harness.cpp PROPERTIES COMPILE_OPTIONS -Og)
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
