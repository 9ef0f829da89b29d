ck_tile_add_host_test(test_ck_tile_numeric SOURCES numeric.cpp)
ck_tile_add_device_test(test_ck_tile_convert SOURCES convert.cpp convert_kernels.hip)
ck_tile_add_codegen_test(test_ck_tile_convert_codegen SOURCE convert_codegen.hip
                         TARGETS gfx942 gfx950 sm_90a)
ck_tile_add_compile_fail_test(test_ck_tile_tf32_is_not_a_value SOURCE compile_fail/misuse.hip
                              DEFINES CONVERT_TO_TF32 MESSAGE "use round_to_tf32")
ck_tile_add_compile_fail_test(test_ck_tile_fp8_has_no_infinity SOURCE compile_fail/misuse.hip
                              DEFINES FP8_INFINITY MESSAGE "this format has no infinity")
