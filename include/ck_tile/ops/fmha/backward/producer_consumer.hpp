// The backward schedule for a target with a copy engine and asynchronous products. One warp
// loads. Two warpgroups multiply, each for half of the keys, and meet once a step to exchange dS.
#pragma once

#include "ck_tile/core/pipeline/work/item_queue.hpp"
#include "ck_tile/ops/fmha/backward/d_q_sums.hpp"
#include "ck_tile/ops/fmha/backward/huge_rows.hpp"
#include "ck_tile/ops/fmha/block/softmax_gradient.hpp"

namespace ck_tile {

/// A block persists, and finds dK and dV of one tile of keys after another. With `AddsDQ` it also
/// adds their part of dQ to the workspace's sums.
template <target Target, class Problem, FmhaBwdConfig Config, bool AddsDQ = true>
class FmhaBwdProducerConsumer {
    using Products = FmhaBwdProducts<Target, Problem, Config>;
    using T = typename Problem::element_type;
    using Variant = typename Problem::variant_type;
    static constexpr index_t vector = Products::vector, slices = Config.slices;
    static constexpr index_t tile_q = Config.tile_q, tile_k = Config.tile_k, warps = Config.warps;
    static_assert(warps == 8,
                  "ck_tile: the producer-consumer backward schedule has eight multiplying warps");

    /// Only dQ's product needs the head padded to a multiple of 64. The others leave that out.
    static constexpr index_t depth =
        slices == 1 ? integer_least_multiple(+Problem::head_dim, 32) : Config.head_dim;
    static constexpr index_t depth_v =
        slices == 1 ? integer_least_multiple(+Problem::head_dim_v, 32) : Config.head_dim_v;
    using ScoreGemm = typename Products::template ScoresOver<depth>;
    using DPGemm = typename Products::template ScoresOver<depth_v>;
    using DKGemm = typename Products::template HeldGradientGemm<depth / slices>;
    using DVGemm = typename Products::template HeldGradientGemm<depth_v / slices>;
    using DQGemm = typename Products::DQGemm;
    using Softmax = BlockSoftmaxGradient<Problem, typename Products::scores, 1>;
    using Steps = FmhaSeenBlocks<Variant, 0, tile_q, tile_k>;

public:
    using QLoader = typename Products::template BulkLoader<tile_q, depth>;
    using KLoader = typename Products::template BulkLoader<tile_k, Config.head_dim>;
    using VLoader = typename Products::template BulkLoader<tile_k, depth_v>;
    using DOLoader = typename Products::template BulkLoader<tile_q, depth_v>;

private:
    using TermLoader = bulk_run_loader<float, 2 * tile_q>;
    using KeyRing = bulk_ring<1, KLoader, VLoader>;
    using QueryRing = lane_read_ring<Config.stages, QLoader, DOLoader, TermLoader>;
    using Exchange = tile_exchange<AddsDQ ? Products::d_s_bytes : 0>;
    using Roles = producer_consumer<warps, 232>;
    using Sums = FmhaDQSums<Target, Problem, Config>;

    /// Each warp's results leave through LDS of its own: its sums of dQ, or its rows of dK or dV.
    /// A head that needs slices leaves no room for that.
    static constexpr bool is_staged = slices == 1;
    static constexpr index_t warp_keys = tile_k / warps;
    static constexpr index_t staging_bytes =
        is_staged ? max<index_t>(4 * Sums::per_warp, sizeof(T) * warp_keys * max(depth, depth_v))
                  : 0;
    static constexpr index_t d_s_start = KeyRing::lds_bytes + QueryRing::lds_bytes;
    static constexpr index_t staging_start = d_s_start + Exchange::lds_bytes;
    static constexpr index_t staging_end = staging_start + warps * staging_bytes;

    /// A tile of keys and a `part` of the head dimension. After the last, `key0` is negative.
    struct Item {
        FmhaSlice<> slice;
        index_t key0, part;
    };
    static_assert(item_queue<Item>::lds_bytes <= 512);

    struct Shared {
        char* lds;
        KeyRing keys{lds};
        QueryRing queries{lds + KeyRing::lds_bytes};
        Exchange d_s{lds + d_s_start, lds + staging_end};
        /// In the KiB that ends the ring of keys, whose barriers leave most of that free.
        item_queue<Item> items{lds + KeyRing::lds_bytes - 512, warps};
    };

public:
    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = Roles::block_size;
    static constexpr index_t kLdsBytes = staging_end + Exchange::state_bytes;

    CK_TILE_DEVICE void operator()(const FmhaBwdParameters& call, const FmhaBwdWork& work,
                                   const Variant& variant, const FmhaBwdSources& sources) const {
        Shared shared{get_block_lds<kLdsBytes>()};
        Roles::template run<true>(
            [&] {
                deal(call, work, shared, [&](const Item& item) {
                    produce(call, variant, sources, shared, item.slice, item.key0);
                });
            },
            [&](index_t warp) {
                for (index_t round = 0;; ++round) {
                    shared.items.pop(round);
                    if (shared.items[round].key0 < 0) break;
                    consume(call, variant, shared, shared.items[round], warp);
                }
                warp_staging::drain();
            },
            shared.d_s, shared.keys, shared.queries);
    }

private:
    /// Queues each of the block's items and calls `load(item)`. After a block's first, an item goes
    /// to whichever block has all its loads under way, so that unequal ones still level out.
    template <class Load>
    CK_TILE_DEVICE static void deal(const FmhaBwdParameters& call, const FmhaBwdWork& work,
                                    Shared& shared, Load load) {
        index_t round = 0;
        for (index_t position = get_block_id(); position < work.size;
             position = get_grid_size() + take_ticket(call.taken_items())) {
            const tile_index tile = work[position];
            if (work.is_past_list(tile)) break;
            const Item item{call.key_slice(tile.m), tile.n / slices * tile_k, tile.n % slices};
            if (item.key0 >= item.slice.keys.length) continue;
            shared.items.push(round++, item);
            load(item);
        }
        shared.items.push(round, {.key0 = -1});
    }

    CK_TILE_DEVICE static void produce(const FmhaBwdParameters& call, const Variant& variant,
                                       const FmhaBwdSources& sources, Shared& shared,
                                       FmhaSlice<> slice, index_t key0) {
        const tile_place own{slice.keys.first_row + key0, 0, slice.head_k, slice.keys.batch};
        KLoader k(sources.k, own);
        VLoader v(sources.v, own);
        shared.keys.produce_by_warp(k, v);
        for (const index_t end = slice.head + call.heads_per_block; slice.head < end;
             ++slice.head) {
            const Steps steps(BlockMask(call.mask, slice, variant), key0);
            const long_index_t first_tile = call.workspace.first_tile(slice, tile_q);
            for (index_t step = steps.first; step < steps.end; step = steps.next_block(step)) {
                const tile_place place{slice.queries.first_row + step * tile_q, 0, slice.head,
                                       slice.queries.batch};
                QLoader q(sources.q, place);
                DOLoader d_o(sources.d_o, place);
                TermLoader terms(call.workspace.row_terms + (first_tile + step) * 2 * tile_q);
                shared.queries.produce_by_warp(q, d_o, terms);
            }
        }
    }

    CK_TILE_DEVICE static void consume(const FmhaBwdParameters& call, const Variant& variant,
                                       Shared& shared, const Item& item, index_t warp) {
        // The item lies in LDS. What only its end needs is read again there, to spare registers.
        FmhaSlice<> slice = item.slice;
        const index_t key0 = item.key0, part = slices == 1 ? 0 : item.part;
        const ScoreGemm score_gemm;
        const DPGemm d_p_gemm;
        const DKGemm d_k_gemm;
        const DVGemm d_v_gemm;
        const warp_staging staging{shared.lds + staging_start + warp * staging_bytes, warp};
        typename DKGemm::c_tile d_k;
        typename DVGemm::c_tile d_v;
        clear_tile(d_k);
        clear_tile(d_v);

        const auto [k, v] = shared.keys.acquire();
        clear_rows(key0, BlockMask(call.mask, slice, variant).seen_keys(), k, v);
        for (; slice.head < item.slice.head + call.heads_per_block; ++slice.head) {
            const Steps steps(BlockMask(call.mask, slice, variant), key0);
            Softmax softmax(call.scores, call.mask, call.dropout, slice, variant);
            const FmhaHugeRows<tile_q> huge_rows(call, slice);
            softmax.fetch(steps.first * tile_q, key0);
            [[maybe_unused]] float* const sums =
                AddsDQ ? Sums::address(call.workspace.d_q_sums,
                                       call.workspace.first_tile(slice, tile_q))
                       : nullptr;
            for (index_t step = steps.first, next = 0; step < steps.end; step = next) {
                const auto [q, d_o, row_terms] = shared.queries.acquire();
                if (call.queries.vary()) clear_rows(step * tile_q, {0, slice.rows()}, q, d_o);

                typename ScoreGemm::c_tile p, d_p;
                const auto scoring = score_gemm.multiply(p, unpadded(k), q);
                const auto finding_d_p = d_p_gemm.multiply(d_p, v, d_o);
                softmax.start(step * tile_q, key0);
                next = steps.next_block(step);
                scoring.template wait<1>();
                if constexpr (Softmax::can_fold_slopes) {
                    softmax.begin_folding(p);
                    finding_d_p.wait();
                    softmax.score_and_fold(p, d_p, Products::shifts(row_terms), huge_rows);
                } else {
                    softmax.template score<true>(p, huge_rows);
                }
                softmax.fetch(next * tile_q, key0);
                softmax.exponentiate(p, Products::offsets(row_terms));
                if constexpr (!Softmax::can_fold_slopes) finding_d_p.wait();
                const auto d_s = Softmax::can_fold_slopes
                                     ? softmax.differentiate_folded(d_p, p)
                                     : softmax.differentiate(d_p, p, Products::shifts(row_terms));

                if constexpr (AddsDQ) {
                    const auto summing_v =
                        d_v_gemm.mma(d_v, softmax.dropped(p), over_rows(d_o, part));
                    const auto shared_d_s =
                        shared.d_s.share(d_s, [](char* lds) { return Products::d_s_view(lds); });
                    // dQ goes first, so that it leaves while dK is computed.
                    typename DQGemm::c_tile d_q;
                    const auto summing_q =
                        DQGemm{}.multiply(d_q, over_rows(k, part), transposed(shared_d_s));
                    const auto summing_k = d_k_gemm.mma(d_k, d_s, over_rows(q, part));
                    summing_v.template wait<1>();
                    summing_q.template wait<1>();
                    if constexpr (!is_staged)
                        update_tile<memory_operation_enum::atomic_add>(
                            Sums::view(sums, step, part), typename Sums::tile{d_q.slots});
                    else if (Sums::are_kept_by(warp, call.shape.head_dim))
                        staging.add(Sums::address(sums, step), typename Sums::tile{d_q.slots});
                    summing_k.wait();
                } else {
                    // In the other order, dP would keep its registers during dV's product.
                    const auto summing_k = d_k_gemm.mma(d_k, d_s, over_rows(q, part));
                    const auto summing_v =
                        d_v_gemm.mma(d_v, softmax.dropped(p), over_rows(d_o, part));
                    summing_k.template wait<1>();
                    summing_v.wait();
                }
                shared.queries.release();
            }
        }
        shared.keys.release();

        const index_t head = call.head_of_sum(slice.head);
        const auto store = [&](const FmhaOutput& tensor, index_t columns, const auto& sums,
                               float factor) {
            const auto matrix = item.slice.template key_matrix<T, vector>(tensor, columns, head);
            if constexpr (is_staged)
                staging.store<vector>(matrix, item.key0 + warp * warp_keys,
                                      Products::finished(sums, factor));
            else
                Products::store_gradient(matrix, item.key0, part, sums, factor);
        };
        store(call.d_v, call.shape.head_dim_v, d_v, call.d_v_factor());
        store(call.d_k, call.shape.head_dim, d_k, call.d_k_factor());
    }

    /// The first `depth` columns of K.
    template <class View>
    CK_TILE_DEVICE static auto unpadded(const View& k) {
        constexpr lds_layout layout = View::descriptor_type::layout();
        return k.with_descriptor(swizzled_descriptor<layout, tile_k, depth, false>{});
    }
    /// The columns of a tile that a block's gradients have, as an operand that sums over the rows.
    template <class View>
    CK_TILE_DEVICE static auto over_rows(const View& tile, [[maybe_unused]] index_t part) {
        if constexpr (slices == 1)
            return transposed(tile);
        else
            return Products::summed_over_rows(tile, part);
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
