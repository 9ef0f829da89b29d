# The extension module ck_tile._native. `pip install` builds it, and so does the target
# ck_tile_python, after which PYTHONPATH=<build tree>/python finds both packages.
set(CK_TILE_PYTHON python3 CACHE STRING "The Python, with nanobind, to build the package for")
if(NOT SKBUILD)
  find_program(Python_EXECUTABLE "${CK_TILE_PYTHON}" NO_CACHE)
endif()
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_folder
                OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(nanobind_folder)
  find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
endif()
if(NOT Python_FOUND)
  set(problem "The package needs Python 3.10 or later, its headers, and `pip install nanobind`")
  if(SKBUILD)
    message(FATAL_ERROR "${problem}")
  endif()
  add_custom_target(ck_tile_python VERBATIM
    COMMAND "${CMAKE_COMMAND}" -E echo "${problem}. Then configure again; CK_TILE_PYTHON names the Python."
    COMMAND "${CMAKE_COMMAND}" -E false)
  add_custom_target(benchmark DEPENDS ck_tile_python)
  return()
endif()
include("${nanobind_folder}/nanobind-config.cmake")

# Each operator has a file in native/, which registers itself.
file(GLOB bindings CONFIGURE_DEPENDS native/*.cpp)
file(GLOB kernels CONFIGURE_DEPENDS native/*.hip)
ck_tile_add_library(ck_tile_python_kernels SOURCES ${kernels})
set_target_properties(ck_tile_python_kernels PROPERTIES POSITION_INDEPENDENT_CODE ON)
nanobind_add_module(ck_tile_python NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN ck_tile ${bindings})
target_link_libraries(ck_tile_python PRIVATE ck_tile_python_kernels
  ck_tile_fmha_fwd_instances ck_tile_fmha_bwd_instances ck_tile_gemm_instances
  ck_tile_four_bit_instances ck_tile_moe_instances ck_tile_norm_instances)
set_target_properties(ck_tile_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ck_tile)
set_target_properties(nanobind-static PROPERTIES COMPILE_WARNING_AS_ERROR OFF)
# A process may hold another copy of the headers' inline functions, or of the CUDA runtime.
set(private_symbols LINKER:--exclude-libs,ALL LINKER:-Bsymbolic)
target_link_options(ck_tile_python PRIVATE ${private_symbols})
install(TARGETS ck_tile_python DESTINATION ck_tile COMPONENT python EXCLUDE_FROM_ALL)
if(SKBUILD)
  return()
endif()

set_target_properties(ck_tile_python PROPERTIES EXCLUDE_FROM_ALL ON)
if(CK_TILE_INSTANCES STREQUAL "smoke")
  set_source_files_properties(tests/kernels.hip PROPERTIES LANGUAGE ${CK_TILE_GPU_LANGUAGE})
  target_sources(ck_tile_python PRIVATE tests/kernels.hip)
endif()
file(GLOB modules CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" ck_tile/*.py ck_tile_attention/*.py)
file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/ck_tile" "${CMAKE_CURRENT_BINARY_DIR}/ck_tile_attention")
foreach(module IN LISTS modules)
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/${module}" "${CMAKE_CURRENT_BINARY_DIR}/${module}" SYMBOLIC)
endforeach()

# What script/benchmark.py needs: the package, and the same GEMM kernels behind a C function.
add_library(ck_tile_gemm MODULE EXCLUDE_FROM_ALL benchmark/gemm.cpp)
target_link_libraries(ck_tile_gemm PRIVATE ck_tile_options ck_tile_gemm_instances)
target_link_options(ck_tile_gemm PRIVATE ${private_symbols})
set_target_properties(ck_tile_gemm PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
add_custom_target(benchmark DEPENDS ck_tile_python ck_tile_gemm)
