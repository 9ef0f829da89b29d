// The activations that the shipped epilogue offers.
#pragma once

namespace ck_tile {

enum class gemm_activation {
    none,
    relu,
    gelu, ///< The tanh form.
    silu,
};

} // namespace ck_tile
