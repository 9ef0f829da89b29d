set(sources
  engine.cpp
  check/all_paths.cpp
  check/arena.cpp
  check/bank_conflict.cpp
  check/contested_bytes.cpp
  check/element_set.cpp
  check/flags.cpp
  check/global_log.cpp
  check/global_race.cpp
  check/hazard.cpp
  check/lane_pattern.cpp
  check/lds_race.cpp
  check/memory_order.cpp
  check/vector_clock.cpp
  decode/code.cpp
  decode/disassembler.cpp
  decode/text.cpp
  isa/access.cpp
  isa/address.cpp
  isa/atomic.cpp
  isa/cache.cpp
  isa/control.cpp
  isa/cross_lane.cpp
  isa/dpp.cpp
  isa/lds.cpp
  isa/matrix.cpp
  isa/matrix_product.cpp
  isa/memory.cpp
  isa/scalar.cpp
  isa/scalar_memory.cpp
  isa/six_bit_convert.cpp
  isa/vector.cpp
  isa/vector_convert.cpp
  isa/vector_decode.cpp
  isa/vector_float.cpp
  isa/vector_integer.cpp
  machine/dispatch.cpp
  machine/in_flight.cpp
  machine/wave.cpp
  machine/workgroup.cpp)

# Standard headers take longer to compile than most of these files, so they are built in batches.
# The second library is never built: it tells clang-tidy and editors how to read each file.
add_library(ck_emu_engine OBJECT ${sources})
add_library(ck_emu_engine_sources OBJECT EXCLUDE_FROM_ALL ${sources})
set_target_properties(ck_emu_engine PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 11)

foreach(library ck_emu_engine ck_emu_engine_sources)
  target_include_directories(${library} PUBLIC ..)
  target_link_libraries(${library} PRIVATE ck_emu_llvm)
  # Optimised in every build type, as kernels are unusably slow otherwise. A multiply and an add
  # must round twice unless the instruction is a fused one.
  target_compile_options(${library} PRIVATE
    -O2 -march=x86-64-v3 -fopenmp-simd -fno-strict-aliasing -fno-math-errno -ffp-contract=off
    $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
endforeach()
set_source_files_properties(isa/matrix_product.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
