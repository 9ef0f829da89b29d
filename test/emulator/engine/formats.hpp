// The small floating-point formats, straight from their definitions.
#pragma once

#include "device.hpp"
#include "expressions.hpp"

#include <cmath>

/// The value of a code of "fp8", "bf8", "fp6", "bf6" or "fp4" on this target.
inline float small_float(const std::string& format, u32 code) {
    static const bool target_is_fnuz = runs_on("gfx942");
    const int bits = format[2] - '0';
    const bool bf8 = format == "bf8", fnuz = target_is_fnuz && bits == 8;
    const int mantissa_bits = bits == 4 ? 1 : format[0] == 'b' ? 2 : 3;
    const int bias = (1 << (bits - mantissa_bits - 2)) - 1 + fnuz;
    const u32 sign = 1U << (bits - 1), magnitude = code % sign,
              mantissa = magnitude % (1U << mantissa_bits);
    const int exponent = magnitude >> mantissa_bits;
    if (fnuz ? code == 0x80 : magnitude > (bf8 ? 0x7c : 0x7e)) return NAN;
    const float value = !fnuz && bf8 && magnitude == 0x7c ? INFINITY
                        : exponent == 0 ? std::ldexp(mantissa, 1 - bias - mantissa_bits)
                                        : std::ldexp(mantissa + (1 << mantissa_bits),
                                                     exponent - bias - mantissa_bits);
    return code >= sign ? -value : value;
}
