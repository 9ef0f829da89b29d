// The kernel of dQ alone for MFMA, whose loop is written like that of `interleaved_keys.hpp`.
#pragma once

#include "ck_tile/core/arch/entry.hpp"
#include "ck_tile/ops/fmha/backward/interleaved_steps.hpp"
#include "ck_tile/ops/fmha/backward/key_sweep.hpp"

namespace ck_tile {

/// A block finds dQ of a tile of queries, and sums its terms in a fixed order.
template <target Target, class Problem, FmhaBwdConfig Config>
class FmhaBwdInterleavedQueriesKernel {
    static constexpr FmhaBwdConfig config = Config.holding_queries();
    using Sweep = FmhaBwdKeySweep<Target, Problem, config, Config.tile_q>;
    using Ring = typename Sweep::KeyRing;
    using Products = typename Sweep::Products;
    using Softmax = typename Sweep::Softmax;
    using T = typename Problem::element_type;
    using ScoreGemm = typename Products::ScoreGemm;
    using DPGemm = typename Products::DPGemm;
    using DQGemm = typename Products::DKGemm;
    static constexpr index_t block_rows = Sweep::block_rows, step_keys = Sweep::step_keys;

public:
    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = Products::threads, kLdsBytes = Sweep::lds_bytes;
    static constexpr index_t kSlices = 1, kBlocksPerCu = config.blocks_per_cu;

    CK_TILE_DEVICE void operator()(const FmhaBwdParameters& parameters, const FmhaBwdWork& work,
                                   const typename Sweep::Variant& given) const {
        const FmhaBwdParameters& call = first_argument_in_place(parameters);
        const auto& variant = later_argument_in_place<FmhaBwdParameters, FmhaBwdWork>(given);
        const tile_index tile = work.from_last(get_block_id());
        const index_t row0 = tile.n * block_rows;
        const auto slice = call.slice(tile.m);
        if (row0 >= slice.rows()) return;
        const Sweep sweep{call, variant, slice, row0, get_block_lds<kLdsBytes>()};
        const Prescales prescales(call, slice);
        typename DQGemm::c_tile d_q{};
        if (sweep.steps().size() > 0) sum(d_q, sweep, prescales);
        Products::store_gradient(
            slice.template query_matrix<T, Products::vector>(call.d_q, call.shape.head_dim), row0,
            0, d_q, call.d_k_factor() * prescales.d_q_unit());
    }

private:
    using Prescales = typename Sweep::Prescales;
    using Tiles = SoftmaxGradientShares<Softmax>;

    /// What stays the same through a block's `steps`.
    template <class Steps>
    struct Block {
        const Prescales& prescales;
        const FmhaHugeRows<Config.tile_q>& huge_rows;
        const Steps& steps;
        FmhaBlocks plain;
        index_t row0;
    };

    CK_TILE_DEVICE static void sum(typename DQGemm::c_tile& d_q, const Sweep& sweep,
                                   const Prescales& prescales) {
        const FmhaBwdParameters& call = sweep.call;
        const auto steps = sweep.steps();
        const BlockMask mask(call.mask, sweep.slice, sweep.variant);
        const FmhaBlocks seen = mask.seen_keys();
        auto keys = sweep.key_loader(steps, seen);
        auto values = sweep.value_loader(steps, seen);
        Ring ring(sweep.lds + Sweep::ring_start);
        ring.prime(keys, values);
        const auto q = held_for_products<config>(sweep.load_queries(prescales));
        const auto d_o = held_for_products<config>(sweep.load_output_gradients(prescales));
        const auto offsets = sweep.load_offsets(), shifts = sweep.load_shifts();
        const FmhaHugeRows<Config.tile_q> huge_rows(call, sweep.slice);
        Softmax softmax(call.scores, call.mask, call.dropout, sweep.slice, sweep.variant,
                        prescales.score_unit());
        const FmhaBlocks plain = softmax.plain_tiles(
            mask.template unmasked_blocks<step_keys>(sweep.row0, block_rows), huge_rows);

        ring.await_other_loads();
        const auto [first_k, first_v] = ring.acquire(keys, values);
        if (steps.first * step_keys < seen.first)
            block_clear_rows_outside<kBlockSize>(steps.first * step_keys, seen, first_k, first_v);

        Tiles tiles(softmax);
        tiles.set_offsets(offsets);
        tiles.set_shifts(shifts, prescales.as_d_p(shifts));
        const Block<remove_cvref_t<decltype(steps)>> block{prescales, huge_rows, steps, plain,
                                                           sweep.row0};
        if constexpr (kBlocksPerCu > 1)
            sum_in_turns(block, softmax, tiles, ring, keys, values, q, d_o, d_q);
        else
            sum_alone(block, softmax, tiles, ring, keys, values, q, d_o, d_q);
        ring.release();
        ring.drain();
    }

    /// For a warp that has its SIMD to itself.
    CK_TILE_DEVICE static void sum_alone(const auto& block, Softmax& softmax, Tiles& tiles,
                                         Ring& ring, auto& keys, auto& values, const auto& q,
                                         const auto& d_o, typename DQGemm::c_tile& d_q) {
        const Prescales& prescales = block.prescales;
        const auto shifts = tiles.d_p;
        ring.fill(keys, values);
        auto first = interleave(ScoreGemm{}, q, prescaled_keys(ring.acquired(), prescales));
        first.start();
        auto read_ahead = first.read_ahead;
        index_t step = block.steps.first;
        do {
            const auto [k, v] = ring.acquired();
            auto scoring = interleave(ScoreGemm{}, q, k);
            auto finding_d_p = interleave(DPGemm{}, d_o, v);
            interleaved_product summing_q(DQGemm{}, transposed(k));
            scoring.read_ahead = read_ahead;

            softmax.start(block.row0, step * step_keys);
            find_p_and_d_p(
                tiles, scoring, q, finding_d_p, d_o, summing_q, block.plain.contains(step),
                [&]() __attribute__((always_inline)) { softmax.score(tiles.p, block.huge_rows); },
                [&] { tiles.d_p = shifts; },
                [&](auto share, auto shares) {
                    tiles.template exponentiate<false>(share, shares);
                });

            // Each chunk of the keys hides the work on the next one's dS.
            using Summing = decltype(summing_q);
            constexpr index_t all = Summing::instructions, chunk = all / Summing::chunks;
            static_assert(Summing::last_instructions <= chunk);
            const auto differentiate = [&](auto share, auto shares) {
                tiles.differentiate(share, shares, prescales.d_p_unit(), prescales.d_s);
            };
            differentiate(number<0>{}, number<Summing::chunks>{});
            const auto differentiate_next = [&](auto share, auto /*shares*/) {
                if constexpr (share + chunk < all)
                    differentiate(number<share + chunk>{}, number<all>{});
            };
            summing_q.begin_mma(d_q, tiles.d_s, differentiate_next).wait();
            ring.release();
            ring.acquire(keys, values);
            auto next = interleave(ScoreGemm{}, q, prescaled_keys(ring.acquired(), prescales));
            const auto fill = [&](auto share, auto shares) {
                if constexpr (share == shares - 1) ring.fill(keys, values);
            };
            summing_q.finish_mma(d_q, tiles.d_s, fill, next).wait();
            read_ahead = next.read_ahead;
        } while ((step = block.steps.next_block(step)) < block.steps.end);
    }

    /// For a warp that shares its SIMD. A turn is dQ of a step, and S and dP of the next.
    CK_TILE_DEVICE static void sum_in_turns(const auto& block, Softmax& softmax, Tiles& tiles,
                                            Ring& ring, auto& keys, auto& values, const auto& q,
                                            const auto& d_o, typename DQGemm::c_tile& d_q) {
        const Prescales& prescales = block.prescales;
        const auto shifts = materialized(tiles.d_p);
        auto first =
            interleave_in_turns(ScoreGemm{}, q, prescaled_keys(ring.acquired(), prescales));
        first.start();
        tiles.d_p = shifts;
        find_scores_and_d_p<DPGemm>(tiles, first, q, d_o, ring.acquired()[number<1>{}]);
        for (index_t step = block.steps.first;;) {
            interleaved_product summing_q(DQGemm{}, transposed(ring.acquired()[number<0>{}]),
                                          ahead_in_turns{});
            softmax.start(block.row0, step * step_keys);
            if (__builtin_expect(!block.plain.contains(step), 0)) {
                pending<DPGemm>{tiles.d_p}.wait_before_branch();
                softmax.score(tiles.p, block.huge_rows);
            }
            ring.fill(keys, values);
            tiles.template exponentiate<false>(number<0>{}, number<1>{});
            const auto next = ring.peek();
            auto scoring = interleave_in_turns(ScoreGemm{}, q, prescaled_keys(next, prescales));
            summing_q.start();
            tiles.differentiate(number<0>{}, number<1>{}, prescales.d_p_unit(), prescales.d_s);

            ring.begin_turn();
            summing_q.mma(d_q, tiles.d_s, no_work{}, scoring).wait();
            step = block.steps.next_block(step);
            if (step >= block.steps.end) break;
            ring.hold_turn();
            tiles.d_p = shifts;
            find_scores_and_d_p<DPGemm>(tiles, scoring, q, d_o, next[number<1>{}]);
            ring.end_turn();
            ring.release();
            ring.acquire(keys, values);
        }
        ring.end_turn();
    }

    /// Prescales a stage's K and V, and returns the first.
    CK_TILE_DEVICE static auto prescaled_keys(const auto& stage, const Prescales& prescales) {
        prescales.k.template apply_in_lds<kBlockSize>(stage[number<0>{}]);
        prescales.v.template apply_in_lds<kBlockSize>(stage[number<1>{}]);
        return stage[number<0>{}];
    }
};

} // namespace ck_tile
