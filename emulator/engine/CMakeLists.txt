add_library(ck_emu_engine OBJECT
  engine.cpp
  check/bank_conflict.cpp
  check/hazard.cpp
  check/lds_race.cpp
  decode/code.cpp
  decode/disassembler.cpp
  decode/text.cpp
  isa/access.cpp
  isa/address.cpp
  isa/atomic.cpp
  isa/control.cpp
  isa/cross_lane.cpp
  isa/dpp.cpp
  isa/lds.cpp
  isa/matrix.cpp
  isa/memory.cpp
  isa/scalar.cpp
  isa/vector.cpp
  isa/vector_convert.cpp
  isa/vector_decode.cpp
  isa/vector_float.cpp
  isa/vector_integer.cpp
  machine/dispatch.cpp
  machine/in_flight.cpp
  machine/wave.cpp
  machine/workgroup.cpp)
set_target_properties(ck_emu_engine PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  CXX_VISIBILITY_PRESET hidden)
target_compile_features(ck_emu_engine PUBLIC cxx_std_20)
target_include_directories(ck_emu_engine PUBLIC ..)
target_link_libraries(ck_emu_engine PRIVATE ck_emu_llvm)

# Optimised in every build type, as kernels are unusably slow otherwise. A multiply and an add must
# round twice unless the instruction is a fused one; only the matrix product may contract them.
target_compile_options(ck_emu_engine PRIVATE
  -O2 -march=x86-64-v3 -fopenmp-simd -fno-strict-aliasing -fno-math-errno -ffp-contract=off
  $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
set_source_files_properties(isa/matrix.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
