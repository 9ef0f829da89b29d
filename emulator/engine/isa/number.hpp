// The narrow floating-point formats, and arithmetic that several families share.
#pragma once

#include "engine/types.hpp"

#include <limits>

namespace ck_emu::engine {

inline float as_float(u32 bits) { return std::bit_cast<float>(bits); }
inline u32 as_bits(float value) { return std::bit_cast<u32>(value); }
inline constexpr float quiet_nan = std::numeric_limits<float>::quiet_NaN();
inline constexpr float infinity = std::numeric_limits<float>::infinity();

inline float from_f16(u32 bits) { return std::bit_cast<_Float16>(static_cast<u16>(bits)); }
inline u32 to_f16(float value) { return std::bit_cast<u16>(static_cast<_Float16>(value)); }
inline float from_bf16(u32 bits) { return as_float(bits << 16); }
inline u32 to_bf16(float value) {
    const u32 bits = as_bits(value);
    return value != value ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

/// Narrows so that a second rounding, to a shorter format, equals a single one.
inline float round_to_odd(double value) {
    const auto nearest = static_cast<float>(value);
    if (nearest == value || value != value) return nearest;
    return as_float((as_bits(nearest) - (__builtin_fabs(nearest) > __builtin_fabs(value))) | 1);
}

inline float flush_subnormal(float value) {
    const u32 bits = as_bits(value);
    return as_float((bits & 0x7f800000) == 0 ? bits & 0x80000000 : bits);
}

/// A NaN loses to a number, and -0 is less than +0.
template <class T>
T min_number(T a, T b) {
    return a < b || b != b || (a == b && __builtin_signbit(a)) ? a : b;
}
template <class T>
T max_number(T a, T b) {
    return a > b || b != b || (a == b && !__builtin_signbit(a)) ? a : b;
}

/// A format of eight bits or fewer.
struct Minifloat {
    enum Specials : u8 {
        finite,  ///< Every code is a number.
        top_nan, ///< All ones is NaN.
        ieee,    ///< The top exponent holds infinity and NaNs.
        fnuz     ///< The code of -0 is NaN.
    };
    unsigned exponent_bits, mantissa_bits, bias;
    Specials specials;

    constexpr unsigned bits() const { return 1 + exponent_bits + mantissa_bits; }
    constexpr u32 sign() const { return 1U << (bits() - 1); }
    constexpr u32 largest() const {
        return sign() - 1 - (specials == ieee ? 1U << mantissa_bits : specials == top_nan ? 1 : 0);
    }
    /// The distance between subnormals.
    float quantum() const { return as_float((128 - bias - mantissa_bits) << 23); }

    [[gnu::always_inline]] float decode(u32 code) const {
        const u32 magnitude = code & (sign() - 1);
        float value = magnitude >> mantissa_bits == 0
                          ? static_cast<float>(static_cast<i32>(magnitude)) * quantum()
                          : as_float((magnitude << (23 - mantissa_bits)) + ((127 - bias) << 23));
        if (magnitude > largest())
            value = specials == ieee && magnitude == largest() + 1 ? infinity : quiet_nan;
        if (specials == fnuz && (code & 0xff) == sign()) value = quiet_nan;
        return as_float(as_bits(value) | (code & sign()) << (32 - bits()));
    }

    /// Rounds to nearest even. Overflow gives NaN or infinity where the format has them.
    [[gnu::always_inline]] u32 encode(float value) const {
        const unsigned dropped = 23 - mantissa_bits;
        const u32 magnitude = as_bits(value) & 0x7fffffff;
        const u32 rounded = magnitude + (1U << (dropped - 1)) - 1 + (magnitude >> dropped & 1);
        const u32 subnormal = as_bits(as_float(magnitude) / quantum() + 0x1p23F) & 0xff;
        return finish(value, is_subnormal(magnitude) ? subnormal : rebias(rounded));
    }

    /// Adds the top bits of `random` below the last kept bit, then truncates.
    u32 encode_stochastic(float value, u32 random) const {
        const unsigned dropped = 23 - mantissa_bits;
        const u32 magnitude = as_bits(value) & 0x7fffffff;
        const u32 noise = random >> (32 - dropped);
        if (!is_subnormal(magnitude)) return finish(value, rebias(magnitude + noise));
        const float fixed = as_float(magnitude) / quantum() * static_cast<float>(1U << dropped);
        return finish(value, (static_cast<u32>(fixed) + noise) >> dropped);
    }

private:
    bool is_subnormal(u32 magnitude) const { return magnitude < (128 - bias) << 23; }
    u32 rebias(u32 magnitude) const {
        return (magnitude - ((127 - bias) << 23)) >> (23 - mantissa_bits);
    }
    u32 finish(float value, u32 code) const {
        const u32 negative = as_bits(value) >> (32 - bits()) & sign();
        if (specials == fnuz) return code > largest() ? sign() : code == 0 ? 0 : code | negative;
        if (code > largest()) code = largest() + (specials != finite);
        return (value != value ? sign() - 1 : code) | negative;
    }
};

inline constexpr Minifloat e4m3{4, 3, 7, Minifloat::top_nan}, e5m2{5, 2, 15, Minifloat::ieee};
inline constexpr Minifloat e4m3_fnuz{4, 3, 8, Minifloat::fnuz},
    e5m2_fnuz{5, 2, 16, Minifloat::fnuz};
inline constexpr Minifloat e2m3{2, 3, 1, Minifloat::finite}, e3m2{3, 2, 3, Minifloat::finite};
inline constexpr Minifloat e2m1{2, 1, 1, Minifloat::finite};

/// A block scale: a bare exponent.
inline float from_e8m0(u32 code) {
    return code == 0xff ? quiet_nan : code == 0 ? 0x1p-127F : as_float(code << 23);
}
/// A conversion's scale, of which only the exponent counts.
inline float exponent_scale(float scale) { return from_e8m0(as_bits(scale) >> 23 & 0xff); }

/// The step of `v_prng_b32`, which stochastic conversions also take between their elements.
inline u32 next_random(u32 state) { return state << 1 ^ (bit(state, 31) ? 197 : 0); }

} // namespace ck_emu::engine
