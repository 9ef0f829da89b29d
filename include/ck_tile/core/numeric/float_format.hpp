// The 16 and 8-bit floating-point formats, and their codes in portable arithmetic.
#pragma once

#include "ck_tile/core/config.hpp"

#include <cstdint>

/// How float rounds to bf16: 0 nearest-even, 1 truncate but keep NaN, 2 truncate, 3 the same as 0,
/// 4 nearest with ties away from zero. Define it alike in every file of a program.
#ifndef CK_TILE_FLOAT_TO_BFLOAT16_DEFAULT
#define CK_TILE_FLOAT_TO_BFLOAT16_DEFAULT 0
#endif

namespace ck_tile {

/// The values of `CK_TILE_FLOAT_TO_BFLOAT16_DEFAULT`.
enum class bf16_rounding_mode { standard, truncate_with_nan, truncate, standard_asm, rta_asm };

namespace detail {

static_assert(CK_TILE_FLOAT_TO_BFLOAT16_DEFAULT >= 0 && CK_TILE_FLOAT_TO_BFLOAT16_DEFAULT <= 4,
              "ck_tile: CK_TILE_FLOAT_TO_BFLOAT16_DEFAULT must be 0, 1, 2, 3 or 4");

inline constexpr auto bf16_rounding = bf16_rounding_mode{CK_TILE_FLOAT_TO_BFLOAT16_DEFAULT};
inline constexpr bool bf16_rounds_to_even = bf16_rounding == bf16_rounding_mode::standard ||
                                            bf16_rounding == bf16_rounding_mode::standard_asm;

/// Which codes a format spends on values that are not finite.
enum class special_codes {
    ieee,          // the top exponent holds infinity and the NaNs
    nan_at_top,    // only the all-ones magnitude is NaN; no infinity
    nan_at_minus_0 // FNUZ: the code of -0 is the one NaN; no infinity
};

template <class Code, int ExponentBits, int Bias, special_codes Special>
struct float_format {
    using code_type = Code;
    static constexpr special_codes special = Special;
    static constexpr int bias = Bias;
    static constexpr int mantissa_bits = 8 * sizeof(Code) - 1 - ExponentBits;
    static constexpr bool has_infinity = Special == special_codes::ieee;
    static constexpr bool saturates = sizeof(Code) == 1;

    static constexpr std::uint32_t sign = 1U << (ExponentBits + mantissa_bits);
    static constexpr std::uint32_t infinity = sign - (1U << mantissa_bits);
    static constexpr std::uint32_t largest = has_infinity                           ? infinity - 1
                                             : Special == special_codes::nan_at_top ? sign - 2
                                                                                    : sign - 1;
    static constexpr std::uint32_t nan =
        has_infinity ? infinity | 1U << (mantissa_bits - 1) : largest + 1;
};

struct fp16_format : float_format<std::uint16_t, 5, 15, special_codes::ieee> {};
struct bf16_format : float_format<std::uint16_t, 8, 127, special_codes::ieee> {};
struct e4m3_fnuz : float_format<std::uint8_t, 4, 8, special_codes::nan_at_minus_0> {};
struct e5m2_fnuz : float_format<std::uint8_t, 5, 16, special_codes::nan_at_minus_0> {};
struct e4m3_ocp : float_format<std::uint8_t, 4, 7, special_codes::nan_at_top> {};
struct e5m2_ocp : float_format<std::uint8_t, 5, 15, special_codes::ieee> {};

inline constexpr std::uint32_t float_sign = 0x80000000;
inline constexpr std::uint32_t float_infinity = 0x7f800000;
inline constexpr std::uint32_t float_nan = 0x7fc00000;

/// 2 to the `exponent`, for the exponents of normal floats.
CK_TILE_HOST_DEVICE constexpr float power_of_two(int exponent) {
    return bit_cast<float>(static_cast<std::uint32_t>(exponent + 127) << 23);
}

/// Adds what makes dropping the low `Dropped` bits round to nearest, ties to even.
template <int Dropped>
CK_TILE_HOST_DEVICE constexpr std::uint32_t bias_to_nearest_even(std::uint32_t bits) {
    return bits + ((1U << (Dropped - 1)) - 1) + (bits >> Dropped & 1);
}

/// A word whose upper half is `x` as bf16. The lower half means nothing.
template <bf16_rounding_mode Mode = bf16_rounding>
CK_TILE_HOST_DEVICE constexpr std::uint32_t round_to_upper_half(float x) {
    const auto bits = bit_cast<std::uint32_t>(x);
    if constexpr (Mode == bf16_rounding_mode::truncate) return bits;
    const std::uint32_t rounded = Mode == bf16_rounding_mode::truncate_with_nan ? bits
                                  : Mode == bf16_rounding_mode::rta_asm
                                      ? bits + 0x8000
                                      : bias_to_nearest_even<16>(bits);
    return x != x ? float_nan : rounded; // rounding could carry a NaN into infinity or zero
}

/// The code nearest to `x`, ties to even. 8-bit formats saturate, from infinity too.
template <class Format>
CK_TILE_HOST_DEVICE constexpr typename Format::code_type encode(float x) {
    using code_type = typename Format::code_type;
    if constexpr (Format::bias == 127) {
        return static_cast<code_type>(round_to_upper_half(x) >> 16);
    } else {
        constexpr int dropped = 23 - Format::mantissa_bits;
        constexpr std::uint32_t rebias = static_cast<std::uint32_t>(127 - Format::bias) << 23;
        constexpr std::uint32_t overflow = Format::saturates ? Format::largest : Format::infinity;
        const auto bits = bit_cast<std::uint32_t>(x);
        const std::uint32_t magnitude = bits & ~float_sign;
        constexpr std::uint32_t smallest_normal = rebias + (1U << 23);
        const bool is_normal = magnitude >= smallest_normal;

        // Every case is computed and one selected, because on a GPU that is cheaper than branching.
        const std::uint32_t normal = bias_to_nearest_even<dropped>(magnitude - rebias) >> dropped;
        // The last place of `anchor` is the subnormal step, so the addition does the rounding.
        constexpr float anchor = power_of_two(1 - Format::bias + dropped);
        const float anchored = bit_cast<float>(is_normal ? 0 : magnitude) + anchor;
        const std::uint32_t subnormal =
            bit_cast<std::uint32_t>(anchored) - bit_cast<std::uint32_t>(anchor);
        const std::uint32_t clamped = normal < overflow ? normal : overflow;
        const std::uint32_t code = is_normal ? clamped : subnormal;

        const bool unsigned_zero = Format::special == special_codes::nan_at_minus_0 && code == 0;
        const std::uint32_t with_sign = code | (bits >> 31) * Format::sign;
        const std::uint32_t number = unsigned_zero ? 0 : with_sign;
        return static_cast<code_type>(magnitude > float_infinity ? Format::nan : number);
    }
}

/// The value of a code. Every one is exact as a float.
template <class Format>
CK_TILE_HOST_DEVICE constexpr float decode(std::uint32_t code) {
    if constexpr (Format::bias == 127) {
        return bit_cast<float>(code << 16);
    } else {
        constexpr int mantissa_bits = Format::mantissa_bits;
        constexpr float subnormal_step = power_of_two(1 - Format::bias - mantissa_bits);
        const std::uint32_t magnitude = code & (Format::sign - 1);
        const auto subnormal =
            bit_cast<std::uint32_t>(static_cast<float>(magnitude) * subnormal_step);
        const std::uint32_t normal =
            (magnitude << (23 - mantissa_bits)) + ((127U - Format::bias) << 23);
        std::uint32_t bits = magnitude >> mantissa_bits == 0 ? subnormal : normal;
        if constexpr (Format::special == special_codes::nan_at_minus_0)
            bits = code == Format::sign ? float_nan : bits;
        else
            bits = magnitude > Format::largest ? float_nan : bits;
        if constexpr (Format::has_infinity)
            bits = magnitude == Format::infinity ? float_infinity : bits;
        return bit_cast<float>(bits | code / Format::sign << 31);
    }
}

/// Narrows `x` toward zero and sets the last bit if that lost anything, so that a second rounding
/// to a shorter format gives what one rounding of `x` would.
CK_TILE_HOST_DEVICE constexpr float round_to_odd(double x) {
    constexpr double largest = 0x1.fffffep127;
    if (x != x) return bit_cast<float>(float_nan);
    if (x > largest) return bit_cast<float>(float_infinity);
    if (x < -largest) return bit_cast<float>(float_infinity | float_sign);
    const auto nearest = static_cast<float>(x);
    if (nearest == x) return nearest;
    const bool went_outward = x > 0 ? nearest > x : nearest < x;
    return bit_cast<float>((bit_cast<std::uint32_t>(nearest) - (went_outward ? 1 : 0)) | 1);
}

} // namespace detail
} // namespace ck_tile
