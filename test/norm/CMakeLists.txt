# Without a GPU nothing runs sm_90a, so its smoke build compiles only the kernels.
if(CK_TILE_GPU_LANGUAGE STREQUAL "CUDA" AND CK_TILE_INSTANCES STREQUAL "smoke")
  list(APPEND REGRESSION_TESTS test_ck_tile_norm)
  set_target_properties(tile_example_norm PROPERTIES EXCLUDE_FROM_ALL ON)
  add_dependencies(smoke_programs ck_tile_norm_kernels)
endif()

ck_tile_add_device_test(test_ck_tile_norm SOURCES norm_test.cpp
                        LIBRARIES ck_tile_norm_instances ck_tile_norm_harness
                        ARGS --gtest_filter=-Long*)
set_source_files_properties(norm_test.cpp PROPERTIES COMPILE_OPTIONS -O0)
ck_tile_add_program_test(test_ck_tile_norm_long COMMAND test_ck_tile_norm --gtest_filter=Long*)
ck_tile_add_program_test(test_ck_tile_norm_example ONCE OUTPUT "^valid:y"
  COMMAND tile_example_norm -m=9 -n=320 -residual=1 -quant=fp4 -scaling=mx)

if(CK_TILE_GPU_LANGUAGE STREQUAL "HIP")
  ck_tile_add_test(test_ck_tile_norm_no_scratch DEPENDS ck_tile_norm_kernels
    COMMAND python3 "${PROJECT_SOURCE_DIR}/test/support/no_scratch.py" ${CMAKE_HIP_COMPILER_VERSION}
            $<TARGET_FILE:ck_tile_norm_kernels>)
endif()
