# What a consumer gets, whether through find_package, FetchContent or add_subdirectory.

# Reads the table of chips in the headers. Sets `chips` to their names, and `families` to the family
# of each.
function(_ck_tile_read_chips include_dir chips families)
  set(table "${include_dir}/ck_tile/core/arch/chip.hpp")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${table}")
  file(READ "${table}" text)
  string(REGEX MATCHALL "CHIP\\(\"[^\"]+\", +[a-z0-9_]+" rows "${text}")
  list(TRANSFORM rows REPLACE "^.*\"(.+)\".*$" "\\1" OUTPUT_VARIABLE names)
  list(TRANSFORM rows REPLACE "^.* " "")
  set(${chips} ${names} PARENT_SCOPE)
  set(${families} ${rows} PARENT_SCOPE)
endfunction()

# Gives the interface target its usage requirements: the headers, C++20 and CK_TILE_TARGETS.
function(_ck_tile_describe_library library include_dir)
  target_include_directories(${library} INTERFACE "$<BUILD_INTERFACE:${include_dir}>")
  target_compile_features(${library} INTERFACE cxx_std_20 hip_std_20)
  if(CMAKE_VERSION VERSION_LESS 3.25.2) # the first to know that nvcc has C++20
    target_compile_options(${library} INTERFACE "$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>")
  else()
    target_compile_features(${library} INTERFACE cuda_std_20)
  endif()

  # These are evaluated for each consuming target, so the list always matches its offload flags.
  set(architectures "$<TARGET_PROPERTY:HIP_ARCHITECTURES>")
  set(amd "")
  _ck_tile_read_chips("${include_dir}" chips families)
  list(FILTER chips INCLUDE REGEX "^gfx")
  foreach(name IN LISTS chips)
    string(APPEND amd "$<$<BOOL:$<FILTER:${architectures},INCLUDE,^${name}(:|$)>>:${name}$<SEMICOLON>>")
  endforeach()
  set(is_amd "$<AND:$<BOOL:${amd}>,$<NOT:$<COMPILE_LANGUAGE:CUDA>>>")
  set(is_cuda "$<AND:$<NOT:${is_amd}>,$<BOOL:$<TARGET_PROPERTY:CUDA_ARCHITECTURES>>>")
  # GCC before 12 has no _Float16, and half_t must be one type in C++ and HIP files.
  set(is_old_gcc "$<AND:$<CXX_COMPILER_ID:GNU>,$<VERSION_LESS:$<CXX_COMPILER_VERSION>,12>>")
  target_compile_definitions(${library} INTERFACE
    "$<${is_old_gcc}:CK_TILE_PORTABLE_HALF>"
    "$<${is_amd}:CK_TILE_TARGETS=$<JOIN:${amd},$<COMMA>>>"
    "$<${is_cuda}:CK_TILE_TARGETS=sm_90a>"
    "$<${is_cuda}:CK_TILE_RUNTIME_CUDA>")
endfunction()

# ck_tile_add_emulator_test(NAME <name> ARCH <target> [FLAGS <ck-emu flag>...]
#                           COMMAND <executable target or path> [<argument>...])
#
# Adds a test that runs an unmodified HIP program on ck-emu, and fails on any of its findings.
# CK_TILE_EMULATOR names the ck-emu to use; it is looked for beside the package and on PATH.
function(ck_tile_add_emulator_test)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "NAME;ARCH" "FLAGS;COMMAND")
  if(arg_UNPARSED_ARGUMENTS OR NOT arg_NAME OR NOT arg_ARCH OR NOT arg_COMMAND)
    message(FATAL_ERROR "ck_tile_add_emulator_test takes NAME, ARCH, COMMAND and optionally FLAGS")
  endif()
  find_program(CK_TILE_EMULATOR ck-emu HINTS "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../../../bin")
  if(NOT CK_TILE_EMULATOR)
    message(FATAL_ERROR "ck_tile_add_emulator_test: ck-emu was not found. Install ck_tile with "
                        "-DCK_TILE_INSTALL_EMULATOR=ON, or set CK_TILE_EMULATOR to its path.")
  endif()
  list(POP_FRONT arg_COMMAND program)
  if(TARGET "${program}")
    set(program "$<TARGET_FILE:${program}>")
  endif()
  add_test(NAME "${arg_NAME}"
           COMMAND "${CK_TILE_EMULATOR}" --arch ${arg_ARCH} ${arg_FLAGS} -- "${program}" ${arg_COMMAND})
endfunction()
