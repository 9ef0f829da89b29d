// AMD's conversion instructions.
#pragma once

#include "ck_tile/core/arch/converter.hpp"
#include "ck_tile/core/arch/target.hpp"
#include "ck_tile/core/numeric/limits.hpp"
#include "ck_tile/core/numeric/types.hpp"

#ifdef __HIP_DEVICE_COMPILE__
#include "ck_tile/core/arch/math.hpp"

namespace ck_tile::detail {

template <class T>
using pair_of = T __attribute__((ext_vector_type(2)));

template <>
struct converter<half_t> {
    static constexpr bool exists = true;

    template <int Count, value_range>
    CK_TILE_DEVICE static uint32_t narrow(const float* in) {
        if constexpr (Count == 1)
            return bit_cast<uint16_t>(static_cast<_Float16>(in[0]));
        else
            return bit_cast<uint32_t>(
                __builtin_convertvector(pair_of<float>{in[0], in[1]}, pair_of<_Float16>));
    }

    template <int Count>
    CK_TILE_DEVICE static void widen(float* out, uint32_t word) {
        const auto pair = bit_cast<pair_of<_Float16>>(word);
        out[0] = pair.x;
        if constexpr (Count == 2) out[1] = pair.y;
    }
};

template <>
struct converter<bf16_t> {
    static constexpr bool exists = true;

    template <int Count, value_range Range>
    CK_TILE_DEVICE static uint32_t narrow(const float* in) {
        const pair_of<float> x{in[0], in[Count - 1]};
#ifdef __gfx950__
        if constexpr (bf16_rounds_to_even)
            return bit_cast<uint32_t>(__builtin_convertvector(x, pair_of<__bf16>));
#endif
        if constexpr (Count == 1) {
            return round_to_upper_half(x.x) >> 16;
        } else if constexpr (bf16_rounds_to_even && Range == value_range::moderate) {
#pragma clang fp reassociate(off)
            // The last place of 65536x is that of x as bf16. So 65536x - x rounds x there, to even,
            // and taking 65536x away again is exact. Packed instructions would take half as many
            // steps, but they cannot run while the matrix unit does.
            const auto rounded = [](float y) {
                return bit_cast<uint32_t>(unpacked(__builtin_fmaf(y, 65536.0F, -(y * 65535.0F))));
            };
            return upper_halves(rounded(in[0]), rounded(in[1]));
        } else {
            return upper_halves(round_to_upper_half(x.x), round_to_upper_half(x.y));
        }
    }

    template <int Count>
    CK_TILE_DEVICE static void widen(float* out, uint32_t word) {
        out[0] = bit_cast<float>(word << 16);
        if constexpr (Count == 2) out[1] = bit_cast<float>(word & 0xffff0000);
    }

private:
    CK_TILE_DEVICE static uint32_t upper_halves(uint32_t first, uint32_t second) {
        return __builtin_amdgcn_perm(second, first, 0x07060302);
    }
};

// The same instructions mean FNUZ on one target and OCP on another.
template <class T>
    requires(is_8bit_float_v<T> &&
             traits_of(compiling_target).fp8 == (is_fnuz_v<T> ? fp8_format::fnuz : fp8_format::ocp))
struct converter<T> {
    static constexpr bool exists = true;

    template <int Count, value_range Range>
    CK_TILE_DEVICE static uint32_t narrow(const float* in) {
        float x[4];
        CK_TILE_UNROLL
        for (int i = 0; i < 4; ++i) x[i] = saturate<Range>(in[i < Count ? i : Count - 1]);
        // Each instruction keeps half of its destination. Starting from a spent input saves a move.
        const int low = narrow_pair<false>(x[0], x[1], bit_cast<int>(x[0]));
        if constexpr (Count <= 2)
            return low;
        else
            return narrow_pair<true>(x[2], x[3], low);
    }

    template <int Count>
    CK_TILE_DEVICE static void widen(float* out, uint32_t word) {
        const pair_of<float> low = widen_pair<false>(word);
        const pair_of<float> high = widen_pair<true>(word);
        const float all[] = {low.x, low.y, high.x, high.y};
        CK_TILE_UNROLL
        for (int i = 0; i < Count; ++i) out[i] = all[i];
    }

private:
    static constexpr bool is_e4m3 = numeric<T>::mantissa_bits == 3;

    // The instructions overflow to NaN or infinity, and the median of three would lose a NaN.
    template <value_range Range>
    CK_TILE_DEVICE static float saturate(float x) {
        constexpr float largest = numeric<T>::max();
        if constexpr (Range == value_range::moderate)
            return x;
        else
            return x != x ? x : __builtin_amdgcn_fmed3f(x, largest, -largest);
    }

    template <bool High>
    CK_TILE_DEVICE static int narrow_pair(float first, float second, int word) {
        if constexpr (is_e4m3)
            return __builtin_amdgcn_cvt_pk_fp8_f32(first, second, word, High);
        else
            return __builtin_amdgcn_cvt_pk_bf8_f32(first, second, word, High);
    }

    template <bool High>
    CK_TILE_DEVICE static pair_of<float> widen_pair(int word) {
        if constexpr (is_e4m3)
            return __builtin_amdgcn_cvt_pk_f32_fp8(word, High);
        else
            return __builtin_amdgcn_cvt_pk_f32_bf8(word, High);
    }
};

} // namespace ck_tile::detail
#endif
