# Tests that take more than 30 seconds to build and run.
set(REGRESSION_TESTS
  test_ck_tile_tiles_long
  test_ck_tile_chips_quickstart
  test_ck_tile_estimates
  test_ck_tile_example_dilated_columns
  test_ck_tile_example_image_to_column
  test_ck_tile_example_probes
  test_ck_tile_fmha_block_sparse_bwd
  test_ck_tile_fmha_block_sparse_fwd
  test_ck_tile_fmha_bwd_bf16_long
  test_ck_tile_fmha_bwd_fp16_long
  test_ck_tile_fmha_bwd_fp32_long
  test_ck_tile_fmha_fwd_bf16_long
  test_ck_tile_fmha_fwd_fp16_long
  test_ck_tile_fmha_fwd_fp32_long
  test_ck_tile_fmha_fwd_fp8_long
  test_ck_tile_fmha_quickstart_bwd
  test_ck_tile_fmha_quickstart_fwd
  test_ck_tile_fmha_ragged_counts
  test_ck_tile_fmha_shared_keys
  test_ck_tile_fmha_variant
  test_ck_tile_fmha_variant_example
  test_ck_tile_install_consumers
  test_ck_tile_install_headers
  test_ck_tile_norm_example
  test_ck_tile_norm_long
  test_ck_tile_pipeline_ragged
  test_ck_tile_systems_clang_20
  test_ck_tile_systems_clang_23
  test_ck_tile_systems_debian_13
  test_ck_tile_systems_debian_hip
  test_ck_tile_systems_released_libraries
  test_ck_tile_systems_ubuntu_22_tools
)

include(../cmake/tests.cmake)
find_package(GTest REQUIRED)
find_program(CK_TILE_FILECHECK NAMES FileCheck-22 FileCheck
             HINTS "${CMAKE_HIP_COMPILER_ROCM_ROOT}/llvm/bin")

add_library(ck_tile_test_headers INTERFACE)
target_include_directories(ck_tile_test_headers INTERFACE
                           "${PROJECT_SOURCE_DIR}/test" "${PROJECT_SOURCE_DIR}/example")
# Typed tests would ask for the typeid of _Float16, which libstdc++ 12 does not have.
target_compile_definitions(ck_tile_test_headers INTERFACE GTEST_HAS_RTTI=0)
add_library(ck_tile_test_main STATIC EXCLUDE_FROM_ALL support/main.cpp)
target_link_libraries(ck_tile_test_main PUBLIC ck_tile_test_headers GTest::gtest)

add_custom_target(smoke_programs ALL)
add_custom_target(regression_programs)
add_custom_target(tests DEPENDS smoke_programs regression_programs)
set(run_tests "${CMAKE_CTEST_COMMAND}" --test-dir "${PROJECT_BINARY_DIR}" --output-on-failure)
add_custom_target(smoke ${run_tests} -L SMOKE_TEST DEPENDS smoke_programs USES_TERMINAL)
add_custom_target(regression ${run_tests} -L REGRESSION_TEST DEPENDS regression_programs
                  USES_TERMINAL)
add_custom_target(check ${run_tests} DEPENDS tests USES_TERMINAL)

ck_tile_add_subdirectories()

# test_ck_tile_fmha builds every test_ck_tile_fmha_*, and likewise for GEMM.
foreach(family test_ck_tile_fmha test_ck_tile_gemm)
  get_property(members GLOBAL PROPERTY CK_TILE_TEST_PROGRAMS)
  list(FILTER members INCLUDE REGEX "^${family}_")
  if(NOT TARGET ${family})
    add_custom_target(${family})
  endif()
  if(members)
    add_dependencies(${family} ${members})
  endif()
endforeach()
