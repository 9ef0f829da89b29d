ck_tile_add_library(emulator_runtime_kernels SOURCES kernels.hip DEFINES __HIP_PLATFORM_AMD__)
# Findings name source lines, and the test of assert needs it in a release build.
target_compile_options(emulator_runtime_kernels PRIVATE -gline-tables-only -UNDEBUG)

add_executable(emulator_scenario EXCLUDE_FROM_ALL scenario.cpp)
target_link_libraries(emulator_scenario PRIVATE emulator_runtime_kernels)

# A program as ROCm 7 links it: against that name, with versioned symbols.
add_library(emulator_rocm7_stub SHARED EXCLUDE_FROM_ALL rocm7.cpp)
target_compile_definitions(emulator_rocm7_stub PRIVATE STUB_LIBRARY)
set_target_properties(emulator_rocm7_stub PROPERTIES OUTPUT_NAME amdhip64 SOVERSION 7)
file(CONFIGURE OUTPUT rocm7.map CONTENT "hip_4.2 { global: hipGetDeviceCount; };\n")
target_link_options(emulator_rocm7_stub PRIVATE
                    "LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/rocm7.map")
add_executable(emulator_rocm7_program EXCLUDE_FROM_ALL rocm7.cpp)
target_link_libraries(emulator_rocm7_program PRIVATE emulator_rocm7_stub)

# Builds module.hip into the file `name`, for hipModuleLoad.
function(add_module name first_target)
  ck_tile_compile_command(compile ${first_target})
  set(source "${CMAKE_CURRENT_SOURCE_DIR}/module.hip")
  add_custom_command(OUTPUT ${name} DEPENDS "${source}" VERBATIM
    COMMAND ${compile} "${source}" --cuda-device-only -c -nogpuinc -nogpulib ${ARGN} -o ${name})
  set(modules ${modules} ${name} PARENT_SCOPE)
endfunction()
set(modules "")
list(TRANSFORM CK_TILE_TARGETS PREPEND --offload-arch= OUTPUT_VARIABLE all_targets)
add_module(foreign.bundle gfx906)
add_module(module.bundle gfx906 ${all_targets})
add_module(compressed.bundle gfx906 ${all_targets} --offload-compress)
foreach(target IN LISTS CK_TILE_TARGETS)
  add_module(${target}.elf ${target} --no-gpu-bundle-output)
endforeach()
add_custom_target(emulator_modules DEPENDS ${modules})

find_package(nlohmann_json REQUIRED)
set(program test_ck_tile_emulator_runtime)
add_executable(${program} EXCLUDE_FROM_ALL
               launch_test.cpp launcher_test.cpp memory_test.cpp stream_test.cpp)
target_link_libraries(${program} PRIVATE emulator_runtime_kernels ck_tile_test_main
                                         nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
target_compile_options(${program} PRIVATE -O0)
target_compile_definitions(${program} PRIVATE
  "EMULATOR=\"${CK_TILE_EMULATOR}\"" "MODULE_FOLDER=\"${CMAKE_CURRENT_BINARY_DIR}\""
  "SCENARIO=\"$<TARGET_FILE:emulator_scenario>\""
  "ROCM7_PROGRAM=\"$<TARGET_FILE:emulator_rocm7_program>\"")
add_dependencies(${program} emulator_modules emulator_scenario emulator_rocm7_program)
foreach(target IN LISTS CK_TILE_TARGETS)
  ck_tile_add_test(${program} TARGET ${target} DEPENDS ${program}
                   COMMAND "${CK_TILE_EMULATOR}" --arch ${target} -- $<TARGET_FILE:${program}>)
endforeach()
