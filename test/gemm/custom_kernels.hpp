// Device code of the kind that users write, for custom_test.cpp.
#pragma once

#include "ck_tile/ops/gemm/api/instance.hpp"

namespace gemm_example {

/// A bf16 kernel with a column-major C, whose functor is value * gate + weight * residual.
ck_tile::GemmInstances gated_instances();
ck_tile::GemmFunctorArgs gated_functor(float weight, const ck_tile::GemmTensor& fp32_gate,
                                       const ck_tile::GemmTensor& bf16_residual);

/// C = 2 A B by a kernel that calls a pipeline twice. The inputs are dense K-contiguous bf16, C is
/// dense fp32, and m and n are at most 64.
ck_tile::status multiply_twice_in_one_block(const ck_tile::GemmArgs& args);

ck_tile::status preshuffle_bf16(void* shuffled, const ck_tile::GemmArgs& args);

} // namespace gemm_example
