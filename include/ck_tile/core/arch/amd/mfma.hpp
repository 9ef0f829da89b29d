// The matrix instructions of gfx90a, gfx942 and gfx950.
#pragma once

#include "ck_tile/core/arch/mma_types.hpp"
#include "ck_tile/core/numeric/microscaling.hpp"

namespace ck_tile::detail {

/// The longest K of an MFMA of `size` x `size` that divides `multiple`, or 0.
template <target Target, class A, class B>
CK_TILE_HOST_DEVICE constexpr index_t mfma_depth(index_t size, index_t multiple) {
    constexpr target_traits traits = traits_of(Target);
    constexpr bool deep = traits.has_double_depth_mfma;
    // Elements a lane, in the short and the long form.
    index_t forms[2] = {};
    if (both<A, B, float>) forms[0] = 1;
    if (both<A, B, tf32_t> && traits.has_tf32) forms[0] = 2;
    if (both<A, B, half_t> || both<A, B, bf16_t>) forms[0] = 4, forms[1] = deep ? 8 : 0;
    if (both<A, B, int8_t>) forms[0] = traits.has_half_rate_mfma ? 4 : 8, forms[1] = deep ? 16 : 0;
    if (native_8bit_floats<Target, A, B>) forms[0] = 8, forms[1] = deep ? 32 : 0;
    for (index_t form = 1; form >= 0 && (size == 16 || size == 32); --form)
        if (const index_t k = forms[form] * 64 / size; k != 0 && multiple % k == 0) return k;
    return 0;
}

template <class A, class B, index_t Size, index_t K>
struct mfma_atom {
    static constexpr index_t m = Size, n = Size, k = K;
    static constexpr index_t lane_elements = K * Size / 64;

    CK_TILE_HOST_DEVICE static constexpr digit_map a() {
        // The longest 8-bit form is two halves of 16 elements a lane.
        constexpr index_t run = min(+lane_elements, 16);
        return {2,
                make_digits(digit{1, run, 1}, digit{1, lane_elements / run, K / 2}),
                make_digits(digit{0, Size, 1}, digit{1, 64 / Size, run}),
                {}};
    }
    CK_TILE_HOST_DEVICE static constexpr digit_map b() { return a(); }
    CK_TILE_HOST_DEVICE static constexpr digit_map c() {
        return {2,
                make_digits(digit{0, 4, 1}, digit{0, Size * Size / 256, 8}),
                make_digits(digit{1, Size, 1}, digit{0, 64 / Size, 4}),
                {}};
    }

    CK_TILE_DEVICE static void run([[maybe_unused]] accumulator_t<A>* c,
                                   [[maybe_unused]] const storage_t<A>* a,
                                   [[maybe_unused]] const storage_t<B>* b) {
#if defined(__GFX9__)
        auto sum = pack<vector_of<accumulator_t<A>, Size * Size / 64>>(c);
#define CK_TILE_MFMA(small, large, Operand, ...)                                                   \
    {                                                                                              \
        const auto x = pack<Operand>(a), y = pack<Operand>(b);                                     \
        if constexpr (Size == 16)                                                                  \
            sum = __builtin_amdgcn_mfma_##small(x, y, sum, __VA_ARGS__);                           \
        else                                                                                       \
            sum = __builtin_amdgcn_mfma_##large(x, y, sum, __VA_ARGS__);                           \
    }
        using floats = vector_of<float, lane_elements>;
        using halves = vector_of<_Float16, lane_elements>;
        using shorts = vector_of<short, lane_elements>;
        // clang-format off
        if constexpr (both<A, B, float>)
            CK_TILE_MFMA(f32_16x16x4f32, f32_32x32x2f32, A, 0, 0, 0)
        else if constexpr (both<A, B, tf32_t>)
            CK_TILE_MFMA(f32_16x16x8_xf32, f32_32x32x4_xf32, floats, 0, 0, 0)
        else if constexpr (both<A, B, half_t> && lane_elements == 4)
            CK_TILE_MFMA(f32_16x16x16f16, f32_32x32x8f16, halves, 0, 0, 0)
        else if constexpr (both<A, B, bf16_t> && lane_elements == 4)
            CK_TILE_MFMA(f32_16x16x16bf16_1k, f32_32x32x8bf16_1k, shorts, 0, 0, 0)
        else if constexpr (both<A, B, int8_t> && lane_elements == 4)
            CK_TILE_MFMA(i32_16x16x16i8, i32_32x32x8i8, int, 0, 0, 0)
        else if constexpr (both<A, B, int8_t> && lane_elements == 8)
            CK_TILE_MFMA(i32_16x16x32_i8, i32_32x32x16_i8, long, 0, 0, 0)
#if defined(__gfx950__)
        else if constexpr (both<A, B, half_t>)
            CK_TILE_MFMA(f32_16x16x32_f16, f32_32x32x16_f16, halves, 0, 0, 0)
        else if constexpr (both<A, B, bf16_t>) {
            using brains = vector_of<__bf16, lane_elements>;
            CK_TILE_MFMA(f32_16x16x32_bf16, f32_32x32x16_bf16, brains, 0, 0, 0)
        } else if constexpr (lane_elements >= 16) {
            using words = vector_of<int, lane_elements / 4>;
            if constexpr (both<A, B, int8_t>)
                CK_TILE_MFMA(i32_16x16x64_i8, i32_32x32x32_i8, words, 0, 0, 0)
            else // Constant scales of 0 select the unscaled instruction.
                CK_TILE_MFMA(scale_f32_16x16x128_f8f6f4, scale_f32_32x32x64_f8f6f4, words,
                             is_e5m2<A>, is_e5m2<B>, 0, 0, 0, 0)
        }
#endif
        else if constexpr (is_e5m2<A> && is_e5m2<B>)
            CK_TILE_MFMA(f32_16x16x32_bf8_bf8, f32_32x32x16_bf8_bf8, long, 0, 0, 0)
        else if constexpr (is_e5m2<A>)
            CK_TILE_MFMA(f32_16x16x32_bf8_fp8, f32_32x32x16_bf8_fp8, long, 0, 0, 0)
        else if constexpr (is_e5m2<B>)
            CK_TILE_MFMA(f32_16x16x32_fp8_bf8, f32_32x32x16_fp8_bf8, long, 0, 0, 0)
        else
            CK_TILE_MFMA(f32_16x16x32_fp8_fp8, f32_32x32x16_fp8_fp8, long, 0, 0, 0)
        // clang-format on
#undef CK_TILE_MFMA
        unpack(c, sum);
#endif
    }
};

/// gfx950's 16x16x128 MFMA of MX operands, each an OCP 8-bit float or `pk_fp4_t`. Lane i gives, in
/// one byte of a word, the scale of block i / 16 of row i % 16. With 8 bits that is not the
/// block of its own values.
template <class A, class B>
struct scaled_mfma {
    static constexpr index_t k = 128;
    /// An atom whose elements lie as the bytes of an operand of `T` do.
    template <class T>
    using layout = mfma_atom<int8_t, int8_t, 16, std::is_same_v<T, pk_fp4_t> ? k / 2 : k>;

    template <index_t AByte, index_t BByte>
    CK_TILE_DEVICE static void run([[maybe_unused]] float* c, [[maybe_unused]] const void* a,
                                   [[maybe_unused]] uint32_t a_scale,
                                   [[maybe_unused]] const void* b,
                                   [[maybe_unused]] uint32_t b_scale) {
#if defined(__gfx950__)
        vector_of<int, 8> x{}, y{};
        __builtin_memcpy(&x, a, layout<A>::lane_elements);
        __builtin_memcpy(&y, b, layout<B>::lane_elements);
        unpack(c, __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(
                      x, y, pack<vector_of<float, 4>>(c), format<A>, format<B>, AByte, a_scale,
                      BByte, b_scale));
#endif
    }

private:
    template <class T>
    static constexpr int format = std::is_same_v<T, pk_fp4_t> ? 4 : int{is_e5m2<T>};
};

} // namespace ck_tile::detail
