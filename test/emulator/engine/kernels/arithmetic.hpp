#pragma once

#include "common.hpp"

// NOLINTBEGIN(misc-definitions-in-headers): only all.hip includes this.

KERNEL evaluate_in_lanes(const Inputs* __restrict__ in, u64* __restrict__ out) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    out += i * max_expressions;
    all_expressions(in[i], [&](const char*, u64 bits) { *out++ = bits; });
}

/// The inputs are the same in all lanes, so the compiler uses the scalar unit.
KERNEL evaluate_uniformly(const Inputs* __restrict__ in, u64* __restrict__ out) {
    out += blockIdx.x * max_expressions;
    all_expressions(in[blockIdx.x], [&](const char*, u64 bits) { *out++ = bits; });
}

template <class T>
__device__ void apply_math(const T* in, T* out) {
    const unsigned count = gridDim.x * blockDim.x, i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned n = 0;
#define APPLY(name, ulps) out[n++ * count + i] = name(in[i]);
    MATH_FUNCTIONS(APPLY)
#undef APPLY
}
KERNEL math_f32(const float* in, float* out) { apply_math(in, out); }
KERNEL math_f64(const double* in, double* out) { apply_math(in, out); }

/// Rows of results: e4m3 and e5m2 codes of `in`, then the values of the code `threadIdx.x`.
KERNEL convert_fp8([[maybe_unused]] const float* in, [[maybe_unused]] u32* out) {
#if defined(CDNA3_OR_LATER) || defined(__GFX12__)
    const unsigned i = threadIdx.x;
    out[i] = __builtin_amdgcn_cvt_pk_fp8_f32(in[i], 0, 0x1234, true);
    out[256 + i] = __builtin_amdgcn_cvt_pk_bf8_f32(0, in[i], 0x12340000, false);
#if defined(KERNELS_BY_CLANG_23) && defined(__GFX12__) // It drops the half that should be kept.
    out[256 + i] |= 0x12340000;
#endif
    out[512 + i] = __float_as_uint(__builtin_amdgcn_cvt_f32_fp8(i << 16, 2));
    out[768 + i] = __float_as_uint(__builtin_amdgcn_cvt_pk_f32_bf8(i << 24, true)[1]);
    out[1024 + i] = __builtin_amdgcn_cvt_sr_fp8_f32(1.03125F, i << 24, 0, 1);
#endif
}

/// Rows of results, from vector types that become packed instructions.
KERNEL packed_arithmetic(const float* in, float* out) {
    const unsigned i = threadIdx.x;
    // Not const: clang 19 takes that for another type in its elementwise builtins.
    Vector<float, 2> a = {in[i], in[64 + i]}, b = {in[128 + i], in[192 + i]};
    auto h = __builtin_convertvector(a, Vector<f16, 2>),
         k = __builtin_convertvector(b, Vector<f16, 2>);
    const auto s = __builtin_convertvector(a, Vector<i16, 2>),
               t = __builtin_convertvector(b, Vector<i16, 2>);
    const Vector<float, 2> results[] = {
        __builtin_elementwise_fma(a.yx, -b, a.xx) * 2.0F,
        __builtin_convertvector(__builtin_elementwise_fma(h.yx, -k, h.xx) * f16(2),
                                Vector<float, 2>),
        __builtin_convertvector((s.xx - s.yx * t) * i16(2), Vector<float, 2>),
        __builtin_convertvector(__builtin_convertvector(a * 257, Vector<__bf16, 2>),
                                Vector<float, 2>),
        {__builtin_amdgcn_fdot2(h, k.yx, 1, false), 0}};
    for (const auto& result : results) {
        out[i] = result.x;
        out[64 + i] = result.y;
        out += 128;
    }
}

// NOLINTEND(misc-definitions-in-headers)
