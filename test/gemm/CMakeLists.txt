ck_tile_add_host_test(test_ck_tile_gemm_plan SOURCES plan_test.cpp scales_plan_test.cpp)
ck_tile_add_device_test(test_ck_tile_gemm_universal
  SOURCES sweep_test.cpp field_test.cpp arithmetic_test.cpp custom_test.cpp custom_kernels.hip
          mixed_test.cpp mixed_kernels.hip grouped_test.cpp scaled_test.cpp flexible_test.cpp
  LIBRARIES ck_tile_gemm_instances ck_tile_gemm_harness ${CMAKE_DL_LIBS})

list(APPEND REGRESSION_TESTS test_ck_tile_gemm_grouped_sweep)
ck_tile_add_device_test(test_ck_tile_gemm_grouped_sweep SOURCES grouped_sweep_test.cpp
                        LIBRARIES ck_tile_gemm_instances ck_tile_gemm_harness)

list(APPEND REGRESSION_TESTS test_ck_tile_gemm_scaled_variants)
ck_tile_add_device_test(test_ck_tile_gemm_scaled_variants SOURCES scaled_test.cpp scaled_kernels.hip
                        LIBRARIES ck_tile_gemm_harness)
ck_tile_add_program_test(test_ck_tile_gemm_mxfp4 ONCE OUTPUT "^valid:y"
  COMMAND tile_example_gemm_universal -quant=mxfp4 -m=3 -n=24 -k=160)

if(TARGET ck_tile_four_bit_kernels)
  list(APPEND REGRESSION_TESTS test_ck_tile_gemm_four_bit)
  ck_tile_add_device_test(test_ck_tile_gemm_four_bit SOURCES four_bit_test.cpp
                          LIBRARIES ck_tile_four_bit_instances ck_tile_gemm_harness)
  ck_tile_add_program_test(test_ck_tile_gemm_gptq OUTPUT "^valid:y"
    COMMAND tile_example_gemm_universal -quant=gptq -g_idx=1 -prec=bf16 -m=3 -n=24 -k=264 -init=3)
  ck_tile_add_program_test(test_ck_tile_gemm_mxfp4_weights OUTPUT "^valid:y"
    COMMAND tile_example_gemm_universal -quant=mxfp4_weights -groups=1,0,2 -prec=bf16 -n=24 -k=160)
  foreach(target IN LISTS CK_TILE_TARGETS)
    if(target MATCHES "^gfx1")
      ck_tile_add_test(test_ck_tile_gemm_four_bit_traffic TARGET ${target} DEPENDS tile_example_gemm_universal
        COMMAND python3 "${CMAKE_CURRENT_SOURCE_DIR}/four_bit_traffic_test.py" "${CK_TILE_ON_TARGET}" ${target}
                $<TARGET_FILE:tile_example_gemm_universal>)
    endif()
  endforeach()
  if(CK_TILE_GPU_LANGUAGE STREQUAL "HIP")
    ck_tile_add_test(test_ck_tile_gemm_four_bit_no_scratch DEPENDS ck_tile_four_bit_kernels
      COMMAND python3 "${PROJECT_SOURCE_DIR}/test/support/no_scratch.py" ${CMAKE_HIP_COMPILER_VERSION}
              $<TARGET_FILE:ck_tile_four_bit_kernels>)
  endif()
endif()

foreach(target IN LISTS CK_TILE_TARGETS)
  if(target MATCHES "^gfx9")
    ck_tile_add_test(test_ck_tile_gemm_epilogue_counts TARGET ${target} DEPENDS tile_example_gemm_universal
      COMMAND python3 "${CMAKE_CURRENT_SOURCE_DIR}/epilogue_counts_test.py" "${CK_TILE_ON_TARGET}" ${target}
              $<TARGET_FILE:tile_example_gemm_universal>)
  endif()
endforeach()

list(GET CK_TILE_TARGETS 0 target)
ck_tile_add_test(test_ck_tile_gemm_example TARGET ${target} DEPENDS tile_example_gemm_universal
  COMMAND python3 "${CMAKE_CURRENT_SOURCE_DIR}/example_test.py" "${CK_TILE_ON_TARGET}" ${target}
          $<TARGET_FILE:tile_example_gemm_universal>)

ck_tile_add_example(quickstart_gemm SOURCES ../../example/quickstart/gemm.hip TARGETS ${target})
set_target_properties(tile_example_quickstart_gemm PROPERTIES EXCLUDE_FROM_ALL ON)
ck_tile_add_program_test(test_ck_tile_gemm_quickstart TARGETS ${target}
                         COMMAND tile_example_quickstart_gemm)

ck_tile_add_codegen_test(test_ck_tile_gemm_default_loop SOURCE codegen/default_loop.hip)
ck_tile_add_codegen_test(test_ck_tile_gemm_transposed_reads SOURCE codegen/transposed_reads.hip
                         TARGETS gfx950)
ck_tile_add_codegen_test(test_ck_tile_gemm_lane_shuffles SOURCE codegen/lane_shuffles.hip
                         TARGETS gfx1030 gfx1100)

ck_tile_add_compile_fail_test(test_ck_tile_gemm_preshuffled_compute SOURCE compile_fail/configs.hip
  DEFINES PRESHUFFLED_COMPUTE MESSAGE "a pre-shuffled B takes the memory pipeline")
ck_tile_add_compile_fail_test(test_ck_tile_gemm_integer_output SOURCE compile_fail/configs.hip
  DEFINES INTEGER_OUTPUT MESSAGE "or int32_t from int8_t")

ck_tile_add_compile_fail_test(test_ck_tile_gemm_unlike_inputs SOURCE compile_fail/configs.hip
  DEFINES UNLIKE_INPUTS MESSAGE "if A and B differ, one must be an 8-bit float")

if(CK_TILE_GPU_LANGUAGE STREQUAL "HIP")
  ck_tile_add_test(test_ck_tile_gemm_no_scratch DEPENDS ck_tile_gemm_kernels
    COMMAND python3 "${PROJECT_SOURCE_DIR}/test/support/no_scratch.py" ${CMAKE_HIP_COMPILER_VERSION}
            $<TARGET_FILE:ck_tile_gemm_kernels>)
endif()
