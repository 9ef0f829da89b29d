// A stretch of an online softmax that does not look for the maximum.
#pragma once

#include "ck_tile/core/tensor/slice.hpp"
#include "ck_tile/ops/fmha/block/softmax.hpp"

namespace ck_tile {

/// Bets that each row's reference may stay where it is, which saves a comparison for each score.
/// The sums of the exponentials are needed anyway, and a sum of a few bounds each of them.
///
/// It takes over from an `OnlineSoftmax` until `hand_back`, and needs half of its registers.
template <class Scores, class Probability>
class GuessingSoftmax {
    using Softmax = OnlineSoftmax<Scores, Probability>;
    using ScoreTile = static_distributed_tensor<float, Scores>;
    using Rows = typename Softmax::template Rows<>;

public:
    /// One block's exponentials, which do not count until they are accepted.
    struct Guess {
        Rows sums;
        Rows largest; ///< Of this lane's sums of a few.
        /// What the output of the earlier blocks must be multiplied by, even if this one is lost.
        Rows rescale = Softmax::rows_of(1);

        /// After `recover`: the block must go through `OnlineSoftmax::update` instead.
        CK_TILE_DEVICE bool is_lost() const { return sums.slots[0] == Softmax::infinity(); }
    };

    /// Whether each of this lane's rows has a reference, and not a huge one.
    CK_TILE_DEVICE static bool can_take_over(const Softmax& softmax) {
        bool can = true;
        tile_elementwise_inout([&](float limit) { can &= limit > -Softmax::infinity(); },
                               Rows(softmax.limit_));
        return can;
    }

    CK_TILE_DEVICE explicit GuessingSoftmax(Softmax& softmax) : softmax_(softmax) {}

    /// Turns `scores` into unnormalised probabilities.
    CK_TILE_DEVICE Guess exponentiate(ScoreTile& scores) const {
        constexpr index_t rows = Scores::lengths::at(0), keys = Scores::lengths::at(1) / few;

        softmax_.take_exponentials(scores);
        auto partial = get_slice_tile(scores, sequence<0, 0>{}, sequence<rows, keys>{});
        static_for<keys, few * keys, keys>{}([&]<index_t First>(number<First>) {
            const auto more =
                get_slice_tile(scores, sequence<0, First>{}, sequence<rows, First + keys>{});
            tile_elementwise_inout([](float& sum, float x) { sum += x; }, partial, more);
        });
        Guess guess{Softmax::rows_of(-0.0F), {}};
        block_tile_reduce(guess.largest, partial, sequence<1>{}, larger_positive{});
        block_tile_reduce(guess.sums, partial, sequence<1>{}, detail::plus{});
        return guess;
    }

    /// Whether a guess needs `recover`, because some exponentials may be too large for
    /// `Probability`, or all those of a row too small.
    CK_TILE_DEVICE static bool has_failed(const Guess& guess) {
        if (__builtin_expect(!leaves_range(guess.largest), 1)) return false;
        keep_branch();
        Rows largest = guess.largest;
        block_tile_reduce_sync(largest, typename Softmax::larger{});
        return leaves_range(largest);
    }

    /// Moves the references to the largest of a guess's `exponentials`, as `OnlineSoftmax` would,
    /// and scales those to suit.
    CK_TILE_DEVICE void recover(Guess& guess, ScoreTile& exponentials) {
        // An exponential above this may be infinite, and then no longer tells its score.
        constexpr float ceiling = 0x1p100F;
        Rows factors{};
        block_tile_reduce(factors, exponentials, sequence<1>{}, larger_positive{});
        block_tile_reduce_sync(factors, typename Softmax::larger{});
        bool is_lost = false;
        tile_elementwise_inout(
            [&](float& x, float& offset, float sum) {
                is_lost |= x > ceiling;
                // The second test also fails where all the exponentials are 0.
                const bool descends = x < low && sum < x * (Softmax::largest_sum / floor);
                x = descends ? x * (1 << Softmax::margin_bits) : __builtin_fmaxf(x, floor);
                const float before = offset;
                offset -= fast_log2(__builtin_fminf(x, ceiling)) - Softmax::floor_bits;
                x = fast_exp2(offset - before);
            },
            factors, softmax_.offset_, softmax_.row_sums());
        Softmax::scale_rows(softmax_.sum_, factors);
        Softmax::scale_rows(guess.sums, factors);
        Softmax::scale_rows(exponentials, factors);
        guess.rescale = factors;
        if (is_lost) guess.sums.slots[0] = Softmax::infinity();
    }

    CK_TILE_DEVICE void accept(const Guess& guess) {
        tile_elementwise_inout([](float& sum, float more) { sum += more; }, softmax_.sum_,
                               guess.sums);
    }

    /// Works the references out again from the offsets, which are all that was kept of them.
    CK_TILE_DEVICE void hand_back() {
        const float bit = fast_reciprocal(softmax_.to_base2_);
        tile_elementwise_inout(
            [&](float& reference, float& limit, float offset) {
                reference = (Softmax::floor_bits - offset) * bit;
                limit = reference + Softmax::slack_bits * bit;
            },
            softmax_.reference_, softmax_.limit_, softmax_.offset_);
    }

private:
    static constexpr float floor = 1 << Softmax::floor_bits,
                           low = floor / (1 << Softmax::depth_bits);
    /// So many exponentials at a row's reference must fit the largest probability together.
    static constexpr index_t few = 8;

    /// As integers, floats above 0 compare three at a time.
    struct larger_positive {
        CK_TILE_DEVICE float operator()(float x, float y) const {
            return bit_cast<float>(max(bit_cast<std::int32_t>(x), bit_cast<std::int32_t>(y)));
        }
    };

    CK_TILE_DEVICE static bool leaves_range(const Rows& largest) {
        constexpr float room = type_convert<float>(numeric<Probability>::max());
        static_assert(few * floor <= room);
        bool leaves = false;
        tile_elementwise_inout([&](float x) { leaves |= x > room || x < low; }, largest);
        return warp_any(leaves);
    }

    Softmax& softmax_;
};

} // namespace ck_tile
