# parameters.cpp is built with the settings, as the launcher needs it too.
set(sources estimate.cpp footprint.cpp operation.cpp pipes.cpp replay.cpp trace.cpp)

# As for the engine, the second library only tells clang-tidy and editors how to read each file.
add_library(ck_emu_estimate OBJECT ${sources})
add_library(ck_emu_estimate_sources OBJECT EXCLUDE_FROM_ALL ${sources})
set_target_properties(ck_emu_estimate PROPERTIES UNITY_BUILD ON)

foreach(library ck_emu_estimate ck_emu_estimate_sources)
  target_include_directories(${library} PUBLIC ..)
  # Unfused arithmetic gives the same estimate with every compiler.
  target_compile_options(${library} PRIVATE -O2 -march=x86-64-v3 -ffp-contract=off)
endforeach()
