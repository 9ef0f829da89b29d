cmake_minimum_required(VERSION 3.22...3.25)
project(ck_tile VERSION 0.1.0 LANGUAGES NONE
        DESCRIPTION "Tile programming for AMD GPUs, with an sm_90a back end")

include(cmake/ck_tile-functions.cmake)
add_library(ck_tile INTERFACE)
add_library(ck_tile::ck_tile ALIAS ck_tile)
_ck_tile_describe_library(ck_tile "${PROJECT_SOURCE_DIR}/include")

# As a dependency, the library is all there is.
if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

set(GPU_TARGETS "" CACHE STRING "AMD targets, or sm_90a, to build the examples and tests for")
set(CK_TILE_INSTANCES all CACHE STRING "Which kernel instances to build: all, smoke or demo")
set_property(CACHE CK_TILE_INSTANCES PROPERTY STRINGS all smoke demo)
set(CK_TILE_LANE_TABLES "" CACHE PATH "Folder of matrix lane tables to check the tests' digests against")
option(BUILD_TESTING "Build the tests" ON)
option(CK_TILE_HOST_TESTS "Include the tests that are the same for every target" ON)
option(CK_TILE_WERROR "Treat compiler warnings as errors" OFF)
option(CK_TILE_INSTALL_EMULATOR "Install ck-emu with the headers" OFF)
find_program(CK_TILE_EMULATOR ck-emu HINTS "${PROJECT_SOURCE_DIR}/build/emulator/bin")

include(cmake/install.cmake)
include(python/find_gpu.cmake)

if(NOT GPU_TARGETS)
  message(STATUS "GPU_TARGETS is empty: the headers can be installed, and nothing is built")
  return()
endif()
if(NOT CK_TILE_INSTANCES MATCHES "^(all|smoke|demo)$")
  message(FATAL_ERROR "CK_TILE_INSTANCES is '${CK_TILE_INSTANCES}'; it must be all, smoke or demo")
endif()

include(cmake/languages.cmake)
include(cmake/programs.cmake)
add_subdirectory(instances)
add_subdirectory(python)
if(NOT SKBUILD) # `pip install` needs no program
  add_subdirectory(example)
endif()
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(test)
endif()
