// Which scores are hidden: by the ends of the sequence, by a causal mask or window, or by a
// variant.
#pragma once

#include "ck_tile/core/arch/sync.hpp"
#include "ck_tile/core/tensor/elementwise.hpp"
#include "ck_tile/ops/fmha/block/listed_blocks.hpp"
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

    /// Blocks of `Keys` keys of which rows [row0, row0 + rows) see everything, unless `hides`.
    template <index_t Keys>
    CK_TILE_DEVICE FmhaBlocks unmasked_blocks(index_t row0, index_t rows) const {
        if (masks_seen_tiles()) return {0, 0};
        return {(first_shared_key(row0, rows) + Keys - 1) / Keys,
                (last_shared_key(row0) + 1) / Keys};
    }

    /// Blocks of `Rows` rows that see all of keys [key0, key0 + keys), unless `hides`. There may be
    /// none.
    template <index_t Rows>
        requires(!PacksHeads)
    CK_TILE_DEVICE FmhaBlocks unmasked_row_blocks(index_t key0, index_t keys) const {
        if (masks_seen_tiles() || key0 + keys > slice_.keys.length) return {0, 0};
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

    /// The first of some blocks of `Length` rows (`Along` is 0) or keys (1) that the variant does
    /// not hide from the `count` keys or rows from `fixed` on. If it hides all, this is the later
    /// of their `first` and `end`.
    template <index_t Along, index_t Length>
    CK_TILE_DEVICE index_t first_seen(FmhaBlocks among, [[maybe_unused]] index_t fixed,
                                      [[maybe_unused]] index_t count) const {
        if constexpr (is_listed) {
            if (among.first >= among.end) return among.first;
            const std::uint32_t found = variant_.template first_visible<Along>(
                cursor_, slice_.batch, slice_.head, fixed, among.first * Length);
            const index_t length = Along == 0 ? slice_.rows() : slice_.keys.length;
            return found >= std::uint32_t(length) ? among.end
                                                  : min<index_t>(found / Length, among.end);
        } else if constexpr (has_holes) {
            // The run that is asked about doubles while it is hidden, and halves once it is not. A
            // gap of n blocks then takes about 2 log n questions, if the variant can answer them.
            bool grows = true;
            CK_TILE_NO_UNROLL
            for (index_t run = 1; among.first < among.end;) {
                run = min(run, among.size());
                const index_t at = among.first * Length, length = run * Length;
                const bool is_hidden =
                    Along == 0 ? hides(at, length, fixed, count) : hides(fixed, count, at, length);
                if (!is_hidden && run == 1) break;
                among.first += is_hidden ? run : 0;
                grows = is_hidden && (grows || run == 1);
                run = grows ? 2 * run : max(run / 2, 1);
            }
        }
        return among.first;
    }

    /// The same after a `block` that is seen, or lies at or past `end`.
    template <index_t Along, index_t Length>
    CK_TILE_DEVICE index_t next_seen(index_t block, index_t end, index_t fixed,
                                     index_t count) const {
        if constexpr (is_listed && Length < FmhaBlockLists::tile)
            if (!variant_.template starts_cell<Along>((block + 1) * Length)) return block + 1;
        return first_seen<Along, Length>({block + 1, end}, fixed, count);
    }

    /// Whether the variant hides all of a tile whose corner is inside the sequence.
    CK_TILE_DEVICE bool hides(index_t row0, index_t rows, index_t key0, index_t keys) const {
        return has_holes && variant_sees(row0, rows, key0, keys) == fmha_visibility::none;
    }

    /// Whether a tile that is visited may have hidden scores. Unless `InBatches`, `apply` asks too.
    CK_TILE_DEVICE bool is_edge(index_t row0, index_t rows, index_t key0, index_t keys) const {
        // One comparison, where the rows stay the same.
        const index_t first = first_shared_key(row0, rows);
        const std::uint32_t inner = max(last_shared_key(row0) - keys + 2 - first, 0);
        const bool is_outside = static_cast<std::uint32_t>(key0 - first) >= inner;
        // A branch here would part the product before it from its LDS reads.
        if constexpr (is_listed)
            return is_outside | masks_seen_tiles();
        else
            return is_outside || (masks_seen_tiles() &&
                                  variant_sees(row0, rows, key0, keys) != fmha_visibility::all);
    }

    /// Sets the hidden scores of a tile to `hidden`. Its dimension `QueryDim` runs along the rows
    /// from `row0`, and the other along the keys from `key0`. `InBatches` is for a tile that
    /// is likely to be an edge. For a few scalar registers it halves the time on CDNA, where a
    /// select must idle if it follows its comparison.
    template <index_t QueryDim = 0, bool InBatches = false, register_tile Tile>
    CK_TILE_DEVICE void apply(Tile& scores, index_t row0, index_t key0,
                              float hidden = -numeric<float>::infinity()) const {
        using distribution = typename Tile::distribution;
        constexpr index_t key_dim = 1 - QueryDim;
        constexpr index_t rows = distribution::lengths::at(QueryDim);
        constexpr index_t keys = distribution::lengths::at(key_dim);
        if (!InBatches && __builtin_expect(!is_edge(row0, rows, key0, keys), 1)) return;

        // Each test compares a constant with a bound that is computed once for a line of scores:
        // for each row, or for each key if a thread has fewer of those.
        constexpr bool by_row = PacksHeads || distribution::map().slots.along(QueryDim).size() <=
                                                  distribution::map().slots.along(key_dim).size();
        const auto thread = distribution::calculate_index();
        // Without `opaque`, the loop around would hold these in registers for the rare edge.
        const index_t row = opaque(row0 + thread[QueryDim]), key = opaque(key0 + thread[key_dim]);
        const auto hide_if = [&](auto is_hidden) {
            keep_branch();
            if constexpr (InBatches) {
                constexpr index_t batch = 4;
                static_assert(Tile::slot_count % batch == 0);
                // For a constant, clang would turn each comparison round and move it to its select.
                const float instead = opaque(hidden);
                bool hides[batch];
                index_t slot = 0;
                for_each_element(scores, [&](const float&, const auto& at) {
                    hides[slot % batch] = is_hidden(at[QueryDim], at[key_dim]);
                    if (++slot % batch != 0) return;
                    schedule_barrier();
                    CK_TILE_UNROLL
                    for (index_t i = 0; i < batch; ++i)
                        scores.slots[slot - batch + i] =
                            hides[i] ? instead : scores.slots[slot - batch + i];
                });
            } else {
                for_each_element(scores, [&](float& score, const auto& at) {
                    score = is_hidden(at[QueryDim], at[key_dim]) ? hidden : score;
                });
            }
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
        if constexpr (is_listed) {
            if (!masks_seen_tiles() || !slice_.contains(0, 0)) return;
            // The scores of a granule have one answer, so a lane makes only a few look-ups.
            constexpr index_t whole = -FmhaBlockLists::granule;
            hide_if([&](index_t i, index_t j) {
                return !variant_.is_visible(
                    slice_.position(min((row & whole) + (i & whole), slice_.rows() - 1),
                                    min((key & whole) + (j & whole), slice_.keys.length - 1)));
            });
        } else if constexpr (detail::fmha::has_mask<Variant>) {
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
    static constexpr bool is_listed = std::is_same_v<Variant, FmhaListedBlocks>;
    static_assert(!is_listed || !PacksHeads, "ck_tile: heads with lists of blocks are not packed");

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

    /// Whether the variant may hide a part of a tile.
    CK_TILE_DEVICE bool masks_seen_tiles() const {
        if constexpr (is_listed)
            return !variant_.holds_tiles();
        else
            return detail::fmha::has_mask<Variant>;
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
    struct no_cursor {};
    [[no_unique_address]] mutable std::conditional_t<is_listed, FmhaListedBlocks::Cursor, no_cursor>
        cursor_;
    index_t least_, most_; ///< A score is visible if `key - query` is between these.
};

/// The steps of a block that holds `Count` keys (`Along` is 0) or rows (1) from `fixed` on: the
/// blocks of `Length` rows or keys that see them. Go from `first` to `end` by `next_block`.
template <class Variant, index_t Along, index_t Length, index_t Count>
struct FmhaSeenBlocks : FmhaBlocks {
    static constexpr bool has_holes = BlockMask<Variant>::has_holes;

    CK_TILE_DEVICE FmhaSeenBlocks(const BlockMask<Variant>& mask, index_t fixed)
        : FmhaBlocks(Along == 0 ? mask.template row_blocks<Length>(fixed, Count)
                                : mask.template key_blocks<Length>(fixed, Count)),
          mask_(mask), fixed_(fixed) {
        first = mask.template first_seen<Along, Length>(*this, fixed, Count);
    }

    CK_TILE_DEVICE index_t next_block(index_t block) const {
        return mask_.template next_seen<Along, Length>(block, end, fixed_, Count);
    }

private:
    BlockMask<Variant> mask_;
    index_t fixed_;
};

} // namespace ck_tile
