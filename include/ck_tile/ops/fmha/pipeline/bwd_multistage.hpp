// The backward schedule for every target: all warps load, and all multiply.
#pragma once

#include "ck_tile/ops/fmha/block/row_means.hpp"
#include "ck_tile/ops/fmha/block/softmax_gradient.hpp"
#include "ck_tile/ops/fmha/kernel/bwd_parameters.hpp"
#include "ck_tile/ops/fmha/pipeline/bwd_tiles.hpp"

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

    using KLoader = typename Tiles::template KLoader<Config.method>;
    using VLoader = typename Tiles::template VLoader<Config.method>;
    using QLoader = typename Tiles::template QLoader<Config.method>;
    using DOLoader = typename Tiles::template DOLoader<Config.method>;
    // Every thread copies a word, so that all warps count their loads alike.
    using TermLoader =
        tile_loader<Target, float,
                    loader_config{.rows = 1,
                                  .columns = max(2 * tile_q, Config.warps* Tiles::warp_size),
                                  .along = 0,
                                  .warps = Config.warps,
                                  .method = Config.method}>;
    using QueryRing = stage_ring<Config.stages, QLoader, DOLoader, TermLoader>;
    using KeyRing = stage_ring<Config.stages, QLoader, DOLoader>;

    static constexpr index_t k_bytes = Config.k_home == fmha_home::lds ? KLoader::lds_bytes : 0;
    static constexpr index_t v_bytes = Config.v_home == fmha_home::lds ? VLoader::lds_bytes : 0;
    static constexpr index_t ring_start = k_bytes + v_bytes;
    static constexpr index_t d_s_start = ring_start + QueryRing::lds_bytes;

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
        const auto k_rows = hold<KLoader, Config.k_home>(
            slice.key_matrix<const T, vector>(call.k, shape.head_dim), key0, lds);
        const auto v_rows = hold<VLoader, Config.v_home>(
            slice.key_matrix<const T, vector>(call.v, shape.head_dim_v), key0, lds + k_bytes);
        const auto k = operand<ScoreGemm, Config.k_home>(k_rows);
        const auto v = operand<DPGemm, Config.v_home>(v_rows);
        const auto k_across = operand<DQGemm, Config.k_home>(across(k_rows, part));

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
                call.scores, call.mask, dropout, slice, variant);
            if (steps.size() == 0) continue;

            const long_index_t first_tile = call.workspace.first_tile(slice, tile_q);
            auto queries =
                walk<QLoader>(slice.query_matrix<const T>(call.q, shape.head_dim), steps);
            auto d_outputs =
                walk<DOLoader>(slice.query_matrix<const T>(call.d_o, shape.head_dim_v), steps);
            TermLoader terms({call.workspace.row_terms + first_tile * 2 * tile_q, steps.end,
                              2 * tile_q, 2 * tile_q},
                             {.row = steps.first});
            QueryRing ring(lds + ring_start);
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
                schedule_barrier();
                if (is_seen) {
                    typename ScoreGemm::c_tile p;
                    const auto scoring = score_gemm.multiply(p, k, q);
                    softmax.start(step * tile_q, key0);
                    scoring.wait();
                    wait_for_matrix_results<Config.instruction, T>();
                    softmax.score(p);

                    const auto shifts = Tiles::row_terms(row_terms, 1);
                    auto d_p = softmax.shifted(shifts);
                    const auto weighing = d_p_gemm.mma(d_p, v, d_o);
                    softmax.exponentiate(p, Tiles::row_terms(row_terms, 0));
                    weighing.wait();
                    const auto d_s = softmax.template differentiate<true>(d_p, p, shifts);
                    const auto dropped = softmax.dropped(p);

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
                              d_k, call.d_k_factor());
        Tiles::store_gradient(slice.key_matrix<T, vector>(call.d_v, shape.head_dim_v), key0, part,
                              d_v, call.d_v_factor());
    }

    /// dQ of the queries from `row0` on, in a fixed order.
    CK_TILE_DEVICE static void run_queries(const FmhaBwdParameters& call, const Variant& variant,
                                           const FmhaSlice<>& slice, index_t row0, index_t part,
                                           char* lds) {
        const auto shifts = row_terms(call, slice, row0, 1);
        const DKGemm d_q_gemm;
        typename DKGemm::c_tile d_q{};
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
        QuerySoftmax(call.scores, call.mask, {}, slice, variant)
            .template clear_skipped<1>(
                BlockMask(call.mask, slice, variant).template key_blocks<tile_q>(row0, tile_k),
                row0, call.d_bias);

        RowMeans<typename Tiles::scores> means;
        // A row's shift is the sum of these. Where its sums are not whole, it stays the one from O.
        QueryRows coarse{}, fine = row_terms(call, slice, row0, 1);
        const auto add_up = [&](const QuerySoftmax& softmax, const auto& p, auto d_p) {
            softmax.drop(d_p);
            means.add(p, d_p);
        };
        const auto write = [&](const QuerySoftmax& softmax, const auto& p, auto d_p) {
            tile_elementwise_inout(
                [](float& x, float first, float second) { x = (x + first) + second; }, d_p,
                softmax.shifted(coarse), softmax.shifted(fine));
            softmax.template differentiate<true>(d_p, p, tile_elementwise_in(plus{}, coarse, fine),
                                                 call.d_bias);
        };
        // One copy of the loop serves both sweeps, so they find the same dP to the bit.
        CK_TILE_NO_UNROLL
        for (index_t sweep = 0; sweep < 2; ++sweep) {
            sweep_keys(call, variant, slice, row0, {}, lds,
                       [&](const QuerySoftmax& softmax, const auto& p, const auto& d_p,
                           const auto& /*k*/) {
                           sweep == 0 ? add_up(softmax, p, d_p) : write(softmax, p, d_p);
                       });
            if (sweep > 0) break;
            means.finish([&](index_t slot, index_t at, const RowSums& sums) {
                const index_t row = min(row0 + at, slice.rows() - 1);
                const float lse = *slice.row_value(call.lse, row);
                const float sink = call.sink_probability(slice.head, lse);
                if (!sums.are_whole(sink, lse)) return;
                coarse.slots[slot] = -sums.leader;
                fine.slots[slot] =
                    call.lse_gradient(slice, row) / call.rescale - sums.distance(sink);
            });
            block_sync_lds();
        }
    }

private:
    using QuerySoftmax = BlockSoftmaxGradient<Problem, typename Tiles::scores, 0>;
    using QueryRows = typename QuerySoftmax::Rows;

    /// The mirror image of `run_keys`' loop: Q and dO take the places of K and V. For each tile
    /// that is seen, it calls `use(softmax, p, d_p, k)`, with `shifts` added to dP.
    template <class Use>
    CK_TILE_DEVICE static void sweep_keys(const FmhaBwdParameters& call, const Variant& variant,
                                          const FmhaSlice<>& slice, index_t row0,
                                          const QueryRows& shifts, char* lds, Use use) {
        const FmhaShape& shape = call.shape;
        const ScoreGemm score_gemm;
        const DPGemm d_p_gemm;
        const auto q = operand<ScoreGemm, Config.k_home>(hold<KLoader, Config.k_home>(
            slice.query_matrix<const T, vector>(call.q, shape.head_dim), row0, lds));
        const auto d_o = operand<DPGemm, Config.v_home>(hold<VLoader, Config.v_home>(
            slice.query_matrix<const T, vector>(call.d_o, shape.head_dim_v), row0, lds + k_bytes));

        const auto offsets = row_terms(call, slice, row0, 0);
        QuerySoftmax softmax(call.scores, call.mask, call.dropout, slice, variant);
        const BlockMask mask(call.mask, slice, variant);
        const FmhaBlocks steps = mask.template key_blocks<tile_q>(row0, tile_k);

        auto keys = walk<QLoader>(slice.key_matrix<const T>(call.k, shape.head_dim), steps);
        auto values = walk<DOLoader>(slice.key_matrix<const T>(call.v, shape.head_dim_v), steps);
        KeyRing ring(lds + ring_start);
        ring.prime(keys, values);
        for (index_t step = steps.first; step < steps.end; ++step) {
            const auto [k, v] = ring.acquire(keys, values);
            ring.fill(keys, values);
            schedule_barrier();
            if (!mask.hides(row0, tile_k, step * tile_q, tile_q)) {
                typename ScoreGemm::c_tile p;
                const auto scoring = score_gemm.multiply(p, q, k);
                softmax.start(row0, step * tile_q);
                scoring.wait();
                wait_for_matrix_results<Config.instruction, T>();
                softmax.score(p);

                auto d_p = softmax.shifted(shifts);
                const auto weighing = d_p_gemm.mma(d_p, d_o, v);
                softmax.exponentiate(p, offsets);
                weighing.wait();
                use(softmax, p, d_p, k);
            }
            ring.release();
        }
        ring.drain();
    }

    template <class Loader, class Matrix>
    CK_TILE_DEVICE static Loader walk(const Matrix& matrix, FmhaBlocks blocks) {
        constexpr index_t rows = Loader::config.rows;
        const auto& shape = matrix.descriptor;
        return Loader({matrix.buffer.data, shape.extent(0), shape.extent(1), shape.stride(0)},
                      {.row = blocks.first * rows, .row_end = blocks.end * rows});
    }

    /// The block's own rows of a matrix. A copy in LDS is published by the ring's first barrier.
    template <class Loader, fmha_home Home, class Matrix>
    CK_TILE_DEVICE static auto hold(const Matrix& matrix, index_t row0, char* lds) {
        if constexpr (Home == fmha_home::lds) {
            auto loader = walk<Loader>(matrix, {row0 / tile_k, row0 / tile_k + 1});
            if constexpr (Config.method == load_method::direct) {
                loader.request(lds);
            } else {
                loader.request();
                loader.deliver(lds);
            }
            return Tiles::in_loop(Loader::view(lds));
        } else {
            return make_tile_window(matrix, sequence<tile_k, Loader::config.columns>{}, {row0, 0});
        }
    }

    /// One slice of what `hold` gave, transposed.
    template <class Rows>
    CK_TILE_DEVICE static auto across(const Rows& rows, index_t part) {
        if constexpr (Config.k_home == fmha_home::lds)
            return Tiles::summed_over_rows(rows, part);
        else
            return make_tile_window(transposed(rows.view), sequence<Tiles::slice_dim, tile_k>{},
                                    {part * Tiles::slice_dim, rows.origin[0]});
    }

    template <class Gemm, fmha_home Home, class Rows>
    CK_TILE_DEVICE static auto operand(const Rows& rows) {
        if constexpr (Home == fmha_home::registers)
            return load_tile(rows, typename Gemm::a_distribution{});
        else
            return rows;
    }

    /// The offsets (0) or shifts (1) of a block's own queries. Those past the end repeat the last.
    CK_TILE_DEVICE static QueryRows row_terms(const FmhaBwdParameters& call,
                                              const FmhaSlice<>& slice, index_t row0,
                                              index_t which) {

        const index_t first = row0 + QueryRows::distribution::calculate_index()[0];
        QueryRows rows;
        for_each_element(rows, [&](float& term, const auto& at) {
            term =
                call.workspace.row_term(slice, tile_q, min(first + at[0], slice.rows() - 1), which);
        });
        return rows;
    }
};

} // namespace ck_tile::detail::fmha
