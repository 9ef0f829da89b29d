find_package(Threads REQUIRED)
# Only the loops over elements and the reference's repay optimising further.
set(set_up block_lists buffers case files flags hard_values inputs program run sizes tune)
list(TRANSFORM set_up REPLACE ".+" "harness/\\0.cpp")
set_source_files_properties(${set_up} PROPERTIES COMPILE_OPTIONS -O1)
ck_tile_add_library(ck_tile_fmha_harness SOURCES ${set_up} harness/device_tensor.cpp harness/judge.cpp
                    LIBRARIES ck_tile_example_common ck_tile_prebuilt Threads::Threads)
get_property(completeness GLOBAL PROPERTY CK_TILE_FMHA_COMPLETENESS)
target_compile_definitions(ck_tile_fmha_harness INTERFACE ${completeness})

ck_tile_add_example(fmha_fwd SOURCES main.cpp DEFINES FMHA_PASS=forward
  LIBRARIES ck_tile_fmha_harness ck_tile_fmha_fwd_instances)
ck_tile_add_example(fmha_bwd SOURCES main.cpp DEFINES FMHA_PASS=backward
  LIBRARIES ck_tile_fmha_harness ck_tile_fmha_fwd_instances ck_tile_fmha_bwd_instances)
