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
#if defined(__GFX11__) || defined(__GFX12__)
        return __builtin_amdgcn_sudot4(true, a, true, b, sum, false);
#else
        return __builtin_amdgcn_sdot4(a, b, sum, false);
#endif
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
        if constexpr (Shuffles) {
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
