// What a lane computes for the floating-point vector instructions.
#include "engine/isa/gfx11_sum.hpp"
#include "engine/isa/lanewise.hpp"

#include <cmath>
#include <numbers>

namespace ck_emu::engine {
namespace {

/// The layout of a format, and the host type in which a lane sees it.
template <class T>
struct Format;
template <>
struct Format<F16> {
    using Value = float;
    using Bits = u16;
    static constexpr unsigned mantissa_bits = 10;
};
template <>
struct Format<float> {
    using Value = float;
    using Bits = u32;
    static constexpr unsigned mantissa_bits = 23;
};
template <>
struct Format<double> {
    using Value = double;
    using Bits = u64;
    static constexpr unsigned mantissa_bits = 52;
};

/// The bit that `v_cmp_class` gives to a value: the two kinds of NaN, then -infinity to +infinity.
template <class T>
unsigned class_of(typename Format<T>::Bits bits) {
    using Bits = decltype(bits);
    constexpr Bits sign = Bits{1} << (8 * sizeof(Bits) - 1),
                   normal = Bits{1} << Format<T>::mantissa_bits;
    constexpr Bits infinite = sign - normal;
    const Bits magnitude = bits & (sign - 1);
    if (magnitude > infinite) return (magnitude & normal / 2) != 0;
    const unsigned size = (magnitude != 0) + (magnitude >= normal) + (magnitude == infinite);
    return (bits & sign) != 0 ? 5 - size : 6 + size;
}

constexpr auto minimum = [](auto a, auto b) { return a != a || b != b ? a + b : min_number(a, b); };
constexpr auto maximum = [](auto a, auto b) { return a != a || b != b ? a + b : max_number(a, b); };

/// The last step of a division: gives the special cases their answers, and the quotient its sign.
template <class V>
V fix_quotient(V quotient, V denominator, V numerator) {
    const bool special = !std::isfinite(denominator) || !std::isfinite(numerator) ||
                         denominator == 0 || numerator == 0;
    if (special) return numerator / denominator;
    const V magnitude =
        std::isnan(quotient) ? std::abs(numerator / denominator) : std::abs(quotient);
    return std::signbit(denominator) != std::signbit(numerator) ? -magnitude : magnitude;
}

template <class T>
void add_arithmetic(Operations& t, const char* suffix) {
    using V = typename Format<T>::Value;
    using Bits = typename Format<T>::Bits;
    constexpr bool half = std::is_same_v<T, F16>;
    using Exponent = std::conditional_t<half, i16, i32>;
    t.suffix = suffix;
    t.add<bool(T, T, u32)>("v_cmp_#", compare);
    t.add<bool(BitsOf<T, Bits>, u32)>(
        "v_cmp_class_#", [](Bits a, u32 classes) { return (classes >> class_of<T>(a) & 1) != 0; });
    t.add<T(T, T)>("v_add_#", [](V a, V b) { return a + b; });
    t.add<T(T, T)>("v_mul_#", [](V a, V b) { return a * b; });
    t.add<T(T, T, T)>("v_fma_# v_fmac_# v_fmaak_# v_fmamk_#", [](V a, V b, V c) {
        if constexpr (half)
            return static_cast<double>(a * b) + c;
        else
            return std::fma(a, b, c);
    });
    t.add<T(T, T)>("v_min_# v_min_num_#", [](V a, V b) { return min_number(a, b); });
    t.add<T(T, T)>("v_max_# v_max_num_#", [](V a, V b) { return max_number(a, b); });
    t.add<T(T, T)>("v_minimum_#", minimum);
    t.add<T(T, T)>("v_maximum_#", maximum);
    t.add<T(T)>("v_floor_#", [](V a) { return std::floor(a); });
    t.add<T(T)>("v_ceil_#", [](V a) { return std::ceil(a); });
    t.add<T(T)>("v_trunc_#", [](V a) { return std::trunc(a); });
    t.add<T(T)>("v_rndne_#", [](V a) { return std::nearbyint(a); });
    t.add<T(T)>("v_fract_#", [](V a) {
        constexpr V below_one = 1 - V{0.5} / static_cast<V>(u64{1} << Format<T>::mantissa_bits);
        return std::min(a - std::floor(a), below_one);
    });
    t.add<T(T, Exponent)>("v_ldexp_#", [](double a, i32 n) {
        if constexpr (std::is_same_v<T, double>)
            return std::ldexp(a, n);
        else
            return a * std::bit_cast<double>(
                           static_cast<u64>(1023 + std::max(-400, std::min(n, 400))) << 52);
    });
    t.add<T(T)>("v_frexp_mant_#", [](V a) {
        int exponent = 0;
        return std::frexp(a, &exponent);
    });
    t.add<Exponent(T)>("v_frexp_exp_i32_# v_frexp_exp_i16_#",
                       [](V a) { return std::isfinite(a) && a != 0 ? std::ilogb(a) + 1 : 0; });
    t.add<T(T, T, T)>("v_div_fixup_#", [](V q, V d, V n) { return fix_quotient(q, d, n); });
}

/// Operations that double precision lacks.
template <class T>
void add_narrow_arithmetic(Operations& t, const char* suffix) {
    using Ternary = T(T, T, T);
    t.suffix = suffix;
    t.add<T(T, T)>("v_sub_#", [](float a, float b) { return a - b; });
    t.add<T(T, T)>("v_subrev_#", [](float a, float b) { return b - a; });
    t.add<Ternary>("v_min3_# v_min3_num_#",
                   [](float a, float b, float c) { return min_number(min_number(a, b), c); });
    t.add<Ternary>("v_max3_# v_max3_num_#",
                   [](float a, float b, float c) { return max_number(max_number(a, b), c); });
    t.add<Ternary>("v_minmax_# v_minmax_num_#",
                   [](float a, float b, float c) { return max_number(min_number(a, b), c); });
    t.add<Ternary>("v_maxmin_# v_maxmin_num_#",
                   [](float a, float b, float c) { return min_number(max_number(a, b), c); });
    t.add<Ternary>("v_minimum3_#",
                   [](float a, float b, float c) { return minimum(minimum(a, b), c); });
    t.add<Ternary>("v_maximum3_#",
                   [](float a, float b, float c) { return maximum(maximum(a, b), c); });
    t.add<Ternary>("v_minimummaximum_#",
                   [](float a, float b, float c) { return maximum(minimum(a, b), c); });
    t.add<Ternary>("v_maximumminimum_#",
                   [](float a, float b, float c) { return minimum(maximum(a, b), c); });
    t.add<Ternary>("v_med3_# v_med3_num_#", [](float a, float b, float c) {
        const float low = min_number(a, b);
        return a != a || b != b || c != c ? min_number(low, c)
                                          : max_number(low, min_number(max_number(a, b), c));
    });
}

/// Within an ulp, as the hardware is, and in a form that vectorises.
float exp2_flushed(float x) {
    const float bounded = x < -127 ? -127 : x > 129 ? 129 : x;
    const float shifted = bounded + 0x1.8p23F; // Its low bits are now the nearest integer.
    const float fraction = bounded - (shifted - 0x1.8p23F);
    const auto step = [&](float sum, float coefficient) {
        return std::fma(sum, fraction, coefficient);
    };
    // The Taylor series: ln(2)^n / n!.
    float power = step(step(step(1.52527338e-5F, 1.54035304e-4F), 1.33335581e-3F), 9.61812911e-3F);
    power = step(step(step(step(power, 5.55041087e-2F), 2.40226507e-1F), 6.93147181e-1F), 1);
    const float result = as_float(as_bits(power) + (as_bits(shifted) << 23));
    return x != x ? x : x < -126 ? 0 : x >= 128 ? infinity : result;
}

/// The sine of an angle in turns, exact at the multiples of a quarter.
double sine_of_turns(double turns) {
    double reduced = turns - std::nearbyint(turns);
    if (std::abs(reduced) > 0.25) reduced = std::copysign(0.5, reduced) - reduced;
    return turns == 0 ? turns : std::sin(2 * std::numbers::pi * reduced);
}

/// In single precision these take and give no subnormals, whatever the mode. Half-precision
/// subnormals are normal here.
template <class T>
void add_transcendentals(Operations& t, const char* suffix) {
    constexpr u8 unit = Operation::transcendental;
    t.suffix = suffix;
    t.add<T(T)>(
        "v_rcp_# v_rcp_iflag_#", [](float a) { return flush_subnormal(1 / flush_subnormal(a)); },
        unit);
    t.add<T(T)>("v_sqrt_#", [](float a) { return std::sqrt(flush_subnormal(a)); }, unit);
    t.add<T(T)>("v_rsq_#", [](float a) { return 1 / std::sqrt(double{flush_subnormal(a)}); }, unit);
    t.add<T(T)>("v_exp_#", [](float a) { return exp2_flushed(a); }, unit);
    t.add<T(T)>("v_log_#", [](float a) { return std::log2(flush_subnormal(a)); }, unit);
    t.add<T(T)>("v_sin_#", [](double a) { return sine_of_turns(a); }, unit);
    t.add<T(T)>(
        "v_cos_#", [](double a) { return sine_of_turns(a - std::nearbyint(a) + 0.25); }, unit);
}

/// The first steps of a division scale its operands so that no intermediate value is subnormal, and
/// flag a quotient that must be scaled back.
template <class T>
void add_division(Operations& t, const char* suffix) {
    constexpr bool single = std::is_same_v<T, float>;
    static constexpr T up = single ? 0x1p64 : 0x1p128, tiny = std::numeric_limits<T>::min();
    static constexpr int wide_gap = single ? 96 : 768, low_exponent = single ? 23 : 53;
    t.suffix = suffix;
    t.add<WithFlag<T>(T, T, T)>(
        "v_div_scale_#", [](T x, T denominator, T numerator) -> WithFlag<T> {
            const auto exponent = [](T value) {
                return static_cast<int>(std::bit_cast<typename Format<T>::Bits>(std::abs(value)) >>
                                        Format<T>::mantissa_bits);
            };
            if (numerator == 0 || denominator == 0) return {quiet_nan, false};
            if (exponent(numerator) - exponent(denominator) >= wide_gap)
                return {x == denominator ? x * up : x, true};
            if (exponent(denominator) == 0) return {x * up, false};
            const bool tiny_quotient = std::abs(numerator / denominator) < tiny;
            if (std::abs(1 / denominator) < tiny)
                return {!tiny_quotient || x == denominator ? x / up : x, tiny_quotient};
            if (tiny_quotient) return {x == numerator ? x * up : x, true};
            return {exponent(numerator) <= low_exponent ? x * up : x, false};
        });
    t.add<T(T, T, T, bool)>("v_div_fmas_#", [](T a, T b, T c, bool scaled) {
        using Wider = std::conditional_t<single, double, long double>;
        const T factor = !scaled            ? 1
                         : std::abs(c) >= 1 ? up
                                            : 1 / up,
                result = std::fma(a, b, c) * factor;
        // Scaling into the subnormals would round a second time.
        return scaled && std::abs(result) < tiny ? static_cast<T>((Wider{a} * b + c) * factor)
                                                 : result;
    });
}

/// 53 bits of 2/pi, chosen for the range reduction of `x`.
double trig_preop(double x, u32 segment) {
    static constexpr std::array<u64, 19> two_over_pi = {
        0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
        0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484,
        0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f,
        0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d, 0x7527bac7ebe5f17b,
        0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b0000};
    const auto word = [](unsigned i) { return i < two_over_pi.size() ? two_over_pi[i] : 0; };
    const int exponent = static_cast<int>(field(std::bit_cast<u64>(x), 52, 11));
    const int shift = 53 * static_cast<int>(segment % 32) + std::max(exponent - 1077, 0);
    const u64 window =
        word(shift / 64) << shift % 64 | word(shift / 64 + 1) >> 1 >> (63 - shift % 64);
    return std::ldexp(static_cast<double>(window >> 11), (exponent >= 1968 ? 128 : 0) - 53 - shift);
}

constexpr auto dot2 = [](auto a, auto b, float c) {
    return std::fma(a.high, b.high, std::fma(a.low, b.low, c));
};

template <gfx11::Format factors, gfx11::Format result>
constexpr auto gfx11_dot2 = [](auto a, auto b, float c) {
    return gfx11::add_products(a.low, b.low, a.high, b.high, c, factors, result);
};

void add_gfx11_dot_products(Operations& t) {
    using enum gfx11::Format;
    t.add<float(F16x2, F16x2, float)>(
        "v_dot2_f32_f16/gfx11 v_dot2c_f32_f16/gfx11 v_dot2acc_f32_f16/gfx11", gfx11_dot2<f16, f32>);
    t.add<float(BF16x2, BF16x2, float)>("v_dot2_f32_bf16/gfx11 v_dot2acc_f32_bf16/gfx11",
                                        gfx11_dot2<bf16, f32>);
    t.add<F16(F16x2, F16x2, F16)>("v_dot2_f16_f16/gfx11", gfx11_dot2<f16, f16>);
    t.add<BF16(BF16x2, BF16x2, BF16)>("v_dot2_bf16_bf16/gfx11", gfx11_dot2<bf16, bf16>);
}

void add_special_forms(Operations& t) {
    using Ternary = float(float, float, float);
    t.add<double(double)>("v_rcp_f64", [](double a) { return 1 / a; }, Operation::transcendental);
    t.add<double(double)>(
        "v_sqrt_f64", [](double a) { return std::sqrt(a); }, Operation::transcendental);
    t.add<double(double)>(
        "v_rsq_f64", [](double a) { return 1 / std::sqrt(a); }, Operation::transcendental);
    t.add<double(double, u32)>("v_trig_preop_f64",
                               [](double a, u32 n) { return trig_preop(a, n); });
    // Unfused, and without subnormals.
    t.add<Ternary>("v_mad_f32 v_mac_f32 v_madak_f32 v_madmk_f32", [](float a, float b, float c) {
        return flush_subnormal(flush_subnormal(flush_subnormal(a) * flush_subnormal(b)) +
                               flush_subnormal(c));
    });
    // Zero times anything is zero.
    t.add<float(float, float)>("v_mul_legacy_f32 v_mul_dx9_zero_f32",
                               [](float a, float b) { return a == 0 || b == 0 ? 0 : a * b; });
    t.add<Ternary>(
        "v_fma_legacy_f32 v_fmac_legacy_f32 v_fma_dx9_zero_f32 v_fmac_dx9_zero_f32",
        [](float a, float b, float c) { return a == 0 || b == 0 ? c : std::fma(a, b, c); });
    t.add<Ternary>("v_fma_mix_f32", [](float a, float b, float c) { return std::fma(a, b, c); });
    t.add<F16(float, float, float)>("v_fma_mixlo_f16 v_fma_mixhi_f16",
                                    [](float a, float b, float c) { return std::fma(a, b, c); });
    t.add<float(F16x2, F16x2, float)>("v_dot2_f32_f16 v_dot2c_f32_f16 v_dot2acc_f32_f16", dot2);
    t.add<float(BF16x2, BF16x2, float)>("v_dot2_f32_bf16 v_dot2c_f32_bf16 v_dot2acc_f32_bf16",
                                        dot2);
    t.add<F16(F16x2, F16x2, F16)>("v_dot2_f16_f16", dot2);
    t.add<BF16(BF16x2, BF16x2, BF16)>("v_dot2_bf16_bf16", dot2);
}

} // namespace

void add_float_operations(Operations& table) {
    add_arithmetic<F16>(table, "f16");
    add_arithmetic<float>(table, "f32");
    add_arithmetic<double>(table, "f64");
    add_narrow_arithmetic<F16>(table, "f16");
    add_narrow_arithmetic<float>(table, "f32");
    add_transcendentals<F16>(table, "f16");
    add_transcendentals<float>(table, "f32");
    add_division<float>(table, "f32");
    add_division<double>(table, "f64");
    add_special_forms(table);
    add_gfx11_dot_products(table);
}

} // namespace ck_emu::engine
