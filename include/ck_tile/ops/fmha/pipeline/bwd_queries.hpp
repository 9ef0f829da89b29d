// The backward schedules in which a block holds queries and steps through the keys.
#pragma once

#include "ck_tile/ops/fmha/block/row_means.hpp"
#include "ck_tile/ops/fmha/block/softmax_gradient.hpp"
#include "ck_tile/ops/fmha/kernel/bwd_parameters.hpp"
#include "ck_tile/ops/fmha/pipeline/bwd_feed.hpp"

namespace ck_tile::detail::fmha {

/// The mirror image of `FmhaBwdMultistage`: Q and dO change places with K and V, so a block holds
/// `tile_k` queries and a step has `tile_q` keys. A record of the workspace has `RecordRows` rows.
template <target Target, class Problem, FmhaBwdConfig Config, index_t RecordRows>
class FmhaBwdQueries {
    using Tiles = FmhaBwdTiles<Target, Problem, Config>;
    using T = typename Problem::element_type;
    using Variant = typename Problem::variant_type;
    using ScoreGemm = typename Tiles::ScoreGemm;
    using DPGemm = typename Tiles::DPGemm;
    using Softmax = BlockSoftmaxGradient<Problem, typename Tiles::scores, 0>;
    using Rows = typename Softmax::Rows;
    static constexpr index_t tile_q = Config.tile_q, tile_k = Config.tile_k, vector = Tiles::vector;

    using Feed = FmhaBwdFeed<Tiles, Config>;
    using KLoader = typename Feed::KLoader;
    using VLoader = typename Feed::VLoader;
    using QLoader = typename Feed::QLoader;
    using DOLoader = typename Feed::DOLoader;
    using KeyRing = stage_ring<Config.stages, QLoader, DOLoader>;

public:
    static constexpr index_t lds_bytes = Feed::ring_start + KeyRing::lds_bytes;

    /// dQ of the queries from `row0` on, in a fixed order.
    CK_TILE_DEVICE static void run_queries(const FmhaBwdParameters& call, const Variant& variant,
                                           const FmhaSlice<>& slice, index_t row0, index_t part,
                                           char* lds) {
        const auto shifts = row_terms(call, slice, row0, 1);
        const typename Tiles::DKGemm d_q_gemm;
        typename Tiles::DKGemm::c_tile d_q{};
        sweep_keys(call, variant, slice, row0, shifts, lds,
                   [&](const auto& softmax, const auto& p, const auto& d_p, const auto& k) {
                       d_q_gemm
                           .mma(d_q, softmax.template differentiate<true>(d_p, p, shifts),
                                Tiles::summed_over_rows(k, part))
                           .wait();
                   });
        Tiles::store_gradient(slice.query_matrix<T, vector>(call.d_q, call.shape.head_dim), row0,
                              part, d_q, call.d_k_factor());
    }

    /// dBias of the queries from `row0` on. A bias hands on every error in a row's mean of dP, so
    /// the mean is not taken from the rounded O: one sweep sums it, and a second writes.
    CK_TILE_DEVICE static void run_bias(const FmhaBwdParameters& call, const Variant& variant,
                                        const FmhaSlice<>& slice, index_t row0, char* lds) {
        Softmax(call.scores, call.mask, {}, slice, variant)
            .template clear_skipped<1>(
                BlockMask(call.mask, slice, variant).template key_blocks<tile_q>(row0, tile_k),
                row0, call.d_bias);

        RowMeans<typename Tiles::scores> means;
        sweep_keys(call, variant, slice, row0, {}, lds,
                   [&](const Softmax& softmax, const auto& p, auto d_p, const auto& /*k*/) {
                       softmax.drop(d_p);
                       means.add(p, d_p);
                   });

        // A row's shift is the sum of these. Where its sums are not whole, it stays the one from O.
        Rows coarse{}, fine = row_terms(call, slice, row0, 1);
        means.finish([&](index_t slot, index_t at, const RowSums& sums) {
            const index_t row = min(row0 + at, slice.rows() - 1);
            const float lse = *slice.row_value(call.lse, row);
            const float sink = call.sink_probability(slice.head, lse);
            if (!sums.are_whole(sink, lse)) return;
            coarse.slots[slot] = -sums.leader;
            fine.slots[slot] = call.lse_gradient(slice, row) / call.rescale - sums.distance(sink);
        });
        const Rows shifts = tile_elementwise_in(plus{}, coarse, fine);
        block_sync_lds();

        // dP starts from zero again, so that it comes out the same to the bit.
        sweep_keys(call, variant, slice, row0, {}, lds,
                   [&](const Softmax& softmax, const auto& p, auto d_p, const auto& /*k*/) {
                       tile_elementwise_inout(
                           [](float& x, float first, float second) { x = (x + first) + second; },
                           d_p, Softmax::shifted(coarse), Softmax::shifted(fine));
                       softmax.template differentiate<true>(d_p, p, shifts, call.d_bias);
                   });
    }

private:
    /// For each tile that is seen, it calls `use(softmax, p, d_p, k)`, with `shifts` added to dP.
    template <class Use>
    CK_TILE_DEVICE static void sweep_keys(const FmhaBwdParameters& call, const Variant& variant,
                                          const FmhaSlice<>& slice, index_t row0,
                                          const Rows& shifts, char* lds, Use use) {
        const FmhaShape& shape = call.shape;
        const ScoreGemm score_gemm;
        const DPGemm d_p_gemm;
        const auto q =
            held_operand<ScoreGemm, Config.k_home>(hold_rows<Tiles, KLoader, Config.k_home>(
                slice.query_matrix<const T, vector>(call.q, shape.head_dim), row0, lds));
        const auto d_o =
            held_operand<DPGemm, Config.v_home>(hold_rows<Tiles, VLoader, Config.v_home>(
                slice.query_matrix<const T, vector>(call.d_o, shape.head_dim_v), row0,
                lds + Feed::k_bytes));

        const auto offsets = row_terms(call, slice, row0, 0);
        Softmax softmax(call.scores, call.mask, call.dropout, slice, variant);
        const BlockMask mask(call.mask, slice, variant);
        const FmhaBlocks steps = mask.template key_blocks<tile_q>(row0, tile_k);

        auto keys = walk_rows<QLoader>(slice.key_matrix<const T>(call.k, shape.head_dim), steps);
        auto values =
            walk_rows<DOLoader>(slice.key_matrix<const T>(call.v, shape.head_dim_v), steps);
        KeyRing ring(lds + Feed::ring_start);
        ring.prime(keys, values);
        softmax.fetch(row0, steps.first * tile_q);
        for (index_t step = steps.first; step < steps.end; ++step) {
            const auto [k, v] = ring.acquire(keys, values);
            ring.fill(keys, values);
            if (!mask.hides(row0, tile_k, step * tile_q, tile_q)) {
                typename ScoreGemm::c_tile p;
                const auto scoring = score_gemm.multiply(p, q, k);
                softmax.start(row0, step * tile_q);
                scoring.wait();
                wait_for_matrix_results<Config.instruction, T>();
                softmax.template score<true>(p);
                softmax.fetch(row0, (step + 1) * tile_q);

                auto d_p = softmax.shifted(shifts);
                const auto weighing = d_p_gemm.mma(d_p, d_o, v);
                softmax.exponentiate(p, offsets);
                weighing.wait();
                use(softmax, p, d_p, k);
            } else {
                softmax.fetch(row0, (step + 1) * tile_q);
            }
            ring.release();
        }
        ring.drain();
    }

    /// The offsets (0) or shifts (1) of a block's own queries. Those past the end repeat the last.
    CK_TILE_DEVICE static Rows row_terms(const FmhaBwdParameters& call, const FmhaSlice<>& slice,
                                         index_t row0, index_t which) {
        const index_t first = row0 + Rows::distribution::calculate_index()[0];
        Rows rows;
        for_each_element(rows, [&](float& term, const auto& at) {
            term = call.workspace.row_term(slice, RecordRows, min(first + at[0], slice.rows() - 1),
                                           which);
        });
        return rows;
    }
};

} // namespace ck_tile::detail::fmha
