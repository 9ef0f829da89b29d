// The backward schedule in which a block holds queries and steps through the keys.
#pragma once

#include "ck_tile/ops/fmha/backward/held_operands.hpp"
#include "ck_tile/ops/fmha/backward/huge_rows.hpp"
#include "ck_tile/ops/fmha/backward/prescales.hpp"

namespace ck_tile {

/// Q and dO change places with K and V, so a block holds `Config.tile_k` queries and a step has
/// `Config.tile_q` keys. A record of the workspace has `RecordRows` rows. After each sweep the LDS
/// is free again.
template <target Target, class Problem, FmhaBwdConfig Config, index_t RecordRows>
struct FmhaBwdKeySweep {
    using Products = FmhaBwdProducts<Target, Problem, Config, true>;
    using T = typename Problem::element_type;
    using Variant = typename Problem::variant_type;
    using ScoreGemm = typename Products::ScoreGemm;
    using DPGemm = typename Products::DPGemm;
    using Softmax = BlockSoftmaxGradient<Problem, typename Products::scores, 0>;
    using Rows = typename Softmax::Rows;
    using Prescales = FmhaBwdPrescales<Target, Problem>;
    static constexpr index_t block_rows = Config.tile_k, step_keys = Config.tile_q;
    static constexpr index_t vector = Products::vector;

    using Queries =
        FmhaHeldOperand<Products, typename Products::template HeldLoader<>, Config.k_storage>;
    using OutputGradients =
        FmhaHeldOperand<Products, typename Products::template HeldValueLoader<>, Config.v_storage>;
    using KLoader = typename Products::template StepLoader<>;
    using VLoader = typename Products::template StepValueLoader<>;
    using Steps = FmhaSeenBlocks<Variant, 1, step_keys, block_rows>;
    using KeyRing =
        stage_ring<Config.stages, FmhaStepLoader<KLoader, Steps>, FmhaStepLoader<VLoader, Steps>>;
    static constexpr index_t ring_start = Queries::lds_bytes + OutputGradients::lds_bytes;
    template <class Gemm>
    using Whole = typename Products::template Whole<Gemm>;
    static constexpr index_t sums_start = ring_start + KeyRing::lds_bytes;
    static constexpr index_t lds_bytes = sums_start + Whole<ScoreGemm>::lds_bytes;

    const FmhaBwdParameters& call;
    const Variant& variant;
    const FmhaSlice<>& slice;
    index_t row0; ///< The block's first query.
    char* lds;

    CK_TILE_DEVICE Steps steps() const { return {BlockMask(call.mask, slice, variant), row0}; }

    /// Calls `use(softmax, p, d_p, k)` for each tile that is seen, with `shifts` added to dP.
    template <class Use>
    CK_TILE_DEVICE void for_each_d_p(const Rows& shifts, Use use) const {
        const Whole<DPGemm> d_p_gemm(lds + sums_start);
        const Prescales prescales(call, slice);
        const auto d_o = load_output_gradients(prescales);
        const Rows offsets = load_offsets();
        const FmhaHugeRows<RecordRows> huge_rows(call, slice);
        Softmax softmax(call.scores, call.mask, call.dropout, slice, variant,
                        prescales.score_unit());
        for_each_score(prescales, softmax, [&](auto& p, const auto& k, const auto& v) {
            if (__builtin_expect(huge_rows.exist(), 0)) softmax.subtract_references(p, huge_rows);
            auto d_p = softmax.shifted(prescales.as_d_p(shifts));
            const auto finding_d_p = d_p_gemm.mma(d_p, d_o, v);
            softmax.exponentiate(p, offsets);
            finding_d_p.wait();
            prescales.restore(d_p);
            use(softmax, p, d_p, k);
        });
    }

    /// Calls `use(scores, k, v)` for each tile that is seen.
    template <class Use>
    CK_TILE_DEVICE void for_each_score(const Prescales& prescales, Softmax& softmax,
                                       Use use) const {
        const Whole<ScoreGemm> score_gemm(lds + sums_start);
        const auto q = load_queries(prescales);
        const BlockMask mask(call.mask, slice, variant);
        const Steps steps = this->steps();
        const FmhaBlocks seen = mask.seen_keys();

        auto keys = key_loader(steps, seen);
        auto values = value_loader(steps, seen);
        KeyRing ring(lds + ring_start);
        ring.prime(keys, values);
        if constexpr (Config.method == load_method::direct &&
                      Config.v_storage == operand_storage::registers)
            ring.await_other_loads();
        softmax.fetch(row0, steps.first * step_keys);
        for (index_t step = steps.first, next = 0; step < steps.end; step = next) {
            const auto [k, v_stage] = ring.acquire(keys, values);
            const auto v = Products::step_values(
                v_stage, slice.key_matrix<const T>(call.v, call.shape.head_dim_v), step * step_keys,
                seen);
            ring.fill(keys, values);
            if (__builtin_expect(step * step_keys < seen.first, 0)) {
                if constexpr (!Config.step_values_skip_lds)
                    clear_rows_outside<Products::threads>(v, step * step_keys, seen);
                block_clear_rows_outside<Products::threads>(step * step_keys, seen, k);
            }
            prescales.k.template apply_in_lds<Products::threads>(k);
            prescales.v.template apply_in_lds<Products::threads>(v);
            typename ScoreGemm::c_tile s;
            const auto scoring = score_gemm.multiply(s, q, k);
            softmax.start(row0, step * step_keys);
            scoring.wait_before_branch();
            softmax.template score<true>(s);
            next = steps.next_block(step);
            softmax.fetch(row0, next * step_keys);
            use(s, k, v);
            ring.release();
        }
        ring.drain();
    }

    /// The block's rows of Q and of dO, as operands.
    CK_TILE_DEVICE auto load_queries(const Prescales& prescales) const {
        return Queries::template as_a<ScoreGemm>(
            Queries::load(slice.query_matrix<const T, vector>(call.q, call.shape.head_dim), row0,
                          {0, slice.rows()}, lds),
            prescales.q);
    }
    CK_TILE_DEVICE auto load_output_gradients(const Prescales& prescales) const {
        return OutputGradients::template as_a<DPGemm>(
            OutputGradients::load(
                slice.query_matrix<const T, vector>(call.d_o, call.shape.head_dim_v), row0,
                {0, slice.rows()}, lds + Queries::lds_bytes),
            prescales.d_o);
    }

    /// The loaders of K and V for some `steps`, which stop at the end of the `seen` keys.
    CK_TILE_DEVICE auto key_loader(const Steps& steps, FmhaBlocks seen) const {
        return following(
            steps, make_row_loader<KLoader>(slice.key_matrix<const T>(call.k, call.shape.head_dim),
                                            rows_of_steps(steps, seen)));
    }
    CK_TILE_DEVICE auto value_loader(const Steps& steps, FmhaBlocks seen) const {
        return following(steps, make_row_loader<VLoader>(
                                    slice.key_matrix<const T>(call.v, call.shape.head_dim_v),
                                    rows_of_steps(steps, seen)));
    }
    CK_TILE_DEVICE static FmhaBlocks rows_of_steps(FmhaBlocks steps, FmhaBlocks seen) {
        return {steps.first * step_keys, min(steps.end * step_keys, seen.end)};
    }

    /// `value(row)` for a block's own queries. Those past the end repeat the last.
    template <class Value>
    CK_TILE_DEVICE Rows of_own_rows(Value value) const {
        const index_t first = row0 + Rows::distribution::calculate_index()[0];
        Rows rows;
        for_each_element(rows, [&](float& term, const auto& at) {
            term = value(min(first + at[0], slice.rows() - 1));
        });
        return rows;
    }
    CK_TILE_DEVICE Rows load_offsets() const {
        return of_own_rows(
            [&](index_t row) { return call.workspace.offset(slice, RecordRows, row); });
    }
    CK_TILE_DEVICE Rows load_shifts() const {
        return of_own_rows(
            [&](index_t row) { return call.workspace.shift(slice, RecordRows, row); });
    }
};

} // namespace ck_tile
