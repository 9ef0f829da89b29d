# A user's project. It finds an installed ck_tile, or fetches the repository named by CK_TILE_GIT.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES ${LANGUAGE})

if(CK_TILE_GIT)
  include(FetchContent)
  FetchContent_Declare(ck_tile GIT_REPOSITORY "${CK_TILE_GIT}" GIT_TAG main)
  FetchContent_MakeAvailable(ck_tile)
else()
  find_package(ck_tile ${WANTED_VERSION} REQUIRED)
endif()

add_executable(program ${SOURCE})
set_source_files_properties(${SOURCE} PROPERTIES LANGUAGE ${LANGUAGE})
target_link_libraries(program PRIVATE ck_tile::ck_tile)

if(EMULATED_ARCH)
  enable_testing()
  ck_tile_add_emulator_test(NAME program ARCH ${EMULATED_ARCH} COMMAND program)
endif()
