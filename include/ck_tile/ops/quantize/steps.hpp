// The arithmetic of a quantiser, for any kernel that has its values in registers.
#pragma once

#include "ck_tile/core/arch/float_pair.hpp"
#include "ck_tile/core/arch/math.hpp"
#include "ck_tile/core/arch/pack_fp4.hpp"
#include "ck_tile/core/tensor/elementwise.hpp"
#include "ck_tile/ops/quantize/format.hpp"

namespace ck_tile {

/// The larger of two magnitudes, or NaN if either is.
struct larger_magnitude {
    CK_TILE_DEVICE float operator()(float left, float right) const {
        return max_magnitude(left, right);
    }
};

/// `x / divisor`, correctly rounded, in three instructions where a division takes ten. `reciprocal`
/// is `1 / divisor`, and the remainder must not underflow. A zero keeps its sign.
CK_TILE_DEVICE float_pair divide_by_reciprocal(float_pair x, float_pair divisor,
                                               float_pair reciprocal) {
    const float_pair estimate = x * reciprocal;
    return (-estimate.multiply_add(divisor, -x)).multiply_add(reciprocal, estimate);
}

/// The scale of a block.
struct block_scale {
    float value, reciprocal;

    /// From the block's largest `magnitude`. If that is not finite, the scale is NaN.
    CK_TILE_DEVICE static block_scale of(float magnitude, scale_constants format) {
        magnitude = max_magnitude(magnitude, format.least_magnitude);
        if (format.rule != scale_rule::usual) {
            const e8m0_t scale = power_of_two_scale(magnitude, format.largest, format.rule);
            return {static_cast<float>(scale), bit_cast<float>((254U - scale.bits) << 23)};
        }
        // An infinite magnitude leaves a remainder of NaN.
        const float scale = divide_by_reciprocal({{magnitude}}, {{format.largest}},
                                                 {{format.inverse_of_largest}})[0];
        return {scale, 1 / scale};
    }

    /// Divides `Count` pairs. They become NaN if the scale is.
    template <index_t Count>
    CK_TILE_DEVICE void divide(float_pair* pairs) const {
        const float_pair divisor = float_pair::both(value), factor = float_pair::both(reciprocal);
        CK_TILE_UNROLL
        for (index_t i = 0; i < Count; ++i)
            pairs[i] = divide_by_reciprocal(pairs[i], divisor, factor);
    }

    /// The scale as it is stored under `mx` scaling.
    CK_TILE_DEVICE e8m0_t exponent() const {
        return {static_cast<uint8_t>(bit_cast<uint32_t>(value) >> 23)};
    }
};

/// The bytes of the nearest values of `T`, an 8-bit float or `int8_t`, to `values` that are not
/// NaN. Ties go to even, and both ends saturate at `numeric<T>::max()`.
template <class T, register_tile Tile>
CK_TILE_DEVICE auto round_to_bytes(Tile values) {
    constexpr float top = numeric<T>::max();
    tile_elementwise_inout([](float& value) { value = min(max(value, -top), +top); }, values);
    if constexpr (std::is_same_v<T, int8_t>) {
        // The last place of 1.5 * 2^23 is 1, so the sum's low byte is the rounded integer.
        return tile_elementwise_in(
            [](float value) { return static_cast<uint8_t>(bit_cast<uint32_t>(value + 0x1.8p23F)); },
            values);
    } else {
        return tile_elementwise_in([](T value) { return value.bits; },
                                   cast_tile<T, value_range::moderate>(values));
    }
}

} // namespace ck_tile
