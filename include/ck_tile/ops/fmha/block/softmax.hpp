// The softmax of rows that arrive a block of keys at a time.
#pragma once

#include "ck_tile/core/arch/sync.hpp"
#include "ck_tile/core/tensor/reduce.hpp"
#include "ck_tile/ops/fmha/block/merge.hpp"

namespace ck_tile {

template <class Scores, class Probability>
class GuessingSoftmax;

/// Exponentials are taken relative to a reference for each row. Any reference gives the same
/// quotient, so it follows the row's maximum only when that gets too far ahead for `Probability`,
/// the type to which the exponentials will be rounded. Most blocks then need no exchange between
/// lanes and no rescaling of the output. An 8-bit float would round a whole block to zero if it lay
/// far below the maximum, so for those the reference also follows such a block down.
///
/// Score tiles have the distribution `Scores`, with queries along `QueryDim`; so have outputs.
template <class Scores, class Probability, index_t QueryDim = 0>
class OnlineSoftmax {
    static constexpr index_t key_dim = 1 - QueryDim;
    using ScoreTile = static_distributed_tensor<float, Scores>;
    static_assert(Scores::map().warps.along(key_dim).size() == 1 || !is_device_pass,
                  "ck_tile: OnlineSoftmax needs each row of scores within one warp; put all the "
                  "product's warps along the queries");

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

    /// Clears share number `share` of `shares` of an output that has no block yet, exactly here.
    template <register_tile Output>
    CK_TILE_DEVICE static void clear(Output& output, index_t share, index_t shares) {
        constexpr index_t pairs = Output::slot_count / 2;
        const index_t count = integer_divide_ceil(pairs, shares);
        CK_TILE_UNROLL
        for (index_t i = share * count; i < min((share + 1) * count, +pairs); ++i) {
            const auto zeros = bit_cast<array<float, 2>>(opaque_zero_pair());
            output.slots[2 * i] = zeros[0], output.slots[2 * i + 1] = zeros[1];
        }
    }

    /// Turns `scores` into unnormalised probabilities, and brings `output` to their scale.
    template <register_tile Output>
    CK_TILE_DEVICE void update(ScoreTile& scores, Output& output) {
        follow_maximum(scores, output);
        exponentiate(scores);
    }

    /// `follow_maximum` for a schedule whose output is still being computed: it calls `correct`
    /// later. `Spares` adds a branch where the reference moves, which saves most of that work.
    template <bool Spares = false>
    CK_TILE_DEVICE Correction follow_maximum(ScoreTile& scores) {
        Correction correction{false, rows_of(1)};
        follow<Spares>(scores, [&](const Rows<>& factor) { correction = {true, factor}; });
        return correction;
    }

    template <register_tile Output>
    CK_TILE_DEVICE static void correct(Output& output, const Correction& correction) {
        if (__builtin_expect(correction.is_needed, 0)) {
            keep_branch();
            scale_rows(output, correction.factor);
        }
    }

    /// The first half of `update`, which holds its only branch.
    template <register_tile Output>
    CK_TILE_DEVICE void follow_maximum(ScoreTile& scores, Output& output) {
        follow(scores, [&](const Rows<>& factor) { scale_rows(output, factor); });
    }

    /// The same with two more branches where the reference moves, which spare a row's first block
    /// most of that work. It suits a warp whose start nothing hides.
    template <register_tile Output>
    CK_TILE_DEVICE void follow_maximum_sparingly(ScoreTile& scores, Output& output) {
        const Rows<> before = reference_;
        follow<true>(scores, [&](const Rows<>& factor) {
            if (any_differs(before, -infinity())) scale_rows(output, factor);
        });
    }

    /// The second half of `update`.
    CK_TILE_DEVICE void exponentiate(ScoreTile& scores) {
        take_exponentials(scores);
        Rows<> sums = sum_;
        block_tile_reduce(sums, scores, sequence<key_dim>{}, detail::plus{});
        sum_ = sums;
    }

    /// `exponentiate` without its additions. Call `add_up` for each share of them instead.
    CK_TILE_DEVICE void take_exponentials(ScoreTile& scores) const {
        tile_elementwise_inout(
            [&](float& s, float offset) { s = fast_exp2(__builtin_fmaf(s, to_base2_, offset)); },
            scores, broadcast_tile<key_dim>(Rows<>(offset_), scores));
    }

    /// Adds share number `share` of `shares` of the exponentials to the denominators, here
    /// and no later.
    CK_TILE_DEVICE void add_up(const ScoreTile& exponentials, index_t share = 0,
                               index_t shares = 1) {
        constexpr auto row_of = detail::reduction_slots<ScoreTile::slot_count, key_dim>(
            Scores::map(), row_distribution::map().normalised());
        Rows<> sums = sum_;
        CK_TILE_UNROLL
        for (index_t slot = 0; slot < ScoreTile::slot_count; ++slot)
            if (slot * shares / ScoreTile::slot_count == share)
                sums.slots[row_of[slot]] += exponentials.slots[slot];
        sum_ = opaque(sums);
    }

    /// Asks for `Others` vector instructions between the exponentials that were just taken. Each
    /// then ends within the matrix instruction of another warp that it began in.
    template <index_t Others>
    CK_TILE_DEVICE static void spread_exponentials() {
        CK_TILE_UNROLL
        for (index_t i = 0; i < ScoreTile::slot_count; ++i) {
            // In a long run, a free slot now and then takes up that warp's own vector instructions.
            if (ScoreTile::slot_count >= 32 && i % 6 == 5)
                schedule_group<instruction::valu, Others - 1>();
            else
                schedule_group<instruction::valu, Others>();
            schedule_group<instruction::transcendental, 1>();
        }
        schedule_barrier();
    }

    /// Keeps the compiler from putting off the additions of `exponentiate`, and the computation of
    /// any `tiles`, beyond a barrier or a branch that follows.
    template <class... Tiles>
    CK_TILE_DEVICE void pin(Tiles&... tiles) {
        ((tiles = opaque(tiles)), ...);
        sum_ = opaque(sum_);
    }

    /// What each row's denominator is relative to, in the units of a score tile.
    CK_TILE_DEVICE Rows<> references() const { return reference_; }

    /// The denominators so far, as a lane holds them.
    struct Sums {
        Rows<> reference, sum;
    };
    CK_TILE_DEVICE Sums sums() const { return {reference_, sum_}; }

    /// Adds what another softmax of the same rows has found of other keys. Only `join` and `finish`
    /// may follow.
    template <register_tile Output>
    CK_TILE_DEVICE void join(Output& output, const Sums& other, const Output& other_output) {
        const Rows<> most = tile_elementwise_in(larger{}, Rows<>(reference_), other.reference);
        const auto factor = [&](float from, float to) {
            return to == -infinity() ? 1 : fast_exp2((from - to) * to_base2_);
        };
        const Rows<> own = tile_elementwise_in(factor, Rows<>(reference_), most);
        const Rows<> others = tile_elementwise_in(factor, other.reference, most);
        const auto add = [](float x, float a, float y, float b) { return x * a + y * b; };
        sum_ = tile_elementwise_in(add, Rows<>(sum_), own, other.sum, others);
        output = tile_elementwise_in(add, output, broadcast_tile<key_dim>(own, output),
                                     other_output, broadcast_tile<key_dim>(others, output));
        reference_ = most;
    }

    /// Normalises `output`, multiplies it by `gain(row)`, and returns the denominators. `sink(row)`
    /// is a score without a value, or -inf. Both get the row's number within the tile.
    /// `has_sinks` may be false if all are -inf.
    template <register_tile Output, class Sink, class Gain>
    CK_TILE_DEVICE Rows<SoftmaxDenominator> finish(Output& output, Sink sink, Gain gain,
                                                   bool has_sinks = true) {
        const Rows<> references = reference_;
        const Rows<> sums = row_sums();
        Rows<SoftmaxDenominator> totals;
        Rows<> factors;
        const index_t first_row = row_distribution::calculate_index()[0];
        index_t slot = 0;
        for_each_element(factors, [&](float& factor, const auto& at) {
            const float sum = sums.slots[slot];
            SoftmaxDenominator& total = totals.slots[slot];
            total = {rounded_product(references.slots[slot], unit_),
                     sum * (1.0F / (1 << floor_bits))};
            const float share =
                __builtin_expect(has_sinks, 0) ? total.merge({sink(first_row + at[0]), 1}).own : 1;
            factor = sum == 0 ? 0 : share * gain(first_row + at[0]) * fast_reciprocal(sum);
            ++slot;
        });
        scale_rows(output, factors);
        return totals;
    }

    /// Normalises `output` and returns the denominators.
    template <register_tile Output>
    CK_TILE_DEVICE Rows<SoftmaxDenominator> finish(Output& output) {
        return finish(
            output, [](index_t) { return -infinity(); }, [](index_t) { return 1.0F; }, false);
    }

private:
    friend GuessingSoftmax<Scores, Probability>;

    // The reference's exponential is 2^floor_bits, and none is over 2^(floor_bits + slack_bits).
    // Types with few exponent bits start high, so that small values do not underflow. 8-bit floats
    // end at 240. In fp16, even a matrix unit that flushes subnormals then keeps 2^-25 of the
    // floor.
    static constexpr bool is_8_bit = sizeof(Probability) == 1;
    static constexpr bool is_half = std::is_same_v<Probability, half_t>;
    static constexpr index_t floor_bits = is_8_bit ? 5 : is_half ? 11 : 0;
    static constexpr float slack_bits = is_8_bit ? 2.75F : is_half ? 4.9F : 8;
    /// With 8-bit probabilities, a block whose largest lies `depth_bits` below the reference draws
    /// it down, to `margin_bits` above that score. The margin keeps it from soon rising again.
    static constexpr index_t depth_bits = 7, margin_bits = 4;
    /// The reference stays if descending would take the row's sum past this: the block is
    /// negligible.
    static constexpr float largest_sum = 0x1p60F;
    /// Beyond this, the rounding of a scaled reference would show in the exponentials.
    static constexpr float largest_offset = sizeof(Probability) == 4 ? 64 : 1024;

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

    /// Whether, in any lane, a block's largest scores call for other references.
    CK_TILE_DEVICE bool leaves_range(const Rows<>& most) const {
        const float range = (slack_bits + depth_bits) * fast_reciprocal(to_base2_);
        bool leaves = false;
        tile_elementwise_inout(
            [&](float x, float limit) { leaves |= x > limit || (is_8_bit && x < limit - range); },
            most, Rows<>(limit_));
        return warp_any(leaves);
    }

    CK_TILE_DEVICE Rows<> row_sums() const {
        Rows<> sums = sum_;
        block_tile_reduce_sync(sums, detail::plus{});
        return sums;
    }

    /// The references for a block of 8-bit probabilities whose rows have these largest scores.
    CK_TILE_DEVICE Rows<> next_references(const Rows<>& most) const {
        return tile_elementwise_in(
            [&](float largest, float reference, float limit, float sum) {
                const float bits = (reference - largest) * to_base2_;
                const float bit = fast_reciprocal(to_base2_);
                if (bits > depth_bits)
                    return sum * fast_exp2(bits) < largest_sum ? largest + margin_bits * bit
                                                               : reference;
                // Equal scores round alike, and their errors add up. So the block after a jump puts
                // its largest on a power of two, which makes a flat tail exact.
                if (bits > 0 && limit == -infinity()) return largest + __builtin_floorf(bits) * bit;
                return __builtin_fmaxf(largest, reference);
            },
            most, Rows<>(reference_), Rows<>(limit_), row_sums());
    }

    CK_TILE_DEVICE static bool any_differs(const Rows<>& rows, float value) {
        bool differs = false;
        tile_elementwise_inout([&](float x) { differs |= x != value; }, rows);
        return warp_any(differs);
    }

    template <bool Spares = false, class Rescale>
    CK_TILE_DEVICE void follow(ScoreTile& scores, Rescale rescale) {
        Rows<> most = is_8_bit ? rows_of(-infinity()) : reference_;
        block_tile_reduce(most, scores, sequence<key_dim>{}, larger{});
        if (__builtin_expect(!leaves_range(most), 1)) return;

        keep_branch();
        block_tile_reduce_sync(most, larger{});
        if constexpr (is_8_bit) {
            // It is common for one lane's keys to lie low when their row's do not.
            if (!leaves_range(most)) return;
            most = next_references(most);
        }
        // On CDNA, the slack below would otherwise take a register throughout the loop.
        constexpr bool is_cdna = traits_of(compiling_target).matrix == matrix_unit::mfma;
        const float to_base2 = is_cdna && !is_8_bit ? opaque(to_base2_) : to_base2_;
        Rows<> factors, shifts, offsets, limits, references = reference_, sums = sum_;
        CK_TILE_UNROLL
        for (index_t row = 0; row < row_distribution::slot_count; ++row) {
            const float from = references.slots[row], to = most.slots[row];
            const bool is_empty = to == -infinity();
            // A huge reference is subtracted here, exactly, so its row comes back on every block.
            const bool is_huge = !is_empty && __builtin_fabsf(to * to_base2_) > largest_offset;
            shifts.slots[row] = is_huge ? to : 0;
            offsets.slots[row] = floor_bits - (is_huge || is_empty ? 0 : to * to_base2_);
            const bool jumps = is_8_bit && (to - from) * to_base2_ > slack_bits;
            limits.slots[row] =
                is_huge || jumps ? -infinity() : to + slack_bits * fast_reciprocal(to_base2);
            factors.slots[row] = is_empty ? 1 : fast_exp2((from - to) * to_base2_);
            sums.slots[row] *= factors.slots[row];
        }
        reference_ = most;
        limit_ = limits;
        offset_ = offsets;
        sum_ = sums;
        // Without `opaque`, the compiler moves the scores into pairs for packed arithmetic.
        if (!Spares || any_differs(shifts, 0))
            tile_elementwise_inout([](float& s, float shift) { s = opaque(s - shift); }, scores,
                                   broadcast_tile<key_dim>(shifts, scores));
        rescale(factors);
    }

    // Loops index copies of these. Indexing a member would keep whatever holds this object in
    // memory until the compiler has unrolled them, which is too late for its other optimisations.
    float unit_, to_base2_;
    Rows<> reference_; ///< In the units of a score tile, as `limit_` is.
    Rows<> limit_;     ///< A score above this moves the reference. At -inf, any block does.
    Rows<> offset_{};  ///< Added to the base-2 exponent.
    Rows<> sum_{};     ///< Of this lane's exponentials.
};

} // namespace ck_tile
