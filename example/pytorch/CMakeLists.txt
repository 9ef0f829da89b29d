# Shared libraries with C linkage: attention for the Python package, and GEMM for the benchmark.
function(add_native_library name source)
  add_library(${name} MODULE EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name} PRIVATE ${ARGN})
  # A process may hold another copy of the headers' inline functions, or of the CUDA runtime.
  target_link_options(${name} PRIVATE LINKER:--exclude-libs,ALL LINKER:-Bsymbolic)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
endfunction()

ck_tile_add_library(ck_tile_unused_rows SOURCES native/unused_rows.hip)
set_target_properties(ck_tile_unused_rows PROPERTIES POSITION_INDEPENDENT_CODE ON)
add_native_library(ck_tile_attention native/attention.cpp ck_tile_unused_rows
                   ck_tile_fmha_fwd_instances ck_tile_fmha_bwd_instances)
install(TARGETS ck_tile_attention DESTINATION ck_tile_attention COMPONENT pytorch EXCLUDE_FROM_ALL)

if(NOT SKBUILD)
  set_source_files_properties(native/gemm.hip PROPERTIES LANGUAGE ${CK_TILE_GPU_LANGUAGE})
  add_native_library(ck_tile_gemm native/gemm.hip ck_tile_options)
  add_custom_target(benchmark DEPENDS ck_tile_attention ck_tile_gemm)
endif()
