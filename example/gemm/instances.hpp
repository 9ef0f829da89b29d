// The device code that the example and the tests link with.
#pragma once

#include "ck_tile/ops/gemm/api/instance.hpp"
#include "ck_tile/reference/gemm.hpp"

namespace gemm_example {

/// Every prebuilt kernel: the full set or the smoke set, whichever library was linked.
ck_tile::GemmInstances prebuilt_instances();

/// `reference::gemm`, computed by a naive fp64 kernel.
ck_tile::reference::GemmResult multiply_on_device(std::span<const float> a,
                                                  std::span<const float> b, std::size_t m,
                                                  std::size_t n, std::size_t k, std::size_t batch);

} // namespace gemm_example
