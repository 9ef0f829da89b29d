// The 16x16x16 matrix instructions of the gfx1100 and gfx1201 families.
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
    static constexpr bool repeats = traits_of(Target).wmma_repeats_operands;

    CK_TILE_HOST_DEVICE static constexpr digit_map a() {
        const digit rows{0, 16, 1};
        if (repeats)
            return {2, make_digits(digit{1, 16, 1}), make_digits(rows, digit{replicated, 2}), {}};
        constexpr index_t run = 8 / sizeof(A);
        return {2,
                make_digits(digit{1, run, 1}, digit{1, 8 / run, 8}),
                make_digits(rows, digit{1, 2, run}),
                {}};
    }
    CK_TILE_HOST_DEVICE static constexpr digit_map b() { return a(); }
    CK_TILE_HOST_DEVICE static constexpr digit_map c() {
        // Where the half-warps hold the same operands, they take alternate rows of the result.
        return {2,
                make_digits(digit{0, 8, repeats ? 2 : 1}),
                make_digits(digit{1, 16, 1}, digit{0, 2, repeats ? 1 : 8}),
                {}};
    }

    CK_TILE_DEVICE static void run([[maybe_unused]] accumulator_t<A>* c,
                                   [[maybe_unused]] const A* a, [[maybe_unused]] const B* b) {
#if defined(__HIP_DEVICE_COMPILE__)
#define CK_TILE_WMMA(name, ...)                                                                    \
    {                                                                                              \
        if constexpr (repeats)                                                                     \
            sum = __builtin_amdgcn_wmma_##name##_w32(__VA_ARGS__);                                 \
        else                                                                                       \
            sum = __builtin_amdgcn_wmma_##name##_w32_gfx12(__VA_ARGS__);                           \
    }
        constexpr index_t elements = repeats ? 16 : 8;
        using operand = std::conditional_t<
            sizeof(A) == 1, vector_of<int, elements / 4>,
            vector_of<std::conditional_t<both<A, B, half_t>, _Float16, short>, elements>>;
        const auto x = pack<operand>(a), y = pack<operand>(b);
        auto sum = pack<vector_of<accumulator_t<A>, 8>>(c);
        // clang-format off
        if constexpr (both<A, B, half_t>)
            CK_TILE_WMMA(f32_16x16x16_f16, x, y, sum)
        else if constexpr (both<A, B, bf16_t>)
            CK_TILE_WMMA(f32_16x16x16_bf16, x, y, sum)
        else if constexpr (both<A, B, int8_t>) // signed, signed, no clamp
            CK_TILE_WMMA(i32_16x16x16_iu8, true, x, true, y, sum, false)
        else if constexpr (is_e5m2<A> && is_e5m2<B>)
            sum = __builtin_amdgcn_wmma_f32_16x16x16_bf8_bf8_w32_gfx12(x, y, sum);
        else if constexpr (is_e5m2<A>)
            sum = __builtin_amdgcn_wmma_f32_16x16x16_bf8_fp8_w32_gfx12(x, y, sum);
        else if constexpr (is_e5m2<B>)
            sum = __builtin_amdgcn_wmma_f32_16x16x16_fp8_bf8_w32_gfx12(x, y, sum);
        else
            sum = __builtin_amdgcn_wmma_f32_16x16x16_fp8_fp8_w32_gfx12(x, y, sum);
        // clang-format on
#undef CK_TILE_WMMA
        unpack(c, sum);
#endif
    }
};

} // namespace ck_tile::detail
