set(modelled gfx942 gfx950)
ck_tile_add_library(emulator_estimate_kernels SOURCES kernels.hip TARGETS ${modelled})
if(NOT TARGET emulator_estimate_kernels)
  return()
endif()
target_compile_options(emulator_estimate_kernels PRIVATE -gline-tables-only)

# The kernels are found by name, so the program takes every object and exports its symbols.
add_executable(emulator_run_loop EXCLUDE_FROM_ALL run_loop.cpp
               $<TARGET_OBJECTS:emulator_estimate_kernels>)
target_link_libraries(emulator_run_loop PRIVATE emulator_estimate_kernels ${CMAKE_DL_LIBS})
target_compile_definitions(emulator_run_loop PRIVATE __HIP_PLATFORM_AMD__)
target_compile_options(emulator_run_loop PRIVATE -O0)
set_target_properties(emulator_run_loop PROPERTIES ENABLE_EXPORTS ON)

find_package(nlohmann_json REQUIRED)
set(program test_ck_tile_emulator_estimate)
add_executable(${program} EXCLUDE_FROM_ALL estimate_test.cpp)
target_link_libraries(${program} PRIVATE ck_tile_test_main nlohmann_json::nlohmann_json)
target_compile_options(${program} PRIVATE -O0)
target_compile_definitions(${program} PRIVATE "EMULATOR=\"${CK_TILE_EMULATOR}\""
                           "RUN_LOOP=\"$<TARGET_FILE:emulator_run_loop>\"")
add_dependencies(${program} emulator_run_loop)
foreach(target IN LISTS CK_TILE_TARGETS)
  if(target IN_LIST modelled)
    ck_tile_add_test(${program} TARGET ${target} DEPENDS ${program}
                     COMMAND "${CMAKE_COMMAND}" -E env ESTIMATED_TARGET=${target}
                             $<TARGET_FILE:${program}>)
  endif()
endforeach()
