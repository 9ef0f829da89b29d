// The activations that the shipped epilogue offers.
#pragma once

namespace ck_tile {

/// Applied after the scales and the bias, and before a functor. Each takes +inf to +inf, -inf to 0
/// and NaN to NaN.
enum class gemm_activation {
    none,
    relu,
    gelu, ///< The tanh form.
    silu,
};

} // namespace ck_tile
