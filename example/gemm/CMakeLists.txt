ck_tile_add_library(ck_tile_gemm_harness SOURCES checkpoint.cpp device_matrix.cpp harness.cpp quantized.cpp
                    LIBRARIES ck_tile_example_common ck_tile_prebuilt)
ck_tile_add_example(gemm_universal
  SOURCES main.cpp files.cpp formats.cpp options.cpp timing.cpp device_reference.hip
  LIBRARIES ck_tile_gemm_instances ck_tile_four_bit_instances ck_tile_gemm_harness)
