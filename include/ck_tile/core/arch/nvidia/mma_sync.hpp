// sm_90a's warp-level matrix instruction: 16x8, over 32 bytes of K.
#pragma once

#include "ck_tile/core/arch/mma_types.hpp"

namespace ck_tile::detail {

template <class A, class B>
inline constexpr bool has_tensor_core_types =
    both<A, B, half_t> || both<A, B, bf16_t> || both<A, B, tf32_t> || both<A, B, int8_t> ||
    native_8bit_floats<target::sm_90a, A, B>;

template <class A, class B>
CK_TILE_HOST_DEVICE constexpr index_t mma_sync_depth(index_t size, index_t multiple) {
    constexpr index_t k = 32 / sizeof(storage_t<A>);
    return has_tensor_core_types<A, B> && size == 16 && multiple % k == 0 ? k : 0;
}

template <class A, class B>
struct mma_sync_atom {
    static constexpr index_t word = 4 / sizeof(storage_t<A>);
    static constexpr index_t m = 16, n = 8, k = 8 * word;

    CK_TILE_HOST_DEVICE static constexpr digit_map a() {
        return {
            2, make_digits(digit{1, word, 1}, digit{0, 2, 8}, digit{1, 2, k / 2}), b().lanes, {}};
    }
    CK_TILE_HOST_DEVICE static constexpr digit_map b() {
        return {2,
                make_digits(digit{1, word, 1}, digit{1, 2, k / 2}),
                make_digits(digit{1, 4, word}, digit{0, 8, 1}),
                {}};
    }
    CK_TILE_HOST_DEVICE static constexpr digit_map c() {
        return {2,
                make_digits(digit{1, 2, 1}, digit{0, 2, 8}),
                make_digits(digit{1, 4, 2}, digit{0, 8, 1}),
                {}};
    }

    CK_TILE_DEVICE static void run([[maybe_unused]] accumulator_t<A>* c,
                                   [[maybe_unused]] const storage_t<A>* a,
                                   [[maybe_unused]] const storage_t<B>* b) {
#if defined(__CUDA_ARCH__)
        const auto x = pack<bits<16>>(a);
        const auto y = pack<bits<8>>(b);
#define CK_TILE_MMA_SYNC(shape, types, sum)                                                        \
    asm("mma.sync.aligned." shape ".row.col." types                                                \
        " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"                                   \
        : sum(c[0]), sum(c[1]), sum(c[2]), sum(c[3])                                               \
        : "r"(x.x), "r"(x.y), "r"(x.z), "r"(x.w), "r"(y.x), "r"(y.y))
        if constexpr (both<A, B, half_t>)
            CK_TILE_MMA_SYNC("m16n8k16", "f32.f16.f16.f32", "+f");
        else if constexpr (both<A, B, bf16_t>)
            CK_TILE_MMA_SYNC("m16n8k16", "f32.bf16.bf16.f32", "+f");
        else if constexpr (both<A, B, tf32_t>)
            CK_TILE_MMA_SYNC("m16n8k8", "f32.tf32.tf32.f32", "+f");
        else if constexpr (both<A, B, int8_t>)
            CK_TILE_MMA_SYNC("m16n8k32", "s32.s8.s8.s32", "+r");
        else if constexpr (is_e5m2<A> && is_e5m2<B>)
            CK_TILE_MMA_SYNC("m16n8k32", "f32.e5m2.e5m2.f32", "+f");
        else if constexpr (is_e5m2<A>)
            CK_TILE_MMA_SYNC("m16n8k32", "f32.e5m2.e4m3.f32", "+f");
        else if constexpr (is_e5m2<B>)
            CK_TILE_MMA_SYNC("m16n8k32", "f32.e4m3.e5m2.f32", "+f");
        else
            CK_TILE_MMA_SYNC("m16n8k32", "f32.e4m3.e4m3.f32", "+f");
#undef CK_TILE_MMA_SYNC
#endif
    }
};

} // namespace ck_tile::detail
