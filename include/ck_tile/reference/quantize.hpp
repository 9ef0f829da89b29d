// The definition of the quantisers, in fp64. It shares no format or rounding code with them.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace ck_tile::reference {

/// The values that an element can take: `magnitudes[code]`, with a sign.
struct ElementFormat {
    std::vector<double> magnitudes;
    int sign_bit; ///< 0 for two's complement.
    bool has_negative_zero;

    static ElementFormat e4m3_ocp() { return floats(3, 7, 127, 0x80, true); }
    static ElementFormat e4m3_fnuz() { return floats(3, 8, 128, 0x80, false); }
    static ElementFormat e2m1() { return floats(1, 1, 8, 0x8, true); }
    static ElementFormat int8() {
        ElementFormat format{{}, 0, false};
        for (int code = 0; code < 128; ++code) format.magnitudes.push_back(code);
        return format;
    }

    /// The code of the nearest value, and of two the even one.
    [[nodiscard]] std::uint8_t nearest(double x) const {
        const double magnitude = std::abs(x);
        auto code = std::lower_bound(magnitudes.begin(), magnitudes.end() - 1, magnitude) -
                    magnitudes.begin();
        if (code > 0) {
            const double middle = (magnitudes[code - 1] + magnitudes[code]) / 2;
            if (magnitude < middle || (magnitude == middle && code % 2 == 1)) --code;
        }
        if (!std::signbit(x) || (code == 0 && !has_negative_zero)) return code;
        return sign_bit == 0 ? -code : code + sign_bit;
    }

private:
    static ElementFormat floats(int mantissa_bits, int bias, int codes, int sign_bit,
                                bool has_negative_zero) {
        ElementFormat format{{}, sign_bit, has_negative_zero};
        const int steps = 1 << mantissa_bits;
        for (int code = 0; code < codes; ++code) {
            const int exponent = code / steps, mantissa = code % steps + (exponent > 0 ? steps : 0);
            format.magnitudes.push_back(
                std::ldexp(mantissa, std::max(exponent, 1) - bias - mantissa_bits));
        }
        return format;
    }
};

/// How a scale follows from a, a block's largest magnitude, and L, that of the format.
enum class ScaleRule {
    quotient, ///< a / L, rounded to fp32.
    rceil,    ///< 2^ceil(log2(a / L)).
    floor,    ///< 2^(floor(log2 a) - floor(log2 L)).
};

struct Quantizer {
    ElementFormat element;
    std::size_t block_rows, block_columns;
    ScaleRule rule;
    double least_magnitude; ///< a is taken to be at least this.

    /// Never below 2^-127. `largest` is finite.
    [[nodiscard]] double scale_for(double largest) const {
        const double a = std::max(largest, least_magnitude), top = element.magnitudes.back();
        if (rule == ScaleRule::quotient) return static_cast<float>(a / top);
        if (a == 0) return 0x1p-127;
        double scale = std::ldexp(1.0, std::ilogb(a) - std::ilogb(top));
        if (rule == ScaleRule::rceil && scale * top < a) scale *= 2;
        return std::max(scale, 0x1p-127);
    }
};

/// Dense and row major, with one code for each element.
struct Quantized {
    std::vector<std::uint8_t> codes;
    std::vector<double> scales;
};

/// Each code is the nearest to x / scale, a quotient that is first rounded to fp32. A block with a
/// NaN or an infinity has a scale of NaN and codes of 0.
inline Quantized quantize(std::span<const double> x, std::size_t m, std::size_t n,
                          const Quantizer& quantizer) {
    Quantized result{std::vector<std::uint8_t>(m * n), {}};
    for (std::size_t top = 0; top < m; top += quantizer.block_rows)
        for (std::size_t left = 0; left < n; left += quantizer.block_columns) {
            const auto for_each = [&](auto visit) {
                for (std::size_t i = top; i < std::min(m, top + quantizer.block_rows); ++i)
                    for (std::size_t j = left; j < std::min(n, left + quantizer.block_columns); ++j)
                        visit(i * n + j);
            };
            double largest = 0;
            bool is_finite = true;
            for_each([&](std::size_t at) {
                largest = std::max(largest, std::abs(x[at]));
                is_finite &= std::isfinite(x[at]);
            });
            const double scale = is_finite ? quantizer.scale_for(largest) : NAN;
            result.scales.push_back(scale);
            if (!is_finite) continue;
            for_each([&](std::size_t at) {
                result.codes[at] = quantizer.element.nearest(static_cast<float>(x[at] / scale));
            });
        }
    return result;
}

} // namespace ck_tile::reference
