ck_tile_add_host_test(test_ck_tile_fmha_host
                      SOURCES api.cpp copy_engine_choices.cpp flags_and_files.cpp reference.cpp tuning.cpp
                      LIBRARIES ck_tile_fmha_harness)

# The cases are compiled once, and each program picks those of its type.
function(add_cases name)
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${ARGN})
  target_link_libraries(${name} PUBLIC ck_tile_fmha_harness ck_tile_test_main)
  target_compile_options(${name} PRIVATE -O0)
endfunction()
add_cases(ck_tile_fmha_sweep support.cpp sweep.cpp)
add_cases(ck_tile_fmha_cases arithmetic.cpp both_passes.cpp device_data.cpp)
add_cases(ck_tile_fmha_forward_cases forward.cpp kv_cache.cpp ragged.cpp)
add_cases(ck_tile_fmha_backward_cases backward.cpp)

function(add_program name pass type)
  if(NOT CK_TILE_FMHA_TYPES MATCHES ${type})
    return()
  endif()
  ck_tile_add_device_test(${name} SOURCES program.cpp DEFINES FMHA_PASS=${pass} FMHA_PRECISION="${type}"
    LIBRARIES ck_tile_fmha_sweep ck_tile_fmha_cases ck_tile_fmha_${pass}_cases ${ARGN}
    ARGS --gtest_filter=-Long.*)
  ck_tile_add_program_test(${name}_long COMMAND ${name} --gtest_filter=Long.*)
endfunction()
foreach(type fp32 fp16 bf16 fp8)
  add_program(test_ck_tile_fmha_fwd_${type} forward ${type} ck_tile_fmha_fwd_instances)
endforeach()
foreach(type fp32 fp16 bf16)
  add_program(test_ck_tile_fmha_bwd_${type} backward ${type}
              ck_tile_fmha_fwd_instances ck_tile_fmha_bwd_instances)
endforeach()

# The sweeps again, over block-sparse kernels that no build leaves out.
ck_tile_add_library(ck_tile_fmha_block_sparse SOURCES block_sparse.hip LIBRARIES ck_tile_prebuilt)
set(libraries ck_tile_fmha_sweep $<TARGET_OBJECTS:ck_tile_fmha_block_sparse> ck_tile_fmha_block_sparse)
ck_tile_add_device_test(test_ck_tile_fmha_block_sparse_fwd SOURCES program.cpp
  DEFINES FMHA_PASS=forward FMHA_PRECISION="bf16" LIBRARIES ${libraries})
ck_tile_add_device_test(test_ck_tile_fmha_block_sparse_bwd SOURCES program.cpp block_sparse.cpp
  DEFINES FMHA_PASS=backward FMHA_PRECISION="bf16" LIBRARIES ${libraries})

ck_tile_add_library(ck_tile_fmha_shared_keys SOURCES shared_keys.hip LIBRARIES ck_tile_prebuilt)
ck_tile_add_device_test(test_ck_tile_fmha_shared_keys SOURCES program.cpp
  DEFINES FMHA_PASS=forward FMHA_PRECISION="bf16" ARGS --gtest_filter=Long.*
  LIBRARIES ck_tile_fmha_sweep $<TARGET_OBJECTS:ck_tile_fmha_shared_keys> ck_tile_fmha_shared_keys)

ck_tile_add_program_test(test_ck_tile_fmha_example OUTPUT "^valid:y"
  COMMAND tile_example_fmha_bwd -prec=bf16 -b=1 -h=2 -h_k=1 -s=70 -d=64 -mask=b -p_drop=0.1)
ck_tile_add_program_test(test_ck_tile_fmha_example_unknown_flag ONCE STATUS -1 OUTPUT "unknown flag -dbias"
  COMMAND tile_example_fmha_fwd -dbias=1)
ck_tile_add_program_test(test_ck_tile_fmha_example_missing_file ONCE STATUS -1 OUTPUT "absent.safetensors"
  COMMAND tile_example_fmha_fwd -load=absent.safetensors)
ck_tile_add_program_test(test_ck_tile_fmha_example_missing_folder ONCE STATUS -1 OUTPUT "-save=absent/x: cannot write"
  COMMAND tile_example_fmha_fwd -prec=bf16 -s=1 -save=absent/x)
ck_tile_add_program_test(test_ck_tile_fmha_example_unused_flag ONCE OUTPUT "-drop_seed has no effect"
  COMMAND tile_example_fmha_fwd -prec=bf16 -s=1 -drop_seed=2)

if(CK_TILE_GPU_LANGUAGE STREQUAL "HIP")
  get_property(libraries GLOBAL PROPERTY CK_TILE_FMHA_LIBRARIES)
  list(TRANSFORM libraries REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE files)
  ck_tile_add_test(test_ck_tile_fmha_no_scratch DEPENDS ${libraries}
    COMMAND python3 "${PROJECT_SOURCE_DIR}/test/support/no_scratch.py" ${CMAKE_HIP_COMPILER_VERSION} ${files})
endif()

foreach(pass fwd bwd)
  ck_tile_add_example(quickstart_fmha_${pass} SOURCES ../../example/quickstart/fmha_${pass}.hip)
  set_target_properties(tile_example_quickstart_fmha_${pass} PROPERTIES EXCLUDE_FROM_ALL ON)
  ck_tile_add_program_test(test_ck_tile_fmha_quickstart_${pass} COMMAND tile_example_quickstart_fmha_${pass})
endforeach()

ck_tile_add_codegen_test(test_ck_tile_fmha_backward_loop SOURCE codegen/backward_loop.hip)

ck_tile_add_device_test(test_ck_tile_fmha_variant SOURCES variant.cpp variant.hip LIBRARIES ck_tile_fmha_harness)

ck_tile_add_program_test(test_ck_tile_fmha_variant_example OUTPUT "^valid:y" COMMAND tile_example_fmha_variant -h=1)
ck_tile_add_device_test(test_ck_tile_fmha_merge SOURCES merge.cpp merge.hip)
ck_tile_add_device_test(test_ck_tile_fmha_steps SOURCES steps.cpp steps.hip)
function(refuses mistake message)
  string(TOLOWER ${mistake} name)
  ck_tile_add_compile_fail_test(test_ck_tile_fmha_refuses_${name} SOURCE compile_fail/steps.hip
    DEFINES ${mistake} MESSAGE "${message}" TARGETS gfx90a gfx942 gfx950 gfx1030 gfx1100 gfx1201)
endfunction()
refuses(MISSPELT_HOOK "check the spelling")
refuses(MUTATING_MASK "mask must be a public bool is_visible")
refuses(PRIVATE_MASK "mask must be a public bool is_visible")
refuses(SCORE_WITHOUT_POSITION "score must be a public float score")
refuses(DERIVATIVE_WITHOUT_SCORE "also needs score()")
refuses(ROW_ACROSS_WARPS "each row of scores within one warp")
ck_tile_add_device_test(test_ck_tile_fmha_own_gradient SOURCES own_gradient.cpp own_gradient.hip)
ck_tile_add_codegen_test(test_ck_tile_fmha_forward_loop SOURCE codegen/forward_loop.hip)
ck_tile_add_codegen_test(test_ck_tile_fmha_soft_cap SOURCE codegen/soft_cap.hip TARGETS sm_90a)

# Results must not depend on the order of waves, nor deterministic ones on that of workgroups.
function(add_schedule_test name varied pass)
  foreach(target IN LISTS CK_TILE_TARGETS)
    ck_tile_add_test(test_ck_tile_fmha_${name} TARGET ${target} DEPENDS tile_example_fmha_${pass}
      COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/same_bits.sh" ${target} ${varied}
              $<TARGET_FILE:tile_example_fmha_${pass}> -init=nf -b=1 ${ARGN})
  endforeach()
endfunction()
if(CK_TILE_EMULATOR AND CK_TILE_GPU_LANGUAGE STREQUAL "HIP")
  foreach(target IN LISTS CK_TILE_TARGETS)
    if(target MATCHES "^gfx9(42|50)$")
      ck_tile_add_test(test_ck_tile_fmha_ragged_counts TARGET ${target} DEPENDS tile_example_fmha_fwd
        COMMAND python3 "${CMAKE_CURRENT_SOURCE_DIR}/ragged_counts.py" ${target} $<TARGET_FILE:tile_example_fmha_fwd>)
    endif()
  endforeach()
  set(deterministic -prec=bf16 -h=2 -s=300 -mask=t -deterministic=1)
  add_schedule_test(any_workgroup_order workgroups bwd ${deterministic} -d=64)
  add_schedule_test(any_wave_order waves fwd -prec=bf16 -h=1 -s=128 -s_k=384 -d=128)
  add_schedule_test(any_wave_order_long_queries waves fwd -prec=bf16 -h=1 -s=256 -s_k=448 -d=128)
  if(CK_TILE_INSTANCES STREQUAL "all")
    add_schedule_test(any_workgroup_order_d160 workgroups bwd ${deterministic} -d=160)
    add_schedule_test(any_wave_order_causal waves fwd -prec=bf16 -h=1 -s=250 -s_k=430 -d=128 -mask=b)
    foreach(d 32 64 128 256)
      add_schedule_test(any_wave_order_fp16_d${d} waves fwd -prec=fp16 -h=1 -s=128 -s_k=384 -d=${d})
    endforeach()
  endif()
endif()
