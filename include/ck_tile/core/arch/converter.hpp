// The seam between type_convert and a target's conversion instructions.
#pragma once

#include "ck_tile/core/config.hpp"

namespace ck_tile {

/// What the caller of `convert_elements` promises about its values.
enum class value_range {
    any,
    /// Each is NaN, or no larger in magnitude than the destination's `max()` and than 2^100, as
    /// probabilities are. In return fp8 needs no clamp and bf16 as little as a third of the
    /// instructions. -0 may become +0, and a subnormal float may round toward zero.
    moderate,
};

namespace detail {

/// Converts between `float` and the `Count` elements of `T` in the low bits of a 32-bit word.
/// A target specialises it, in its device pass, for the types it has instructions for:
///
///     template <int Count, value_range> static uint32_t narrow(const float* in);
///     template <int Count> static void widen(float* out, uint32_t word);
template <class T>
struct converter {
    static constexpr bool exists = false;
};

} // namespace detail
} // namespace ck_tile
