// The backward schedules in which a block holds queries and steps through the keys.
#pragma once

#include "ck_tile/ops/fmha/backward/feed.hpp"
#include "ck_tile/ops/fmha/backward/huge_rows.hpp"
#include "ck_tile/ops/fmha/backward/parameters.hpp"
#include "ck_tile/ops/fmha/backward/prescales.hpp"
#include "ck_tile/ops/fmha/block/row_means.hpp"
#include "ck_tile/ops/fmha/block/softmax.hpp"
#include "ck_tile/ops/fmha/block/softmax_gradient.hpp"

namespace ck_tile::detail::fmha {

/// The mirror image of `FmhaBwdMultistage`: Q and dO change places with K and V, so a block holds
/// `tile_k` queries and a step has `tile_q` keys. A record of the workspace has `RecordRows` rows.
template <target Target, class Problem, FmhaBwdConfig Config, index_t RecordRows>
class FmhaBwdQueries {
    using Tiles = FmhaBwdTiles<Target, Problem, mirrored(Config)>;
    using T = typename Problem::element_type;
    using Variant = typename Problem::variant_type;
    using ScoreGemm = typename Tiles::ScoreGemm;
    using DPGemm = typename Tiles::DPGemm;
    using Softmax = BlockSoftmaxGradient<Problem, typename Tiles::scores, 0>;
    using Rows = typename Softmax::Rows;
    static constexpr index_t tile_q = Config.tile_q, tile_k = Config.tile_k, vector = Tiles::vector;
    static constexpr index_t threads = Config.warps * Tiles::warp_size;
    using Prescales = FmhaBwdPrescales<Target, Problem>;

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
        const Prescales prescales(call, slice);
        const Rows shifts = shifts_of(call, slice, row0);
        const typename Tiles::DKGemm d_q_gemm;
        typename Tiles::DKGemm::c_tile d_q{};
        sweep_keys(
            call, variant, slice, row0, shifts, lds,
            [&](const auto& softmax, const auto& p, const auto& d_p, const auto& k) {
                d_q_gemm
                    .mma(d_q,
                         softmax.template differentiate<true>(d_p, p, shifts, {}, prescales.d_s),
                         Tiles::summed_over_rows(k, part))
                    .wait();
            });
        Tiles::store_gradient(slice.query_matrix<T, vector>(call.d_q, call.shape.head_dim), row0,
                              part, d_q, call.d_k_factor() * prescales.d_q_unit());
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
        Rows coarse{}, fine = shifts_of(call, slice, row0);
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

    /// Finds the references of the queries from `row0` on, and new offsets for the huge ones, from
    /// the very scores that the other kernels will compute.
    CK_TILE_DEVICE static void run_normalisers(const FmhaBwdParameters& call,
                                               const Variant& variant, const FmhaSlice<>& slice,
                                               index_t row0, char* lds) {
        const Prescales prescales(call, slice);
        Softmax softmax(call.scores, call.mask, {}, slice, variant, prescales.score_unit());
        OnlineSoftmax<typename Tiles::scores, float> online(softmax.unit());
        Rows no_output{};
        sweep_scores(
            call, variant, slice, row0, prescales, softmax, lds,
            [&](auto& s, const auto& /*k*/, const auto& /*v*/) { online.update(s, no_output); });

        const auto totals = online.finish(no_output);
        const Rows references = online.references();
        const auto thread = Tiles::scores::calculate_index();
        float* const stored = call.workspace.references_of(slice, RecordRows);
        index_t slot = 0;
        for_each_element(totals, [&](const SoftmaxDenominator& total, const auto& at) {
            const index_t row = row0 + thread[0] + at[0];
            const float reference = references.slots[slot++];
            if (thread[1] != 0 || row >= integer_least_multiple(slice.rows(), RecordRows)) return;
            const float lse = row < slice.rows() ? *slice.row_value(call.lse, row) : 0;
            const bool is_huge = SoftmaxRowTerms::is_huge<T>(lse);
            stored[row] = is_huge && total.sum > 0 ? reference : 0;
            if (is_huge) call.workspace.offset(slice, RecordRows, row) = offset_of(total, lse);
        });
    }

private:
    /// The offset from a huge row's reference, given the `total` over the call's keys. If that is
    /// the LSE but for rounding, the call has all the keys and the total is the normaliser.
    CK_TILE_DEVICE static float offset_of(const SoftmaxDenominator& total, float lse) {
        if (total.sum == 0) return -numeric<float>::infinity();
        const float own_bits = fast_log2(total.sum);
        const float missing_bits = (lse - total.base) * log2e_v<> - own_bits;
        // The forward pass adds up its products in another order. Once that alone can move an
        // exponent by 1, mistaking all the keys for a part is the worse error, so more is allowed.
        const float size = __builtin_fabsf(lse);
        const bool is_whole = missing_bits <= size * (size < 0x1p18F ? 0x1p-21F : 0x1p-17F);
        return is_whole ? -own_bits : -own_bits - missing_bits;
    }

    /// For each tile that is seen, it calls `use(softmax, p, d_p, k)`, with `shifts` added to dP.
    template <class Use>
    CK_TILE_DEVICE static void sweep_keys(const FmhaBwdParameters& call, const Variant& variant,
                                          const FmhaSlice<>& slice, index_t row0,
                                          const Rows& shifts, char* lds, Use use) {
        const DPGemm d_p_gemm;
        const Prescales prescales(call, slice);
        const auto d_o = held_operand<DPGemm, Config.v_storage>(
            hold_rows<Tiles, VLoader, Config.v_storage>(
                slice.query_matrix<const T, vector>(call.d_o, call.shape.head_dim_v), row0,
                {0, slice.rows()}, lds + Feed::k_bytes),
            prescales.d_o);
        const Rows offsets = of_own_rows(slice, row0, [&](index_t row) {
            return call.workspace.offset(slice, RecordRows, row);
        });
        const HugeRows<RecordRows> huge_rows(call, slice);
        Softmax softmax(call.scores, call.mask, call.dropout, slice, variant,
                        prescales.score_unit());
        sweep_scores(call, variant, slice, row0, prescales, softmax, lds,
                     [&](auto& p, const auto& k, const auto& v) {
                         if (__builtin_expect(huge_rows.exist(), 0))
                             huge_rows.template subtract_references<0>(p, call, slice, row0);
                         auto d_p = softmax.shifted(prescales.as_d_p(shifts));
                         const auto weighing = d_p_gemm.mma(d_p, d_o, v);
                         softmax.exponentiate(p, offsets);
                         weighing.wait();
                         prescales.restore(d_p);
                         use(softmax, p, d_p, k);
                     });
    }

    /// For each tile that is seen, it calls `use(scores, k, v)`.
    template <class Use>
    CK_TILE_DEVICE static void
    sweep_scores(const FmhaBwdParameters& call, const Variant& variant, const FmhaSlice<>& slice,
                 index_t row0, const Prescales& prescales, Softmax& softmax, char* lds, Use use) {
        const FmhaShape& shape = call.shape;
        const ScoreGemm score_gemm;
        const auto q = held_operand<ScoreGemm, Config.k_storage>(
            hold_rows<Tiles, KLoader, Config.k_storage>(
                slice.query_matrix<const T, vector>(call.q, shape.head_dim), row0,
                {0, slice.rows()}, lds),
            prescales.q);
        const BlockMask mask(call.mask, slice, variant);
        const FmhaBlocks steps = mask.template key_blocks<tile_q>(row0, tile_k);
        const FmhaBlocks seen = mask.seen_keys();
        const FmhaBlocks rows{steps.first * tile_q, min(steps.end * tile_q, seen.end)};

        auto keys = walk_rows<QLoader>(slice.key_matrix<const T>(call.k, shape.head_dim), rows);
        auto values =
            walk_rows<DOLoader>(slice.key_matrix<const T>(call.v, shape.head_dim_v), rows);
        KeyRing ring(lds + Feed::ring_start);
        ring.prime(keys, values);
        softmax.fetch(row0, steps.first * tile_q);
        for (index_t step = steps.first; step < steps.end; ++step) {
            const auto [k, v] = ring.acquire(keys, values);
            ring.fill(keys, values);
            if (__builtin_expect(step * tile_q < seen.first, 0))
                block_clear_rows_outside<threads>(step * tile_q, seen, k, v);
            prescales.k.template apply_in_lds<threads>(k);
            prescales.v.template apply_in_lds<threads>(v);
            if (!mask.hides(row0, tile_k, step * tile_q, tile_q)) {
                typename ScoreGemm::c_tile s;
                const auto scoring = score_gemm.multiply(s, q, k);
                softmax.start(row0, step * tile_q);
                scoring.wait();
                wait_for_matrix_results<Config.instruction_rows(), T>();
                softmax.template score<true>(s);
                softmax.fetch(row0, (step + 1) * tile_q);
                use(s, k, v);
            } else {
                softmax.fetch(row0, (step + 1) * tile_q);
            }
            ring.release();
        }
        ring.drain();
    }

    /// `value(row)` for a block's own queries. Those past the end repeat the last.
    template <class Value>
    CK_TILE_DEVICE static Rows of_own_rows(const FmhaSlice<>& slice, index_t row0, Value value) {
        const index_t first = row0 + Rows::distribution::calculate_index()[0];
        Rows rows;
        for_each_element(rows, [&](float& term, const auto& at) {
            term = value(min(first + at[0], slice.rows() - 1));
        });
        return rows;
    }
    CK_TILE_DEVICE static Rows shifts_of(const FmhaBwdParameters& call, const FmhaSlice<>& slice,
                                         index_t row0) {
        return of_own_rows(
            slice, row0, [&](index_t row) { return call.workspace.shift(slice, RecordRows, row); });
    }
};

} // namespace ck_tile::detail::fmha
