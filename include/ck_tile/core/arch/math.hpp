// Single-instruction forms of the functions that softmax and norms need. They are good to about one
// unit in the last place and flush subnormals.
#pragma once

#include "ck_tile/core/arch/thread.hpp"

#include <cmath>

namespace ck_tile {

// The accurate forms, so that `ck_tile::exp` and its like name them.
// NOLINTNEXTLINE(misc-unused-using-decls)
using std::abs, std::exp, std::exp2, std::log, std::log2, std::sqrt, std::tanh;

/// exp(x) is exp2(x * log2e_v<>).
template <class T = float>
inline constexpr T log2e_v = static_cast<T>(1.4426950408889634);

CK_TILE_DEVICE float fast_exp2(float x) {
#if defined(__HIP__)
    return __builtin_amdgcn_exp2f(x);
#else
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
#endif
}

CK_TILE_DEVICE float fast_log2(float x) {
#if defined(__HIP__)
    return __builtin_amdgcn_logf(x);
#else
    asm("lg2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
#endif
}

/// A product that is rounded before it is used: the compiler does not fuse it with an addition.
CK_TILE_DEVICE float rounded_product(float left, float right) {
#if defined(__HIP__)
#pragma clang fp contract(off)
    return left * right;
#else
    return __fmul_rn(left, right);
#endif
}

#if defined(__GFX9__)
namespace detail {
__device__ float arithmetic_fence(float) __asm("llvm.arithmetic.fence.f32");
}
#endif

/// Keeps the compiler from computing `x` and a neighbour by one packed instruction. On CDNA those
/// wait until the matrix unit is idle, while plain ones run beside it. It costs no instruction.
CK_TILE_DEVICE float unpacked(float x) {
#if defined(__GFX9__)
    return detail::arithmetic_fence(x);
#else
    return x;
#endif
}

CK_TILE_DEVICE float fast_reciprocal(float x) {
#if defined(__HIP__)
    return __builtin_amdgcn_rcpf(x);
#else
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
#endif
}

CK_TILE_DEVICE float fast_rsqrt(float x) {
#if defined(__HIP__)
    return __builtin_amdgcn_rsqf(x);
#else
    asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
#endif
}

/// Only for a target that `has_tanh`. It is coarser than the others: its relative error may be
/// 2^-11.
CK_TILE_DEVICE float native_tanh(float x) {
#if defined(__CUDA_ARCH__)
    asm("tanh.approx.f32 %0, %0;" : "+f"(x));
#else
    trap();
#endif
    return x;
}

/// The larger of two floats whose sign bits are clear. Unlike `max`, it is NaN if either is.
CK_TILE_DEVICE float max_magnitude(float left, float right) {
#if (defined(__gfx950__) || defined(__GFX12__)) && __clang_major__ >= 20
    // This instruction takes three values, and clears their signs for nothing.
    return __builtin_elementwise_maximum(left, right);
#elif defined(__HIP__)
    return bit_cast<float>(
        __builtin_elementwise_max(bit_cast<std::uint32_t>(left), bit_cast<std::uint32_t>(right)));
#else
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(left) : "f"(right));
    return left;
#endif
}

} // namespace ck_tile
