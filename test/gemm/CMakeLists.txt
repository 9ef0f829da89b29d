ck_tile_add_host_test(test_ck_tile_gemm_plan SOURCES plan_test.cpp)
ck_tile_add_device_test(test_ck_tile_gemm_universal
  SOURCES sweep_test.cpp field_test.cpp custom_test.cpp custom_kernels.hip
  LIBRARIES ck_tile_gemm_instances ck_tile_gemm_harness ${CMAKE_DL_LIBS})
