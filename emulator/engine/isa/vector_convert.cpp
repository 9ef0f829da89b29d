// What a lane computes for the conversions between number formats.
#include "engine/isa/lanewise.hpp"

#include <cmath>

namespace ck_emu::engine {
namespace {

/// Truncates and saturates; a NaN gives 0.
template <class T>
T to_integer(double value) {
    constexpr double low = std::numeric_limits<T>::min(), high = std::numeric_limits<T>::max();
    return static_cast<T>(value != value ? 0 : value < low ? low : value > high ? high : value);
}

u32 to_f16_toward_zero(float value) {
    const u32 nearest = to_f16(value);
    return nearest - (std::abs(from_f16(nearest)) > std::abs(value));
}

u32 pack(u32 low, u32 high, unsigned bits = 16) {
    return (low & low_bits(bits)) | (high & low_bits(bits)) << bits;
}

template <class T>
u32 normalised(float value) {
    constexpr float top = std::numeric_limits<T>::max();
    return to_integer<T>(std::nearbyint(double{value < -1 ? -1 : value} * top));
}

void add_plain(Operations& t) {
    constexpr auto same = [](auto a) { return a; };
    t.add<float(i32)>("v_cvt_f32_i32", same);
    t.add<float(u32)>("v_cvt_f32_u32", same);
    t.add<float(F16)>("v_cvt_f32_f16", same);
    t.add<float(BF16)>("v_cvt_f32_bf16", same);
    t.add<float(double)>("v_cvt_f32_f64", same);
    t.add<double(float)>("v_cvt_f64_f32", same);
    t.add<double(i32)>("v_cvt_f64_i32", same);
    t.add<double(u32)>("v_cvt_f64_u32", same);
    t.add<F16(float)>("v_cvt_f16_f32", same);
    t.add<F16(i16)>("v_cvt_f16_i16", same);
    t.add<F16(u16)>("v_cvt_f16_u16", same);
    t.add<i32(i16)>("v_cvt_i32_i16", same);
    t.add<u32(u16)>("v_cvt_u32_u16", same);
    t.add<float(u32)>("v_cvt_hi_f32_f16", [](u32 a) { return from_f16(a >> 16); });
    t.add<i32(float)>("v_cvt_i32_f32", [](float a) { return to_integer<i32>(a); });
    t.add<u32(float)>("v_cvt_u32_f32", [](float a) { return to_integer<u32>(a); });
    t.add<i32(double)>("v_cvt_i32_f64", [](double a) { return to_integer<i32>(a); });
    t.add<u32(double)>("v_cvt_u32_f64", [](double a) { return to_integer<u32>(a); });
    t.add<i16(F16)>("v_cvt_i16_f16", [](float a) { return to_integer<i16>(a); });
    t.add<u16(F16)>("v_cvt_u16_f16", [](float a) { return to_integer<u16>(a); });
    t.add<i32(float)>("v_cvt_flr_i32_f32 v_cvt_floor_i32_f32",
                      [](float a) { return to_integer<i32>(std::floor(a)); });
    t.add<i32(float)>("v_cvt_rpi_i32_f32 v_cvt_nearest_i32_f32",
                      [](double a) { return to_integer<i32>(std::floor(a + 0.5)); });
    t.add<float(u32)>("v_cvt_f32_ubyte0", [](u32 a) { return static_cast<u8>(a); });
    t.add<float(u32)>("v_cvt_f32_ubyte1", [](u32 a) { return static_cast<u8>(a >> 8); });
    t.add<float(u32)>("v_cvt_f32_ubyte2", [](u32 a) { return static_cast<u8>(a >> 16); });
    t.add<float(u32)>("v_cvt_f32_ubyte3", [](u32 a) { return static_cast<u8>(a >> 24); });
    t.add<float(u32)>("v_cvt_off_f32_i4",
                      [](u32 a) { return static_cast<float>(sign_extend(a, 4)) / 16; });
}

void add_packing(Operations& t) {
    using FromFloats = u32(float, float);
    using Half = BitsOf<F16, u16>;
    t.add<u32(Half, Half)>("v_pack_b32_f16", [](u32 a, u32 b) { return pack(a, b); });
    t.add<FromFloats>("v_cvt_pk_f16_f32",
                      [](float a, float b) { return pack(to_f16(a), to_f16(b)); });
    t.add<FromFloats>("v_cvt_pk_bf16_f32",
                      [](float a, float b) { return pack(to_bf16(a), to_bf16(b)); });
    t.add<FromFloats>("v_cvt_pkrtz_f16_f32 v_cvt_pk_rtz_f16_f32", [](float a, float b) {
        return pack(to_f16_toward_zero(a), to_f16_toward_zero(b));
    });
    t.add<FromFloats>("v_cvt_pknorm_i16_f32 v_cvt_pk_norm_i16_f32", [](float a, float b) {
        return pack(normalised<i16>(a), normalised<i16>(b));
    });
    t.add<FromFloats>("v_cvt_pknorm_u16_f32 v_cvt_pk_norm_u16_f32", [](float a, float b) {
        return pack(normalised<u16>(a), normalised<u16>(b));
    });
    t.add<FromFloats>("v_cvt_pk_i16_f32", [](float a, float b) {
        return pack(to_integer<i16>(a), to_integer<i16>(b));
    });
    t.add<FromFloats>("v_cvt_pk_u16_f32", [](float a, float b) {
        return pack(to_integer<u16>(a), to_integer<u16>(b));
    });
    t.add<u32(i32, i32)>("v_cvt_pk_i16_i32",
                         [](i32 a, i32 b) { return pack(saturate<i16>(a), saturate<i16>(b)); });
    t.add<u32(u32, u32)>("v_cvt_pk_u16_u32",
                         [](u32 a, u32 b) { return pack(saturate<u16>(a), saturate<u16>(b)); });
    t.add<u16(u32)>("v_sat_pk_u8_i16", [](u32 a) {
        return pack(saturate<u8>(static_cast<i16>(a)), saturate<u8>(static_cast<i16>(a >> 16)), 8);
    });
    t.add<u16(i32, i32, u32)>("v_ashr_pk_i8_i32", [](i32 a, i32 b, u32 n) {
        return pack(saturate<i8>(a >> n % 32), saturate<i8>(b >> n % 32), 8);
    });
    t.add<u16(i32, i32, u32)>("v_ashr_pk_u8_i32", [](i32 a, i32 b, u32 n) {
        return pack(saturate<u8>(a >> n % 32), saturate<u8>(b >> n % 32), 8);
    });
    t.add<u32(float, u32, u32)>("v_cvt_pk_u8_f32", [](float a, u32 byte, u32 rest) {
        const unsigned at = byte % 4 * 8;
        return (rest & ~(0xffU << at)) | u32{to_integer<u8>(std::nearbyint(a))} << at;
    });
    t.add<u16(float, u32)>(
        "v_cvt_sr_bf16_f32",
        [](float a, u32 random) {
            return std::isfinite(a) ? (as_bits(a) + (random >> 16)) >> 16 : to_bf16(a);
        },
        Operation::keeps_other_half);
}

template <const Minifloat& format>
void add_fp8(Operations& t, const std::string& name, const std::string& variant) {
    t.suffix = name + variant;
    t.add<float(u32)>(
        "v_cvt_f32_#", [](u32 a) { return format.decode(a); }, Operation::byte_source);
    t.add<u64(u16)>("v_cvt_pk_f32_#", [](u32 a) {
        return join(as_bits(format.decode(a)), as_bits(format.decode(a >> 8)));
    });
    t.suffix = name + "_f32" + variant;
    t.add<u16(float, float)>(
        "v_cvt_pk_#", [](float a, float b) { return pack(format.encode(a), format.encode(b), 8); },
        Operation::keeps_other_half);
    t.add<u32(float, u32)>(
        "v_cvt_sr_#", [](float a, u32 random) { return format.encode_stochastic(a, random); },
        Operation::byte_result);
}

/// gfx950's conversions of a pair, with a scale of which only the exponent counts.
template <const Minifloat& format>
void add_scaled(Operations& t, const char* name) {
    constexpr unsigned bits = format.bits();
    using Pair = std::conditional_t<bits == 8, u16, u32>;
    constexpr u8 from = bits == 8 ? 0 : Operation::byte_source;
    constexpr u8 to = bits == 8 ? Operation::keeps_other_half : Operation::byte_result;
    static constexpr auto widen = [](u32 code, float scale) {
        return format.decode(code) * exponent_scale(scale);
    };
    static constexpr auto narrow = [](float a, float b, float scale) {
        const float divisor = exponent_scale(scale);
        return pack(format.encode(a / divisor), format.encode(b / divisor), bits);
    };
    t.suffix = name;
    t.add<float(u32, float)>("v_cvt_scalef32_f32_#", widen, Operation::byte_source);
    t.add<u64(Pair, float)>(
        "v_cvt_scalef32_pk_f32_#",
        [](u32 a, float s) { return join(as_bits(widen(a, s)), as_bits(widen(a >> bits, s))); },
        from);
    t.add<u32(Pair, float)>(
        "v_cvt_scalef32_pk_f16_#",
        [](u32 a, float s) { return pack(to_f16(widen(a, s)), to_f16(widen(a >> bits, s))); },
        from);
    t.add<u32(Pair, float)>(
        "v_cvt_scalef32_pk_bf16_#",
        [](u32 a, float s) { return pack(to_bf16(widen(a, s)), to_bf16(widen(a >> bits, s))); },
        from);
    t.add<Pair(float, float, float)>("v_cvt_scalef32_pk_#_f32", narrow, to);
    t.add<Pair(F16x2, float)>(
        "v_cvt_scalef32_pk_#_f16", [](F16x2 a, float s) { return narrow(a.low, a.high, s); }, to);
    t.add<Pair(BF16x2, float)>(
        "v_cvt_scalef32_pk_#_bf16", [](BF16x2 a, float s) { return narrow(a.low, a.high, s); }, to);
}

} // namespace

void add_conversions(Operations& table) {
    add_plain(table);
    add_packing(table);
    add_fp8<e4m3>(table, "fp8", "");
    add_fp8<e5m2>(table, "bf8", "");
    add_fp8<e4m3_fnuz>(table, "fp8", "/fnuz");
    add_fp8<e5m2_fnuz>(table, "bf8", "/fnuz");
    add_scaled<e4m3>(table, "fp8");
    add_scaled<e5m2>(table, "bf8");
    add_scaled<e2m1>(table, "fp4");
}

} // namespace ck_emu::engine
