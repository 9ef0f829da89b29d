ck_tile_add_device_test(test_ck_tile_moe SOURCES moe.cpp LIBRARIES ck_tile_moe_harness)
ck_tile_add_program_test(test_ck_tile_moe_example ONCE OUTPUT "valid:y"
  COMMAND tile_example_moe -tokens=9 -hidden=64 -intermediate=24 -held=5 -activation=gpt_oss -bias=1)
ck_tile_add_program_test(test_ck_tile_moe_mxfp4_example ONCE OUTPUT "valid:y"
  COMMAND tile_example_moe -quant=mxfp4 -tokens=3 -hidden=96 -intermediate=32 -activation=gpt_oss -interleaved=1 -bias=1)

if(CK_TILE_GPU_LANGUAGE STREQUAL "HIP")
  ck_tile_add_test(test_ck_tile_moe_no_scratch DEPENDS ck_tile_moe_kernels
    COMMAND python3 "${PROJECT_SOURCE_DIR}/test/support/no_scratch.py" ${CMAKE_HIP_COMPILER_VERSION}
            $<TARGET_FILE:ck_tile_moe_kernels>)
endif()
