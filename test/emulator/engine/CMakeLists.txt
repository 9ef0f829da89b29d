# The kernels are found by name, so both programs take every object and export its symbols.
ck_tile_add_library(emulator_engine_kernels SOURCES kernels/all.hip kernels/unoptimised.hip)
target_compile_options(emulator_engine_kernels PRIVATE -gline-tables-only -ffp-contract=off)
set_source_files_properties(kernels/all.hip PROPERTIES COMPILE_OPTIONS -O2)
set_source_files_properties(kernels/unoptimised.hip PROPERTIES COMPILE_OPTIONS "-O0;-g0")
if(CMAKE_HIP_COMPILER_VERSION VERSION_GREATER_EQUAL 23)
  target_compile_definitions(emulator_engine_kernels PUBLIC KERNELS_BY_CLANG_23)
endif()

find_package(nlohmann_json REQUIRED)
set(program test_ck_tile_emulator_engine)
add_executable(emulator_run_kernel EXCLUDE_FROM_ALL run_kernel.cpp)
add_executable(${program} EXCLUDE_FROM_ALL check_test.cpp isa_test.cpp matrix_test.cpp)
foreach(executable emulator_run_kernel ${program})
  target_sources(${executable} PRIVATE $<TARGET_OBJECTS:emulator_engine_kernels>)
  target_link_libraries(${executable} PRIVATE emulator_engine_kernels ${CMAKE_DL_LIBS})
  target_compile_definitions(${executable} PRIVATE __HIP_PLATFORM_AMD__)
  target_compile_options(${executable} PRIVATE -O0 -ffp-contract=off)
  set_target_properties(${executable} PROPERTIES ENABLE_EXPORTS ON)
endforeach()
target_link_libraries(${program} PRIVATE ck_tile_test_main nlohmann_json::nlohmann_json)
target_compile_definitions(${program} PRIVATE "EMULATOR=\"${CK_TILE_EMULATOR}\""
                           "RUN_KERNEL=\"$<TARGET_FILE:emulator_run_kernel>\"")
add_dependencies(${program} emulator_run_kernel)

foreach(target IN LISTS CK_TILE_TARGETS)
  ck_tile_add_test(${program} TARGET ${target} DEPENDS ${program}
                   COMMAND "${CK_TILE_EMULATOR}" --arch ${target} -- $<TARGET_FILE:${program}>)
endforeach()
