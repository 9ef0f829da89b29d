if(SKBUILD) # `pip install example/pytorch`, which needs the attention kernels and no program
  add_subdirectory(pytorch)
else()
  ck_tile_add_subdirectories()
endif()
