// All that a forward schedule does between and after its two products.
#pragma once

#include "ck_tile/core/arch/entry.hpp"
#include "ck_tile/core/tensor/wide_rows.hpp"
#include "ck_tile/ops/fmha/block/dropout.hpp"
#include "ck_tile/ops/fmha/block/scores.hpp"
#include "ck_tile/ops/fmha/block/softmax.hpp"
#include "ck_tile/ops/fmha/forward/work.hpp"

namespace ck_tile {

/// Stores O, whose type may be chosen at run time, by calling `store(T{})` with that type.
template <class Element, class Store>
CK_TILE_DEVICE void visit_fmha_output(fmha_output type, Store store) {
    if (sizeof(Element) == 4 || type == fmha_output::fp32) return store(float{});
    if constexpr (sizeof(Element) == 1)
        if (type == fmha_output::bf16) return store(bf16_t{});
    if constexpr (sizeof(Element) < 4) store(Element{});
}

/// The steps for the rows of a `FmhaFwdWork` that start at `row0` and fill one [row, key] tile of
/// the distribution `Scores`. For `HoistsDropout`, see `BlockDropout::generate`.
template <class Problem, class Work, class Scores, bool HoistsDropout = true>
class FmhaFwdSteps {
    using Element = typename Problem::element_type;
    using Params = FmhaFwdParams<typename Problem::variant_type>;
    using ScoreTile = static_distributed_tensor<float, Scores>;
    using Softmax = OnlineSoftmax<Scores, Element>;
    static constexpr bool is_fp8 = sizeof(Element) == 1, has_dropout = Problem::features.dropout;
    static constexpr bool has_fp8_keys = is_fp8 || Problem::features.fp8_cache;
    static constexpr target_traits traits = traits_of(compiling_target);
    static constexpr bool caps_coarsely =
        (traits.matrix == matrix_unit::mfma || traits.has_tanh) && sizeof(Element) < 4;

public:
    /// Whether `score` may have work to do in every block.
    static constexpr bool edits_scores = BlockScores<Problem, Work::packs_heads>::has_steps;
    /// Whether `probabilities_beside_partner` needs no copy to leave its argument as it is.
    static constexpr bool keeps_exponentials = !has_dropout || sizeof(Element) == 2;
    /// Which probabilities of a block dropout keeps.
    using Kept = DropoutBits<Scores, 0>;

    Softmax softmax;

    /// The products q . k are multiplied by `product_unit`.
    CK_TILE_DEVICE FmhaFwdSteps(const Params& params, const Work& work, index_t row0,
                                float product_unit = 1)
        : FmhaFwdSteps(params, work, row0,
                       ScoreSteps{params.scores, params.mask, work.slice, params.variant,
                                  product_unit * dequantize(params.scales, work)}) {}

    /// Turns products into masked scores, ready for `softmax`.
    CK_TILE_DEVICE void score(ScoreTile& s, index_t key0) const {
        // Most blocks of a plain problem take one branch, for a negative scale and the mask alike.
        if constexpr (!ScoreSteps::has_steps && !(is_fp8 && Work::packs_heads)) {
            const bool is_edge =
                work_.mask.is_edge(row0_, Scores::lengths::at(0), key0, Scores::lengths::at(1));
            if (__builtin_expect(scores_.only_scales() & !is_edge, 1)) return;
        }
        score_unmasked(s, key0);
        work_.mask.apply(s, row0_, key0);
    }

    /// The same for a block that is not among `plain_keys`, in a warp that others wait for.
    CK_TILE_DEVICE void score_edge(ScoreTile& s, index_t key0) const {
        if (__builtin_expect(!products_are_scores(), edits_scores)) score_unmasked(s, key0);
        using lengths = typename Scores::lengths;
        if (edits_scores && // Most blocks that come here are then no edges.
            __builtin_expect(!work_.mask.is_edge(row0_, lengths::at(0), key0, lengths::at(1)), 1))
            return;
        work_.mask.template apply<0, true>(s, row0_, key0);
    }

    /// The same for a block that needs no mask.
    CK_TILE_DEVICE void score_unmasked(ScoreTile& s, index_t key0) const {
        if constexpr (is_fp8 && Work::packs_heads) {
            const index_t row = row0_ + Scores::calculate_index()[0];
            for_each_element(s, [&](float& x, const auto& at) {
                x *= params_.scales.q.value_or(1, slice().batch, slice().head_of(row + at[0]));
            });
        }
        scores_.template apply<0, caps_coarsely>(s, row0_, key0);
    }

    /// The keys of the blocks of `Keys` for which `score` has nothing to do.
    template <index_t Keys>
    CK_TILE_DEVICE FmhaBlocks plain_keys() const {
        const FmhaBlocks blocks =
            work_.mask.template unmasked_blocks<Keys>(row0_, Scores::lengths::at(0));
        const index_t first = max(blocks.first, 0);
        const index_t end = products_are_scores() ? max(blocks.end, first) : first;
        return warp_uniform(FmhaBlocks{first * Keys, end * Keys});
    }

    /// Whether `score_unmasked` has nothing to do.
    CK_TILE_DEVICE bool products_are_scores() const {
        return !(is_fp8 && Work::packs_heads) && scores_.only_scales();
    }

    /// What `softmax` left, as the A of the second product: dropped out and rounded.
    CK_TILE_DEVICE auto probabilities(ScoreTile& s, index_t key0) const {
        return probabilities(s, key0, [](const ScoreTile& same) { return same; });
    }

    /// The same with `arrange` applied first, while elements are still a register each.
    template <class Arrange>
    CK_TILE_DEVICE auto probabilities(ScoreTile& s, [[maybe_unused]] index_t key0,
                                      Arrange arrange) const {
        if constexpr (has_dropout)
            if (dropout_.enabled()) dropout_.generate<Scores>(row0_, key0, HoistsDropout).apply(s);
        return cast_tile<Element, value_range::moderate>(arrange(s));
    }

    /// The first half of `probabilities`, which needs no scores.
    CK_TILE_DEVICE Kept draw([[maybe_unused]] index_t key0) const {
        if constexpr (has_dropout)
            if (dropout_.enabled()) return dropout_.generate<Scores>(row0_, key0, HoistsDropout);
        return {};
    }

    /// The second half, straight after `softmax.take_exponentials`, for a warp that shares its SIMD
    /// with one that is multiplying. All of it is done here.
    CK_TILE_DEVICE auto probabilities_beside_partner(ScoreTile s, const Kept& kept) {
        if constexpr (!keeps_exponentials)
            if (dropout_.enabled()) kept.apply(s);
        auto p = cast_tile<Element, value_range::moderate>(s);
        softmax.pin(p);
        // Before CDNA4, an exponential takes half of a matrix instruction, and so do three of the
        // steps that round to 16 bits.
        if constexpr (sizeof(Element) == 2 && !traits.has_double_depth_mfma)
            softmax.template spread_exponentials<3>();
        if constexpr (has_dropout && keeps_exponentials)
            if (dropout_.enabled()) kept.apply_to_pairs(p);
        return p;
    }

    /// Reads now what `finish` and `store` need of the arguments, for a warp that is waiting and
    /// whose end nothing will hide. `results` holds the slice's part of the results until then.
    CK_TILE_DEVICE void read_ending(FmhaFwdResults& results) {
        results = params_.results;
        results_ = &results;
        auto& [o, strides] = results.o;
        FmhaRowValues<float>& lse = results.lse;
        read_arguments_here(params_.shape.head_dim_v, params_.scores.sinks, o, strides.batch,
                            strides.head, strides.row, results.type, lse.data, lse.batch_stride,
                            lse.head_stride);

        constexpr index_t keeps_heads = Work::packs_heads ? 1 : 0;
        const index_t batch = slice().queries.batch, head = (1 - keeps_heads) * slice().head;
        index_t bytes = 0;
        visit_fmha_output<Element>(results.type, [&]<class T>(T) { bytes = sizeof(T); });
        o = static_cast<char*>(o) + strides.offset(batch, head) * bytes;
        strides = {0, keeps_heads * strides.head, strides.row};
        lse = {lse.data + (lse.data != nullptr ? lse.offset(batch, head) : 0), 0,
               keeps_heads * lse.head_stride};
        read_arguments_here(o, lse.data);
    }

    /// Gives `o` its final values, multiplied by `gain`, and stores each row's LSE. `Sparingly`
    /// spends a branch to skip absent sinks, for a warp whose end nothing hides.
    template <bool Sparingly = false, register_tile Output>
    CK_TILE_DEVICE void finish(Output& o, float gain = 1) {
        const index_t batch = slice().batch;
        if constexpr (has_dropout) gain *= dropout_.rescale();
        if constexpr (has_fp8_keys) gain *= params_.scales.v.value_or(1, batch, slice().head_k);
        const float* const sinks = work_.split == 0 ? params_.scores.sinks : nullptr;
        const auto totals = softmax.finish(
            o,
            [&](index_t row) {
                return sinks != nullptr ? sinks[slice().head_of(row0_ + row)]
                                        : -numeric<float>::infinity();
            },
            [&](index_t row) {
                if (!is_fp8 || is_split()) return gain;
                return gain /
                       params_.results.scale.value_or(1, batch, slice().head_of(row0_ + row));
            },
            !Sparingly || sinks != nullptr);

        const auto thread = Scores::calculate_index();
        for_each_element(totals, [&](const SoftmaxDenominator& total, const auto& at) {
            const index_t row = row0_ + thread[0] + at[0];
            if (thread[1] != 0 || row >= slice().rows()) return;
            if (is_split())
                *slice().row_value(work_.partial_denominators(params_), row) = total;
            else if (results_->lse.data != nullptr)
                *slice().row_value(results_->lse, row) = total.lse();
        });
    }

    /// The same before `o` is complete: returns what its rows must be multiplied by.
    CK_TILE_DEVICE auto finish_rows() {
        typename Softmax::template Rows<> factors;
        set_tile(factors, 1.0F);
        finish(factors);
        return factors;
    }

    /// Stores a finished `o` straight from its registers.
    template <register_tile Output>
    CK_TILE_DEVICE void store(const Output& o) const {
        const index_t columns = params_.shape.head_dim_v;
        FmhaOutput tensor = results_->o;
        if (is_split()) tensor = work_.partial_o(params_);
        visit_fmha_output<Element>(
            is_split() ? fmha_output::fp32 : results_->type, [&]<class T>(T) {
                constexpr index_t vector = Problem::features.unaligned ? 1 : 16 / sizeof(T);
                const auto matrix = slice().template query_matrix<T, vector>(tensor, columns);
                store_wide_rows(matrix, {row0_, 0}, cast_tile<T>(o));
            });
    }

private:
    using ScoreSteps = BlockScores<Problem, Work::packs_heads>;

    CK_TILE_DEVICE FmhaFwdSteps(const Params& params, const Work& work, index_t row0,
                                const ScoreSteps& scores)
        : softmax(scores.unit()), params_(params), results_(&params.results), work_(work),
          row0_(row0), scores_(scores), dropout_(has_dropout ? params.dropout : FmhaDropout{},
                                                 work.slice.batch, work.slice.head) {}

    /// Packed heads each have their own scale of Q, which `score` applies.
    CK_TILE_DEVICE static float dequantize(const FmhaScales& scales, const Work& work) {
        if constexpr (!has_fp8_keys) return 1;
        const index_t batch = work.slice.batch;
        return (Work::packs_heads || !is_fp8 ? 1 : scales.q.value_or(1, batch, work.slice.head)) *
               scales.k.value_or(1, batch, work.slice.head_k);
    }

    CK_TILE_DEVICE const auto& slice() const { return work_.slice; }
    CK_TILE_DEVICE bool is_split() const { return work_.is_split(); }

    const Params& params_;
    const FmhaFwdResults* results_;
    const Work& work_;
    index_t row0_;
    ScoreSteps scores_;
    BlockDropout dropout_;
};

} // namespace ck_tile
