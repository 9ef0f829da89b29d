// The backward schedule for a target with a copy engine and asynchronous products. One thread
// loads. Two warpgroups multiply, each for half of the keys, and meet once a step to exchange dS.
#pragma once

#include "ck_tile/ops/fmha/backward/d_q_sums.hpp"
#include "ck_tile/ops/fmha/backward/huge_rows.hpp"
#include "ck_tile/ops/fmha/block/softmax_gradient.hpp"

namespace ck_tile {

/// A block finds all three gradients for every `get_grid_size()`-th tile of keys in the order.
template <target Target, class Problem, FmhaBwdConfig Config>
class FmhaBwdProducerConsumer {
    using Products = FmhaBwdProducts<Target, Problem, Config>;
    using T = typename Problem::element_type;
    using Variant = typename Problem::variant_type;
    using ScoreGemm = typename Products::ScoreGemm;
    using DPGemm = typename Products::DPGemm;
    using DKGemm = typename Products::DKGemm;
    using DVGemm = typename Products::DVGemm;
    using DQGemm = typename Products::DQGemm;
    static constexpr index_t vector = Products::vector;
    static constexpr index_t tile_q = Config.tile_q, tile_k = Config.tile_k, warps = Config.warps;
    static_assert(
        Config.slices == 1 && warps == 8,
        "ck_tile: the producer-consumer backward schedule has eight multiplying warps and "
        "does not slice the head dimension");

public:
    using QLoader = typename Products::template StepLoader<load_method::bulk>;
    using KLoader = typename Products::template HeldLoader<load_method::bulk>;
    using VLoader = typename Products::template HeldValueLoader<load_method::bulk>;
    using DOLoader = typename Products::template StepValueLoader<load_method::bulk>;

private:
    using TermLoader = bulk_run_loader<float, 2 * tile_q>;
    using KeyRing = bulk_ring<1, KLoader, VLoader>;
    using QueryRing = lane_read_ring<Config.stages, QLoader, DOLoader, TermLoader>;
    using Exchange = tile_exchange<Products::d_s_bytes>;
    using Roles = producer_consumer<warps, 232>;
    using Sums = FmhaDQSums<Target, Problem, Config>;

    /// Each warp's results leave through LDS of its own: its sums of dQ, or its rows of dK or dV.
    static constexpr index_t warp_keys = tile_k / warps;
    static constexpr index_t staging_bytes = max<index_t>(
        4 * Sums::per_warp, sizeof(T) * warp_keys * max(Config.head_dim, Config.head_dim_v));
    static constexpr index_t d_s_start = KeyRing::lds_bytes + QueryRing::lds_bytes;
    static constexpr index_t staging_start = d_s_start + Exchange::lds_bytes;
    static constexpr index_t staging_end = staging_start + warps * staging_bytes;

    struct Shared {
        char* lds;
        KeyRing keys{lds};
        QueryRing queries{lds + KeyRing::lds_bytes};
        Exchange d_s{lds + d_s_start, lds + staging_end};
    };

public:
    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = Roles::block_size;
    static constexpr index_t kLdsBytes = staging_end + Exchange::state_bytes;

    CK_TILE_DEVICE void operator()(const FmhaBwdParameters& call, const grouped_order& order,
                                   const Variant& variant, const FmhaBwdSources& sources) const {
        Shared shared{get_block_lds<kLdsBytes>()};
        Roles::run(
            [&] {
                for_each_item(call, order, [&](const FmhaSlice<>& slice, index_t key0) {
                    produce(call, variant, sources, shared, slice, key0);
                });
            },
            [&](index_t warp) {
                for_each_item(call, order, [&](const FmhaSlice<>& slice, index_t key0) {
                    consume(call, variant, shared, slice, key0, warp);
                });
                warp_staging::drain();
            },
            shared.d_s, shared.keys, shared.queries);
    }

private:
    template <class Function>
    CK_TILE_DEVICE static void for_each_item(const FmhaBwdParameters& call,
                                             const grouped_order& order, Function function) {
        for (index_t item = get_block_id(); item < order.size(); item += get_grid_size()) {
            const tile_index tile = order[item];
            const auto slice = call.key_slice(tile.m);
            if (tile.n * tile_k < slice.keys.length) function(slice, tile.n * tile_k);
        }
    }

    CK_TILE_DEVICE static void produce(const FmhaBwdParameters& call, const Variant& variant,
                                       const FmhaBwdSources& sources, Shared& shared,
                                       FmhaSlice<> slice, index_t key0) {
        const tile_place own{slice.keys.first_row + key0, 0, slice.head_k, slice.keys.batch};
        KLoader k(sources.k, own);
        VLoader v(sources.v, own);
        shared.keys.produce(k, v);
        for (const index_t end = slice.head + call.heads_per_block; slice.head < end;
             ++slice.head) {
            const BlockMask mask(call.mask, slice, variant);
            const FmhaBlocks steps = mask.template row_blocks<tile_q>(key0, tile_k);
            const long_index_t first_tile = call.workspace.first_tile(slice, tile_q);
            for (index_t step = steps.first; step < steps.end; ++step) {
                if (mask.hides(step * tile_q, tile_q, key0, tile_k)) continue;
                const tile_place place{slice.queries.first_row + step * tile_q, 0, slice.head,
                                       slice.queries.batch};
                QLoader q(sources.q, place);
                DOLoader d_o(sources.d_o, place);
                TermLoader terms(call.workspace.row_terms + (first_tile + step) * 2 * tile_q);
                shared.queries.produce(q, d_o, terms);
            }
        }
    }

    CK_TILE_DEVICE static void consume(const FmhaBwdParameters& call, const Variant& variant,
                                       Shared& shared, FmhaSlice<> slice, index_t key0,
                                       index_t warp) {
        const ScoreGemm score_gemm;
        const DPGemm d_p_gemm;
        const DKGemm d_k_gemm;
        const DVGemm d_v_gemm;
        const DQGemm d_q_gemm;
        const warp_staging staging{shared.lds + staging_start + warp * staging_bytes, warp};
        typename DKGemm::c_tile d_k;
        typename DVGemm::c_tile d_v;
        clear_tile(d_k);
        clear_tile(d_v);

        const auto [k, v] = shared.keys.acquire();
        clear_rows(key0, BlockMask(call.mask, slice, variant).seen_keys(), k, v);
        for (const index_t end = slice.head + call.heads_per_block; slice.head < end;
             ++slice.head) {
            const BlockMask mask(call.mask, slice, variant);
            const FmhaBlocks steps = mask.template row_blocks<tile_q>(key0, tile_k);
            BlockSoftmaxGradient<Problem, typename Products::scores, 1> softmax(
                call.scores, call.mask, call.dropout, slice, variant);
            const FmhaHugeRows<tile_q> huge_rows(call, slice);
            softmax.fetch(steps.first * tile_q, key0);
            float* const sums =
                Sums::address(call.workspace.d_q_sums, call.workspace.first_tile(slice, tile_q));
            for (index_t step = steps.first; step < steps.end; ++step) {
                if (mask.hides(step * tile_q, tile_q, key0, tile_k)) {
                    softmax.fetch((step + 1) * tile_q, key0);
                    continue;
                }
                const auto [q, d_o, row_terms] = shared.queries.acquire();
                if (call.queries.vary()) clear_rows(step * tile_q, {0, slice.rows()}, q, d_o);

                typename ScoreGemm::c_tile p, d_p;
                const auto scoring = score_gemm.multiply(p, k, q);
                const auto finding_d_p = d_p_gemm.multiply(d_p, v, d_o);
                softmax.start(step * tile_q, key0);
                scoring.template wait<1>();
                softmax.template score<true>(p, huge_rows);
                softmax.fetch((step + 1) * tile_q, key0);
                softmax.exponentiate(p, Products::offsets(row_terms));
                finding_d_p.wait();
                const auto d_s = softmax.differentiate(d_p, p, Products::shifts(row_terms));
                const auto summing_v = d_v_gemm.mma(d_v, softmax.dropped(p), transposed(d_o));

                const auto shared_d_s =
                    shared.d_s.share(d_s, [](char* lds) { return Products::d_s_view(lds); });

                // dQ goes first, so that it leaves while dK is computed.
                typename DQGemm::c_tile d_q;
                const auto summing_q =
                    d_q_gemm.multiply(d_q, transposed(k), transposed(shared_d_s));
                const auto summing_k = d_k_gemm.mma(d_k, d_s, transposed(q));
                summing_v.template wait<1>();
                summing_q.template wait<1>();
                staging.add(Sums::address(sums, step), typename Sums::tile{d_q.slots});
                summing_k.wait();
                shared.queries.release();
            }
        }
        shared.keys.release();

        const index_t head = call.head_of_sum(slice.head), row0 = key0 + warp * warp_keys;
        staging.store<vector>(slice.key_matrix<T, vector>(call.d_v, call.shape.head_dim_v, head),
                              row0, Products::finished(d_v, call.d_v_factor()));
        staging.store<vector>(slice.key_matrix<T, vector>(call.d_k, call.shape.head_dim, head),
                              row0, Products::finished(d_k, call.d_k_factor()));
    }

    /// The copy engine stops at the end of a tensor but not at that of a sequence, and what follows
    /// may be NaN. This clears the rows outside `kept` of two tiles that start at `row0`.
    template <class First, class Second>
    CK_TILE_DEVICE static void clear_rows(index_t row0, FmhaBlocks kept, const First& first,
                                          const Second& second) {
        if (__builtin_expect(covers(kept, row0, First::descriptor_type::lengths::at(0)), 1)) return;
        Roles::modify([&] {
            clear_rows_outside<Products::threads>(first, row0, kept);
            clear_rows_outside<Products::threads>(second, row0, kept);
        });
    }
};

} // namespace ck_tile
