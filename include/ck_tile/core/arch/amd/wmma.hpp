// The 16x16x16 matrix instructions of gfx1100 and gfx1201.
#pragma once

#include "ck_tile/core/arch/mma_types.hpp"

namespace ck_tile::detail {

template <target Target, class A, class B>
CK_TILE_HOST_DEVICE constexpr index_t wmma_depth(index_t size, index_t multiple) {
    const bool has_types = both<A, B, half_t> || both<A, B, bf16_t> || both<A, B, int8_t> ||
                           native_8bit_floats<Target, A, B>;
    return has_types && size == 16 && multiple % 16 == 0 ? 16 : 0;
}

template <target Target, class A, class B>
struct wmma_atom {
    static constexpr index_t m = 16, n = 16, k = 16;

    CK_TILE_HOST_DEVICE static constexpr digit_map a() {
        const digit rows{0, 16, 1};
        // On gfx11 the two half-warps must hold the same operands.
        if (Target == target::gfx1100)
            return {2, make_digits(digit{1, 16, 1}), make_digits(rows, digit{replicated, 2}), {}};
        constexpr index_t run = 8 / sizeof(A);
        return {2,
                make_digits(digit{1, run, 1}, digit{1, 8 / run, 8}),
                make_digits(rows, digit{1, 2, run}),
                {}};
    }
    CK_TILE_HOST_DEVICE static constexpr digit_map b() { return a(); }
    CK_TILE_HOST_DEVICE static constexpr digit_map c() {
        constexpr bool alternates = Target == target::gfx1100;
        return {2,
                make_digits(digit{0, 8, alternates ? 2 : 1}),
                make_digits(digit{1, 16, 1}, digit{0, 2, alternates ? 1 : 8}),
                {}};
    }

    CK_TILE_DEVICE static void run([[maybe_unused]] accumulator_t<A>* c,
                                   [[maybe_unused]] const A* a, [[maybe_unused]] const B* b) {
#if defined(__GFX11__) || defined(__GFX12__)
#if defined(__GFX11__)
#define CK_TILE_WMMA(name) __builtin_amdgcn_wmma_##name##_w32
#else
#define CK_TILE_WMMA(name) __builtin_amdgcn_wmma_##name##_w32_gfx12
#endif
        constexpr index_t elements = Target == target::gfx1100 ? 16 : 8;
        using operand = std::conditional_t<
            sizeof(A) == 1, vector_of<int, elements / 4>,
            vector_of<std::conditional_t<both<A, B, half_t>, _Float16, short>, elements>>;
        const auto x = pack<operand>(a), y = pack<operand>(b);
        auto sum = pack<vector_of<accumulator_t<A>, 8>>(c);
        if constexpr (both<A, B, half_t>)
            sum = CK_TILE_WMMA(f32_16x16x16_f16)(x, y, sum);
        else if constexpr (both<A, B, bf16_t>)
            sum = CK_TILE_WMMA(f32_16x16x16_bf16)(x, y, sum);
        else if constexpr (both<A, B, int8_t>) // signed, signed, no clamp
            sum = CK_TILE_WMMA(i32_16x16x16_iu8)(true, x, true, y, sum, false);
#if defined(__GFX12__)
        else if constexpr (is_e5m2<A> && is_e5m2<B>)
            sum = CK_TILE_WMMA(f32_16x16x16_bf8_bf8)(x, y, sum);
        else if constexpr (is_e5m2<A>)
            sum = CK_TILE_WMMA(f32_16x16x16_bf8_fp8)(x, y, sum);
        else if constexpr (is_e5m2<B>)
            sum = CK_TILE_WMMA(f32_16x16x16_fp8_bf8)(x, y, sum);
        else
            sum = CK_TILE_WMMA(f32_16x16x16_fp8_fp8)(x, y, sum);
#endif
#undef CK_TILE_WMMA
        unpack(c, sum);
#endif
    }
};

} // namespace ck_tile::detail
