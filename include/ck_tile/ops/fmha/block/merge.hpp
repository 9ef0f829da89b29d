// Joins the results of attention over two disjoint sets of keys.
#pragma once

#include "ck_tile/core/arch/math.hpp"
#include "ck_tile/core/tensor/elementwise.hpp"

namespace ck_tile {

/// A row's softmax denominator, `sum * exp(base)`. An LSE is one with a `sum` of 1. Keeping the two
/// apart loses nothing when scores are so large that `log(sum)` would vanish beside them.
struct alignas(8) SoftmaxDenominator {
    float base;
    float sum;

    CK_TILE_DEVICE float lse() const { return base + fast_log2(sum) * (1 / log2e_v<>); }

    /// The fraction of this that is `part`, or 0 if this is empty.
    CK_TILE_DEVICE float share_of(const SoftmaxDenominator& part) const {
        const float share = part.sum * fast_exp2((part.base - base) * log2e_v<>);
        return sum == 0 ? 0 : share * fast_reciprocal(sum);
    }

    /// The factors by which two normalised results enter their union. Two empty ones get 0.
    struct Shares {
        float own, other;
    };

    /// Adds `other` to this.
    CK_TILE_DEVICE Shares merge(const SoftmaxDenominator& other) {
        const float most = __builtin_fmaxf(base, other.base);
        const float from = most == -numeric<float>::infinity() ? 0 : most;
        const float own = sum * fast_exp2((base - from) * log2e_v<>);
        const float others = other.sum * fast_exp2((other.base - from) * log2e_v<>);
        base = most;
        sum = own + others;
        const float reciprocal = sum == 0 ? 0 : fast_reciprocal(sum);
        return {own * reciprocal, others * reciprocal};
    }
};

/// Makes `o` and `lse` the result over their own keys and those of `other_o` and `other_lse`. The
/// LSEs are distributed like a reduction of the [query, column] tiles along their columns. A row
/// without keys has O = 0 and LSE = -inf.
template <register_tile Output, register_tile Rows>
CK_TILE_DEVICE void merge_by_lse(Output& o, Rows& lse, const Output& other_o,
                                 const Rows& other_lse) {
    static_distributed_tensor<SoftmaxDenominator::Shares, typename Rows::distribution> shares;
    tile_elementwise_inout(
        [](auto& share, float& own, float other) {
            SoftmaxDenominator total{own, 1};
            share = total.merge({other, 1});
            own = total.lse();
        },
        shares, lse, other_lse);
    tile_elementwise_inout([](float& own, float other,
                              const auto& share) { own = own * share.own + other * share.other; },
                           o, other_o, broadcast_tile<1>(shares, o));
}

} // namespace ck_tile
