// The main backward kernel for MFMA. Each warp's LDS reads and vector work lie among its own matrix
// instructions, and every product begins the reads of the next:
//
//   product       S  | dP           | dV | dK                           | dQ
//   beside it        | exponentials | dS | store dS, barrier, new loads |
//
// Where two blocks share a compute unit, their warps take turns at the matrix unit instead.
#pragma once

#include "ck_tile/core/arch/entry.hpp"
#include "ck_tile/ops/fmha/backward/d_q_sums.hpp"
#include "ck_tile/ops/fmha/backward/held_operands.hpp"
#include "ck_tile/ops/fmha/backward/huge_rows.hpp"
#include "ck_tile/ops/fmha/backward/interleaved_steps.hpp"
#include "ck_tile/ops/fmha/backward/prescales.hpp"
#include "ck_tile/ops/fmha/backward/query_stages.hpp"

namespace ck_tile {

/// A block finds dK and dV of a tile of keys, summed over its query heads. With `AddsDQ` it also
/// adds their part of dQ to the workspace's sums.
template <target Target, class Problem, FmhaBwdConfig Config, bool AddsDQ>
class FmhaBwdInterleavedKeysKernel {
    using Products = FmhaBwdProducts<Target, Problem, Config>;
    using T = typename Problem::element_type;
    using Variant = typename Problem::variant_type;
    using ScoreGemm = typename Products::ScoreGemm;
    using DPGemm = typename Products::DPGemm;
    using DKGemm = typename Products::DKGemm;
    using DVGemm = typename Products::DVGemm;
    using DQGemm = typename Products::DQGemm;
    using Softmax = BlockSoftmaxGradient<Problem, typename Products::scores, 1>;
    using Prescales = FmhaBwdPrescales<Target, Problem>;
    using Sums = FmhaDQSums<Target, Problem, Config>;
    using Stages = FmhaQueryStages<Target, Problem, Config>;
    using Ring = typename Stages::Ring;
    using Keys =
        FmhaHeldOperand<Products, typename Products::template HeldLoader<>, Config.k_storage>;
    using Values =
        FmhaHeldOperand<Products, typename Products::template HeldValueLoader<>, Config.v_storage>;
    static constexpr index_t tile_q = Config.tile_q, tile_k = Config.tile_k,
                             vector = Products::vector;
    static_assert(Config.slices == 1 && Config.stages > 1 &&
                      (!AddsDQ ||
                       (Products::d_q_warps == Config.warps && !BlockMask<Variant>::has_holes &&
                        Config.k_storage == operand_storage::registers)),
                  "ck_tile: the interleaved backward schedules take a whole head, and two stages "
                  "or more. To add to dQ, every warp must hold a part of it, K must be in "
                  "registers, and the mask may have no holes");

    static constexpr index_t ring_start = Keys::lds_bytes + Values::lds_bytes;
    static constexpr index_t d_s_start = ring_start + Ring::lds_bytes;

public:
    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = Products::threads;
    static constexpr index_t kLdsBytes = d_s_start + (AddsDQ ? 2 * Products::d_s_bytes : 0);

    CK_TILE_DEVICE void operator()(const FmhaBwdParameters& parameters, const FmhaBwdWork& work,
                                   const Variant& given) const {
        const FmhaBwdParameters& call = first_argument_in_place(parameters);
        const auto& variant = later_argument_in_place<FmhaBwdParameters, FmhaBwdWork>(given);
        const tile_index tile = work[get_block_id()];
        const index_t key0 = tile.n * tile_k;
        auto slice = call.key_slice(tile.m);
        if (key0 >= slice.keys.length) return;

        char* const lds = get_block_lds<kLdsBytes>();
        const FmhaShape& shape = call.shape;
        const Prescales prescales(call, slice);
        const FmhaBlocks seen = BlockMask(call.mask, slice, variant).seen_keys();
        const auto k_rows =
            Keys::load(slice.key_matrix<const T, vector>(call.k, shape.head_dim), key0, seen, lds);
        const auto v_rows =
            Values::load(slice.key_matrix<const T, vector>(call.v, shape.head_dim_v), key0, seen,
                         lds + Keys::lds_bytes);
        const auto k =
            held_for_products<Config>(Keys::template as_a<ScoreGemm>(k_rows, prescales.k));
        const auto v =
            held_for_products<Config>(Values::template as_a<DPGemm>(v_rows, prescales.v));
        typename DQGemm::a_tile k_transposed;
        if constexpr (AddsDQ)
            k_transposed = held_for_products<Config>(
                Keys::template as_a<DQGemm>(Keys::transposed_slice(k_rows, 0), prescales.k));

        const FmhaDropout dropout = call.loaded_dropout<Problem>();
        typename DKGemm::c_tile d_k{};
        typename DVGemm::c_tile d_v{};
        for (const index_t end = slice.head + call.heads_per_block; slice.head < end;
             ++slice.head) {
            const BlockMask mask(call.mask, slice, variant);
            const typename Stages::Steps steps(mask, key0);
            if (steps.size() == 0) continue;
            Softmax softmax(call.scores, call.mask, dropout, slice, variant,
                            prescales.score_unit());
            const FmhaHugeRows<tile_q> huge_rows(call, slice);
            const FmhaBlocks plain = softmax.plain_tiles(
                mask.template unmasked_row_blocks<tile_q>(key0, tile_k), huge_rows);
            const long_index_t first_tile = call.workspace.first_tile(slice, tile_q);
            float* const sums = Sums::address(call.workspace.d_q_sums, first_tile);

            Stages from(call, slice, steps, first_tile);
            Ring ring(lds + ring_start);
            ring.prime(from.queries, from.d_outputs, from.terms);
            if constexpr (!AddsDQ) ring.await_other_loads();
            ring.acquire(from.queries, from.d_outputs, from.terms);
            const Head head{prescales, huge_rows, steps, plain, key0};
            if constexpr (Config.blocks_per_cu > 1 && !AddsDQ)
                sum_in_turns(head, softmax, ring, from, k, v, d_k, d_v);
            else
                sum_alone(head, softmax, ring, from, k, v, d_k, d_v, k_transposed, sums, lds);
            ring.release();
            ring.drain();
        }
        const index_t head = call.head_of_sum(slice.head);
        Products::store_gradient(slice.key_matrix<T, vector>(call.d_k, shape.head_dim, head), key0,
                                 0, d_k, call.d_k_factor() * prescales.d_k_unit());
        Products::store_gradient(slice.key_matrix<T, vector>(call.d_v, shape.head_dim_v, head),
                                 key0, 0, d_v, call.d_v_factor() * prescales.d_v_unit());
    }

private:
    /// What stays the same through the `steps` of one query head.
    struct Head {
        const Prescales& prescales;
        const FmhaHugeRows<tile_q>& huge_rows;
        const typename Stages::Steps& steps;
        FmhaBlocks plain;
        index_t key0;
    };

    /// For a warp that has its SIMD to itself.
    CK_TILE_DEVICE static void
    sum_alone(const Head& head, Softmax& softmax, Ring& ring, Stages& from, const auto& k,
              const auto& v, typename DKGemm::c_tile& d_k, typename DVGemm::c_tile& d_v,
              [[maybe_unused]] const typename DQGemm::a_tile& k_transposed,
              [[maybe_unused]] float* sums, char* lds) {
        const Prescales& prescales = head.prescales;
        ring.fill(from.queries, from.d_outputs, from.terms);
        // From here on a step's atomics follow each load, so a wait for it may leave them out.
        if constexpr (AddsDQ) ring.await_other_loads();
        auto first = interleave(ScoreGemm{}, k, prescaled_queries(ring.acquired(), prescales));
        first.start();
        auto read_ahead = first.read_ahead;

        SoftmaxGradientShares tiles(softmax);
        index_t step = head.steps.first;
        do {
            const auto [q, d_o, row_terms] = ring.acquired();
            auto scoring = interleave(ScoreGemm{}, k, q);
            auto finding_d_p = interleave(DPGemm{}, v, d_o);
            interleaved_product summing_v(DVGemm{}, transposed(d_o));
            interleaved_product summing_k(DKGemm{}, transposed(q));
            scoring.read_ahead = read_ahead;

            softmax.start(step * tile_q, head.key0);
            find_p_and_d_p(
                tiles, scoring, k, finding_d_p, v, summing_v, head.plain.contains(step),
                [&]() __attribute__((always_inline)) { softmax.score(tiles.p, head.huge_rows); },
                [&] {
                    tiles.set_offsets(Products::offsets(row_terms));
                    take_shifts(tiles, row_terms, prescales);
                },
                [&](auto share, auto shares) {
                    tiles.template exponentiate<true>(share, shares, prescales.p);
                });
            const auto differentiate = [&](auto share, auto shares) {
                tiles.differentiate(share, shares, prescales.d_p_unit(), prescales.d_s);
            };
            summing_v.mma(d_v, tiles.dropped, differentiate, summing_k).wait();

            const auto shared_d_s =
                Products::d_s_view(lds + d_s_start + (step & 1) * Products::d_s_bytes);
            const auto share_d_s = [&](auto share, auto shares) {
                // The last stores are left some time before the barrier.
                constexpr index_t early = (3 * shares + 3) / 4;
                if constexpr (AddsDQ && share < early)
                    tiles.store_d_s(shared_d_s, share, number<early>{});
            };
            summing_k.begin_mma(d_k, tiles.d_s, share_d_s).wait();
            ring.release();
            // Acquiring the next stage also makes every warp's dS visible.
            constexpr index_t atomics = AddsDQ ? Sums::tile::slot_count : 0;
            ring.template acquire<atomics>(from.queries, from.d_outputs, from.terms);
            auto next = interleave(ScoreGemm{}, k, prescaled_queries(ring.acquired(), prescales));
            const auto fill = [&](auto share, auto shares) {
                if constexpr (share == shares - 1)
                    ring.fill(from.queries, from.d_outputs, from.terms);
            };
            if constexpr (AddsDQ) {
                interleaved_product summing_q(DQGemm{}, transposed(shared_d_s));
                summing_k.finish_mma(d_k, tiles.d_s, fill, summing_q).wait();
                typename DQGemm::c_tile d_q{};
                summing_q.mma(d_q, k_transposed, no_work{}, next).wait();
                update_tile<memory_operation_enum::atomic_add>(Sums::view(sums, step, 0),
                                                               typename Sums::tile{d_q.slots});
            } else {
                summing_k.finish_mma(d_k, tiles.d_s, fill, next).wait();
            }
            read_ahead = next.read_ahead;
        } while ((step = head.steps.next_block(step)) < head.steps.end);
    }

    /// For a warp that shares its SIMD. A turn is dV and dK of a step, and S and dP of the next.
    CK_TILE_DEVICE static void sum_in_turns(const Head& head, Softmax& softmax, Ring& ring,
                                            Stages& from, const auto& k, const auto& v,
                                            typename DKGemm::c_tile& d_k,
                                            typename DVGemm::c_tile& d_v) {
        const Prescales& prescales = head.prescales;
        SoftmaxGradientShares tiles(softmax);
        // The loop over heads would otherwise keep this stage's addresses in registers.
        const auto stage = ring.acquired();
        auto first =
            interleave_in_turns(ScoreGemm{}, k, unhoisted(prescaled_queries(stage, prescales)));
        first.start();
        take_shifts(tiles, stage[number<2>{}], prescales);
        find_scores_and_d_p<DPGemm>(tiles, first, k, v, unhoisted(stage[number<1>{}]));
        for (index_t step = head.steps.first;;) {
            const auto [q, d_o, row_terms] = aligned(ring.acquired());
            interleaved_product summing_v(DVGemm{}, transposed(d_o), ahead_in_turns{});
            interleaved_product summing_k(DKGemm{}, transposed(q), ahead_in_turns{});
            softmax.start(step * tile_q, head.key0);
            if (__builtin_expect(!head.plain.contains(step), 0)) {
                pending<DPGemm>{tiles.d_p}.wait_before_branch();
                softmax.score(tiles.p, head.huge_rows);
            }
            tiles.set_offsets(Products::offsets(row_terms));
            ring.fill(from.queries, from.d_outputs, from.terms);
            tiles.template exponentiate<true>(number<0>{}, number<1>{}, prescales.p);
            summing_v.start();
            tiles.differentiate(number<0>{}, number<1>{}, prescales.d_p_unit(), prescales.d_s);

            ring.begin_turn();
            summing_v.mma(d_v, tiles.dropped, no_work{}, summing_k).wait();
            ring.hold_turn();
            const auto next = aligned(ring.peek());
            auto scoring = interleave_in_turns(ScoreGemm{}, k, prescaled_queries(next, prescales));
            const auto take_next_shifts = [&](auto share, auto shares) {
                if constexpr (share == shares / 2) take_shifts(tiles, next[number<2>{}], prescales);
            };
            summing_k.mma(d_k, tiles.d_s, take_next_shifts, scoring).wait();
            step = head.steps.next_block(step);
            if (step >= head.steps.end) break;
            find_scores_and_d_p<DPGemm>(tiles, scoring, k, v, next[number<1>{}]);
            ring.end_turn();
            ring.release();
            ring.acquire(from.queries, from.d_outputs, from.terms);
        }
        ring.end_turn();
    }

    /// The views of a step. With half the registers, few are left for their addresses.
    CK_TILE_DEVICE static auto aligned(const auto& stage) {
        const auto [q, d_o, row_terms] = stage;
        return make_tuple(aligned_to_banks(q), aligned_to_banks(d_o), row_terms);
    }
    /// Prescales a stage's Q and dO, and returns the first.
    CK_TILE_DEVICE static auto prescaled_queries(const auto& stage, const Prescales& prescales) {
        prescales.q.template apply_in_lds<kBlockSize>(stage[number<0>{}]);
        prescales.d_o.template apply_in_lds<kBlockSize>(stage[number<1>{}]);
        return stage[number<0>{}];
    }
    CK_TILE_DEVICE static void take_shifts(SoftmaxGradientShares<Softmax>& tiles,
                                           const auto& row_terms, const Prescales& prescales) {
        const auto shifts = Products::shifts(row_terms);
        tiles.set_shifts(shifts, prescales.as_d_p(shifts));
    }
};

} // namespace ck_tile
