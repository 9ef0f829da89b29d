ck_tile_add_library(ck_tile_moe_harness SOURCES harness.cpp
                    LIBRARIES ck_tile_moe_instances ck_tile_four_bit_instances ck_tile_gemm_harness)
ck_tile_add_example(moe SOURCES main.cpp LIBRARIES ck_tile_moe_harness)
if(CK_TILE_INSTANCES STREQUAL "all")
  # The fp8 experts are compiled with their grouped products.
  target_link_libraries(tile_example_moe PRIVATE ck_tile_gemm_instances)
endif()
