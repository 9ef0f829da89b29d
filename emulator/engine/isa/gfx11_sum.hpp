// How gfx11 adds two 16-bit products to a sum. A dot product is one such step, and a WMMA is eight.
//
// The three addends are cut toward zero to a common unit: the larger of 2^-26 of the sum's leading
// bit and 2^-24 of the product of two factors' leading bits. An addend whose sign differs from the
// sum's, a zero included, is complemented without the carry, so it is off by one unit more. That
// makes even small integers inexact: -1 + 32 + 24 is 55.0000038. The total is then rounded once.
// These rules were measured on gfx1100 and gfx1151 (ROCm/rocm-systems issue 12056).
#pragma once

#include "engine/isa/number.hpp"

#include <algorithm>
#include <cmath>
#include <type_traits>

namespace ck_emu::engine::gfx11 {

enum class Format : u8 { f32, f16, bf16 };

template <class Real>
using Bits = std::conditional_t<sizeof(Real) == 4, u32, u64>;

template <class Real>
[[gnu::always_inline]] inline Real leading_bit(Real x) {
    constexpr auto exponent = std::bit_cast<Bits<Real>>(std::numeric_limits<Real>::infinity());
    return std::bit_cast<Real>(std::bit_cast<Bits<Real>>(x) & exponent);
}

/// A factor's share of the unit: 2^-12 of its leading bit, which for an f16 subnormal is that of
/// the least normal number. A zero has none.
template <class Real>
[[gnu::always_inline]] inline Real unit_of_factor(Real x, Format format) {
    const Real least = format == Format::f16 && x != 0 ? 0x1p-14F : 0;
    return std::max(leading_bit(x), least) * 0x1p-12F;
}

/// `count * unit` is the total before it is rounded.
template <class Real>
struct Total {
    i32 count;
    Real unit; ///< With the sign of the sum.
};

/// `Real` must hold the products, the unit and its reciprocal exactly.
template <class Real>
[[gnu::always_inline]] inline Total<Real> add_in_units(Real sum, Real first, Real second,
                                                       Real unit_of_products) {
    const Real unit = std::copysign(std::max(unit_of_products, leading_bit(sum) * 0x1p-26F), sum);
    // The reciprocal of a power of two. A unit of zero, which only zeros have, gets a finite one.
    const auto scale = std::bit_cast<Real>(2 * std::bit_cast<Bits<Real>>(Real{1}) -
                                           std::bit_cast<Bits<Real>>(unit));
    const auto count = [](Real units) { return static_cast<i32>(units) - std::signbit(units); };
    return {static_cast<i32>(sum * scale) + count(first * scale) + count(second * scale), unit};
}

/// One step on any values. The sum is of the format `result`. A NaN's payload is not modelled.
[[gnu::always_inline]] inline float add_products(float a0, float b0, float a1, float b1, float sum,
                                                 Format factors, Format result) {
    // Subnormals of bf16 and f32 count as zeros. Those of f16 are normal floats, so they stay.
    const auto wide = [](float x) -> double { return flush_subnormal(x); };
    const double first = wide(a0) * wide(b0), second = wide(a1) * wide(b1);
    if (const double plain = first + second + sum; !std::isfinite(plain))
        return static_cast<float>(plain);

    const auto unit_of = [&](float x) { return unit_of_factor(wide(x), factors); };
    const double least = result == Format::f16 ? 0x1p-14 * 0x1p-26 : 0;
    const double of_products = std::max(unit_of(a0) * unit_of(b0), unit_of(a1) * unit_of(b1));
    const auto [count, unit] = add_in_units(wide(sum), first, second, std::max(of_products, least));
    if (result == Format::f16)
        return count == 0 || (of_products == 0 && sum == 0)
                   ? 0
                   : from_f16(to_f16(round_to_odd(count * unit)));
    const double rounded = static_cast<float>(count) * unit;
    const float value = std::abs(rounded) < 0x1p-126 ? 0 : static_cast<float>(rounded);
    // A bf16 result is the f32 one, truncated.
    return result == Format::bf16 ? as_float(as_bits(value) & 0xffff0000) : value;
}

} // namespace ck_emu::engine::gfx11
