// Probes of the matrix instructions and the number formats.
#pragma once

#include "ck_tile/ops/gemm/warp/warp_gemm.hpp"
#include "probes/probe.hpp"

namespace probes {

/// Multiplies `a(row, k)` by `b(column, k)` onto `start`, and calls `visit(row, column, sum)`.
template <target Target, class T, index_t Size, index_t K, class A, class B, class Visit>
CK_TILE_DEVICE void multiply(A a, B b, float start, Visit visit) {
    using Gemm = WarpGemm<Target, T, T, accumulator_t<T>, WarpGemmConfig{Size, Size, K}>;
    const auto each = []<class Tile>(Tile& tile, auto function) {
        const auto first = Tile::distribution::calculate_index();
        for_each_element(tile, [&](auto& x, const auto& at) {
            function(first[0] + at[0], first[1] + at[1], x);
        });
    };
    typename Gemm::AWarpTensor left;
    typename Gemm::BWarpTensor right;
    typename Gemm::CWarpTensor sums;
    each(left,
         [&](index_t i, index_t k, T& x) { x = type_convert<T>(static_cast<float>(a(i, k))); });
    each(right,
         [&](index_t j, index_t k, T& x) { x = type_convert<T>(static_cast<float>(b(j, k))); });
    set_tile(sums, start);
    Gemm{}(sums, opaque(left), opaque(right));
    each(sums, [&](index_t i, index_t j, auto sum) { visit(i, j, static_cast<float>(sum)); });
}

template <target Target, class T>
CK_TILE_DEVICE void check_lane_layouts(Outcome& outcome) {
    const auto check = [&]<index_t Size>(number<Size>) {
        // Small integers that every type holds, in which no two rows or columns agree.
        constexpr index_t depth = 64;
        const auto a = [](index_t i, index_t k) { return (i * k + i / 7 + k * k) % 7; };
        const auto b = [](index_t j, index_t k) { return (j * k + j / 5 * (k / 3) + k) % 5; };
        multiply<Target, T, Size, depth>(a, b, 0, [&](index_t i, index_t j, float sum) {
            index_t assumed = 0;
            CK_TILE_NO_UNROLL
            for (index_t k = 0; k < depth; ++k) assumed += a(i, k) * b(j, k);
            outcome.expect(sum, static_cast<float>(assumed), 0.01F);
        });
    };
    check(number<16>{});
    if constexpr (traits_of(Target).matrix == matrix_unit::mfma) check(number<32>{});
}

template <target Target>
struct LaneLayouts {
    static constexpr const char* assumption =
        "matrix instructions keep each element in the lane and register that AMD's tables give";
    static constexpr bool applies = traits_of(Target).matrix != matrix_unit::none;

    CK_TILE_DEVICE static void run(std::uint32_t* /*memory*/, char* /*lds*/, Outcome& outcome) {
        check_lane_layouts<Target, half_t>(outcome);
        check_lane_layouts<Target, bf16_t>(outcome);
        check_lane_layouts<Target, std::int8_t>(outcome);
        if constexpr (traits_of(Target).matrix == matrix_unit::mfma)
            check_lane_layouts<Target, float>(outcome);
        if constexpr (traits_of(Target).fp8 != fp8_format::none)
            check_lane_layouts<Target, native_fp8_t<Target>>(outcome);
    }
};

template <target Target>
struct Subnormals {
    static constexpr bool flushes = traits_of(Target).matrix_flushes_subnormals;
    static constexpr const char* assumption =
        flushes ? "the matrix unit reads fp16 subnormals as zero, and the vector unit keeps them"
                : "products and the vector unit keep fp16 subnormals";
    static constexpr bool applies = true;

    CK_TILE_DEVICE static void run(std::uint32_t* /*memory*/, char* /*lds*/, Outcome& outcome) {
        multiply<Target, half_t, 16, 16>(
            [](index_t, index_t) { return 0x1p-20F; }, [](index_t, index_t) { return 1024; }, 0,
            [&](index_t, index_t, float sum) { outcome.expect(sum, flushes ? 0 : 0x1p-6F); });
        const half_t least = opaque(static_cast<half_t>(0x1p-24F));
        outcome.expect(static_cast<float>(opaque(least * static_cast<half_t>(1024))), 0x1p-14F);
    }
};

template <target Target>
struct SumsOfIntegers {
    static constexpr bool is_inexact = traits_of(Target).has_inexact_products;
    static constexpr const char* assumption =
        is_inexact ? "WMMA truncates, so that -1 + 8 * 4 + 3 * 8 gives 55.0000038"
                   : "products of small integers of mixed sign are exact";
    static constexpr bool applies = true;

    CK_TILE_DEVICE static void run(std::uint32_t* /*memory*/, char* /*lds*/, Outcome& outcome) {
        multiply<Target, half_t, 16, 16>(
            [](index_t, index_t k) { return k == 0   ? 8
                                            : k == 1 ? 3
                                                     : 0; },
            [](index_t, index_t k) { return k == 0   ? 4
                                            : k == 1 ? 8
                                                     : 0; }, -1,
            [&](index_t, index_t, float sum) {
                outcome.expect(sum, is_inexact ? 55.0000038F : 55);
            });
    }
};

template <target Target>
struct Fp8Format {
    static constexpr bool is_fnuz = traits_of(Target).fp8 == fp8_format::fnuz;
    static constexpr const char* assumption = is_fnuz
                                                  ? "fp8 conversions give FNUZ, in which 1 is 0x40"
                                                  : "fp8 conversions give OCP, in which 1 is 0x38";
    static constexpr bool applies = traits_of(Target).fp8 != fp8_format::none;

    CK_TILE_DEVICE static void run(std::uint32_t* /*memory*/, char* /*lds*/, Outcome& outcome) {
        const auto one = type_convert<native_fp8_t<Target>>(opaque(1.0F));
        outcome.expect(std::uint32_t{bit_cast<std::uint8_t>(one)}, is_fnuz ? 0x40 : 0x38);
    }
};

} // namespace probes
