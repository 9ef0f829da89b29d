// A 16x16 product on the vector unit, for types that a target has no matrix instruction for.
#pragma once

#include "ck_tile/core/arch/lane_exchange.hpp"
#include "ck_tile/core/arch/mma_types.hpp"
#include "ck_tile/core/arch/sync.hpp"

namespace ck_tile::detail {

/// One 32-bit word of K.
template <class A>
inline constexpr index_t fma_depth = 4 / sizeof(storage_t<A>);

/// `sum` plus the dot product of the elements in two words.
template <class A, class B>
CK_TILE_DEVICE accumulator_t<A> dot_words(uint32_t a, uint32_t b, accumulator_t<A> sum) {
#if defined(__HIP_DEVICE_COMPILE__)
    if constexpr (both<A, B, half_t>) {
        using halves = vector_of<_Float16, 2>;
        return __builtin_amdgcn_fdot2(bit_cast<halves>(a), bit_cast<halves>(b), sum, false);
    } else if constexpr (both<A, B, int8_t>) {
        if constexpr (traits_of(compiling_target).has_mixed_sign_dot)
            return __builtin_amdgcn_sudot4(true, a, true, b, sum, false);
        else
            return __builtin_amdgcn_sdot4(a, b, sum, false);
    } else
#endif
    {
        A x[fma_depth<A>];
        B y[fma_depth<A>];
        unpack(x, a);
        unpack(y, b);
        CK_TILE_UNROLL
        for (index_t k = 0; k < fma_depth<A>; ++k)
            sum += type_convert<accumulator_t<A>>(x[k]) * type_convert<accumulator_t<A>>(y[k]);
        return sum;
    }
}

#if defined(__HIP_DEVICE_COMPILE__)
/// Whether `add_shared_products` takes these types.
template <class A, class B>
inline constexpr bool shares_in_products =
    traits_of(compiling_target).has_row_dpp &&
    (both<A, B, float> || both<A, B, bf16_t> ||
     (both<A, B, half_t> && traits_of(compiling_target).matrix == matrix_unit::none));

#define CK_TILE_ROW(name, i) name " %" #i ", %8, %9 row_share:" #i " row_mask:0xf bank_mask:0xf\n"
#define CK_TILE_ROWS_AFTER(wait, name, x, y)                                                       \
    asm volatile(wait CK_TILE_ROW(name, 0) CK_TILE_ROW(name, 1) CK_TILE_ROW(name, 2)               \
                     CK_TILE_ROW(name, 3) CK_TILE_ROW(name, 4) CK_TILE_ROW(name, 5)                \
                         CK_TILE_ROW(name, 6) CK_TILE_ROW(name, 7)                                 \
                 : "+&v"(c[0]), "+&v"(c[1]), "+&v"(c[2]), "+&v"(c[3]), "+&v"(c[4]), "+&v"(c[5]),   \
                   "+&v"(c[6]), "+&v"(c[7])                                                        \
                 : "v"(x), "v"(y))
// The compiler guards only its own uses of a transcendental result.
#define CK_TILE_ROWS(...)                                                                          \
    if constexpr (traits_of(compiling_target).must_await_transcendentals)                          \
        CK_TILE_ROWS_AFTER("s_waitcnt_depctr 0xfff\n", __VA_ARGS__);                               \
    else                                                                                           \
        CK_TILE_ROWS_AFTER("", __VA_ARGS__)

/// Adds to `c[i]` the dot product of `b` with the `a` of lane i in this lane's row of 16. DPP makes
/// that shuffle free, but the compiler folds it into no instruction that accumulates.
template <class T>
CK_TILE_DEVICE void add_shared_products(float* c, uint32_t a, uint32_t b) {
    if constexpr (std::is_same_v<T, half_t>) {
        CK_TILE_ROWS("v_dot2c_f32_f16_dpp", a, b);
    } else if constexpr (std::is_same_v<T, bf16_t>) {
        CK_TILE_ROWS("v_fmac_f32_dpp", a << 16, b << 16);
        CK_TILE_ROWS("v_fmac_f32_dpp", a & 0xffff0000, b & 0xffff0000);
    } else {
        CK_TILE_ROWS("v_fmac_f32_dpp", a, b);
    }
}
#undef CK_TILE_ROWS
#undef CK_TILE_ROW
#undef CK_TILE_ROWS_AFTER
#else
template <class A, class B>
inline constexpr bool shares_in_products = false;
template <class T>
CK_TILE_DEVICE void add_shared_products(float* c, uint32_t a, uint32_t b);
#endif

/// Each lane sums one column of a few rows. It holds those rows of `a` itself, or with `Shuffles`
/// holds one of them and takes the others from its neighbours.
template <index_t WarpSize, class A, class B, bool Shuffles>
struct fma_atom {
    static constexpr index_t m = 16, n = 16, k = fma_depth<A>;
    static constexpr index_t groups = WarpSize / 16, rows = 16 / groups;

    CK_TILE_HOST_DEVICE static constexpr digit_map a() {
        const digit own_rows{0, rows, 1}, group{0, groups, rows};
        if (Shuffles)
            return {2, b().slots, make_digits(own_rows, digit{replicated, groups}, group), {}};
        return {2, b().slots.push(own_rows), make_digits(digit{replicated, 16}, group), {}};
    }
    CK_TILE_HOST_DEVICE static constexpr digit_map b() {
        return {2,
                make_digits(digit{1, k, 1}),
                make_digits(digit{0, 16, 1}, digit{replicated, groups}),
                {}};
    }
    CK_TILE_HOST_DEVICE static constexpr digit_map c() {
        return {2,
                make_digits(digit{0, rows, 1}),
                make_digits(digit{1, 16, 1}, digit{0, groups, rows}),
                {}};
    }

    CK_TILE_DEVICE static void run(accumulator_t<A>* c, const A* a, const B* b) {
        if constexpr (Shuffles && WarpSize == 32 && shares_in_products<A, B>) {
            add_shared_products<A>(c, pack<uint32_t>(a), pack<uint32_t>(b));
        } else if constexpr (Shuffles) {
            static_for<0, rows>{}([&](auto row) {
                const uint32_t word = word_from_row_lane<decltype(row)::value>(pack<uint32_t>(a));
                c[row] = dot_words<A, B>(word, pack<uint32_t>(b), c[row]);
            });
            // Or the compiler makes the shuffles of many atoms first, each into its own register.
            schedule_barrier();
        } else {
            CK_TILE_UNROLL
            for (index_t row = 0; row < rows; ++row)
                c[row] = dot_words<A, B>(pack<uint32_t>(a + row * k), pack<uint32_t>(b), c[row]);
        }
    }
};

} // namespace ck_tile::detail
