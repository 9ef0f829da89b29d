// NVIDIA's conversion instructions. The packed ones take their upper element first.
#pragma once

#include "ck_tile/core/arch/converter.hpp"
#include "ck_tile/core/numeric/types.hpp"

#ifdef __CUDA_ARCH__
namespace ck_tile::detail {

template <>
struct converter<half_t> {
    static constexpr bool exists = true;

    template <int Count, value_range>
    CK_TILE_DEVICE static uint32_t narrow(const float* in) {
        uint32_t word;
        asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(word) : "f"(in[0]), "f"(in[Count - 1]));
        return word;
    }

    template <int Count>
    CK_TILE_DEVICE static void widen(float* out, uint32_t word) {
        float high;
        asm("{ .reg .b16 l, h; mov.b32 {l, h}, %2; cvt.f32.f16 %0, l; cvt.f32.f16 %1, h; }"
            : "=f"(out[0]), "=f"(high)
            : "r"(word));
        if constexpr (Count == 2) out[1] = high;
    }
};

template <>
struct converter<bf16_t> {
    static constexpr bool exists = true;

    template <int Count, value_range>
    CK_TILE_DEVICE static uint32_t narrow(const float* in) {
        uint32_t word;
        if constexpr (bf16_rounds_to_even)
            asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(word) : "f"(in[0]), "f"(in[Count - 1]));
        else
            word = encode<bf16_format>(in[0]) | (round_to_upper_half(in[Count - 1]) & 0xffff0000);
        return word;
    }

    template <int Count>
    CK_TILE_DEVICE static void widen(float* out, uint32_t word) {
        out[0] = bit_cast<float>(word << 16);
        if constexpr (Count == 2) out[1] = bit_cast<float>(word & 0xffff0000);
    }
};

template <class T>
    requires(is_8bit_float_v<T> && !is_fnuz_v<T>)
struct converter<T> {
    static constexpr bool exists = true;

    template <int Count, value_range>
    CK_TILE_DEVICE static uint32_t narrow(const float* in) {
        uint32_t word = narrow_pair(in[0], in[Count > 1 ? 1 : 0]);
        if constexpr (Count > 2) {
            asm("mov.b32 %0, {%1, %2};"
                : "=r"(word)
                : "h"(static_cast<uint16_t>(word)), "h"(narrow_pair(in[2], in[Count - 1])));
        }
        return word;
    }

    template <int Count>
    CK_TILE_DEVICE static void widen(float* out, uint32_t word) {
        uint32_t pairs[2];
        to_halves(pairs, word);
        converter<half_t>::widen<(Count > 1 ? 2 : 1)>(out, pairs[0]);
        if constexpr (Count > 2) converter<half_t>::widen<Count - 2>(out + 2, pairs[1]);
    }

    /// The word is split within the assembly, or nvcc would carry its halves round a loop apart.
    CK_TILE_DEVICE static void to_halves(uint32_t (&pairs)[2], uint32_t word) {
        if constexpr (is_e4m3)
            asm("{ .reg .b16 l, h; mov.b32 {l, h}, %2;"
                "  cvt.rn.f16x2.e4m3x2 %0, l; cvt.rn.f16x2.e4m3x2 %1, h; }"
                : "=r"(pairs[0]), "=r"(pairs[1])
                : "r"(word));
        else
            asm("{ .reg .b16 l, h; mov.b32 {l, h}, %2;"
                "  cvt.rn.f16x2.e5m2x2 %0, l; cvt.rn.f16x2.e5m2x2 %1, h; }"
                : "=r"(pairs[0]), "=r"(pairs[1])
                : "r"(word));
    }

private:
    static constexpr bool is_e4m3 = std::is_same_v<T, fp8_ocp_t>;

    CK_TILE_DEVICE static uint16_t narrow_pair(float first, float second) {
        uint16_t pair;
        if constexpr (is_e4m3)
            asm("cvt.rn.satfinite.e4m3x2.f32 %0, %2, %1;" : "=h"(pair) : "f"(first), "f"(second));
        else
            asm("cvt.rn.satfinite.e5m2x2.f32 %0, %2, %1;" : "=h"(pair) : "f"(first), "f"(second));
        return pair;
    }
};

} // namespace ck_tile::detail
#endif
