// Which scores are hidden: by the ends of the sequence, by a causal mask or window, or by a
// variant.
#pragma once

#include "ck_tile/core/arch/sync.hpp"
#include "ck_tile/core/tensor/elementwise.hpp"
#include "ck_tile/ops/fmha/block/variant.hpp"
#include "ck_tile/ops/fmha/problem.hpp"

namespace ck_tile {

/// The blocks numbered [first, end).
struct FmhaBlocks {
    index_t first;
    index_t end;

    CK_TILE_HOST_DEVICE constexpr index_t size() const { return end - first; }
    /// In one comparison. `end` must not be less than `first`.
    CK_TILE_HOST_DEVICE constexpr bool contains(index_t block) const {
        return static_cast<std::uint32_t>(block - first) < static_cast<std::uint32_t>(size());
    }
};

/// The mask of one `FmhaSlice`. Keys past the end of the sequence are hidden. Rows past its end may
/// or may not be.
template <class Variant = FmhaStandardVariant, bool PacksHeads = false>
class BlockMask {
public:
    /// Whether `hides` can be true inside the ranges that `key_blocks` and `row_blocks` give.
    static constexpr bool has_holes = detail::fmha::has_regions<Variant>;

    CK_TILE_DEVICE BlockMask(const FmhaMask& mask, const FmhaSlice<PacksHeads>& slice,
                             const Variant& variant)
        : slice_(slice), variant_(variant) {
        const index_t diagonal = mask.diagonal(slice.queries.length, slice.keys.length);
        least_ = mask.left < 0 ? -open : diagonal - mask.left;
        most_ = mask.right < 0 ? open : diagonal + mask.right;
    }

    /// The blocks of `Keys` keys that rows [row0, row0 + rows) can see.
    template <index_t Keys>
    CK_TILE_DEVICE FmhaBlocks key_blocks(index_t row0, index_t rows) const {
        if (row0 >= slice_.rows()) return {0, 0};
        return blocks<Keys>(slice_.query_of(row0) + least_, last_query(row0, rows) + most_,
                            slice_.keys.length);
    }

    /// The keys that the mask lets some row see. The others may hold anything, NaN included.
    CK_TILE_DEVICE FmhaBlocks seen_keys() const { return key_blocks<1>(0, slice_.rows()); }

    /// Blocks of `Keys` keys of which rows [row0, row0 + rows) see everything.
    template <index_t Keys>
    CK_TILE_DEVICE FmhaBlocks unmasked_blocks(index_t row0, index_t rows) const {
        if constexpr (detail::fmha::has_mask<Variant>) return {0, 0};
        return {(first_shared_key(row0, rows) + Keys - 1) / Keys,
                (last_shared_key(row0) + 1) / Keys};
    }

    /// Blocks of `Rows` rows that see all of keys [key0, key0 + keys). There may be none.
    template <index_t Rows>
        requires(!PacksHeads)
    CK_TILE_DEVICE FmhaBlocks unmasked_row_blocks(index_t key0, index_t keys) const {
        if (detail::fmha::has_mask<Variant> || key0 + keys > slice_.keys.length) return {0, 0};
        const index_t first = (max(key0 + keys - 1 - most_, 0) + Rows - 1) / Rows;
        return {first, max(first, min(key0 - least_ + 1, slice_.rows()) / Rows)};
    }

    /// The blocks of `Rows` rows that can see keys [key0, key0 + keys).
    template <index_t Rows>
        requires(!PacksHeads)
    CK_TILE_DEVICE FmhaBlocks row_blocks(index_t key0, index_t keys) const {
        if (key0 >= slice_.keys.length) return {0, 0};
        return blocks<Rows>(key0 - most_, last_key(key0, keys) - least_, slice_.rows());
    }

    /// Whether the variant hides all of a tile whose corner is inside the sequence.
    CK_TILE_DEVICE bool hides(index_t row0, index_t rows, index_t key0, index_t keys) const {
        return has_holes && variant_sees(row0, rows, key0, keys) == fmha_visibility::none;
    }

    /// Whether a tile may have hidden scores. `apply` makes this test itself.
    CK_TILE_DEVICE bool is_edge(index_t row0, index_t rows, index_t key0, index_t keys) const {
        // One comparison, where the rows stay the same.
        const index_t first = first_shared_key(row0, rows);
        const std::uint32_t inner = max(last_shared_key(row0) - keys + 2 - first, 0);
        return static_cast<std::uint32_t>(key0 - first) >= inner ||
               variant_sees(row0, rows, key0, keys) != fmha_visibility::all;
    }

    /// Sets the hidden scores of a tile to `hidden`. Its dimension `QueryDim` runs along the rows
    /// from `row0`, and the other along the keys from `key0`.
    template <index_t QueryDim = 0, register_tile Tile>
    CK_TILE_DEVICE void apply(Tile& scores, index_t row0, index_t key0,
                              float hidden = -numeric<float>::infinity()) const {
        using distribution = typename Tile::distribution;
        constexpr index_t key_dim = 1 - QueryDim;
        constexpr index_t rows = distribution::lengths::at(QueryDim);
        constexpr index_t keys = distribution::lengths::at(key_dim);
        if (__builtin_expect(!is_edge(row0, rows, key0, keys), 1)) return;

        // Each test compares a constant with a bound that is computed once for a line of scores:
        // for each row, or for each key if a thread has fewer of those.
        constexpr bool by_row = PacksHeads || distribution::map().slots.along(QueryDim).size() <=
                                                  distribution::map().slots.along(key_dim).size();
        const auto thread = distribution::calculate_index();
        // Without `opaque`, the loop around would hold these in registers for the rare edge.
        const index_t row = opaque(row0 + thread[QueryDim]), key = opaque(key0 + thread[key_dim]);
        const auto hide_if = [&](auto is_hidden) {
            keep_branch();
            for_each_element(scores, [&](float& score, const auto& at) {
                score = is_hidden(at[QueryDim], at[key_dim]) ? hidden : score;
            });
        };
        if (key0 + keys - 1 > last_shared_key(row0)) {
            hide_if([&](index_t i, index_t j) {
                if constexpr (by_row)
                    return j > min(slice_.query_of(row + i) + most_, slice_.keys.length - 1) - key;
                else
                    return i < (key + j < slice_.keys.length ? key + j - most_ - row : open);
            });
        }
        if (key0 < first_shared_key(row0, rows)) {
            hide_if([&](index_t i, index_t j) {
                if constexpr (by_row)
                    return j < slice_.query_of(row + i) + least_ - key;
                else
                    return i > key + j - least_ - row;
            });
        }
        if constexpr (detail::fmha::has_mask<Variant>) {
            if (variant_sees(row0, rows, key0, keys) == fmha_visibility::all) return;
            hide_if([&](index_t i, index_t j) {
                return !slice_.contains(row + i, key + j) ||
                       !variant_.is_visible(slice_.position(row + i, key + j));
            });
        }
    }

private:
    /// Further than any two positions are apart.
    static constexpr index_t open = 1 << 30;

    template <index_t Length>
    CK_TILE_DEVICE static FmhaBlocks blocks(index_t first, index_t last, index_t count) {
        first = max(first, 0);
        last = min(last, count - 1);
        return first > last ? FmhaBlocks{0, 0} : FmhaBlocks{first / Length, last / Length + 1};
    }

    CK_TILE_DEVICE index_t last_query(index_t row0, index_t rows) const {
        return min(slice_.query_of(row0 + rows - 1), slice_.queries.length - 1);
    }
    CK_TILE_DEVICE index_t last_key(index_t key0, index_t keys) const {
        return min(key0 + keys, slice_.keys.length) - 1;
    }
    /// The first and last key that every row of a tile sees.
    CK_TILE_DEVICE index_t first_shared_key(index_t row0, index_t rows) const {
        return last_query(row0, rows) + least_;
    }
    CK_TILE_DEVICE index_t last_shared_key(index_t row0) const {
        return min(slice_.query_of(row0) + most_, slice_.keys.length - 1);
    }

    CK_TILE_DEVICE fmha_visibility variant_sees(index_t row0, index_t rows, index_t key0,
                                                index_t keys) const {
        if constexpr (has_holes) {
            if (!slice_.contains(row0, key0)) return fmha_visibility::none;
            FmhaRegion region{slice_.batch,           slice_.head, slice_.query_of(row0),
                              last_query(row0, rows), key0,        last_key(key0, keys)};
            const fmha_visibility first = variant_.visibility(region);
            while (++region.head < slice_.head + slice_.heads())
                if (variant_.visibility(region) != first) return fmha_visibility::some;
            return first;
        } else {
            return detail::fmha::has_mask<Variant> ? fmha_visibility::some : fmha_visibility::all;
        }
    }

    FmhaSlice<PacksHeads> slice_;
    const Variant& variant_;
    index_t least_, most_; ///< A score is visible if `key - query` is between these.
};

} // namespace ck_tile
