if(CK_TILE_GPU_LANGUAGE STREQUAL "HIP")
  ck_tile_add_example(probes SOURCES probes.hip)
endif()
