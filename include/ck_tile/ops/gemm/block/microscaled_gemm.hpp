// A block product of MX operands, on the matrix instruction that applies their scales itself.
#pragma once

#include "ck_tile/ops/gemm/block/block_scaled_gemm.hpp"

namespace ck_tile {

/// Whether `Target` has that instruction.
template <target Target>
inline constexpr bool has_scaled_mfma_v = traits_of(Target).has_double_depth_mfma;

/// What a loader moves for `Element`s: bytes, if they hold two values each.
template <class Element>
using mx_storage_t = std::conditional_t<std::is_same_v<Element, pk_fp4_t>, std::uint8_t, Element>;

/// The distribution in which the product `Gemm` reads an operand from LDS.
template <class Gemm, gemm_operand Side>
using operand_reader =
    typename detail::operand_loader_for<Gemm, OperandLoaderConfig{Side}, void>::reader;

/// `A` and `B` are each an OCP 8-bit float or `pk_fp4_t`, and `Config.k` counts values. Operands
/// are `with_scales`, and their values are tiles of `mx_storage_t`. With an `a_run` and a `b_run`
/// of 4, a word of the `scale_tile` has the scales of four rows.
template <target Target, class A, class B, auto Config>
class MicroscaledGemm {
    using instruction = detail::scaled_mfma<B, A>; // Exchanged, so that results run along N.
    static constexpr index_t depth = Config.k / instruction::k, per_word = Config.a_run;
    static_assert(Config.b_run == per_word &&
                      (per_word == 1 || (per_word == 4 && Config.m == 64 * Config.warps_m &&
                                         Config.n == 64 * Config.warps_n)),
                  "ck_tile: scales come four to a word only where a warp has 64 x 64 results");
    static_assert(has_scaled_mfma_v<Target> && Config.k % instruction::k == 0,
                  "ck_tile: this product needs the scaled MFMA, and a k that is a multiple of 128");

    template <index_t Side>
    struct operand {
        using element = std::conditional_t<Side == 0, A, B>;
        using layout = detail::swapped_atom<typename instruction::template layout<element>>;
        /// With runs of 16 bytes, the plan keeps the instruction's own order of k, on which its
        /// scales depend.
        static constexpr detail::product_plan plan =
            detail::plan_block<layout>(Config, depth* layout::k, 1);
        using distribution = detail::distribution_of<plan.whole[Side]>;
        static constexpr index_t repeats = plan.repeats[Side], bytes = layout::a().slots.size();
        using tile = with_scales<static_distributed_tensor<mx_storage_t<element>, distribution>,
                                 array<std::uint32_t, depth * repeats / per_word>>;

        template <class View, class Scales>
        CK_TILE_DEVICE static tile load(const with_scales<View, Scales>& staged) {
            tile result;
            load_tile(result.values, staged.values);
            // A lane gives the scale of the block that has the number of its first run.
            const multi_index<2> first = distribution::calculate_index();
            static_for<0, depth * repeats, per_word>{}([&](auto i) {
                constexpr index_t row =
                    distribution::element_of(0, 0, decltype(i)::value * bytes)[0];
                result.scales[i / per_word] =
                    staged.scales.word({first[0] / per_word, first[1] / 16},
                                       {row, i / repeats * (instruction::k / mx_block_size)});
            });
            return result;
        }
    };

    using sums_tile = static_distributed_tensor<float, detail::distribution_of<operand<0>::plan.c>>;

    /// Runs of rows scatter an instruction's results, and an epilogue wants them in order.
    CK_TILE_HOST_DEVICE static constexpr detail::digit_map results_in_order() {
        detail::digit_map map = operand<0>::plan.c;
        if (per_word > 1)
            map.slots = detail::make_digits(detail::digit{1, 16, 1}, detail::digit{0, 4, 1});
        return map;
    }

public:
    using a_type = A;
    using b_type = B;
    using a_distribution = typename operand<0>::distribution;
    using b_distribution = typename operand<1>::distribution;
    using c_distribution = detail::distribution_of<results_in_order()>;
    using a_tile = typename operand<0>::tile;
    using b_tile = typename operand<1>::tile;
    using c_tile = static_distributed_tensor<float, c_distribution>;
    static constexpr target kTarget = Target;
    static constexpr BlockGemmConfig config = Config;
    static constexpr bool is_asynchronous = false;

    template <class Staged>
    CK_TILE_DEVICE static a_tile load_a(const Staged& a) {
        return operand<0>::load(a);
    }
    template <class Staged>
    CK_TILE_DEVICE static b_tile load_b(const Staged& b) {
        return operand<1>::load(b);
    }

    /// c += a * transpose(b), from registers or from LDS.
    CK_TILE_DEVICE pending<MicroscaledGemm> mma(c_tile& c, const a_tile& a, const b_tile& b) const {
        constexpr index_t repeats_m = operand<0>::repeats, repeats_n = operand<1>::repeats;
        constexpr index_t pieces = repeats_m * repeats_n;
        auto sums = convert_layout<typename sums_tile::distribution>(c);
        static_for<0, depth * pieces>{}([&](auto i) {
            constexpr index_t step = decltype(i)::value / pieces,
                              piece = decltype(i)::value % pieces;
            constexpr index_t m = step * repeats_m + piece / repeats_n,
                              n = step * repeats_n + piece % repeats_n;
            instruction::template run<n % per_word, m % per_word>(
                &sums.slots[4 * piece], &b.values.slots[n * operand<1>::bytes],
                b.scales[n / per_word], &a.values.slots[m * operand<0>::bytes],
                a.scales[m / per_word]);
        });
        c = convert_layout<c_distribution>(sums);
        return {c};
    }
    template <class StagedA, class StagedB>
    CK_TILE_DEVICE pending<MicroscaledGemm> mma(c_tile& c, const StagedA& a,
                                                const StagedB& b) const {
        return mma(c, load_a(a), load_b(b));
    }
};

} // namespace ck_tile
