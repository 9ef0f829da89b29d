# Installed in PREFIX/share/cmake/ck_tile. It finds the headers from there, so PREFIX can move.
if(CMAKE_VERSION VERSION_LESS 3.22)
  set(ck_tile_FOUND FALSE)
  set(ck_tile_NOT_FOUND_MESSAGE "ck_tile needs CMake 3.22 or later")
  return()
endif()

include("${CMAKE_CURRENT_LIST_DIR}/ck_tile-functions.cmake")
get_filename_component(ck_tile_INCLUDE_DIR "${CMAKE_CURRENT_LIST_DIR}/../../../include" ABSOLUTE)
if(NOT TARGET ck_tile::ck_tile)
  add_library(ck_tile::ck_tile INTERFACE IMPORTED)
  _ck_tile_describe_library(ck_tile::ck_tile "${ck_tile_INCLUDE_DIR}")
  # As system headers they would lose to an installed ROCm's own include/ck_tile.
  set_target_properties(ck_tile::ck_tile PROPERTIES SYSTEM OFF)
  # That is not enough where the folder is a system one anyway, as /usr/local/include is, or before
  # CMake 3.25. So they are also given by a path that is no other package's.
  get_filename_component(_ck_tile_link "${CMAKE_CURRENT_LIST_DIR}/../../ck_tile/include" ABSOLUTE)
  target_compile_options(ck_tile::ck_tile INTERFACE "-I${_ck_tile_link}")
  unset(_ck_tile_link)
endif()
