// The reference for products that are too large for the host.
#pragma once

#include "ck_tile/reference/gemm.hpp"

namespace gemm_example {

/// `reference::gemm`, computed by a naive fp64 kernel.
ck_tile::reference::GemmResult multiply_on_device(std::span<const float> a,
                                                  std::span<const float> b, std::size_t m,
                                                  std::size_t n, std::size_t k, std::size_t batch);

} // namespace gemm_example
