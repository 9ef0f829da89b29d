// The softmax of rows that arrive a block of keys at a time.
#pragma once

#include "ck_tile/core/arch/nvidia/wgmma.hpp"
#include "ck_tile/core/arch/sync.hpp"
#include "ck_tile/core/tensor/reduce.hpp"
#include "ck_tile/ops/fmha/block/merge.hpp"

namespace ck_tile {

namespace detail::fmha {
template <class Scores, class Probability>
class GuessingSoftmax;
}

/// Exponentials are taken relative to a reference for each row. Any reference gives the same
/// quotient, so it follows the row's maximum only when that gets too far ahead for `Probability`,
/// the type to which the exponentials will be rounded. Most blocks then need no exchange between
/// lanes and no rescaling of the output.
///
/// Score tiles have the distribution `Scores`, with queries along `QueryDim`; so have outputs.
template <class Scores, class Probability, index_t QueryDim = 0>
class OnlineSoftmax {
    static constexpr index_t key_dim = 1 - QueryDim;
    using ScoreTile = static_distributed_tensor<float, Scores>;

public:
    using row_distribution = reduced_distribution<Scores, key_dim>;
    template <class T = float>
    using Rows = static_distributed_tensor<T, row_distribution>;

    /// What an output that holds earlier blocks must be multiplied by.
    struct Correction {
        bool is_needed = false; ///< The same in all lanes.
        Rows<> factor;
    };

    /// An element of a score tile times `unit`, which is positive, is the score.
    CK_TILE_DEVICE explicit OnlineSoftmax(float unit)
        : unit_(unit), to_base2_(unit * log2e_v<>), reference_(rows_of(-infinity())),
          limit_(reference_) {}

    /// Turns `scores` into unnormalised probabilities, and brings `output` to their scale.
    template <register_tile Output>
    CK_TILE_DEVICE void update(ScoreTile& scores, Output& output) {
        follow_maximum(scores, output);
        exponentiate(scores);
    }

    /// `follow_maximum` for a schedule whose output is still being computed: it calls `correct`
    /// later.
    CK_TILE_DEVICE Correction follow_maximum(ScoreTile& scores) {
        Correction correction{false, rows_of(1)};
        follow(scores, [&](const Rows<>& factor) { correction = {true, factor}; });
        return correction;
    }

    template <register_tile Output>
    CK_TILE_DEVICE static void correct(Output& output, const Correction& correction) {
        if (__builtin_expect(correction.is_needed, 0)) {
            keep_branch();
            scale_rows(output, correction.factor);
        }
    }

    /// Keeps the compiler from putting off the sums until after a branch that follows.
    CK_TILE_DEVICE void pin() {
        Rows<> sums = sum_;
        detail::pin_registers(sums.slots.data);
        sum_ = sums;
    }

    /// The first half of `update`, which holds its only branch.
    template <register_tile Output>
    CK_TILE_DEVICE void follow_maximum(ScoreTile& scores, Output& output) {
        follow(scores, [&](const Rows<>& factor) { scale_rows(output, factor); });
    }

    /// The second half of `update`.
    CK_TILE_DEVICE void exponentiate(ScoreTile& scores) {
        take_exponentials(scores);
        Rows<> sums = sum_;
        block_tile_reduce(sums, scores, sequence<key_dim>{}, detail::plus{});
        sum_ = sums;
    }

    /// Keeps the compiler from putting off the additions of `exponentiate` until after this point.
    CK_TILE_DEVICE void pin_sums() { sum_ = opaque(sum_); }

    /// Normalises `output`, multiplies it by `gain(row)`, and returns the denominators. `sink(row)`
    /// is a score without a value, or -inf. Both get the row's number within the tile.
    template <register_tile Output, class Sink, class Gain>
    CK_TILE_DEVICE Rows<SoftmaxDenominator> finish(Output& output, Sink sink, Gain gain) {
        const Rows<> references = reference_;
        Rows<> sums = sum_;
        block_tile_reduce_sync(sums, detail::plus{});
        Rows<SoftmaxDenominator> totals;
        Rows<> factors;
        const index_t first_row = row_distribution::calculate_index()[0];
        index_t slot = 0;
        for_each_element(factors, [&](float& factor, const auto& at) {
            const float sum = sums.slots[slot];
            SoftmaxDenominator& total = totals.slots[slot];
            total = {references.slots[slot] * unit_, sum * (1.0F / (1 << floor_bits))};
            const float share = total.merge({sink(first_row + at[0]), 1}).own;
            factor = sum == 0 ? 0 : share * gain(first_row + at[0]) * fast_reciprocal(sum);
            ++slot;
        });
        scale_rows(output, factors);
        return totals;
    }

    /// Normalises `output` and returns the denominators.
    template <register_tile Output>
    CK_TILE_DEVICE Rows<SoftmaxDenominator> finish(Output& output) {
        return finish(output, [](index_t) { return -infinity(); }, [](index_t) { return 1.0F; });
    }

private:
    friend detail::fmha::GuessingSoftmax<Scores, Probability>;

    // A row's largest exponential lies between 2^floor_bits and 2^(floor_bits + slack_bits). 8-bit
    // floats end at 240, and their small values underflow unless the row starts high.
    static constexpr index_t floor_bits = sizeof(Probability) == 1 ? 5 : 0;
    static constexpr float slack_bits = sizeof(Probability) == 1 ? 2.75F : 8;
    /// Beyond this, the rounding of a scaled reference would show in the exponentials.
    static constexpr float largest_offset = 1024;

    CK_TILE_DEVICE static constexpr float infinity() { return numeric<float>::infinity(); }
    struct larger {
        CK_TILE_DEVICE float operator()(float left, float right) const {
            return __builtin_fmaxf(left, right);
        }
    };

    CK_TILE_DEVICE static Rows<> rows_of(float value) {
        Rows<> rows;
        set_tile(rows, value);
        return rows;
    }

    template <class Output>
    CK_TILE_DEVICE static void scale_rows(Output& output, const Rows<>& factors) {
        const auto scale = [](float& x, float factor) { x *= factor; };
        if constexpr (Output::distribution::rank == 1)
            tile_elementwise_inout(scale, output, factors);
        else
            tile_elementwise_inout(scale, output, broadcast_tile<key_dim>(factors, output));
    }

    CK_TILE_DEVICE void take_exponentials(ScoreTile& scores) const {
        tile_elementwise_inout(
            [&](float& s, float offset) { s = fast_exp2(__builtin_fmaf(s, to_base2_, offset)); },
            scores, broadcast_tile<key_dim>(Rows<>(offset_), scores));
    }

    template <class Rescale>
    CK_TILE_DEVICE void follow(ScoreTile& scores, Rescale rescale) {
        Rows<> most = reference_;
        block_tile_reduce(most, scores, sequence<key_dim>{}, larger{});
        bool passes = false;
        tile_elementwise_inout([&](float x, float limit) { passes |= x > limit; }, most,
                               Rows<>(limit_));
        if (__builtin_expect(!warp_any(passes), 1)) return;

        keep_branch();
        block_tile_reduce_sync(most, larger{});
        Rows<> factors, shifts, offsets, limits, references = reference_, sums = sum_;
        CK_TILE_UNROLL
        for (index_t row = 0; row < row_distribution::slot_count; ++row) {
            const float from = references.slots[row], to = most.slots[row];
            const bool is_empty = to == -infinity();
            // A huge reference is subtracted here, exactly, so its row comes back on every block.
            const bool is_huge = !is_empty && __builtin_fabsf(to * to_base2_) > largest_offset;
            shifts.slots[row] = is_huge ? to : 0;
            offsets.slots[row] = floor_bits - (is_huge || is_empty ? 0 : to * to_base2_);
            limits.slots[row] =
                is_huge ? -infinity() : to + slack_bits * fast_reciprocal(to_base2_);
            factors.slots[row] = is_empty ? 1 : fast_exp2((from - to) * to_base2_);
            sums.slots[row] *= factors.slots[row];
        }
        reference_ = most;
        limit_ = limits;
        offset_ = offsets;
        sum_ = sums;
        // Opaque, or the compiler pairs scores up for packed arithmetic and moves them all about.
        tile_elementwise_inout([](float& s, float shift) { s = opaque(s - shift); }, scores,
                               broadcast_tile<key_dim>(shifts, scores));
        rescale(factors);
    }

    // Loops index copies of these. Indexing a member would keep whatever holds this object in
    // memory until the compiler has unrolled them, which is too late for its other optimisations.
    float unit_, to_base2_;
    Rows<> reference_; ///< In the units of a score tile, as `limit_` is.
    Rows<> limit_;     ///< A score above this moves the reference.
    Rows<> offset_{};  ///< Added to the base-2 exponent.
    Rows<> sum_{};     ///< Of this lane's exponentials.
};

} // namespace ck_tile
