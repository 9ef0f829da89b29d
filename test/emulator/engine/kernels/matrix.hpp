// One kernel for each matrix instruction, named after it. A lane has 16 words for each operand.
#pragma once

#include "common.hpp"

// NOLINTBEGIN(misc-definitions-in-headers): only all.hip includes this.

/// Becomes whichever vector type a builtin takes.
struct Registers {
    const u32* words;
    template <class T>
    __device__ operator T() const {
        T value;
        __builtin_memcpy(&value, words + 16 * threadIdx.x, sizeof(T));
        return value;
    }
};

#define MATRIX_KERNEL(name, body)                                                                  \
    KERNEL name([[maybe_unused]] Registers a, [[maybe_unused]] Registers b,                        \
                [[maybe_unused]] Registers c, [[maybe_unused]] u32* d) {                           \
        body;                                                                                      \
    }
#define STORE(...)                                                                                 \
    const auto result = __builtin_amdgcn_##__VA_ARGS__;                                            \
    __builtin_memcpy(d + 16 * threadIdx.x, &result, sizeof result)

#ifdef __GFX9__
#define ON_CDNA(builtin) STORE(mfma_##builtin(a, b, c, 0, 0, 0))
#else
#define ON_CDNA(builtin)
#endif
#ifdef __gfx90a__
#define ON_GFX90A ON_CDNA
#else
#define ON_GFX90A(builtin)
#endif
#ifdef CDNA3_OR_LATER
#define ON_CDNA3 ON_CDNA
#else
#define ON_CDNA3(builtin)
#endif
#ifdef __gfx942__
#define ON_GFX942 ON_CDNA
#else
#define ON_GFX942(builtin)
#endif
#ifdef __gfx950__
#define ON_GFX950 ON_CDNA
// The scales are byte 1 of A's ninth word and byte 2 of B's.
#define F8F6F4(shape, a_format, b_format, scaled)                                                  \
    STORE(mfma_scale_f32_##shape##_f8f6f4(                                                         \
        a, b, c, a_format, b_format, (scaled) ? 1 : 0, (scaled) ? int(Registers{a.words + 8}) : 0, \
        (scaled) ? 2 : 0, (scaled) ? int(Registers{b.words + 8}) : 0))
#else
#define ON_GFX950(builtin)
#define F8F6F4(...)
#endif
#ifdef __GFX11__
#define WMMA(builtin) STORE(wmma_##builtin##_w32(a, b, c))
#define WMMA_NARROW(builtin) STORE(wmma_##builtin##_w32(a, b, c, false))
#define WMMA_INTEGER(b_signed) STORE(wmma_i32_16x16x16_iu8_w32(true, a, b_signed, b, c, false))
#elif defined(__GFX12__)
#define WMMA(builtin) STORE(wmma_##builtin##_w32_gfx12(a, b, c))
#define WMMA_NARROW WMMA
#define WMMA_INTEGER(b_signed)                                                                     \
    STORE(wmma_i32_16x16x16_iu8_w32_gfx12(true, a, b_signed, b, c, false))
#else
#define WMMA(builtin)
#define WMMA_NARROW(builtin)
#define WMMA_INTEGER(b_signed)
#endif
#ifdef __GFX12__
#define ON_GFX12 WMMA
#else
#define ON_GFX12(builtin)
#endif

// The names have no underscore after the shape, as gfx90a spells them.
#define MFMA(on, name, builtin) MATRIX_KERNEL(v_mfma_##name, on(builtin))
#define FP8_PAIRINGS(prefix, on, shape)                                                            \
    MATRIX_KERNEL(prefix##shape##fp8_fp8, on(shape##_fp8_fp8))                                     \
    MATRIX_KERNEL(prefix##shape##fp8_bf8, on(shape##_fp8_bf8))                                     \
    MATRIX_KERNEL(prefix##shape##bf8_fp8, on(shape##_bf8_fp8))                                     \
    MATRIX_KERNEL(prefix##shape##bf8_bf8, on(shape##_bf8_bf8))
#define F8F6F4_FORMS(shape)                                                                        \
    MATRIX_KERNEL(v_mfma_f32_##shape##f8f6f4_fp8_bf8, F8F6F4(shape, 0, 1, false))                  \
    MATRIX_KERNEL(v_mfma_f32_##shape##f8f6f4_scaled_bf8_fp8, F8F6F4(shape, 1, 0, true))            \
    MATRIX_KERNEL(v_mfma_f32_##shape##f8f6f4_scaled_fp8_fp4, F8F6F4(shape, 0, 4, true))

MFMA(ON_CDNA, f32_16x16x4f32, f32_16x16x4f32)
MFMA(ON_CDNA, f32_32x32x2f32, f32_32x32x2f32)
MFMA(ON_CDNA, f32_16x16x16f16, f32_16x16x16f16)
MFMA(ON_CDNA, f32_32x32x8f16, f32_32x32x8f16)
MFMA(ON_CDNA, f32_16x16x16bf16, f32_16x16x16bf16_1k)
MFMA(ON_CDNA, f32_32x32x8bf16, f32_32x32x8bf16_1k)
MFMA(ON_GFX90A, i32_16x16x16i8, i32_16x16x16i8)
MFMA(ON_GFX90A, i32_32x32x8i8, i32_32x32x8i8)
MFMA(ON_GFX942, f32_16x16x8xf32, f32_16x16x8_xf32)
MFMA(ON_GFX942, f32_32x32x4xf32, f32_32x32x4_xf32)
MFMA(ON_CDNA3, i32_16x16x32i8, i32_16x16x32_i8)
MFMA(ON_CDNA3, i32_32x32x16i8, i32_32x32x16_i8)
FP8_PAIRINGS(v_mfma_, ON_CDNA3, f32_16x16x32)
FP8_PAIRINGS(v_mfma_, ON_CDNA3, f32_32x32x16)
MFMA(ON_GFX950, f32_16x16x32f16, f32_16x16x32_f16)
MFMA(ON_GFX950, f32_32x32x16f16, f32_32x32x16_f16)
MFMA(ON_GFX950, f32_16x16x32bf16, f32_16x16x32_bf16)
MFMA(ON_GFX950, f32_32x32x16bf16, f32_32x32x16_bf16)
MFMA(ON_GFX950, i32_16x16x64i8, i32_16x16x64_i8)
MFMA(ON_GFX950, i32_32x32x32i8, i32_32x32x32_i8)
F8F6F4_FORMS(16x16x128)
F8F6F4_FORMS(32x32x64)
MATRIX_KERNEL(v_wmma_f32_16x16x16f16, WMMA(f32_16x16x16_f16))
MATRIX_KERNEL(v_wmma_f32_16x16x16bf16, WMMA(f32_16x16x16_bf16))
MATRIX_KERNEL(v_wmma_f16_16x16x16f16, WMMA_NARROW(f16_16x16x16_f16))
MATRIX_KERNEL(v_wmma_bf16_16x16x16bf16, WMMA_NARROW(bf16_16x16x16_bf16))
MATRIX_KERNEL(v_wmma_i32_16x16x16iu8_i8_i8, WMMA_INTEGER(true))
MATRIX_KERNEL(v_wmma_i32_16x16x16iu8_i8_u8, WMMA_INTEGER(false))
FP8_PAIRINGS(v_wmma_, ON_GFX12, f32_16x16x16)

#ifdef __GFX11__
#define DOT(builtin, ...) STORE(builtin(a, b, c __VA_OPT__(, ) __VA_ARGS__))
#else
#define DOT(...)
#endif
MATRIX_KERNEL(v_dot2_f32f16, DOT(fdot2, false))
MATRIX_KERNEL(v_dot2_f32bf16, DOT(fdot2_f32_bf16, false))
MATRIX_KERNEL(v_dot2_f16f16, DOT(fdot2_f16_f16))
MATRIX_KERNEL(v_dot2_bf16bf16, DOT(fdot2_bf16_bf16))

// NOLINTEND(misc-definitions-in-headers)
