if(CK_TILE_INSTANCES STREQUAL "all")
  set(sources bf16.hip fp16.hip fp32.hip)
else()
  set(sources smoke.hip)
endif()

add_library(ck_tile_norm_instances INTERFACE)
ck_tile_add_prebuilt(ck_tile_norm_instances ck_tile_norm_kernels ${sources})
