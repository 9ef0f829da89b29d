# Turns GPU_TARGETS into languages and flags. Sets:
#   CK_TILE_TARGETS        the targets, without feature suffixes such as :xnack-
#   CK_TILE_CHIPS          every target that can be asked for
#   CK_TILE_FAMILY_<chip>  the family of each of those
#   CK_TILE_GPU_LANGUAGE   HIP or CUDA
#   ck_tile_options        an interface target with what all of our own programs are built with

_ck_tile_read_chips("${PROJECT_SOURCE_DIR}/include" CK_TILE_CHIPS families)
foreach(chip family IN ZIP_LISTS CK_TILE_CHIPS families)
  set(CK_TILE_FAMILY_${chip} ${family})
endforeach()
string(REGEX REPLACE "[, ]+" ";" GPU_TARGETS "${GPU_TARGETS}")
list(TRANSFORM GPU_TARGETS REPLACE ":.*" "" OUTPUT_VARIABLE CK_TILE_TARGETS)
list(REMOVE_DUPLICATES CK_TILE_TARGETS)
foreach(name IN LISTS CK_TILE_TARGETS)
  if(NOT name IN_LIST CK_TILE_CHIPS)
    list(JOIN CK_TILE_CHIPS ", " choices)
    message(FATAL_ERROR "GPU_TARGETS names '${name}'; the targets are ${choices}")
  endif()
endforeach()

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Debug, Release, RelWithDebInfo or MinSizeRel" FORCE)
endif()
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_HIP_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

add_library(ck_tile_options INTERFACE)
target_link_libraries(ck_tile_options INTERFACE ck_tile::ck_tile)
target_compile_options(ck_tile_options INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX,HIP>:-Wall;-Wextra;-Wno-missing-field-initializers>")
if(CK_TILE_WERROR AND CMAKE_VERSION VERSION_LESS 3.24)
  message(FATAL_ERROR "CK_TILE_WERROR needs CMake 3.24 or later, which `pip install cmake` gives")
endif()
set(CMAKE_COMPILE_WARNING_AS_ERROR ${CK_TILE_WERROR})

if(CK_TILE_TARGETS STREQUAL "sm_90a")
  set(CK_TILE_GPU_LANGUAGE CUDA)
  set(CMAKE_CUDA_ARCHITECTURES 90a-real)
  enable_language(CXX CUDA) # takes the launcher from the environment, unless one is set
  list(PREPEND CMAKE_CUDA_COMPILER_LAUNCHER "${PROJECT_SOURCE_DIR}/script/strict_nvcc.sh")
  find_package(CUDAToolkit REQUIRED)
  target_link_libraries(ck_tile_options INTERFACE CUDA::cudart_static)
elseif("sm_90a" IN_LIST CK_TILE_TARGETS)
  message(FATAL_ERROR "sm_90a is built by nvcc, so it needs a build tree of its own")
else()
  set(CK_TILE_GPU_LANGUAGE HIP)
  set(CMAKE_HIP_ARCHITECTURES ${GPU_TARGETS})
  if(NOT CMAKE_HIP_COMPILER AND NOT DEFINED ENV{HIPCXX})
    include("${PROJECT_SOURCE_DIR}/build/toolchain.cmake" OPTIONAL) # from script/setup.sh
  endif()
  enable_language(CXX HIP)
  if(CMAKE_CXX_COMPILER MATCHES "hipcc$") # It would compile plain C++ for a GPU of its own choice.
    target_compile_options(ck_tile_options INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:-xc++>")
  endif()
  # Plain C++ files call the runtime too.
  find_library(CK_TILE_HIP_RUNTIME amdhip64 HINTS "${CMAKE_HIP_COMPILER_ROCM_ROOT}/lib" REQUIRED)
  target_include_directories(ck_tile_options SYSTEM INTERFACE
                             "${CMAKE_HIP_COMPILER_ROCM_ROOT}/include")
  target_link_libraries(ck_tile_options INTERFACE "${CK_TILE_HIP_RUNTIME}")
endif()
