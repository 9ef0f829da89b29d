// Kernels whose A and B differ in type, and the widening that some of them need.
#pragma once

#include "ck_tile/ops/gemm/api/instance.hpp"

#include <vector>

namespace gemm_example {

/// e4m3 by e5m2, and fp16 by e4m3 with a column-major C. Both are K-contiguous.
std::vector<ck_tile::GemmInstance> mixed_instances();

/// Writes the 256 codes of `type` as fp16, and then as bf16, to device memory.
ck_tile::status widen_every_code(ck_tile::data_type type, void* wide);

} // namespace gemm_example
