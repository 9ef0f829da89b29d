// The kernel in which a block finds dQ or dBias of a tile of queries, with no atomics.
#pragma once

#include "ck_tile/core/arch/entry.hpp"
#include "ck_tile/ops/fmha/backward/key_sweep.hpp"
#include "ck_tile/ops/fmha/block/row_means.hpp"

namespace ck_tile {

enum class fmha_query_gradient { d_q, d_bias };

template <target Target, class Problem, FmhaBwdConfig Config, fmha_query_gradient Result>
class FmhaBwdQueriesKernel {
    static constexpr bool is_bias = Result == fmha_query_gradient::d_bias;
    /// The kernel of dBias keeps no gradients and mostly waits for memory. With warpgroups, short
    /// steps leave enough registers for two blocks at a time.
    static constexpr bool has_short_steps = is_bias && Config.uses_warpgroups;
    static constexpr FmhaBwdConfig sweep_config() {
        FmhaBwdConfig config = Config.holding_queries();
        if (has_short_steps) config.tile_q = 32;
        return config;
    }
    using Sweep = FmhaBwdKeySweep<Target, Problem, sweep_config(), Config.tile_q>;
    using Products = typename Sweep::Products;
    using Softmax = typename Sweep::Softmax;
    using Rows = typename Sweep::Rows;
    using T = typename Problem::element_type;

public:
    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = Products::threads, kLdsBytes = Sweep::lds_bytes;
    static constexpr index_t kSlices = is_bias ? 1 : Config.slices;
    static constexpr index_t kBlocksPerCu =
        has_short_steps && 2 * kLdsBytes < traits_of(Target).lds_bytes ? 2 : 1;

    CK_TILE_DEVICE void operator()(const FmhaBwdParameters& parameters, const FmhaBwdWork& work,
                                   const typename Sweep::Variant& given) const {
        const FmhaBwdParameters& call = first_argument_in_place(parameters);
        const auto& variant = later_argument_in_place<FmhaBwdParameters, FmhaBwdWork>(given);
        const tile_index tile = work.from_last(get_block_id());
        const index_t row0 = tile.n / kSlices * Sweep::block_rows;
        const auto slice = call.slice(tile.m);
        if (row0 >= slice.rows()) return;
        const Sweep sweep{call, variant, slice, row0, get_block_lds<kLdsBytes>()};
        if constexpr (is_bias)
            find_d_bias(sweep);
        else
            find_d_q(sweep, tile.n % kSlices + Products::column_warp());
    }

private:
    /// The terms of dQ are summed in a fixed order. `part` is the warp's slice of the head
    /// dimension.
    CK_TILE_DEVICE static void find_d_q(const Sweep& sweep, index_t part) {
        const FmhaBwdParameters& call = sweep.call;
        const typename Sweep::Prescales prescales(call, sweep.slice);
        const Rows shifts = sweep.load_shifts();
        using DQGemm = typename Products::template HeldGradientGemm<Products::slice_dim>;
        const DQGemm d_q_gemm;
        typename DQGemm::c_tile d_q{};
        sweep.for_each_d_p(shifts, [&](const auto& softmax, const auto& p, const auto& d_p,
                                       const auto& k) {
            d_q_gemm
                .mma(d_q, softmax.template differentiate<true>(d_p, p, shifts, {}, prescales.d_s),
                     Products::summed_over_rows(k, part))
                .wait();
        });
        Products::store_gradient(
            sweep.slice.template query_matrix<T, Products::vector>(call.d_q, call.shape.head_dim),
            sweep.row0, part, d_q, call.d_k_factor() * prescales.d_q_unit());
    }

    /// Every error in a row's mean of dP shows in dBias, so the mean is not taken from the rounded
    /// O. One sweep sums it, and a second writes.
    CK_TILE_DEVICE static void find_d_bias(const Sweep& sweep) {
        const FmhaBwdParameters& call = sweep.call;
        const FmhaSlice<>& slice = sweep.slice;
        const auto anew = [&] {
            return Sweep{first_argument_anew(call), sweep.variant, slice, sweep.row0, sweep.lds};
        };
        const auto d_bias_of = [](const Sweep& phase) {
            return Products::column_warp() == 0 ? phase.call.d_bias : FmhaOutput{};
        };
        Softmax(call.scores, call.mask, {}, slice, sweep.variant)
            .template clear_skipped<1>(sweep.steps(), sweep.row0, d_bias_of(sweep));

        RowMeans<typename Products::scores> means;
        anew().for_each_d_p(
            {}, [&](const Softmax& softmax, const auto& p, auto d_p, const auto& /*k*/) {
                softmax.drop(d_p);
                means.add(p, d_p);
            });

        // A row's shift is the sum of these two. With only some of its keys in the call, the shift
        // still comes from the rounded output.
        Rows coarse{}, fine = anew().load_shifts();
        means.finish([&](index_t slot, index_t at, const RowSums& sums) {
            const index_t row = min(sweep.row0 + at, slice.rows() - 1);
            const float lse = *slice.row_value(call.lse, row);
            const float sink = call.sink_probability(slice.head, lse);
            if (!sums.are_whole(sink, lse)) return;
            coarse.slots[slot] = -sums.leader;
            fine.slots[slot] = call.lse_gradient(slice, row) / call.rescale - sums.distance(sink);
        });
        const Rows shifts = tile_elementwise_in(plus{}, coarse, fine);

        // dP starts from zero again, so that it comes out the same to the bit.
        const Sweep second = anew();
        const FmhaOutput d_bias = d_bias_of(second);
        second.for_each_d_p(
            {}, [&](const Softmax& softmax, const auto& p, auto d_p, const auto& /*k*/) {
                tile_elementwise_inout(
                    [](float& x, float large, float small) { x = (x + large) + small; }, d_p,
                    Softmax::shifted(coarse), Softmax::shifted(fine));
                softmax.template differentiate<true>(d_p, p, shifts, d_bias);
            });
    }
};

} // namespace ck_tile
