// What a forward kernel is given, and how that is cut into items of work. No schedule is implied.
#pragma once

#include "ck_tile/core/pipeline/work/ragged_work.hpp"
#include "ck_tile/core/pipeline/work/tile_order.hpp"
#include "ck_tile/ops/fmha/block/mask.hpp"
#include "ck_tile/ops/fmha/block/merge.hpp"
#include "ck_tile/ops/fmha/forward/even_order.hpp"

namespace ck_tile {

/// The type in which O is stored.
enum class fmha_output { input_type, bf16, fp32 };

/// Where the results of a call go.
struct FmhaFwdResults {
    FmhaOutput o;
    fmha_output type;
    FmhaHeadValues scale; ///< O is divided by it.
    FmhaRowValues<float> lse;
};

/// The fp32 results of each part of the keys. A sequence's rows lie as [split, head, query].
struct FmhaFwdPartials {
    float* o;
    SoftmaxDenominator* denominators;

    /// A sequence's first row if all sequences are split alike. Otherwise their list tells.
    CK_TILE_DEVICE static long_index_t first_row(const FmhaShape& shape,
                                                 const FmhaSequence& queries, index_t splits) {
        return (long_index_t{queries.batch} * shape.seqlen_q + queries.first_row) * shape.heads *
               splits;
    }
};

/// The order of the work.
struct FmhaFwdOrder {
    /// It has a row for each batch, head or packed group of heads, and split. The columns are the
    /// tiles of queries from last to first, because a causal mask leaves the last the most keys.
    grouped_order tiles;
    fast_divisor packed_heads; ///< Heads in one matrix.
    index_t splits;
    /// If this exists, it gives each sequence such an order and `splits` of its own instead.
    ragged_work list;
    /// Sequences with fewer or more queries than these are left to another kernel.
    index_t least_queries, most_queries;
    /// Whether that kernel is the one before, whose end this one then need not wait for.
    bool is_second;
    index_t cached_keys; ///< How many keys and values of one head the L2 cache can keep.
    index_t chiplets;

    CK_TILE_HOST_DEVICE constexpr index_t size() const { return tiles.size(); }

    /// The tiles of `rows` such rows, of which each `per_head` share their `keys`. A group is as
    /// many as keep theirs in the cache, and a multiple of the chiplets keeps each row on one.
    CK_TILE_HOST_DEVICE constexpr grouped_order group(std::uint32_t rows, std::uint32_t per_head,
                                                      std::uint32_t keys, index_t columns) const {
        const std::uint32_t heads = max(cached_keys / max(keys, 1U), 1U);
        const auto group_rows =
            static_cast<std::uint32_t>(min<std::uint64_t>(std::uint64_t{heads} * per_head, rows));
        return {
            static_cast<index_t>(rows), columns,
            static_cast<index_t>(min<std::uint32_t>(
                integer_least_multiple(group_rows, static_cast<std::uint32_t>(chiplets)), rows))};
    }
};

/// The arguments of a forward kernel. See `FmhaFwdArgs`.
template <class Variant>
struct FmhaFwdParams {
    FmhaShape shape;
    FmhaFwdOrder order;
    FmhaInput q, k, v;
    FmhaMask mask;
    FmhaLengths queries, keys;
    FmhaKvCache cache;
    FmhaScores scores;
    FmhaDropout dropout;
    FmhaScales scales;
    FmhaFwdResults results;
    FmhaFwdPartials partials; ///< Written instead of `results` if the keys are split.
    Variant variant;
};

/// One item of work as plain numbers, which a warp can hand to others.
template <bool PacksHeads = false>
struct FmhaFwdItem {
    FmhaSlice<PacksHeads> slice;
    index_t row0;
    index_t split;
    /// The sequence's place among the partial results by its list, or 0 without a list. It is -1
    /// if the keys are not split.
    index_t first_partial;
    /// May be empty, and the rows must still be written. Walk it with `next_block`.
    FmhaBlocks blocks;
};

/// `TileQ` rows of a matrix against a range of its blocks of `TileK` keys.
template <class Variant, index_t TileQ, index_t TileK, bool PacksHeads = false>
struct FmhaFwdWork : FmhaFwdItem<PacksHeads> {
    using Item = FmhaFwdItem<PacksHeads>;
    using Item::blocks, Item::row0, Item::slice, Item::split;
    using mask_type = BlockMask<Variant, PacksHeads>;
    static constexpr bool packs_heads = PacksHeads;

    mask_type mask;

    CK_TILE_DEVICE FmhaFwdWork(const FmhaFwdParams<Variant>& params, const Item& item)
        : Item(with_packed_heads(item, params.order)), mask(params.mask, slice, params.variant) {}

    /// The item at `position` of the launch. All lanes of a warp call this together. With
    /// `ByLane`, and neither a list nor holes in the mask, each may ask for another position.
    template <bool ByLane = false>
    CK_TILE_DEVICE static FmhaFwdWork locate(const FmhaFwdParams<Variant>& params,
                                             index_t position) {
        const FmhaFwdOrder& order = params.order;
        const std::uint32_t packed = PacksHeads ? index_t{order.packed_heads} : 1;
        ragged_item found{0, position, order.splits};
        tile_index tile{};
        if (order.list.exists()) {
            found = order.list[position];
            if (found.sequence < 0) return {params, Item{}};
        }
        const std::uint32_t splits = found.pieces, rows = params.shape.heads / packed * splits;
        if (!order.list.exists()) {
            tile = order.tiles[position];
            found.sequence = static_cast<index_t>(tile.m / rows);
            tile = {static_cast<index_t>(tile.m % rows), order.tiles.tiles_n - 1 - tile.n};
        }

        auto slice = FmhaSlice<PacksHeads>::locate(params.shape, params.queries, params.keys,
                                                   found.sequence, 0, params.cache);
        if constexpr (!ByLane) {
            slice.queries = warp_uniform(slice.queries);
            slice.keys = warp_uniform(slice.keys);
        }
        slice.packed_heads = order.packed_heads;
        const std::uint32_t group = params.shape.group_size();
        if (order.list.exists()) {
            const index_t tiles = integer_divide_ceil(slice.rows(), TileQ);
            // Most sequences are one group, and are spared its divisions. The others are mirrored,
            // as a last group that is not full has too few short tiles to level its long ones.
            if (tiles == 1)
                tile = {found.number, 0};
            else if (long_index_t{slice.keys.length} * params.shape.heads_k <= order.cached_keys)
                tile = {static_cast<index_t>(found.number % rows),
                        tiles - 1 - static_cast<index_t>(found.number / rows)};
            else
                tile = order.group(rows, group / packed * splits, slice.keys.length,
                                   tiles)[rows * tiles - 1 - found.number];
        } else if (slice.queries.length < order.least_queries ||
                   slice.queries.length > order.most_queries) {
            slice.queries.length = 0;
        }
        slice.head = static_cast<index_t>(tile.m / splits * packed);
        slice.head_k = static_cast<index_t>(slice.head / group);

        FmhaFwdWork work(params, {slice, tile.n * TileQ, static_cast<index_t>(tile.m % splits),
                                  splits > 1 ? found.first_partial : -1});
        FmhaBlocks& blocks = work.blocks = work.mask.template key_blocks<TileK>(work.row0, TileQ);
        if (splits > 1) {
            const std::uint32_t count = blocks.size();
            blocks = {blocks.first + static_cast<index_t>(count * work.split / splits),
                      blocks.first + static_cast<index_t>(count * (work.split + 1) / splits)};
        }
        blocks.first = work.mask.template first_seen<1, TileK>(blocks, work.row0, TileQ);
        return work;
    }

    /// The same item, if `even` exists.
    CK_TILE_DEVICE static FmhaFwdWork locate(const FmhaFwdParams<Variant>& params,
                                             const FmhaFwdEvenOrder& even, index_t position)
        requires(!PacksHeads && !mask_type::has_holes)
    {
        const FmhaShape& shape = params.shape;
        const auto [batch, head, head_k, tile] = even[position];
        __builtin_assume(tile * TileQ < shape.seqlen_q);
        const FmhaSequence queries{batch, 0, shape.seqlen_q}, keys{batch, 0, shape.seqlen_k};
        FmhaFwdWork work(params, {{batch, head, head_k, 1, queries, keys}, tile * TileQ, 0, -1});
        work.blocks = work.mask.template key_blocks<TileK>(work.row0, TileQ);
        return work;
    }

    /// False past the end of a list, or of a sequence that is shorter than the longest: nothing is
    /// to be done.
    CK_TILE_DEVICE bool has_rows() const { return row0 < slice.rows(); }

    /// Whether the results go to the two tensors below, and not to the call's own.
    CK_TILE_DEVICE bool is_split() const { return this->first_partial >= 0; }
    CK_TILE_DEVICE FmhaOutput partial_o(const FmhaFwdParams<Variant>& params) const {
        const long_index_t columns = params.shape.head_dim_v;
        return {params.partials.o + partial_origin(params) * columns,
                {0, slice.queries.length * columns, columns}};
    }
    CK_TILE_DEVICE FmhaRowValues<SoftmaxDenominator>
    partial_denominators(const FmhaFwdParams<Variant>& params) const {
        return {params.partials.denominators + partial_origin(params), 0, slice.queries.length};
    }
    /// The partial row from which the slice, which adds its own first row, counts.
    CK_TILE_DEVICE long_index_t partial_origin(const FmhaFwdParams<Variant>& params) const {
        const FmhaSequence& queries = slice.queries;
        const long_index_t first =
            params.order.list.exists()
                ? this->first_partial
                : FmhaFwdPartials::first_row(params.shape, queries, params.order.splits);
        return first + long_index_t{split} * params.shape.heads * queries.length -
               queries.first_row;
    }

    /// The first block after `block` that the variant does not hide, or at least `blocks.end`.
    CK_TILE_DEVICE index_t next_block(index_t block) const {
        return mask.template next_seen<1, TileK>(block, blocks.end, row0, TileQ);
    }

    /// The first key of the block that follows the one at `key0`, or at least `key_end()`.
    CK_TILE_DEVICE index_t next_key(index_t key0) const {
        return mask_type::has_holes ? next_block(key0 / TileK) * TileK : key0 + TileK;
    }

    /// No key from here on is needed.
    CK_TILE_DEVICE index_t key_end() const { return min(blocks.end * TileK, mask.seen_keys().end); }

    /// The keys of `blocks` that some query of the sequence sees.
    CK_TILE_DEVICE FmhaBlocks keys() const {
        return {max(blocks.first * TileK, mask.seen_keys().first), key_end()};
    }

private:
    /// Read from the kernel's arguments, the number takes no register.
    CK_TILE_DEVICE static Item with_packed_heads(Item item, const FmhaFwdOrder& order) {
        item.slice.packed_heads = order.packed_heads;
        return item;
    }
};

} // namespace ck_tile
