// From products q . k to scores: scale, soft cap, a variant's function, bias and ALiBi.
#pragma once

#include "ck_tile/core/arch/math.hpp"
#include "ck_tile/core/arch/sync.hpp"
#include "ck_tile/core/tensor/elementwise.hpp"
#include "ck_tile/ops/fmha/block/bias.hpp"
#include "ck_tile/ops/fmha/block/variant.hpp"
#include "ck_tile/ops/fmha/problem.hpp"

namespace ck_tile {

namespace detail::fmha {

CK_TILE_DEVICE float fast_tanh(float x) {
    // The first form cancels near zero, where a large cap would magnify its error.
    const float far = 1 - 2 * fast_reciprocal(fast_exp2(x * (2 * log2e_v<>)) + 1);
    const float square = x * x;
    const float near = x + x * square * (square * (2.0F / 15) - 1.0F / 3);
    return square < 1.0F / 64 ? near : far;
}

} // namespace detail::fmha

/// The score steps of one `FmhaSlice`. Those that `Problem` lacks cost nothing.
template <class Problem, bool PacksHeads = false>
class BlockScores {
    using Variant = typename Problem::variant_type;
    using Element = typename Problem::element_type;
    static constexpr FmhaFeatures features = Problem::features;
    static constexpr bool is_fp8 = sizeof(Element) == 1;
    static constexpr bool has_function = detail::fmha::has_score<Variant>;
    /// Whether the backward pass takes a soft cap as coarsely as the forward pass does.
    static constexpr bool derives_coarsely =
        traits_of(compiling_target).matrix == matrix_unit::mfma && sizeof(Element) == 2 &&
        !features.bias && !features.alibi && !features.dropout && !has_function;

public:
    using bias_type = std::conditional_t<is_fp8, float, Element>;
    /// Whether a score's derivative by `scale * (q . k)` can differ from 1.
    static constexpr bool has_derivative = features.soft_cap || has_function;

    /// Whether `apply` can have work to do although the scale is positive.
    static constexpr bool has_steps =
        has_function || features.soft_cap || features.bias || features.alibi;

    /// `dequantize` multiplies the scale, for operands that are stored scaled. A scale of 0 means
    /// one over the square root of the problem's head dimension.
    CK_TILE_DEVICE BlockScores(const FmhaScores& scores, const FmhaMask& mask,
                               const FmhaSlice<PacksHeads>& slice, const Variant& variant,
                               float dequantize = 1)
        : scores_(scores), slice_(slice), variant_(variant),
          scale_((scores.scale != 0 ? scores.scale : default_scale()) * dequantize),
          diagonal_(mask.diagonal(slice.queries.length, slice.keys.length)) {}

    /// Whether `apply` has nothing to do.
    CK_TILE_DEVICE bool only_scales() const {
        return !has_function && !caps() && !has_bias() && !has_alibi() && scale_ > 0;
    }

    /// After `apply`, an element times this is the score. A scale alone is left to the softmax,
    /// which has a multiplication to spare.
    CK_TILE_DEVICE float unit() const { return only_scales() ? scale_ : 1; }

    /// Turns a tile of products into scores. Its dimension `QueryDim` runs along the rows from
    /// `row0`, and the other along the keys from `key0`. With `IsCoarse`, a soft cap takes half
    /// the work, and may be off by 4e-5: a tenth of the rounding of an fp16 probability. Where it
    /// is `native_tanh`, it may be off by as much as rounding the score to fp16 would be.
    template <index_t QueryDim = 0, bool IsCoarse = false, register_tile Tile>
    CK_TILE_DEVICE void apply(Tile& tile, index_t row0, index_t key0) const {
        Tile unused;
        run<QueryDim, false, IsCoarse>(tile, row0, key0, unused,
                                       [&] { add_bias<QueryDim>(tile, row0, key0); });
    }

    /// The same. If `has_derivative`, it also sets `derivative`.
    template <index_t QueryDim = 0, register_tile Tile>
    CK_TILE_DEVICE void apply(Tile& tile, index_t row0, index_t key0, Tile& derivative) const {
        if constexpr (has_derivative) set_tile(derivative, 1.0F);
        run<QueryDim, has_derivative, derives_coarsely>(
            tile, row0, key0, derivative, [&] { add_bias<QueryDim>(tile, row0, key0); });
    }

    /// The same in two parts, between which a kernel can wait for `gradient`. That is multiplied by
    /// the derivative, which so needs no tile. A soft cap alone is taken coarsely.
    template <register_tile Tile>
    CK_TILE_DEVICE void begin_chain(Tile& tile) const {
        if (!chains_coarsely()) return;
        const float ratio = scale_ / scores_.soft_cap;
        tile_elementwise_inout([&](float& s) { s = native_tanh(s * ratio); }, tile);
    }
    template <index_t QueryDim = 0, register_tile Tile>
    CK_TILE_DEVICE void finish_chain(Tile& tile, index_t row0, index_t key0, Tile& gradient) const {
        if (!chains_coarsely())
            return run<QueryDim, has_derivative>(tile, row0, key0, gradient,
                                                 [&] { add_bias<QueryDim>(tile, row0, key0); });
        tile_elementwise_inout(
            [&](float& t, float& x) {
                x *= 1 - t * t;
                t = rounded_product(scores_.soft_cap, t);
            },
            tile, gradient);
    }

    /// The bias of a tile of `Scores`, between `fetch` and `apply`.
    template <class Scores, index_t QueryDim>
    using Fetched = detail::fmha::packed_bias<bias_type, Scores, QueryDim>;

    /// Starts to load the bias of a tile, if there is one.
    template <class Scores, index_t QueryDim>
    CK_TILE_DEVICE void fetch(Fetched<Scores, QueryDim>& bias, index_t row0, index_t key0) const {
        if constexpr (features.bias)
            if (has_bias())
                detail::fmha::with_score_window<const bias_type, Scores, QueryDim>(
                    slice_, scores_.bias, row0, key0,
                    [&](const auto& window) { bias.pack(load_tile(window)); });
    }

    /// `apply` with a bias from `fetch`.
    template <index_t QueryDim, register_tile Tile>
    CK_TILE_DEVICE void apply(Tile& tile, index_t row0, index_t key0, Tile& derivative,
                              const Fetched<typename Tile::distribution, QueryDim>& bias) const {
        if constexpr (has_derivative) set_tile(derivative, 1.0F);
        run<QueryDim, has_derivative, derives_coarsely>(tile, row0, key0, derivative,
                                                        [&] { add(tile, bias.unpack()); });
    }

private:
    CK_TILE_DEVICE static float default_scale() {
        return 1 / sqrt(static_cast<float>(Problem::head_dim));
    }
    CK_TILE_DEVICE bool caps() const { return features.soft_cap && scores_.soft_cap > 0; }
    CK_TILE_DEVICE bool chains_coarsely() const {
        return traits_of(compiling_target).has_tanh && !features.bias && !features.alibi &&
               !has_function && caps() && scores_.soft_cap <= 128;
    }
    CK_TILE_DEVICE bool has_bias() const { return features.bias && scores_.bias.data != nullptr; }
    CK_TILE_DEVICE bool has_alibi() const {
        return features.alibi && scores_.alibi_slopes.data != nullptr;
    }

    template <index_t QueryDim, bool Derives, bool IsCoarse = false, class Tile, class AddBias>
    CK_TILE_DEVICE void run(Tile& tile, index_t row0, index_t key0, Tile& derivative,
                            [[maybe_unused]] AddBias add_its_bias) const {
        if (only_scales()) return;
        if constexpr (!has_steps) keep_branch();
        // Every kernel must round a score alike, or the backward pass could not find a huge one
        // equal to its row's maximum. So no step leaves it to the compiler whether to fuse.
        if (IsCoarse && caps() && scores_.soft_cap <= 128)
            cap_coarsely<Derives>(tile, derivative);
        else if (caps())
            cap<Derives>(tile, derivative);
        else
            tile_elementwise_inout([&](float& s) { s = rounded_product(s, scale_); }, tile);
        if constexpr (has_steps) {
            const auto thread = Tile::distribution::calculate_index();
            const index_t row = row0 + thread[QueryDim], key = key0 + thread[1 - QueryDim];
            if constexpr (has_function) call_variant<QueryDim, Derives>(tile, row, key, derivative);
            if constexpr (features.bias)
                if (has_bias()) add_its_bias();
            if constexpr (features.alibi)
                if (has_alibi()) add_alibi<QueryDim>(tile, row, key);
        }
    }

    template <bool Derives, class Tile>
    CK_TILE_DEVICE void cap(Tile& tile, Tile& derivative) const {
        const float cap = scores_.soft_cap, ratio = scale_ / cap;
        tile_elementwise_inout(
            [&](float& s, [[maybe_unused]] float& slope) {
                const float t = detail::fmha::fast_tanh(s * ratio);
                s = rounded_product(cap, t);
                if constexpr (Derives) slope *= 1 - t * t;
            },
            tile, derivative);
    }

    /// The target's own tanh, or else the far form of `fast_tanh` alone, whose error is up to 3e-7
    /// of the cap.
    template <bool Derives, class Tile>
    CK_TILE_DEVICE void cap_coarsely(Tile& tile, Tile& derivative) const {
        constexpr bool has_tanh = traits_of(compiling_target).has_tanh;
        const float cap = scores_.soft_cap, ratio = scale_ / cap * (has_tanh ? 1 : 2 * log2e_v<>);
        tile_elementwise_inout(
            [&](float& s, [[maybe_unused]] float& slope) {
                if constexpr (has_tanh) {
                    const float t = native_tanh(s * ratio);
                    s = rounded_product(cap, t);
                    if constexpr (Derives) slope *= 1 - t * t;
                } else {
                    const float logistic = fast_reciprocal(fast_exp2(s * ratio) + 1);
                    s = unpacked(__builtin_fmaf(logistic, -2 * cap, cap));
                    if constexpr (Derives)
                        slope =
                            unpacked(slope * logistic * unpacked(__builtin_fmaf(logistic, -4, 4)));
                }
            },
            tile, derivative);
    }

    template <index_t QueryDim, bool Derives, class Tile>
    CK_TILE_DEVICE void call_variant(Tile& tile, index_t row, index_t key, Tile& derivative) const {
        index_t slot = 0;
        for_each_element(tile, [&](float& s, const auto& at) {
            // Positions past the end repeat the last one, so that the variant never sees them.
            const FmhaPosition position =
                slice_.position(min(row + at[QueryDim], slice_.rows() - 1),
                                min(key + at[1 - QueryDim], slice_.keys.length - 1));
            if constexpr (Derives)
                derivative.slots[slot++] *= variant_.score_derivative(s, position);
            s = variant_.score(s, position);
        });
    }

    template <index_t QueryDim, class Tile>
    CK_TILE_DEVICE void add_bias([[maybe_unused]] Tile& tile, [[maybe_unused]] index_t row0,
                                 [[maybe_unused]] index_t key0) const {
        if constexpr (features.bias)
            detail::fmha::with_score_window<const bias_type, typename Tile::distribution, QueryDim>(
                slice_, scores_.bias, row0, key0,
                [&](const auto& window) { add(tile, load_tile(window)); });
    }

    template <class Tile, class Bias>
    CK_TILE_DEVICE static void add(Tile& tile, const Bias& bias) {
        tile_elementwise_inout([](float& s, float b) { s += b; }, tile,
                               Tile{cast_tile<float>(bias).slots});
    }

    template <index_t QueryDim, class Tile>
    CK_TILE_DEVICE void add_alibi(Tile& tile, index_t row, index_t key) const {
        const FmhaHeadValues& slopes = scores_.alibi_slopes;
        for_each_element(tile, [&](float& s, const auto& at) {
            // Rows that are queries differ by constants, which then need no conversion.
            const index_t line = PacksHeads ? row + at[QueryDim] : row;
            const index_t step = at[1 - QueryDim] - (PacksHeads ? 0 : at[QueryDim]);
            const float distance = static_cast<float>(key - slice_.query_of(line) - diagonal_) +
                                   static_cast<float>(step);
            const float slope = slopes.data[slice_.batch * slopes.batch_stride +
                                            slice_.head_of(line) * slopes.head_stride];
            s = __builtin_fmaf(-slope, __builtin_fabsf(distance), s);
        });
    }

    const FmhaScores& scores_;
    FmhaSlice<PacksHeads> slice_;
    const Variant& variant_;
    float scale_;
    index_t diagonal_;
};

} // namespace ck_tile
