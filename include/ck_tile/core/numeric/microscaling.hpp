// The MX formats' own types: 4-bit e2m1 elements, and the e8m0 scale that a block of 32 shares.
#pragma once

#include "ck_tile/core/numeric/float_format.hpp"

namespace ck_tile {

/// The elements that share one scale in an MX format.
inline constexpr index_t mx_block_size = 32;

/// A scale of 2^(bits - 127). 255 is NaN, and there is no zero.
struct e8m0_t {
    std::uint8_t bits;

    CK_TILE_HOST_DEVICE explicit constexpr operator float() const {
        // The first and last codes are the floats with only the top mantissa bit set.
        const std::uint32_t mantissa = bits == 0 || bits == 255 ? 1U << 22 : 0;
        return bit_cast<float>(std::uint32_t{bits} << 23 | mantissa);
    }
};

/// The code of the e2m1 value nearest to `x`, ties to even. It saturates, and has no NaN.
CK_TILE_HOST_DEVICE constexpr std::uint32_t encode_e2m1(float x) {
    const auto bits = bit_cast<std::uint32_t>(x);
    const auto magnitude = bit_cast<float>(bits & ~detail::float_sign);
    const auto least = [](std::uint32_t left, std::uint32_t right) {
        return left < right ? left : right;
    };
    // As a function of the magnitude, the code is the least of four lines. The last place of
    // `anchor` is 1, so adding it does the rounding.
    constexpr float anchor = 0x1p23F;
    const std::uint32_t code = least(least(bit_cast<std::uint32_t>(magnitude * 2 + anchor),
                                           bit_cast<std::uint32_t>(magnitude + (anchor + 2))),
                                     least(bit_cast<std::uint32_t>(magnitude / 2 + (anchor + 4)),
                                           bit_cast<std::uint32_t>(anchor + 7)));
    return (code & 7) | (bits >> 28 & 8);
}

/// Codes 0 to 7 are 0, 0.5, 1, 1.5, 2, 3, 4 and 6, and bit 3 is the sign. Higher bits are ignored.
CK_TILE_HOST_DEVICE constexpr float decode_e2m1(std::uint32_t code) {
    const std::uint32_t magnitude = code & 7;
    const std::uint32_t bits = magnitude < 2 ? magnitude * (126U << 23) : (magnitude + 252) << 22;
    return bit_cast<float>(bits | (code & 8) << 28);
}

/// Two e2m1 values in a byte. The one with the even index has the low nibble.
struct pk_fp4_t {
    std::uint8_t bits;

    CK_TILE_HOST_DEVICE constexpr float operator[](index_t position) const {
        return decode_e2m1(bits >> 4 * position);
    }
};

/// How a block's scale follows from its largest magnitude a and the elements' largest value L.
enum class scale_rule {
    usual, ///< a / L for a scale in fp32, and `rceil` for one in e8m0.
    rceil, ///< 2^ceil(log2(a / L)): the least power of two with which nothing saturates.
    floor, ///< 2^(floor(log2 a) - floor(log2 L)), as in the OCP specification. It can saturate.
};

/// The scale of a block whose largest `magnitude` is given, for elements up to `largest`, which is
/// at least 4. It is never below 2^-127, and is NaN if the magnitude is not finite.
CK_TILE_HOST_DEVICE constexpr e8m0_t power_of_two_scale(float magnitude, float largest,
                                                        scale_rule rule = scale_rule::rceil) {
    constexpr std::int32_t mantissa = (1 << 23) - 1;
    const auto bits = bit_cast<std::int32_t>(magnitude), top = bit_cast<std::int32_t>(largest);
    const std::int32_t offset = rule == scale_rule::floor ? top & ~mantissa : top - mantissa;
    const std::int32_t code = ((bits - offset) >> 23) + 127;
    const bool is_finite = bits < static_cast<std::int32_t>(detail::float_infinity);
    return {static_cast<std::uint8_t>(!is_finite ? 255 : code < 0 ? 0 : code)};
}

} // namespace ck_tile
