if(CK_TILE_INSTANCES STREQUAL "all")
  set(sources bf16_pipelines bf16_layouts fp16 fp8 bf8_and_int8 fp32_and_tf32 grouped scaled)
else()
  set(sources ${CK_TILE_INSTANCES})
endif()
list(TRANSFORM sources APPEND .hip)

add_library(ck_tile_gemm_instances INTERFACE)
ck_tile_add_prebuilt(ck_tile_gemm_instances ck_tile_gemm_kernels ${sources})
