// The activations that the shipped epilogue offers.
#pragma once

namespace ck_tile {

/// Applied after the scales and the bias, and before a functor.
enum class gemm_activation {
    none,
    relu,
    gelu, ///< The tanh form.
    silu,
};

} // namespace ck_tile
