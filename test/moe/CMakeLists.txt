ck_tile_add_device_test(test_ck_tile_moe SOURCES moe.cpp LIBRARIES ck_tile_moe_harness ARGS --gtest_filter=-*AGraph*)
ck_tile_add_program_test(test_ck_tile_moe_example ONCE OUTPUT "valid:y"
  COMMAND tile_example_moe -tokens=9 -hidden=64 -intermediate=24 -held=5 -activation=gpt_oss -bias=1)
ck_tile_add_program_test(test_ck_tile_moe_mxfp4_example ONCE OUTPUT "valid:y"
  COMMAND tile_example_moe -quant=mxfp4 -tokens=3 -hidden=96 -intermediate=32 -activation=gpt_oss -interleaved=1 -bias=1)

list(APPEND REGRESSION_TESTS test_ck_tile_moe_fp8 test_ck_tile_moe_fp8_example)
ck_tile_add_device_test(test_ck_tile_moe_fp8 SOURCES moe.cpp fp8_kernels.hip LIBRARIES ck_tile_moe_harness
                        ARGS --gtest_filter=*Quantised*:*AGraph*)
if(CK_TILE_INSTANCES STREQUAL "all")
  ck_tile_add_program_test(test_ck_tile_moe_fp8_example OUTPUT "valid:y"
    COMMAND tile_example_moe -quant=fp8_block -tokens=5 -hidden=160 -intermediate=144 -experts=3 -bias=1)
endif()

if(CK_TILE_GPU_LANGUAGE STREQUAL "HIP")
  ck_tile_add_test(test_ck_tile_moe_no_scratch DEPENDS ck_tile_moe_kernels
    COMMAND python3 "${PROJECT_SOURCE_DIR}/test/support/no_scratch.py" ${CMAKE_HIP_COMPILER_VERSION}
            $<TARGET_FILE:ck_tile_moe_kernels>)
endif()
