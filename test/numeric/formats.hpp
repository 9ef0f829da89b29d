// Each format's codes and rounding boundaries, from its definition and none of the library's code.
#pragma once

#include "ck_tile/core/numeric/types.hpp"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>
#include <vector>

namespace formats {

struct Definition {
    unsigned sign;
    int mantissa_bits;
    int bias;
    unsigned largest;  // the code of the largest finite value
    unsigned overflow; // the code that a larger value gets
    bool has_infinity;
    bool has_negative_zero;

    /// The value of a magnitude code, as if none were set aside for infinity and NaN.
    double magnitude(unsigned code) const {
        const int exponent = static_cast<int>(code >> mantissa_bits);
        const double fraction = std::ldexp(code % (1U << mantissa_bits), -mantissa_bits);
        return exponent == 0 ? std::ldexp(fraction, 1 - bias)
                             : std::ldexp(1 + fraction, exponent - bias);
    }

    double value(unsigned code) const {
        const unsigned rest = code % sign;
        const double unit = code >= sign ? -1 : 1;
        if (code == sign && !has_negative_zero) return NAN;
        if (rest <= largest) return unit * magnitude(rest);
        return has_infinity && rest == largest + 1 ? unit * INFINITY : NAN;
    }
};

template <class T>
extern const Definition definition;
// clang-format off
template <> inline constexpr Definition definition<ck_tile::half_t>    {0x8000, 10, 15, 0x7bff, 0x7c00, true,  true};
template <> inline constexpr Definition definition<ck_tile::bf16_t>    {0x8000, 7, 127, 0x7f7f, 0x7f80, true,  true};
template <> inline constexpr Definition definition<ck_tile::fp8_fnuz_t>{0x80,   3,   8, 0x7f,   0x7f,   false, false};
template <> inline constexpr Definition definition<ck_tile::bf8_fnuz_t>{0x80,   2,  16, 0x7f,   0x7f,   false, false};
template <> inline constexpr Definition definition<ck_tile::fp8_ocp_t> {0x80,   3,   7, 0x7e,   0x7e,   false, true};
template <> inline constexpr Definition definition<ck_tile::bf8_ocp_t> {0x80,   2,  15, 0x7b,   0x7b,   true,  true};
// clang-format on

using All = testing::Types<ck_tile::half_t, ck_tile::bf16_t, ck_tile::fp8_fnuz_t,
                           ck_tile::bf8_fnuz_t, ck_tile::fp8_ocp_t, ck_tile::bf8_ocp_t>;

template <class T>
using Code = std::conditional_t<sizeof(T) == 1, std::uint8_t, std::uint16_t>;

template <class T>
unsigned code(T x) {
    return std::bit_cast<Code<T>>(x);
}

template <class T>
T from_code(unsigned code) {
    return std::bit_cast<T>(static_cast<Code<T>>(code));
}

/// Equal, with zeros told apart and all NaNs alike.
inline bool same(double a, double b) {
    return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

template <class Wide>
struct Rounding {
    Wide input;
    double rounded;
};

/// Every value, every midpoint and its two neighbours in `Wide`, in both signs; overflow and NaNs.
template <class Wide>
std::vector<Rounding<Wide>> boundaries(const Definition& format) {
    std::vector<Rounding<Wide>> cases;
    const auto add = [&](Wide input, unsigned code) {
        const double rounded = format.value(code > format.largest ? format.overflow : code);
        cases.push_back({input, rounded});
        cases.push_back({-input, rounded == 0 && !format.has_negative_zero ? 0 : -rounded});
    };
    for (unsigned code = 0; code <= format.largest; ++code) {
        const auto middle = Wide((format.magnitude(code) + format.magnitude(code + 1)) / 2);
        add(Wide(format.magnitude(code)), code);
        add(std::nextafter(middle, Wide(0)), code);
        add(middle, code + code % 2);
        add(std::nextafter(middle, Wide(INFINITY)), code + 1);
    }
    add(Wide(0x1p-149), 0);
    add(Wide(0x1.fffffep127), format.largest + 1);
    add(Wide(INFINITY), format.largest + 1);
    for (const std::uint32_t nan : {0x7f800001U, 0x7fc00000U, 0x7fffffffU, 0xff800001U, ~0U})
        cases.push_back({std::bit_cast<float>(nan), NAN});
    return cases;
}

} // namespace formats
