// The backward schedule for a target with a copy engine and asynchronous products. One thread
// loads. Two warpgroups multiply, each for half of the keys, and meet once a step to exchange dS.
#pragma once

#include "ck_tile/core/pipeline/source/bulk_run.hpp"
#include "ck_tile/ops/fmha/backward/huge_rows.hpp"
#include "ck_tile/ops/fmha/backward/parameters.hpp"
#include "ck_tile/ops/fmha/backward/tiles.hpp"
#include "ck_tile/ops/fmha/block/softmax_gradient.hpp"

namespace ck_tile::detail::fmha {

struct FmhaBwdSources {
    bulk_source q, k, v, d_o;
};

/// A kernel. Each block takes every `get_grid_size()`-th item of the order.
template <target Target, class Problem, FmhaBwdConfig Config>
class FmhaBwdProducerConsumer {
    using Tiles = FmhaBwdTiles<Target, Problem, Config>;
    using T = typename Problem::element_type;
    using Variant = typename Problem::variant_type;
    static constexpr index_t tile_q = Config.tile_q, tile_k = Config.tile_k, warps = Config.warps;
    static_assert(
        Config.slices == 1 && warps == 8,
        "ck_tile: the producer-consumer backward schedule has eight multiplying warps and "
        "does not slice the head dimension");

public:
    using QLoader = typename Tiles::template QLoader<load_method::bulk>;
    using KLoader = typename Tiles::template KLoader<load_method::bulk>;
    using VLoader = typename Tiles::template VLoader<load_method::bulk>;
    using DOLoader = typename Tiles::template DOLoader<load_method::bulk>;

private:
    using TermLoader = bulk_run_loader<float, 2 * tile_q>;
    using KeyRing = bulk_ring<1, KLoader, VLoader>;
    using QueryRing = bulk_ring<Config.stages, QLoader, DOLoader, TermLoader>;

    /// Each warp's results leave through LDS of its own: its sums of dQ, or its rows of dK or dV.
    static constexpr index_t warp_keys = tile_k / warps, warp_sums = Tiles::sum_count / warps;
    static constexpr index_t outbox_bytes =
        max<index_t>(4 * warp_sums, warp_keys* max(Config.head_dim, Config.head_dim_v) * sizeof(T));
    static constexpr index_t d_s_start = KeyRing::lds_bytes + QueryRing::lds_bytes;
    static constexpr index_t outbox_start = d_s_start + 2 * Tiles::d_s_bytes;
    static constexpr index_t barrier_start = outbox_start + warps * outbox_bytes;

    struct Shared {
        char* lds;
        KeyRing keys{lds};
        QueryRing queries{lds + KeyRing::lds_bytes};
        /// A phase ends when every warp has written its part of a dS.
        phase_barrier& d_s_written = *reinterpret_cast<phase_barrier*>(lds + barrier_start);
    };

public:
    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = (warps + 4) * Tiles::warp_size;
    static constexpr index_t kLdsBytes = barrier_start + sizeof(phase_barrier);

    CK_TILE_DEVICE void operator()(const FmhaBwdParameters& call, const FmhaBwdOrder& order,
                                   const Variant& variant, const FmhaBwdSources& sources) const {
        Shared shared{get_block_lds<kLdsBytes>()};
        if (get_thread_id() == 0) shared.d_s_written.initialize(warps);
        shared.keys.initialize(warps);
        shared.queries.initialize(warps * Tiles::warp_size);
        block_sync_lds();

        const index_t warp = get_uniform_warp_id();
        if (warp >= warps) {
            give_up_registers<40>();
            if (warp == warps && elect_lane())
                for_each_item(call, order, [&](const FmhaSlice<>& slice, index_t key0) {
                    produce(call, variant, sources, shared, slice, key0);
                });
        } else {
            claim_registers<232>();
            index_t exchanges = 0;
            for_each_item(call, order, [&](const FmhaSlice<>& slice, index_t key0) {
                consume(call, variant, shared, slice, key0, warp, exchanges);
            });
            wait_bulk_store_reads();
        }
    }

private:
    template <class Function>
    CK_TILE_DEVICE static void for_each_item(const FmhaBwdParameters& call,
                                             const FmhaBwdOrder& order, Function function) {
        for (index_t item = get_block_id(); item < order.size(); item += get_grid_size()) {
            const auto [strand, tile] = order[item];
            const auto slice = call.key_slice(strand);
            if (tile * tile_k < slice.keys.length) function(slice, tile * tile_k);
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
                                       index_t warp, index_t& exchanges) {
        const typename Tiles::ScoreGemm score_gemm;
        const typename Tiles::DPGemm d_p_gemm;
        const typename Tiles::DKGemm d_k_gemm;
        const typename Tiles::DVGemm d_v_gemm;
        const typename Tiles::DQGemm d_q_gemm;
        char* const outbox = shared.lds + outbox_start + warp * outbox_bytes;
        typename Tiles::DKGemm::c_tile d_k;
        typename Tiles::DVGemm::c_tile d_v;
        clear_tile(d_k);
        clear_tile(d_v);

        const auto [k, v] = shared.keys.acquire();
        clear_rows(key0, BlockMask(call.mask, slice, variant).seen_keys(), k, v);
        for (const index_t end = slice.head + call.heads_per_block; slice.head < end;
             ++slice.head) {
            const BlockMask mask(call.mask, slice, variant);
            const FmhaBlocks steps = mask.template row_blocks<tile_q>(key0, tile_k);
            BlockSoftmaxGradient<Problem, typename Tiles::scores, 1> softmax(
                call.scores, call.mask, call.dropout, slice, variant);
            const HugeRows<tile_q> huge_rows(call, slice);
            softmax.fetch(steps.first * tile_q, key0);
            float* const sums = Tiles::sums_of(call.workspace.d_q_sums,
                                               call.workspace.first_tile(slice, tile_q), 0);
            for (index_t step = steps.first; step < steps.end; ++step) {
                if (mask.hides(step * tile_q, tile_q, key0, tile_k)) {
                    softmax.fetch((step + 1) * tile_q, key0);
                    continue;
                }
                const auto [q, d_o, row_terms] = shared.queries.acquire();
                if (call.queries.vary()) clear_rows(step * tile_q, {0, slice.rows()}, q, d_o);

                typename Tiles::ScoreGemm::c_tile p, d_p;
                const auto scoring = score_gemm.multiply(p, k, q);
                const auto weighing = d_p_gemm.multiply(d_p, v, d_o);
                softmax.start(step * tile_q, key0);
                scoring.template wait<1>();
                softmax.template score<true>(p, huge_rows.exist(), [&] {
                    huge_rows.template subtract_references<1>(p, call, slice, step * tile_q);
                });
                softmax.fetch((step + 1) * tile_q, key0);
                softmax.exponentiate(p, Tiles::row_terms(row_terms, 0));
                weighing.wait();
                const auto d_s = softmax.differentiate(d_p, p, Tiles::row_terms(row_terms, 1));
                const auto summing_v = d_v_gemm.mma(d_v, softmax.dropped(p), transposed(d_o));

                // Whoever has written a dS has finished reading the one before, so two suffice.
                const index_t parity = exchanges++ & 1;
                const auto shared_d_s =
                    Tiles::d_s_view(shared.lds + d_s_start + parity * Tiles::d_s_bytes);
                store_tile(shared_d_s, d_s);
                publish_lds_writes();
                warp_sync_lds();
                if (get_lane_id() == 0) shared.d_s_written.arrive();
                shared.d_s_written.wait(parity);

                // dQ goes first, so that it leaves while dK is computed.
                typename Tiles::DQGemm::c_tile d_q;
                const auto summing_q =
                    d_q_gemm.multiply(d_q, transposed(k), transposed(shared_d_s));
                const auto summing_k = d_k_gemm.mma(d_k, d_s, transposed(q));
                summing_v.template wait<1>();
                summing_q.template wait<1>();
                send(Tiles::sums_of(sums, step, 0), d_q, outbox, warp);
                summing_k.wait();
                shared.queries.release_by_lane();
            }
        }
        shared.keys.release();

        slice.head_k = slice.head / call.heads_per_block - 1; // the head of the sums, not of K
        const index_t row0 = key0 + warp * warp_keys;
        store_rows(slice.key_matrix<T, Tiles::vector>(call.d_v, call.shape.head_dim_v), row0,
                   Tiles::finished(d_v, call.d_v_factor()), outbox);
        store_rows(slice.key_matrix<T, Tiles::vector>(call.d_k, call.shape.head_dim), row0,
                   Tiles::finished(d_k, call.d_k_factor()), outbox);
    }

    /// The part of a tile that this warp holds.
    template <class Tile>
    CK_TILE_DEVICE static auto own_part(const Tile& tile) {
        constexpr auto map = Tile::distribution::map();
        using part = distribution_of<digit_map{map.rank, map.slots, map.lanes, {}}>;
        return static_distributed_tensor<typename Tile::DataType, part>{tile.slots};
    }

    CK_TILE_DEVICE static void reclaim_outbox() {
        wait_bulk_store_reads();
        warp_sync_lds();
    }

    /// Adds this warp's part of dQ to the sums.
    CK_TILE_DEVICE static void send(float* sums, const typename Tiles::DQGemm::c_tile& d_q,
                                    char* outbox, index_t warp) {
        const typename Tiles::sum_tile ordered{d_q.slots};
        auto* const staged = reinterpret_cast<float*>(outbox);
        reclaim_outbox();
        store_tile(make_naive_tensor_view_packed<address_space_enum::lds>(
                       staged, make_tuple(number<warp_sums>{}), number<4>{}),
                   own_part(ordered));
        publish_lds_writes();
        warp_sync_lds();
        if (elect_lane()) bulk_add(sums + warp * warp_sums, staged, warp_sums);
    }

    /// Stores this warp's rows of a gradient in whole vectors.
    template <class Matrix, class Tile>
    CK_TILE_DEVICE static void store_rows(const Matrix& matrix, index_t row0, const Tile& tile,
                                          char* outbox) {
        constexpr index_t columns = Tile::distribution::lengths::at(1);
        using rows =
            distribution_of<plan_copy(warp_keys, columns, 1, Tiles::vector, Tiles::warp_size, 1)>;
        const auto staged =
            make_lds_view<T, make_lds_layout(warp_keys, columns, sizeof(T))>(outbox);
        reclaim_outbox();
        store_tile(staged, own_part(tile));
        warp_sync_lds();
        store_tile(make_tile_window(matrix, {row0, 0}, rows{}), load_tile(staged, rows{}));
    }

    /// The copy engine stops at the end of a tensor but not at that of a sequence, and what follows
    /// may be NaN. This clears the rows outside `kept` of two tiles that start at `row0`.
    template <class First, class Second>
    CK_TILE_DEVICE static void clear_rows(index_t row0, FmhaBlocks kept, const First& first,
                                          const Second& second) {
        constexpr index_t threads = warps * Tiles::warp_size;
        if (__builtin_expect(covers(kept, row0, First::descriptor_type::lengths::at(0)), 1)) return;
        clear_rows_outside<threads>(first, row0, kept);
        clear_rows_outside<threads>(second, row0, kept);
        publish_lds_writes();
        group_barrier{1, threads}.arrive_and_wait();
    }
};

} // namespace ck_tile::detail::fmha
