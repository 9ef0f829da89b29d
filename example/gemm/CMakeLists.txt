if(CK_TILE_INSTANCES STREQUAL "all")
  set(groups bf16_pipelines bf16_layouts fp16 fp8 bf8_and_int8 fp32_and_tf32)
else()
  set(groups ${CK_TILE_INSTANCES})
endif()
list(TRANSFORM groups REPLACE ".+" "instances/\\0.hip" OUTPUT_VARIABLE sources)
list(TRANSFORM groups PREPEND collect_)
list(JOIN groups , groups)
set_source_files_properties(instances/prebuilt.cpp PROPERTIES
                            COMPILE_DEFINITIONS "GEMM_EXAMPLE_GROUPS=${groups}")

ck_tile_add_library(ck_tile_gemm_instances SOURCES instances/prebuilt.cpp ${sources})
ck_tile_add_library(ck_tile_gemm_harness SOURCES device_matrix.cpp harness.cpp
                    LIBRARIES ck_tile_example_common)
ck_tile_add_example(gemm_universal
  SOURCES main.cpp files.cpp options.cpp timing.cpp device_reference.hip
  LIBRARIES ck_tile_gemm_instances ck_tile_gemm_harness)
set_target_properties(ck_tile_gemm_instances PROPERTIES POSITION_INDEPENDENT_CODE ON)
