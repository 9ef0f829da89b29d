// The backward schedule for every target: all warps load, and all multiply.
#pragma once

#include "ck_tile/core/arch/entry.hpp"
#include "ck_tile/ops/fmha/backward/d_q_sums.hpp"
#include "ck_tile/ops/fmha/backward/held_operands.hpp"
#include "ck_tile/ops/fmha/backward/huge_rows.hpp"
#include "ck_tile/ops/fmha/backward/prescales.hpp"
#include "ck_tile/ops/fmha/backward/query_stages.hpp"

namespace ck_tile {

/// A block finds dK and dV of a tile of keys, summed over its query heads. With `AddsDQ` it also
/// adds their part of dQ to the workspace's sums, if there are any.
template <target Target, class Problem, FmhaBwdConfig Config, bool AddsDQ>
class FmhaBwdKeysKernel {
    using Products = FmhaBwdProducts<Target, Problem, Config>;
    using T = typename Problem::element_type;
    using Variant = typename Problem::variant_type;
    using ScoreGemm = typename Products::ScoreGemm;
    using DPGemm = typename Products::DPGemm;
    template <class Gemm>
    using Whole = typename Products::template Whole<Gemm>;
    using DKGemm = typename Products::DKGemm;
    using DVGemm = typename Products::DVGemm;
    using DQGemm = typename Products::DQGemm;
    static constexpr index_t tile_q = Config.tile_q, tile_k = Config.tile_k,
                             vector = Products::vector;

    using Sums = FmhaDQSums<Target, Problem, Config>;
    using Keys =
        FmhaHeldOperand<Products, typename Products::template HeldLoader<>, Config.k_storage>;
    using Values =
        FmhaHeldOperand<Products, typename Products::template HeldValueLoader<>, Config.v_storage>;
    using Stages = FmhaQueryStages<Target, Problem, Config>;
    using QueryRing = typename Stages::Ring;

    static constexpr index_t ring_start = Keys::lds_bytes + Values::lds_bytes;
    static constexpr index_t d_s_start = ring_start + QueryRing::lds_bytes;

public:
    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = Products::threads;
    static constexpr index_t kLdsBytes =
        d_s_start + max(2 * Products::d_s_bytes, +Whole<ScoreGemm>::lds_bytes);

    CK_TILE_DEVICE void operator()(const FmhaBwdParameters& parameters, const FmhaBwdWork& work,
                                   const Variant& given) const {
        const FmhaBwdParameters& call = first_argument_in_place(parameters);
        const auto& variant = later_argument_in_place<FmhaBwdParameters, FmhaBwdWork>(given);
        const tile_index tile = work[get_block_id()];
        // `part` is the warp's slice of the head dimension.
        const index_t key0 = tile.n / Config.slices * tile_k,
                      part = tile.n % Config.slices + Products::column_warp();
        auto slice = call.key_slice(tile.m);
        if (key0 >= slice.keys.length) return;

        char* const lds = get_block_lds<kLdsBytes>();
        const FmhaShape& shape = call.shape;
        const Whole<ScoreGemm> score_gemm(lds + d_s_start);
        const Whole<DPGemm> d_p_gemm(lds + d_s_start);
        const DKGemm d_k_gemm;
        const DVGemm d_v_gemm;
        const DQGemm d_q_gemm;
        const FmhaBwdPrescales<Target, Problem> prescales(call, slice);
        const FmhaBlocks seen = BlockMask(call.mask, slice, variant).seen_keys();
        const auto k_rows =
            Keys::load(slice.key_matrix<const T, vector>(call.k, shape.head_dim), key0, seen, lds);
        const auto v_rows =
            Values::load(slice.key_matrix<const T, vector>(call.v, shape.head_dim_v), key0, seen,
                         lds + Keys::lds_bytes);
        const auto k = Keys::template as_a<ScoreGemm>(k_rows, prescales.k);
        const auto v = Values::template as_a<DPGemm>(v_rows, prescales.v);
        const auto k_transposed =
            Keys::template as_a<DQGemm>(Keys::transposed_slice(k_rows, part), prescales.k);

        const FmhaDropout dropout = call.loaded_dropout<Problem>();
        const bool adds_d_q = AddsDQ && call.workspace.d_q_sums != nullptr && Products::holds_d_q();

        typename DKGemm::c_tile d_k{};
        typename DVGemm::c_tile d_v{};
        for (const index_t end = slice.head + call.heads_per_block; slice.head < end;
             ++slice.head) {
            const BlockMask mask(call.mask, slice, variant);
            const typename Stages::Steps steps(mask, key0);
            BlockSoftmaxGradient<Problem, typename Products::scores, 1> softmax(
                call.scores, call.mask, dropout, slice, variant, prescales.score_unit());
            if (steps.size() == 0) continue;

            const FmhaHugeRows<tile_q> huge_rows(call, slice);
            const long_index_t first_tile = call.workspace.first_tile(slice, tile_q);
            Stages from(call, slice, steps, first_tile);
            QueryRing ring(lds + ring_start);
            ring.prime(from.queries, from.d_outputs, from.terms);
            if constexpr (Config.method == load_method::direct &&
                          Config.v_storage == operand_storage::registers)
                ring.await_other_loads();
            ring.acquire(from.queries, from.d_outputs, from.terms);
            for (index_t step = steps.first, count = step; step < steps.end;
                 step = steps.next_block(step), ++count) {
                const auto [q_stage, d_o_stage, row_terms] = ring.acquired();
                const auto q = Products::in_loop(q_stage);
                const auto d_o =
                    Products::step_values(Products::in_loop(d_o_stage),
                                          slice.query_matrix<const T>(call.d_o, shape.head_dim_v),
                                          step * tile_q, {0, slice.rows()});
                const auto shared_d_s = Products::in_loop(
                    Products::d_s_view(lds + d_s_start + (count & 1) * Products::d_s_bytes));
                ring.fill(from.queries, from.d_outputs, from.terms);
                prescales.q.template apply_in_lds<kBlockSize>(q);
                prescales.d_o.template apply_in_lds<kBlockSize>(d_o);

                typename ScoreGemm::c_tile p;
                const auto scoring = score_gemm.multiply(p, k, q);
                softmax.start(step * tile_q, key0, Config.hoists_addresses);
                scoring.wait_before_branch();
                softmax.score(p, huge_rows);

                const auto shifts = Products::shifts(row_terms);
                auto d_p = softmax.shifted(prescales.as_d_p(shifts));
                const auto finding_d_p = d_p_gemm.mma(d_p, v, d_o);
                softmax.exponentiate(p, Products::offsets(row_terms));
                finding_d_p.wait();
                prescales.restore(d_p);
                const auto d_s =
                    softmax.template differentiate<true>(d_p, p, shifts, {}, prescales.d_s);
                const auto dropped = softmax.dropped(p, prescales.p);

                const auto summing_v =
                    d_v_gemm.mma(d_v, dropped, Products::summed_over_rows(d_o, part));
                const auto summing_k = d_k_gemm.mma(d_k, d_s, Products::summed_over_rows(q, part));
                if constexpr (AddsDQ) store_tile(shared_d_s, d_s);
                summing_v.wait();
                summing_k.wait();
                ring.release();
                // Acquiring the next stage also makes every warp's dS visible.
                ring.acquire(from.queries, from.d_outputs, from.terms);

                if (adds_d_q) {
                    typename DQGemm::c_tile d_q;
                    d_q_gemm.multiply(d_q, k_transposed, transposed(shared_d_s)).wait();
                    update_tile<memory_operation_enum::atomic_add>(
                        Sums::view(call.workspace.d_q_sums, first_tile + step, part),
                        typename Sums::tile{d_q.slots});
                }
            }
            ring.release();
            ring.drain();
        }
        const index_t head = call.head_of_sum(slice.head);
        Products::store_gradient(slice.key_matrix<T, vector>(call.d_k, shape.head_dim, head), key0,
                                 part, d_k, call.d_k_factor() * prescales.d_k_unit());
        Products::store_gradient(slice.key_matrix<T, vector>(call.d_v, shape.head_dim_v, head),
                                 key0, part, d_v, call.d_v_factor() * prescales.d_v_unit());
    }
};

} // namespace ck_tile
