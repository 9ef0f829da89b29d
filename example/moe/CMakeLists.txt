ck_tile_add_library(ck_tile_moe_harness SOURCES harness.cpp
                    LIBRARIES ck_tile_moe_instances ck_tile_four_bit_instances ck_tile_gemm_harness)
ck_tile_add_example(moe SOURCES main.cpp LIBRARIES ck_tile_moe_harness)
