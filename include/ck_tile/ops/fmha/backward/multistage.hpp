// The backward schedule for every target: all warps load, and all multiply.
#pragma once

#include "ck_tile/ops/fmha/backward/feed.hpp"
#include "ck_tile/ops/fmha/backward/huge_rows.hpp"
#include "ck_tile/ops/fmha/backward/parameters.hpp"
#include "ck_tile/ops/fmha/backward/prescales.hpp"
#include "ck_tile/ops/fmha/block/softmax_gradient.hpp"

namespace ck_tile::detail::fmha {

template <target Target, class Problem, FmhaBwdConfig Config>
class FmhaBwdMultistage {
    using Tiles = FmhaBwdTiles<Target, Problem, Config>;
    using T = typename Problem::element_type;
    using Variant = typename Problem::variant_type;
    using ScoreGemm = typename Tiles::ScoreGemm;
    using DPGemm = typename Tiles::DPGemm;
    using DKGemm = typename Tiles::DKGemm;
    using DVGemm = typename Tiles::DVGemm;
    using DQGemm = typename Tiles::DQGemm;
    static constexpr index_t tile_q = Config.tile_q, tile_k = Config.tile_k, vector = Tiles::vector;
    static constexpr index_t threads = Config.warps * Tiles::warp_size;

    using Feed = FmhaBwdFeed<Tiles, Config>;
    using KLoader = typename Feed::KLoader;
    using VLoader = typename Feed::VLoader;
    using QLoader = typename Feed::QLoader;
    using DOLoader = typename Feed::DOLoader;
    // Every thread copies a word, so that all warps count their loads alike.
    using TermLoader = tile_loader<Target, float,
                                   loader_config{.rows = 1,
                                                 .columns = max(2 * tile_q, threads),
                                                 .along = 0,
                                                 .warps = Config.warps,
                                                 .method = Config.method}>;
    using QueryRing = stage_ring<Config.stages, QLoader, DOLoader, TermLoader>;

    static constexpr index_t d_s_start = Feed::ring_start + QueryRing::lds_bytes;

public:
    static constexpr index_t lds_bytes = d_s_start + 2 * Tiles::d_s_bytes;

    /// dK and dV of the keys from `key0` on, summed over the block's query heads, which `slice`
    /// begins. With `AddsDQ`, their part of dQ is added to the workspace's sums, if it has any.
    /// `part` is the block's slice of the head dimension.
    template <bool AddsDQ>
    CK_TILE_DEVICE static void run_keys(const FmhaBwdParameters& call, const Variant& variant,
                                        FmhaSlice<> slice, index_t key0, index_t part, char* lds) {
        const FmhaShape& shape = call.shape;
        const ScoreGemm score_gemm;
        const DPGemm d_p_gemm;
        const DKGemm d_k_gemm;
        const DVGemm d_v_gemm;
        const DQGemm d_q_gemm;
        const FmhaBwdPrescales<Target, Problem> prescales(call, slice);
        const FmhaBlocks seen = BlockMask(call.mask, slice, variant).seen_keys();
        const auto k_rows = hold_rows<Tiles, KLoader, Config.k_storage>(
            slice.key_matrix<const T, vector>(call.k, shape.head_dim), key0, seen, lds);
        const auto v_rows = hold_rows<Tiles, VLoader, Config.v_storage>(
            slice.key_matrix<const T, vector>(call.v, shape.head_dim_v), key0, seen,
            lds + Feed::k_bytes);
        const auto k = held_operand<ScoreGemm, Config.k_storage>(k_rows, prescales.k);
        const auto v = held_operand<DPGemm, Config.v_storage>(v_rows, prescales.v);
        const auto k_across =
            held_operand<DQGemm, Config.k_storage>(across(k_rows, part), prescales.k);

        // Read once, for all heads.
        FmhaDropout dropout;
        if constexpr (Problem::features.dropout)
            dropout = {call.dropout.probability, warp_uniform(call.dropout.load_seed()),
                       warp_uniform(call.dropout.load_offset())};
        const bool adds_d_q = AddsDQ && call.workspace.d_q_sums != nullptr && Tiles::holds_d_q();

        typename DKGemm::c_tile d_k{};
        typename DVGemm::c_tile d_v{};
        for (const index_t end = slice.head + call.heads_per_block; slice.head < end;
             ++slice.head) {
            const BlockMask mask(call.mask, slice, variant);
            const FmhaBlocks steps = mask.template row_blocks<tile_q>(key0, tile_k);
            BlockSoftmaxGradient<Problem, typename Tiles::scores, 1> softmax(
                call.scores, call.mask, dropout, slice, variant, prescales.score_unit());
            if (steps.size() == 0) continue;

            const HugeRows<tile_q> huge_rows(call, slice);
            const FmhaBlocks rows{steps.first * tile_q, steps.end * tile_q};
            const long_index_t first_tile = call.workspace.first_tile(slice, tile_q);
            auto queries =
                walk_rows<QLoader>(slice.query_matrix<const T>(call.q, shape.head_dim), rows);
            auto d_outputs =
                walk_rows<DOLoader>(slice.query_matrix<const T>(call.d_o, shape.head_dim_v), rows);
            TermLoader terms({call.workspace.row_terms + first_tile * 2 * tile_q, steps.end,
                              2 * tile_q, 2 * tile_q},
                             {.row = steps.first});
            QueryRing ring(lds + Feed::ring_start);
            ring.prime(queries, d_outputs, terms);
            ring.acquire(queries, d_outputs, terms);
            for (index_t step = steps.first; step < steps.end; ++step) {
                const auto [q_stage, d_o_stage, row_terms] = ring.acquired();
                const auto q = Tiles::in_loop(q_stage);
                const auto d_o = Tiles::in_loop(d_o_stage);
                const auto shared_d_s = Tiles::in_loop(
                    Tiles::d_s_view(lds + d_s_start + (step & 1) * Tiles::d_s_bytes));
                const bool is_seen = !mask.hides(step * tile_q, tile_q, key0, tile_k);
                ring.fill(queries, d_outputs, terms);
                prescales.q.template apply_in_lds<threads>(q);
                prescales.d_o.template apply_in_lds<threads>(d_o);
                if (is_seen) {
                    typename ScoreGemm::c_tile p;
                    const auto scoring = score_gemm.multiply(p, k, q);
                    softmax.start(step * tile_q, key0);
                    scoring.wait();
                    wait_for_matrix_results<Config.instruction_rows(), T>();
                    softmax.score(p, huge_rows.exist(), [&] {
                        huge_rows.template subtract_references<1>(p, call, slice, step * tile_q);
                    });

                    const auto shifts = Tiles::row_terms(row_terms, 1);
                    auto d_p = softmax.shifted(prescales.as_d_p(shifts));
                    const auto weighing = d_p_gemm.mma(d_p, v, d_o);
                    softmax.exponentiate(p, Tiles::row_terms(row_terms, 0));
                    weighing.wait();
                    prescales.restore(d_p);
                    const auto d_s =
                        softmax.template differentiate<true>(d_p, p, shifts, {}, prescales.d_s);
                    const auto dropped = softmax.dropped(p, prescales.p);

                    const auto summing_v =
                        d_v_gemm.mma(d_v, dropped, Tiles::summed_over_rows(d_o, part));
                    const auto summing_k = d_k_gemm.mma(d_k, d_s, Tiles::summed_over_rows(q, part));
                    if constexpr (AddsDQ) store_tile(shared_d_s, d_s);
                    summing_v.wait();
                    summing_k.wait();
                }
                ring.release();
                // Its barrier also publishes dS.
                ring.acquire(queries, d_outputs, terms);

                if (adds_d_q && is_seen) {
                    typename DQGemm::c_tile d_q;
                    d_q_gemm.multiply(d_q, k_across, transposed(shared_d_s)).wait();
                    update_tile<memory_operation_enum::atomic_add>(
                        Tiles::sum_view(
                            Tiles::sums_of(call.workspace.d_q_sums, first_tile + step, part)),
                        typename Tiles::sum_tile{d_q.slots});
                }
            }
            ring.release();
            ring.drain();
        }
        slice.head_k = slice.head / call.heads_per_block - 1; // the head of the sums, not of K
        Tiles::store_gradient(slice.key_matrix<T, vector>(call.d_k, shape.head_dim), key0, part,
                              d_k, call.d_k_factor() * prescales.d_k_unit());
        Tiles::store_gradient(slice.key_matrix<T, vector>(call.d_v, shape.head_dim_v), key0, part,
                              d_v, call.d_v_factor() * prescales.d_v_unit());
    }

private:
    /// One slice of what `hold_rows` gave, transposed.
    template <class Rows>
    CK_TILE_DEVICE static auto across(const Rows& rows, index_t part) {
        if constexpr (Config.k_storage == operand_storage::lds)
            return Tiles::summed_over_rows(rows, part);
        else
            return make_tile_window(transposed(rows.view), sequence<Tiles::slice_dim, tile_k>{},
                                    {part * Tiles::slice_dim, rows.origin[0]});
    }
};

} // namespace ck_tile::detail::fmha
