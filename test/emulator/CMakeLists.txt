# Tests of ck-emu itself. They always run on it, even beside a real GPU.
if(NOT CK_TILE_EMULATOR OR NOT CK_TILE_GPU_LANGUAGE STREQUAL "HIP")
  return()
endif()
ck_tile_add_subdirectories()
