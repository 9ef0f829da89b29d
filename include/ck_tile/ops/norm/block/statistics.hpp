// A row's mean and variance, to fp32's precision whatever the size of its values and of its mean.
#pragma once

#include "ck_tile/ops/norm/block/row_tile.hpp"

namespace ck_tile {

/// The sum of a thread's `left * right`, for tiles of pairs.
template <register_tile Tile>
CK_TILE_DEVICE float thread_dot(const Tile& left, const Tile& right) {
    float_pair sums{};
    tile_elementwise_inout([&](float_pair x, float_pair y) { sums = x.multiply_add(y, sums); },
                           left, right);
    return sums[0] + sums[1];
}

template <register_tile Tile>
CK_TILE_DEVICE float thread_sum(const Tile& values) {
    float_pair sums{};
    tile_elementwise_inout([&](float_pair x) { sums = sums + x; }, values);
    return sums[0] + sums[1];
}

/// The statistics are those of the deviations, x * prescale - shift. Most rows need neither term,
/// and take one pass. A row whose sums leave fp32's range or cancel is summed again with better
/// ones.
template <class Row>
class row_statistics {
    using floats = typename Row::floats;

public:
    /// Measures the row that starts at `first`. A resident row is in `held`, which becomes its
    /// deviations. A streamed one comes from `read(tile)`.
    template <class Read>
    CK_TILE_DEVICE void measure(const NormProblem& problem, const Row& first, floats& held,
                                Read read, row_scratch& scratch) {
        // A constant row of the largest floats takes seven.
        constexpr index_t most_passes = 10;
        // Rows past the end are zeros, which must not become NaN.
        const float eps = first.thread_row() < problem.m ? problem.eps : 1;
        float factor = 1, step = 0;
        index_t passes = 0;
        bool repeats = true;
        // With a second exit from this loop, clang would keep two copies of the row.
        CK_TILE_NO_UNROLL
        while (repeats) {
            if (passes++ > 0) [[unlikely]] {
                keep_branch();
                prescale_ *= factor;
                shift_ = shift_ * factor + step;
                if constexpr (Row::is_resident) held = first.multiply_add(held, factor, -step);
                if (problem.row_warps > 1) block_sync_lds();
            }
            array<float, 2> sums{};
            first.along_row(problem.row_warps, [&](const Row& at) {
                if constexpr (!Row::is_resident) held = deviations(at, read(at));
                sums[0] += thread_dot(held, held);
                if (problem.kind != norm_kind::layer) return;
                keep_branch();
                sums[1] += thread_sum(held);
            });
            Row::all_reduce(sums, add_values{}, problem.row_warps, scratch.first);
            mean_ = sums[1] * problem.inverse_n;
            const float variance =
                sums[0] * problem.inverse_n - mean_ * mean_ + eps * prescale_ * prescale_;
            inverse_ = fast_rsqrt(variance);

            // Once the shift is the float nearest to the mean, mean^2 is at most the variance.
            const bool cancels = mean_ * mean_ > 2 * variance;
            const bool is_huge = !(sums[0] < 0x1p80F), is_tiny = variance < 0x1p-80F;
            repeats = warp_any(cancels || is_huge || is_tiny);
            if (repeats) [[unlikely]] {
                keep_branch();
                const bool shrinks = is_huge && prescale_ > 0x1p-120F, shifts = !is_huge && cancels;
                const bool grows =
                    is_tiny && !cancels && prescale_ < 0x1p120F && abs(shift_) < 0x1p68F;
                factor = shrinks ? 0x1p-60F : grows ? 0x1p60F : 1;
                // The shift stays a float, so that a constant row comes to exactly zero.
                step = shifts ? (shift_ + mean_) - shift_ : 0;
                repeats = warp_any(shrinks || shifts || grows) && passes < most_passes;
            }
        }
    }

    /// The normalised values of what `measure` left in `held`, or of a streamed tile.
    CK_TILE_DEVICE floats normalised(const Row& at, const floats& x) const {
        return at.multiply_add(Row::is_resident ? x : deviations(at, x), inverse_,
                               -mean_ * inverse_);
    }

    /// Divides by the row's standard deviation, whose reciprocal may be beyond fp32's range.
    CK_TILE_DEVICE void divide(floats& values) const {
        const float_pair first = float_pair::both(inverse_), second = float_pair::both(prescale_);
        tile_elementwise_inout([&](float_pair& value) { value = value * first * second; }, values);
    }

private:
    CK_TILE_DEVICE floats deviations(const Row& at, const floats& x) const {
        return at.multiply_add(x, prescale_, -shift_);
    }

    float prescale_ = 1, shift_ = 0;
    float mean_ = 0;    ///< Of the deviations, and 0 for RMSNorm.
    float inverse_ = 1; ///< One over their standard deviation, eps included.
};

} // namespace ck_tile
