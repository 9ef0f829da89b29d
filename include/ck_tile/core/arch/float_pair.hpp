// Two floats in adjacent registers, on which CDNA computes with one instruction.
#pragma once

#include "ck_tile/core/arch/sync.hpp"
#include "ck_tile/core/arch/vector.hpp"

namespace ck_tile {

/// Left to itself, clang pairs a tile's floats differently in different places, and then holds the
/// tile twice. A tile of these fixes the pairs. Each operation rounds once, and none is fused.
struct float_pair {
    fp32x2_t values;

    /// `value` twice.
    CK_TILE_DEVICE static float_pair both(float value) {
        // The faulty form is the one that takes a factor from the upper half of another pair.
        if constexpr (traits_of(compiling_target).has_faulty_packed_fma) value = opaque(value);
        return {{value, value}};
    }

    CK_TILE_DEVICE float operator[](index_t half) const { return values[half]; }

#if defined(__HIP__)
    CK_TILE_DEVICE float_pair operator-() const { return {-values}; }
    CK_TILE_DEVICE float_pair operator+(float_pair other) const {
#pragma clang fp contract(off)
        return {values + other.values};
    }
    CK_TILE_DEVICE float_pair operator*(float_pair other) const {
#pragma clang fp contract(off)
        return {values * other.values};
    }
    /// `*this * factor + term`.
    CK_TILE_DEVICE float_pair multiply_add(float_pair factor, float_pair term) const {
        return {__builtin_elementwise_fma(values, factor.values, term.values)};
    }
#else
    CK_TILE_DEVICE float_pair operator-() const { return {{-values[0], -values[1]}}; }
    CK_TILE_DEVICE float_pair operator+(float_pair other) const {
        return {{__fadd_rn(values[0], other[0]), __fadd_rn(values[1], other[1])}};
    }
    CK_TILE_DEVICE float_pair operator*(float_pair other) const {
        return {{__fmul_rn(values[0], other[0]), __fmul_rn(values[1], other[1])}};
    }
    CK_TILE_DEVICE float_pair multiply_add(float_pair factor, float_pair term) const {
        return {
            {__fmaf_rn(values[0], factor[0], term[0]), __fmaf_rn(values[1], factor[1], term[1])}};
    }
#endif
};

} // namespace ck_tile
