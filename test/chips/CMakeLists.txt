# Tests of every chip and generic target, whichever this tree is built for.
ck_tile_add_host_test(test_ck_tile_chips SOURCES table.cpp)

if(gfx950 IN_LIST CK_TILE_TARGETS)
  set(scan python3 "${CMAKE_CURRENT_SOURCE_DIR}/faulty_fma.py")
  get_property(libraries GLOBAL PROPERTY CK_TILE_PREBUILT_LIBRARIES)
  list(TRANSFORM libraries REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE files)
  ck_tile_add_test(test_ck_tile_chips_no_faulty_fma TARGET gfx950 DEPENDS ${libraries}
                   COMMAND ${scan} ${files})

  add_custom_command(OUTPUT faulty_fma.o DEPENDS faulty_fma.s VERBATIM
    COMMAND "${CMAKE_HIP_COMPILER}" --target=amdgcn-amd-amdhsa -mcpu=gfx950 -nogpulib
            -Wno-unused-command-line-argument -c "${CMAKE_CURRENT_SOURCE_DIR}/faulty_fma.s" -o faulty_fma.o)
  add_custom_target(chips_faulty_fma DEPENDS faulty_fma.o)
  ck_tile_add_test(test_ck_tile_chips_faulty_fma_is_found TARGET gfx950 DEPENDS chips_faulty_fma
    COMMAND "${PROJECT_SOURCE_DIR}/test/support/expect.sh" --status=1 "--output=: 1 of 2 .* faulty$"
            ${scan} faulty_fma.o)
endif()

if(NOT CK_TILE_GPU_LANGUAGE STREQUAL "HIP" OR NOT CK_TILE_HOST_TESTS)
  return()
endif()

# Never built: it tells clang-tidy and editors how to read the file.
ck_tile_add_library(chips_scalar_floats_source SOURCES scalar_floats.hip)

# add_chip_test(<name> <source> <chip> <device>...) builds for the chip, and runs on each device.
function(add_chip_test name source chip)
  ck_tile_compile_command(compile ${chip})
  list(JOIN ARGN " " devices)
  ck_tile_add_test(${name} TARGET ${chip}
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/build_and_run.sh" "${devices}" ${compile} "${source}"
            -x none "${CK_TILE_HIP_RUNTIME}")
endfunction()

if(CK_TILE_EMULATOR)
  add_chip_test(test_ck_tile_chips_tutorial "${PROJECT_SOURCE_DIR}/example/tutorial/gemm.hip"
                gfx1151 gfx1151 !gfx1100 !gfx1200)
  add_chip_test(test_ck_tile_chips_scalar_floats "${CMAKE_CURRENT_SOURCE_DIR}/scalar_floats.hip"
                gfx1151 gfx1151)
  foreach(chip IN LISTS CK_TILE_CHIPS)
    set(devices "")
    foreach(device IN LISTS CK_TILE_CHIPS)
      if(device STREQUAL chip OR (chip MATCHES "generic" AND
                                  CK_TILE_FAMILY_${device} STREQUAL CK_TILE_FAMILY_${chip}))
        list(APPEND devices ${device})
      endif()
    endforeach()
    if(chip MATCHES "^gfx")
      add_chip_test(test_ck_tile_chips_quickstart "${PROJECT_SOURCE_DIR}/example/quickstart/gemm.hip"
                    ${chip} ${devices})
    endif()
  endforeach()
endif()

# add_refusal(<name> <message> <chip> <flag>...)
function(add_refusal name message chip)
  ck_tile_compile_command(compile ${chip})
  ck_tile_add_test(test_ck_tile_chips_refuses_${name}
    COMMAND "${PROJECT_SOURCE_DIR}/test/support/expect_compile_error.sh" "${message}" ${compile}
            "${PROJECT_SOURCE_DIR}/include/ck_tile/core/arch/target.hpp" -fsyntax-only -nogpuinc
            -nogpulib -Wno-pragma-once-outside-header ${ARGN})
endfunction()
add_refusal(other_chip "gfx908 is not supported" gfx908 --cuda-device-only -UCK_TILE_TARGETS)
add_refusal(other_name "is 'gfx908', but must be one or more of gfx90a" gfx908 --cuda-host-only)
