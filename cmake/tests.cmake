# Functions that add our own tests. The arguments they share are those of cmake/programs.cmake.
#
# A test that depends on the target is registered once for each, as <name>.<target>. A name listed
# in REGRESSION_TESTS is labelled REGRESSION_TEST and left out of the default build.

set(CK_TILE_ON_TARGET "${PROJECT_SOURCE_DIR}/script/on_target.sh")
set(_ck_tile_expect "${PROJECT_SOURCE_DIR}/test/support/expect.sh")

# ck_tile_add_test(<name> [TARGET <target>] COMMAND ... [DEPENDS <CMake target>...])
# Any command as a test; exit status 77 reports a skip. The other functions end here.
function(ck_tile_add_test name)
  _ck_tile_parse("" "TARGET" "COMMAND;DEPENDS")
  set(kind smoke)
  set(timeout 300)
  if(name IN_LIST REGRESSION_TESTS)
    set(kind regression)
    set(timeout 3600)
  endif()
  string(TOUPPER ${kind}_TEST label)
  string(JOIN . test ${name} ${arg_TARGET})
  set(environment "CK_TILE_LANE_TABLES=${CK_TILE_LANE_TABLES}")
  if(CK_TILE_EMULATOR)
    list(APPEND environment "CK_TILE_EMULATOR=${CK_TILE_EMULATOR}")
  endif()
  add_test(NAME ${test} COMMAND ${arg_COMMAND})
  set_tests_properties(${test} PROPERTIES LABELS "${label};${arg_TARGET}" TIMEOUT ${timeout}
                                          SKIP_RETURN_CODE 77 ENVIRONMENT "${environment}"
                                          ENVIRONMENT_MODIFICATION "CK_EMU_FLAGS=string_append: --all-paths")
  if(arg_DEPENDS)
    add_dependencies(${kind}_programs ${arg_DEPENDS})
    set_property(GLOBAL APPEND PROPERTY CK_TILE_TEST_PROGRAMS ${arg_DEPENDS})
  endif()
endfunction()

function(_ck_tile_add_gtest name)
  add_executable(${name} EXCLUDE_FROM_ALL)
  _ck_tile_configure(${name})
  target_link_libraries(${name} PRIVATE ck_tile_test_main)
  # Assertions are slow to optimise and quick to run.
  target_compile_options(${name} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-O1>")
endfunction()

# ck_tile_add_host_test(<name> SOURCES ... [LIBRARIES ...] [DEFINES ...])
# A GoogleTest program that needs no device, built and run once.
function(ck_tile_add_host_test name)
  _ck_tile_parse("" "" "SOURCES;LIBRARIES;DEFINES")
  if(CK_TILE_HOST_TESTS AND targets)
    _ck_tile_add_gtest(${name})
    ck_tile_add_test(${name} COMMAND ${name} DEPENDS ${name})
  endif()
endfunction()

# ck_tile_add_device_test(<name> SOURCES ... [LIBRARIES ...] [DEFINES ...] [TARGETS ...] [ARGS ...])
# A GoogleTest program, built once and run for every target: on its GPU, or else on ck-emu.
function(ck_tile_add_device_test name)
  _ck_tile_parse("" "" "SOURCES;LIBRARIES;DEFINES;ARGS")
  if(targets)
    _ck_tile_add_gtest(${name})
    ck_tile_add_program_test(${name} TARGETS ${targets} COMMAND ${name} ${arg_ARGS})
  endif()
endfunction()

# ck_tile_add_program_test(<name> COMMAND <executable target> [<argument>...] [TARGETS ...]
#                          [STATUS <exit status>] [OUTPUT <extended regex>] [ONCE])
# Runs a program for every target, or for ONCE only the first. It must exit with STATUS (0) and
# print a line that matches OUTPUT.
function(ck_tile_add_program_test name)
  _ck_tile_parse("ONCE" "STATUS;OUTPUT" "COMMAND")
  list(POP_FRONT arg_COMMAND program)
  set(expect "")
  if(DEFINED arg_STATUS OR DEFINED arg_OUTPUT)
    set(expect "${_ck_tile_expect}" "--status=${arg_STATUS}" "--output=${arg_OUTPUT}")
  endif()
  foreach(target IN LISTS targets)
    ck_tile_add_test(${name} TARGET ${target} DEPENDS ${program}
      COMMAND ${expect} "${CK_TILE_ON_TARGET}" ${target} $<TARGET_FILE:${program}> ${arg_COMMAND})
    if(arg_ONCE)
      break()
    endif()
  endforeach()
endfunction()

# Sets `result` to a command that compiles a .hip file, given after it, for `target`.
function(ck_tile_compile_command result target)
  separate_arguments(flags UNIX_COMMAND "${CMAKE_${CK_TILE_GPU_LANGUAGE}_FLAGS}")
  list(APPEND flags -std=c++20 -O3 -DCK_TILE_TARGETS=${target} "-I${PROJECT_SOURCE_DIR}/include"
                    "-I${PROJECT_SOURCE_DIR}/example" "-I${PROJECT_SOURCE_DIR}/test")
  if(target STREQUAL "sm_90a")
    set(${result} "${CMAKE_CUDA_COMPILER}" ${flags} -gencode=arch=compute_90a,code=sm_90a -x cu PARENT_SCOPE)
  else()
    set(${result} "${CMAKE_HIP_COMPILER}" ${flags} --offload-arch=${target}
                  -Wno-unused-command-line-argument -x hip PARENT_SCOPE)
  endif()
endfunction()

# ck_tile_add_codegen_test(<name> SOURCE <file> [TARGETS ...] [DEFINES ...] [FLAGS ...])
# Compiles the file to assembly (PTX for sm_90a) and runs FileCheck with the file's own comments.
# The prefixes are CHECK, the target's family in capitals, and AMD with CDNA or RDNA, or else PTX.
# Lines with <FAMILY>_APART are matched on their own, for code whose place depends on the compiler.
function(ck_tile_add_codegen_test name)
  _ck_tile_parse("" "SOURCE" "DEFINES;FLAGS")
  cmake_path(ABSOLUTE_PATH arg_SOURCE)
  # Never built: it tells clang-tidy and editors how to read the file.
  ck_tile_add_library(${name}_source SOURCES "${arg_SOURCE}" DEFINES ${arg_DEFINES}
                      LIBRARIES ck_tile_test_headers TARGETS ${arg_TARGETS})
  list(TRANSFORM arg_DEFINES PREPEND -D)
  foreach(target IN LISTS targets)
    if(target STREQUAL "sm_90a")
      set(family PTX)
      set(assembly_only -ptx)
    else()
      set(family AMD,RDNA)
      if(target MATCHES "^gfx9")
        set(family AMD,CDNA)
      endif()
      set(assembly_only --cuda-device-only -S)
    endif()
    ck_tile_compile_command(compile ${target})
    set(assembly "${CMAKE_CURRENT_BINARY_DIR}/${name}.${target}.s")
    add_custom_command(OUTPUT "${assembly}" DEPENDS "${arg_SOURCE}" DEPFILE "${assembly}.d" VERBATIM
      COMMAND ${compile} "${arg_SOURCE}" ${assembly_only} ${arg_DEFINES} ${arg_FLAGS}
              -MD -MF "${assembly}.d" -o "${assembly}")
    add_custom_target(${name}.${target} DEPENDS "${assembly}")
    string(TOUPPER ${CK_TILE_FAMILY_${target}} own)
    set(check "${CK_TILE_FILECHECK}" "${arg_SOURCE}" "--input-file=${assembly}" --allow-unused-prefixes)
    if(NOT CK_TILE_FILECHECK)
      set(check sh -c "echo 'skipped: FileCheck is not installed' && exit 77")
    endif()
    ck_tile_add_test(${name} TARGET ${target} DEPENDS ${name}.${target}
                     COMMAND ${check} --check-prefixes=CHECK,${family},${own})
    file(STRINGS "${arg_SOURCE}" apart REGEX "${own}_APART")
    if(apart)
      ck_tile_add_test(${name}_apart TARGET ${target} COMMAND ${check} --check-prefix=${own}_APART)
    endif()
  endforeach()
endfunction()

# ck_tile_add_compile_fail_test(<name> SOURCE <file> MESSAGE <text> [DEFINES ...] [TARGETS ...] [HOST])
# The file must not compile, the first error must contain the text, and all the output must be
# under 30 lines. One pass is tried: the device's (or the HOST's) for the first target that is built.
function(ck_tile_add_compile_fail_test name)
  _ck_tile_parse("HOST" "SOURCE;MESSAGE" "DEFINES")
  if(NOT targets)
    return()
  endif()
  list(GET targets 0 target)
  if(target STREQUAL "sm_90a")
    set(one_pass -c -o "${CMAKE_CURRENT_BINARY_DIR}/${name}.o")
  elseif(arg_HOST)
    set(one_pass -fsyntax-only --cuda-host-only)
  else()
    set(one_pass -fsyntax-only --cuda-device-only)
  endif()
  cmake_path(ABSOLUTE_PATH arg_SOURCE)
  list(TRANSFORM arg_DEFINES PREPEND -D)
  string(REPLACE ";" "$<SEMICOLON>" message "${arg_MESSAGE}")
  ck_tile_compile_command(compile ${target})
  ck_tile_add_test(${name} TARGET ${target}
    COMMAND "${PROJECT_SOURCE_DIR}/test/support/expect_compile_error.sh" "${message}"
            ${compile} "${arg_SOURCE}" ${one_pass} ${arg_DEFINES})
endfunction()
