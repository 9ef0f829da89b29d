// Expressions that C++ defines exactly. The host's results are the reference for the device's.
#pragma once

#include <cstdint>

#ifdef __HIP__
#define HOST_DEVICE __attribute__((host, device))
#else
#define HOST_DEVICE
#endif

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using i8 = std::int8_t;
using i16 = std::int16_t;
using i32 = std::int32_t;
using i64 = std::int64_t;
using f16 = _Float16;

struct Inputs {
    u64 a, b;
    double d, e, g;
    u32 x, y, z;
    float p, q, r;
    f16 h[2], k[2];
};
inline constexpr unsigned max_expressions = 160;

/// The bits of a result, with all NaNs alike.
template <class T>
HOST_DEVICE u64 result_bits(T value) {
    if constexpr (__is_same(T, double))
        return value != value ? 1 : __builtin_bit_cast(u64, value);
    else if constexpr (__is_same(T, float))
        return value != value ? 1 : __builtin_bit_cast(u32, value);
    else if constexpr (__is_same(T, f16))
        return value != value ? 1 : __builtin_bit_cast(u16, value);
    else
        return static_cast<u64>(value);
}

template <class T>
HOST_DEVICE T lesser(T a, T b) {
    return b < a ? b : a;
}
template <class T>
HOST_DEVICE T larger(T a, T b) {
    return b > a ? b : a;
}
HOST_DEVICE inline u32 pair(u32 low, u32 high) { return (low & 0xffff) | high << 16; }
HOST_DEVICE inline u32 pair_f16(float low, float high) {
    return pair(result_bits(f16(low)), result_bits(f16(high)));
}

#define EXPRESSION(...) visit(#__VA_ARGS__, result_bits(__VA_ARGS__))

template <class Visit>
HOST_DEVICE void integer_expressions(const Inputs& in, Visit& visit) {
    const u32 x = in.x, y = in.y, z = in.z;
    const i32 i = x, j = y;
    const u64 a = in.a, b = in.b;
    EXPRESSION(x + y + z);
    EXPRESSION(x - y * z);
    EXPRESSION(1000 - x);
    EXPRESSION(x / (y | 1));
    EXPRESSION(i % (j >> 8 | 2));
    EXPRESSION(i / 7);
    EXPRESSION((x & 0xffffff) * (y >> 8) + z);
    EXPRESSION(i64(i >> 8) * (j >> 8));
    EXPRESSION(x << y % 32 | z);
    EXPRESSION((x + y) << 3);
    EXPRESSION(i >> y % 32);
    EXPRESSION(x >> 7 & 0x1ff);
    EXPRESSION(i32(x << 5) >> 20);
    EXPRESSION((x & y) | (~x & z));
    EXPRESSION(~(x ^ y) & (z | x));
    EXPRESSION(x << 9 | y >> 23);
    EXPRESSION(__builtin_bswap32(x));
    EXPRESSION((x & 0xff00) | (y >> 24) | (z & 0xff) << 16);
    EXPRESSION(__builtin_popcount(x) + __builtin_popcountll(a));
    EXPRESSION(x == 0 ? -1 : __builtin_clz(x));
    EXPRESSION(a == 0 ? -1 : __builtin_ctzll(a));
    EXPRESSION(lesser(i, j) ^ larger(x, z));
    EXPRESSION(lesser(larger(i, -100), 5000));
    EXPRESSION(larger(larger(x, y), z));
    EXPRESSION(x + y < x ? ~0U : x + y);
    EXPRESSION(x > y ? x - y : 0);
    EXPRESSION(i < 0 ? 0U - x : x);
    EXPRESSION((i < j) | (x <= z) << 1 | (x == y) << 2 | (i >= -3) << 3);
    EXPRESSION(a + b);
    EXPRESSION(a - b - 0x80000001);
    EXPRESSION(a * b);
    EXPRESSION(u64(x) * y + a);
    EXPRESSION(u64(i64(i) * j) + a);
    EXPRESSION(a / (b >> x % 64 | 1));
    EXPRESSION(a << x % 64 ^ b >> y % 64);
    EXPRESSION(i64(a) >> x % 64);
    EXPRESSION((a << 2) + b);
    EXPRESSION(a & 0xffffffff80000010);
    EXPRESSION((a < b) | (i64(a) > i64(b)) << 1 | (a != 0xfffffff0) << 2 | (i64(a) < -1000) << 3);
    EXPRESSION(u8(x >> 8) + i8(y >> 16) * i16(z));
    EXPRESSION(u16(u32(u16(x)) * u16(y >> 16) + z));
    EXPRESSION(u8(u8(x) / u8(y | 1)));
    EXPRESSION(i16(i16(x) >> (y & 15)));
    EXPRESSION(i16(x >> 16) < i8(y));
    EXPRESSION(pair(x + y, (x >> 16) - (y >> 16)));
    EXPRESSION(pair(larger(i16(x), i16(y >> 16)), larger(i16(x >> 16), i16(y))));
}

template <class Visit>
HOST_DEVICE void float_expressions(const Inputs& in, Visit& visit) {
    const float p = in.p, q = in.q, r = in.r;
    const double d = in.d, e = in.e, g = in.g;
    const float h = in.h[0], h1 = in.h[1], k = in.k[0], k1 = in.k[1];
    EXPRESSION(p + q);
    EXPRESSION(-p * __builtin_fabsf(q) - 0.5F);
    EXPRESSION(__builtin_fmaf(p, q, -r));
    EXPRESSION(__builtin_fmaf(p, 1.7F, r));
    EXPRESSION(p / q);
    EXPRESSION(__builtin_sqrtf(p));
    EXPRESSION(__builtin_fmaxf(__builtin_fmaxf(p, q), r) + 0.0F);
    EXPRESSION(__builtin_fminf(__builtin_fmaxf(p * q, 0), 1) + 0.0F);
    EXPRESSION(__builtin_floorf(p) + __builtin_ceilf(q));
    EXPRESSION(__builtin_truncf(p) - __builtin_rintf(q));
    EXPRESSION(__builtin_ldexpf(p, i8(in.x)));
    EXPRESSION(__builtin_copysignf(p, 1 - __builtin_fminf(q, 2)));
    EXPRESSION((p < q) | !(p >= r) << 1 | (q == r) << 2 | __builtin_isunordered(p, q) << 3);
    EXPRESSION((__builtin_isinf(p) != 0) | __builtin_isnormal(q) << 1 | __builtin_isnormal(d) << 2);
    EXPRESSION(__builtin_fabsf(p) < 2e9F ? i32(p) : 0);
    EXPRESSION(p >= 0 && p < 1e19F ? u64(p) : 0);
    EXPRESSION(float(in.x) + float(i32(in.y)));
    EXPRESSION(float(i64(in.a)));
    EXPRESSION(float(u8(in.x >> 16)));
    EXPRESSION(d + e * 3.0);
    EXPRESSION(__builtin_fma(d, -e, g));
    EXPRESSION(d / e);
    EXPRESSION(__builtin_sqrt(d));
    EXPRESSION(__builtin_fmin(d, __builtin_fabs(e)) + 0.0);
    EXPRESSION(__builtin_floor(d) - __builtin_rint(e));
    EXPRESSION(d > 1e5 || e <= g);
    EXPRESSION(__builtin_fabs(d) < 9e18 ? i64(d) : 0);
    EXPRESSION(double(in.a) + double(i32(in.x)));
    EXPRESSION(float(d));
    EXPRESSION(double(p));
    EXPRESSION(f16(p));
    EXPRESSION(h1 * p);
    EXPRESSION(f16(h + k1));
    EXPRESSION(f16(0.5F - h1));
    EXPRESSION(f16(h / k));
    EXPRESSION(f16(__builtin_fmaxf(h, k1) + 0.0F));
    EXPRESSION(f16(__builtin_floorf(h1)));
    EXPRESSION(f16(float(i16(in.x))));
    EXPRESSION(h < k1);
    EXPRESSION(__builtin_fmaf(h, k1, p));
#ifndef KERNELS_BY_CLANG_23 // It makes this an FMA with +0, which loses the sign of a zero.
    EXPRESSION(pair_f16(h * k, h1 * k1));
#endif
    EXPRESSION(pair_f16(h1 - k, h - k1));
    EXPRESSION(pair_f16(p, q));
}

/// Calls `visit(text, bits)` for each expression.
template <class Visit>
HOST_DEVICE void all_expressions(const Inputs& in, Visit visit) {
    integer_expressions(in, visit);
    float_expressions(in, visit);
}

/// X(name, the error in ulps that OpenCL allows, and so the device library).
#define MATH_FUNCTIONS(X)                                                                          \
    X(sin, 4)                                                                                      \
    X(cos, 4) X(exp, 3) X(exp2, 3) X(log, 3) X(log1p, 2) X(tanh, 5) X(atan, 5) X(erf, 16) X(cbrt, 2)
