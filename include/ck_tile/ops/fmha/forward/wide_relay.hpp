// The wide forward kernel for a target with a copy engine. A block has 64 rows. One warpgroup keeps
// most of Q in its registers and finds the probabilities; two others keep half of O each.
#pragma once

#include "ck_tile/core/arch/entry.hpp"
#include "ck_tile/core/pipeline/ring/warpgroup_relay.hpp"
#include "ck_tile/core/pipeline/work/paired_work.hpp"
#include "ck_tile/core/tensor/distribution_patterns.hpp"
#include "ck_tile/ops/fmha/block/unseen_keys.hpp"
#include "ck_tile/ops/fmha/forward/config.hpp"
#include "ck_tile/ops/fmha/forward/steps.hpp"
#include "ck_tile/ops/fmha/forward/wide_columns.hpp"

namespace ck_tile {

/// Launch `kClusterSize` blocks for each item of work. They share the loads of K and V.
template <target Target, class Problem, FmhaFwdConfig Config>
class FmhaFwdWideRelay {
    using Element = typename Problem::element_type;
    using Columns = FmhaWideColumns<Problem, 64>;
    static constexpr index_t rows = 64, tile_k = Config.tile_k;
    static constexpr bool v_in_k = Problem::features.v_in_k, has_tail = Columns::tail > 0;
    /// ptxas keeps wgmma's operands out of 26 of a lane's registers.
    using Relay = warpgroup_relay<168, 160>;
    /// Q is cut into panels, of which the registers hold as many as the scores leave room for.
    static constexpr index_t panel = 64, panels = (Columns::front + Columns::tail) / panel;
    static constexpr index_t held_panels = min((168 - 26 - tile_k / 2) / (panel / 4), +panels);
    /// A block's product with V starts once so many panels of the next block's scores are under
    /// way. It then runs beside that block's softmax.
    static constexpr index_t lead_panels = panels - 2;

    template <index_t Count>
    using Loader =
        source_loader<Target, Element,
                      std::conditional_t<Problem::features.paged, paged_rows<const Element>,
                                         matrix_batch<const Element>>,
                      loader_config{.rows = tile_k,
                                    .columns = Count,
                                    .along = 0,
                                    .warps = 1,
                                    .method = load_method::bulk,
                                    .multicast = Config.tile_q / rows}>;
    /// Without a tail, this is never used.
    using TailLoader = Loader<max(+Columns::tail, 64)>;

public:
    using Params = FmhaFwdParams<typename Problem::variant_type>;
    using Work = FmhaFwdWork<typename Problem::variant_type, Config.tile_q, tile_k, true>;
    using KeyLoader = Loader<Columns::front>;
    using ValueLoader = Loader<Columns::values>;

    struct Arguments {
        /// They have batches, slots or pages as their inner matrices.
        typename KeyLoader::source k, v;
        Params params;
    };

private:
    static constexpr index_t key_stages = (v_in_k ? 160 : 96) / tile_k, value_stages = 96 / tile_k;
    using KeyRing = std::conditional_t<has_tail, bulk_ring<key_stages, KeyLoader, TailLoader>,
                                       bulk_ring<key_stages, KeyLoader>>;
    using ValueRing = bulk_ring<value_stages, ValueLoader>;

    template <index_t N, index_t K>
    using Gemm = BlockGemm<Target, Element, Element, BlockGemmConfig{rows, N, K, 4}>;
    using PanelGemm = Gemm<tile_k, panel>;
    /// A warpgroup's half of O is in pieces: an instruction must fit the registers of the launch.
    static constexpr index_t piece_columns = 128, pieces = Columns::values / 2 / piece_columns;
    using ValueGemm = Gemm<piece_columns, tile_k>;
    using Steps = FmhaFwdSteps<Problem, Work, typename PanelGemm::c_distribution>;
    using Softmax = decltype(Steps::softmax);
    using Factors = typename Softmax::template Rows<>;

    /// What a thread that has O needs to know of a block of keys.
    struct alignas(16) Note {
        Factors factors; ///< What its rows of O must first be multiplied by.
        /// The keys that need no clearing, counted from the block's first. After the last block,
        /// none.
        FmhaBlocks seen;
    };

    /// What the warpgroup with the scores hands to those with O.
    struct Relayed {
        Element p[2][rows * tile_k];
        Note notes[2][128];
        /// Few steps need the work. In scalar registers, it would displace the products' addresses.
        Work work;

        CK_TILE_DEVICE auto probabilities(index_t turn) {
            return make_lds_view<Element, make_lds_layout(rows, tile_k, sizeof(Element))>(p[turn]);
        }
        CK_TILE_DEVICE Note& note(index_t turn) { return notes[turn][get_thread_id() & 127]; }
    };
    static constexpr index_t ring_bytes = KeyRing::lds_bytes + (v_in_k ? 0 : ValueRing::lds_bytes);
    static constexpr index_t panel_bytes = rows * panel * sizeof(Element);
    static constexpr index_t q_bytes = max(panels - held_panels, 1) * panel_bytes;

public:
    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = Relay::block_size, kClusterSize = Config.tile_q / rows;
    static constexpr index_t kLdsBytes = ring_bytes + q_bytes + sizeof(Relayed);
    static constexpr bool kWaitsOnDevice = true;

    CK_TILE_DEVICE void operator()(const Arguments& arguments) const {
        let_next_kernel_start();
        const Params& params = arguments.params;
        const Work work = Work::locate(params, get_block_id() / kClusterSize);
        if (!work.has_rows()) return;

        char* const lds = get_block_lds<kLdsBytes>();
        KeyRing keys(lds);
        ValueRing values(lds + KeyRing::lds_bytes);
        Relayed& relayed = *reinterpret_cast<Relayed*>(lds + ring_bytes + q_bytes);
        if (get_thread_id() == 0)
            __builtin_memcpy(static_cast<void*>(&relayed.work), &work, sizeof work);
        keys.initialize(v_in_k ? 12 : 4);
        if constexpr (!v_in_k) values.initialize(8);
        Relay::run(
            [&](index_t warp) {
                if (warp == 0) {
                    produce(keys, arguments.k, relayed.work);
                    // O will overwrite the barriers of this ring.
                    if constexpr (kClusterSize > 1 && !v_in_k) Relay::retire_producer();
                }
                if constexpr (!v_in_k)
                    if (warp == 1) produce(values, arguments.v, relayed.work);
            },
            [&] {
                const index_t row0 = relayed.work.row0 + get_block_id() % kClusterSize * rows;
                find_probabilities(params, relayed.work, row0, keys, relayed, lds + ring_bytes);
                store_output(params, relayed.work, row0, lds);
            },
            [&](index_t group) {
                if constexpr (v_in_k)
                    add_values(keys, relayed, group, lds);
                else
                    add_values(values, relayed, group, lds);
            },
            keys);
    }

private:
    CK_TILE_DEVICE static auto q_view(char* q_lds, index_t number) {
        return make_lds_view<Element, make_lds_layout(rows, panel, sizeof(Element))>(
            q_lds + (number - held_panels) * panel_bytes);
    }

    /// Returns the first panels of Q, and leaves the others in LDS.
    CK_TILE_DEVICE static auto load_q(const Params& params, const Work& work, index_t row0,
                                      char* q_lds) {
        using copy = row_copy_distribution<Target, rows, panel, 8, 4>;
        const auto q =
            work.slice.template query_matrix<const Element, 8>(params.q, params.shape.head_dim);
        static_distributed_tensor<Element, copy> loaded[panels];
        const auto load = [&](auto i) {
            loaded[i] = load_tile(make_tile_window(q, {row0, i * panel}, copy{}));
        };
        static_for<0, held_panels>{}(load);
        // These pass through LDS too, from which they are read in the order of the product.
        array<typename PanelGemm::packed_a, held_panels> held;
        const auto passage = q_view(q_lds, held_panels);
        static_for<0, held_panels>{}([&](auto i) {
            store_tile(passage, loaded[i]);
            Relay::publish_to_writer();
            held[i] = PanelGemm::pack_a(PanelGemm::load_a(passage));
            Relay::publish_to_writer();
        });
        static_for<held_panels, panels>{}([&](auto i) {
            load(i);
            store_tile(q_view(q_lds, i), loaded[i]);
        });
        Relay::publish_to_writer();
        return held;
    }

    CK_TILE_DEVICE static void find_probabilities(const Params& params, const Work& work,
                                                  index_t row0, KeyRing& keys, Relayed& relayed,
                                                  char* q_lds) {
        const auto q = load_q(params, work, row0, q_lds);
        Steps steps(params, work, row0);

        const FmhaBlocks blocks = warp_uniform(work.blocks),
                         seen = warp_uniform(work.mask.seen_keys());
        const FmhaBlocks plain = steps.template plain_keys<tile_k>();
        index_t turn = 0;
        CK_TILE_NO_UNROLL
        for (index_t block = blocks.first; block < blocks.end;
             block = warp_uniform(work.next_block(block)), turn ^= 1) {
            const index_t key0 = block * tile_k;
            keys.await();
            const auto k = keys.front();
            typename PanelGemm::c_tile s;
            static_for<0, panels>{}([&]<index_t I>(number<I>) {
                constexpr index_t in_front = Columns::front / panel;
                const auto k_panel =
                    subtile<tile_k, panel>(k[number<(I >= in_front ? 1 : 0)>{}], 0, I % in_front);
                if constexpr (I < held_panels)
                    static_cast<void>(PanelGemm{}.mma(s, q[I], k_panel, I > 0));
                else
                    static_cast<void>(PanelGemm{}.mma(s, q_view(q_lds, I), k_panel));
                if constexpr (I + 1 == lead_panels) Relay::hand_over();
            });
            pending<PanelGemm>{s}.wait();
            keys.pop();

            if (!plain.contains(key0)) steps.score(s, key0);
            const Factors factors = steps.softmax.follow_maximum(s).factor;
            steps.softmax.exponentiate(s);
            auto p = steps.probabilities(s, key0);
            steps.softmax.pin(p);
            store_tile(relayed.probabilities(turn), p);
            relayed.note(turn) = {factors, {seen.first - key0, seen.end - key0}};
            Relay::finish_writing();
        }
        Relay::hand_over();
        relayed.note(turn) = {steps.finish_rows(), {}};
        if constexpr (kClusterSize > 1 && !v_in_k) Relay::await_producer();
        Relay::hand_over();
    }

    /// The finished O passes through the LDS of the stages, so that it is stored in whole rows.
    CK_TILE_DEVICE static auto output_view(char* lds) {
        static_assert(rows * Columns::values * sizeof(float) < ring_bytes);
        return make_lds_view<float, make_lds_layout(rows, Columns::values, sizeof(float))>(lds);
    }

    CK_TILE_DEVICE static void store_output(const Params& params, const Work& work, index_t row0,
                                            char* lds) {
        constexpr index_t strip = 8;
        using copy = row_copy_distribution<Target, strip, Columns::values, 8, 4>;
        Relay::await_readers();
        CK_TILE_NO_UNROLL
        for (index_t row = 0; row < min(+rows, work.slice.rows() - row0); row += strip)
            Steps(params, work, row0 + row)
                .store(load_tile(subtile<strip, Columns::values>(output_view(lds), row / strip, 0),
                                 copy{}));
    }

    template <class Ring>
    CK_TILE_DEVICE static void produce(Ring& ring, const typename KeyLoader::source& source,
                                       const Work& work) {
        using Front = std::conditional_t<std::is_same_v<Ring, KeyRing>, KeyLoader, ValueLoader>;
        const FmhaSequence keys = warp_uniform(work.slice.keys);
        const FmhaBlocks blocks = warp_uniform(work.blocks),
                         seen = warp_uniform(work.mask.seen_keys());
        tile_place place{.inner = keys.batch, .outer = warp_uniform(work.slice.head_k)};
        if constexpr (Problem::features.paged) { // Pages start at row 0, and only they heed these.
            place.row_begin = seen.first;
            place.row_end = seen.end;
        }
        for_each_step(
            blocks.first, blocks.end, [&](index_t block) { return work.next_block(block); },
            [&](index_t block) {
                place.row = keys.first_row + block * tile_k;
                Front front(source, place);
                if constexpr (has_tail) {
                    tile_place behind = place;
                    behind.column = Columns::front;
                    TailLoader tail(source, behind);
                    ring.produce_by_warp(front, tail);
                } else {
                    ring.produce_by_warp(front);
                }
            });
        // The cluster's other blocks still signal this one's barriers, so it must outlive them.
        if constexpr (kClusterSize > 1) ring.wait_until_free();
    }

    /// These warpgroups have few registers beside O, so they know nothing of the work.
    template <class Ring>
    CK_TILE_DEVICE static void add_values(Ring& values, Relayed& relayed, index_t group,
                                          char* lds) {
        array<typename ValueGemm::c_tile, pieces> o;
        static_for<0, pieces>{}([&](auto i) { ValueGemm::clear(o[i]); });
        Relay::acquire(); // The first hand-over brings nothing.
        Relay::release();
        CK_TILE_NO_UNROLL
        for (index_t turn = 0;; turn ^= 1) {
            Relay::acquire();
            const Note note = relayed.note(turn);
            bool moves = false;
            tile_elementwise_inout([&](float factor) { moves |= factor != 1; }, note.factors);
            moves = warp_any(moves);
            static_for<0, pieces>{}([&](auto i) { Softmax::correct(o[i], {moves, note.factors}); });
            if (warp_any(note.seen.end == 0)) break;

            values.await();
            const auto v =
                subtile<tile_k, Columns::values / 2>(values.front()[number<0>{}], 0, group);
            if (warp_any(!covers(note.seen, 0, tile_k)))
                warpgroup_clear_rows_outside(0, note.seen, v);
            static_for<0, pieces>{}([&](auto i) {
                const auto piece = transposed(subtile<tile_k, piece_columns>(v, 0, i));
                static_cast<void>(ValueGemm{}.mma(o[i], relayed.probabilities(turn), piece));
            });
            static_for<0, pieces>{}([&](auto i) { pending<ValueGemm>{o[i]}.wait(); });
            Relay::release();
            values.pop();
        }
        static_for<0, pieces>{}([&](auto i) {
            store_tile(subtile<rows, piece_columns>(output_view(lds), 0, group * pieces + i), o[i]);
        });
        Relay::release();
    }
};

} // namespace ck_tile
