// The backward pass between the matrix products: from q . k and dO . v to P and dS.
#pragma once

#include "ck_tile/ops/fmha/block/dropout.hpp"
#include "ck_tile/ops/fmha/block/mask.hpp"
#include "ck_tile/ops/fmha/block/scores.hpp"

namespace ck_tile {

/// What `BlockSoftmaxGradient` needs of each query row. A row that does not exist gets the
/// defaults.
struct SoftmaxRowTerms {
    float offset = -numeric<float>::infinity(); ///< Added to a score's exponent.
    float shift = 0;                            ///< Added to its dP.

    /// `mean` is the row's sum of dO * O, minus the gradient of its LSE.
    CK_TILE_DEVICE static SoftmaxRowTerms of(float lse, float mean, const FmhaDropout& dropout) {
        if (lse == -numeric<float>::infinity()) return {};
        return {-lse * log2e_v<>, mean * (dropout.probability - 1)};
    }

    /// Whether rounding this LSE to fp32 would show in probabilities of type `T`. Such a row needs
    /// its largest score subtracted first, and an offset that is relative to that.
    template <class T>
    CK_TILE_DEVICE static bool is_huge(float lse) {
        const float size = __builtin_fabsf(lse);
        return size > (sizeof(T) == 4 ? 32 : 1024) && size != numeric<float>::infinity();
    }
};

/// Whether no dS is larger than its dP and shift together. A variant's derivative may make it so.
template <class Problem>
inline constexpr bool has_bounded_d_s_v = !detail::fmha::has_score<typename Problem::variant_type>;

/// Recomputes the probabilities of one `FmhaSlice` and differentiates them, a tile at a time. Tiles
/// have the distribution `Scores`, with queries along `QueryDim`. For each, call `start`, `score`,
/// `exponentiate`, and then `dropped` and `differentiate`. Their results lack the factor
/// `FmhaDropout::rescale()`, and dS the softmax scale too: both belong on the finished sums.
template <class Problem, class Scores, index_t QueryDim>
class BlockSoftmaxGradient {
    using Variant = typename Problem::variant_type;
    static constexpr FmhaFeatures features = Problem::features;
    using ScoreSteps = BlockScores<Problem>;
    static constexpr index_t key_dim = 1 - QueryDim;
    static constexpr index_t rows = Scores::lengths::at(QueryDim),
                             keys = Scores::lengths::at(key_dim);

public:
    using Element = typename Problem::element_type;
    using Tile = static_distributed_tensor<float, Scores>;
    using Rows = static_distributed_tensor<float, reduced_distribution<Scores, key_dim>>;

    /// The products q . k are multiplied by `product_unit`.
    CK_TILE_DEVICE BlockSoftmaxGradient(const FmhaScores& scores, const FmhaMask& mask,
                                        const FmhaDropout& dropout, const FmhaSlice<>& slice,
                                        const Variant& variant, float product_unit = 1)
        : slice_(slice), mask_(mask, slice, variant),
          scores_(scores, mask, slice, variant, product_unit),
          dropout_(features.dropout ? dropout : FmhaDropout{}, slice.batch, slice.head) {}

    /// Moves to the tile at this corner and draws its dropout mask; see `BlockDropout::generate`.
    CK_TILE_DEVICE void start(index_t row0, index_t key0, bool hoists = true) {
        row0_ = row0;
        key0_ = key0;
        if constexpr (features.dropout) {
            // Only a kernel with other features too is likely to be called without dropout.
            DropoutBits<Scores, QueryDim> kept;
            if ((features.bias || features.alibi || features.soft_cap) && !dropout_.enabled())
                __builtin_memset(&kept, 0xff, sizeof kept);
            else
                kept = dropout_.generate<Scores, QueryDim>(row0, key0, hoists);
            kept_ = kept;
        }
    }

    /// Starts to load the bias of the tile at this corner, for `score<true>`.
    CK_TILE_DEVICE void fetch(index_t row0, index_t key0) {
        scores_.template fetch<Scores, QueryDim>(bias_, row0, key0);
    }

    /// Turns products q . k into masked scores. It includes `subtract_references`, which then costs
    /// ordinary rows no branch of its own.
    template <bool IsFetched = false, class HugeRows = std::nullptr_t>
    CK_TILE_DEVICE void score(Tile& tile, const HugeRows& huge_rows = {}) {
        const bool is_huge = exist(huge_rows);
        if constexpr (ScoreSteps::has_steps) {
            Tile derivative;
            if constexpr (IsFetched && features.bias)
                scores_.template apply<QueryDim>(tile, row0_, key0_, derivative, bias_);
            else
                scores_.template apply<QueryDim>(tile, row0_, key0_, derivative);
            if constexpr (ScoreSteps::has_derivative) derivative_ = derivative;
        }
        finish_scores(tile, is_huge, huge_rows);
    }

    /// Whether a schedule that has dO . v early may use the next three calls in place of `score`
    /// and `differentiate`. They keep no tile of the scores' slopes, and the first needs no dO . v.
    static constexpr bool can_fold_slopes =
        features.soft_cap && !features.bias && !features.dropout;

    CK_TILE_DEVICE void begin_folding(Tile& tile) const { scores_.begin_chain(tile); }
    template <class HugeRows>
    CK_TILE_DEVICE void score_and_fold(Tile& tile, Tile& d_p, const Rows& shifts,
                                       const HugeRows& huge_rows) const {
        tile_elementwise_inout([](float& x, float shift) { x += shift; }, d_p, shifted(shifts));
        scores_.template finish_chain<QueryDim>(tile, row0_, key0_, d_p);
        finish_scores(tile, exist(huge_rows), huge_rows);
    }
    CK_TILE_DEVICE static auto differentiate_folded(Tile d_p, const Tile& probabilities) {
        tile_elementwise_inout([](float& x, float p) { x *= p; }, d_p, probabilities);
        return rounded(d_p, 1);
    }

    /// Those of a schedule's `unmasked` tiles for which `score` has nothing to do.
    template <class HugeRows>
    CK_TILE_DEVICE FmhaBlocks plain_tiles(FmhaBlocks unmasked, const HugeRows& huge_rows) const {
        const bool are_plain = !ScoreSteps::has_steps && scores_.only_scales() &&
                               !huge_rows.exist() && unmasked.size() > 0;
        return are_plain ? unmasked : FmhaBlocks{0, 0};
    }

    /// Subtracts from each row's scores its reference, if `huge_rows`, an `FmhaHugeRows`, has any.
    template <class HugeRows>
    CK_TILE_DEVICE void subtract_references(Tile& tile, const HugeRows& huge_rows) const {
        // Without `opaque`, the loop around this would keep the addresses in registers.
        huge_rows.with_references(
            opaque(slice_), row0_, [&](const float* stored) __attribute__((always_inline)) {
                const index_t first = opaque(row0_) + Rows::distribution::calculate_index()[0];
                Rows references;
                for_each_element(references, [&](float& reference, const auto& at) {
                    // A block that holds queries may reach past the last record.
                    reference = stored[QueryDim == 0 ? min(first + at[0], slice_.rows() - 1)
                                                     : first + at[0]];
                });
                tile_elementwise_inout([](float& s, float reference) { s = opaque(s - reference); },
                                       tile, broadcast_tile<key_dim>(references, tile));
            });
    }

    /// After `score`, an element times this is the score.
    CK_TILE_DEVICE float unit() const { return scores_.unit(); }

    /// Turns scores into probabilities.
    CK_TILE_DEVICE void exponentiate(Tile& tile, const Rows& offsets) const {
        const float to_base2 = unit() * log2e_v<>;
        tile_elementwise_inout(
            [&](float& s, float offset) { s = fast_exp2(__builtin_fmaf(s, to_base2, offset)); },
            tile, broadcast_tile<key_dim>(offsets, tile));
    }

    /// Clears the elements that dropout took.
    CK_TILE_DEVICE void drop([[maybe_unused]] Tile& tile) const {
        if constexpr (features.dropout) kept_.apply(tile);
    }

    /// For one slot of a tile: `value` unless dropout took it, and the derivative of its score.
    CK_TILE_DEVICE float kept_or([[maybe_unused]] index_t slot, float value,
                                 [[maybe_unused]] float instead) const {
        if constexpr (features.dropout) value = kept_.keeps(slot) ? value : instead;
        return value;
    }
    CK_TILE_DEVICE float slope(index_t slot) const {
        return ScoreSteps::has_derivative ? Tile{derivative_}.slots[slot] : 1;
    }

    /// The probabilities that multiplied V, times `gain`.
    CK_TILE_DEVICE auto dropped(Tile probabilities, float gain = 1) const {
        drop(probabilities);
        return rounded(probabilities, gain);
    }

    /// Adding dO . v to this tile, instead of to zeros, makes the shift free.
    CK_TILE_DEVICE static Tile shifted(const Rows& shifts) {
        return broadcast_tile<key_dim>(shifts, Tile{});
    }

    /// dS times `gain`, given dO . v, which may have been added to `shifted(shifts)`. The gradient
    /// of the bias is written on the way, if it is wanted.
    template <bool IsShifted = false>
    CK_TILE_DEVICE auto differentiate(Tile d_p, const Tile& probabilities, const Rows& shifts,
                                      const FmhaOutput& d_bias = {}, float gain = 1) const {
        if constexpr (features.dropout) kept_.apply(d_p, IsShifted ? shifted(shifts) : Tile{});
        if constexpr (!IsShifted)
            tile_elementwise_inout([](float& x, float shift) { x += shift; }, d_p, shifted(shifts));
        tile_elementwise_inout([](float& x, float p) { x *= p; }, d_p, probabilities);
        if constexpr (features.bias)
            if (d_bias.data != nullptr) store_d_bias(d_bias, d_p);
        if constexpr (ScoreSteps::has_derivative)
            tile_elementwise_inout([](float& x, float slope) { x *= slope; }, d_p,
                                   Tile{derivative_});
        return rounded(d_p, gain);
    }

    /// Writes zeros to the gradient of the bias, for the tiles that a schedule skips: those outside
    /// `steps`, and the holes within them. The steps run along the tiles' dimension `Along`,
    /// and `fixed` is their first key, or row, in the other.
    template <index_t Along = QueryDim>
    CK_TILE_DEVICE void clear_skipped(FmhaBlocks steps, index_t fixed, const FmhaOutput& d_bias) {
        if constexpr (features.bias) {
            if (d_bias.data == nullptr) return;
            constexpr bool by_rows = Along == QueryDim;
            constexpr index_t stride = Scores::lengths::at(Along);
            row0_ = key0_ = fixed;
            index_t& at = by_rows ? row0_ : key0_;
            for (at = 0; at < (by_rows ? slice_.rows() : slice_.keys.length); at += stride)
                if (at < steps.first * stride || at >= steps.end * stride ||
                    mask_.template first_seen<by_rows ? 0 : 1, stride>(
                        {at / stride, at / stride + 1}, fixed, by_rows ? keys : rows) !=
                        at / stride)
                    store_d_bias(d_bias, Tile{});
        }
    }

private:
    CK_TILE_DEVICE static bool exist(std::nullptr_t /*huge_rows*/) { return false; }
    CK_TILE_DEVICE static bool exist(const auto& huge_rows) { return huge_rows.exist(); }

    template <class HugeRows>
    CK_TILE_DEVICE void finish_scores(Tile& tile, bool is_huge,
                                      [[maybe_unused]] const HugeRows& huge_rows) const {
        const bool is_rare = is_huge | (!ScoreSteps::has_steps && !scores_.only_scales());
        if (__builtin_expect(!(is_rare | mask_.is_edge(row0_, rows, key0_, keys)), 1)) return;
        if constexpr (!ScoreSteps::has_steps) scores_.template apply<QueryDim>(tile, row0_, key0_);
        mask_.template apply<QueryDim>(tile, row0_, key0_);
        if constexpr (!std::is_null_pointer_v<HugeRows>)
            if (is_huge) subtract_references(tile, huge_rows);
    }

    CK_TILE_DEVICE static auto rounded(Tile tile, float gain) {
        tile_elementwise_inout([&](float& x) { x *= gain; }, tile);
        return cast_tile<Element, value_range::moderate>(tile);
    }

    CK_TILE_DEVICE void store_d_bias(const FmhaOutput& d_bias, Tile tile) const {
        const float rescale = dropout_.rescale();
        tile_elementwise_inout([&](float& x) { x *= rescale; }, tile);
        const auto stored = cast_tile<Element>(tile);
        detail::fmha::with_score_window<Element, Scores, QueryDim>(
            slice_, d_bias, row0_, key0_, [&](const auto& window) {
                if constexpr (QueryDim == 0)
                    store_tile(window, stored);
                else
                    store_tile(window, transposed(stored));
            });
    }

    FmhaSlice<> slice_;
    BlockMask<Variant> mask_;
    ScoreSteps scores_;
    BlockDropout dropout_;

    index_t row0_ = 0, key0_ = 0;
    DropoutBits<Scores, QueryDim> kept_;
    Tile derivative_;
    typename ScoreSteps::template Fetched<Scores, QueryDim> bias_;
};

} // namespace ck_tile
