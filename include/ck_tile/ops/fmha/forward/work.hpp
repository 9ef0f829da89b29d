// What a forward kernel is given, and how that is cut into items of work. No schedule is implied.
#pragma once

#include "ck_tile/core/pipeline/work/tile_order.hpp"
#include "ck_tile/ops/fmha/block/mask.hpp"
#include "ck_tile/ops/fmha/block/merge.hpp"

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

/// The fp32 results of each part of the keys, one whole tensor after another.
struct FmhaFwdPartials {
    FmhaOutput o;
    FmhaRowValues<SoftmaxDenominator> denominators;
    long_index_t rows; ///< In one part, over all batches and heads.
};

/// The order of the work.
struct FmhaFwdOrder {
    /// It has a row for each batch, head or packed group of heads, and split. A group is as many as
    /// can keep their keys in the L2 cache. The columns are the tiles of queries from last to
    /// first, because a causal mask leaves the last the most keys.
    grouped_order tiles;
    index_t packed_heads; ///< Heads in one matrix.
    index_t splits;

    CK_TILE_HOST_DEVICE constexpr index_t size() const { return tiles.size(); }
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

/// One item of work: `TileQ` rows of a matrix against a range of its blocks of `TileK` keys.
template <class Variant, index_t TileQ, index_t TileK, bool PacksHeads = false>
struct FmhaFwdWork {
    using mask_type = BlockMask<Variant, PacksHeads>;
    static constexpr bool packs_heads = PacksHeads;

    FmhaSlice<PacksHeads> slice;
    mask_type mask;
    index_t row0;
    index_t split;
    /// May be empty, and the rows must still be written. Walk it with `next_block`.
    FmhaBlocks blocks;

    /// Item `number`, which is below `params.order.size()`.
    CK_TILE_DEVICE static FmhaFwdWork locate(const FmhaFwdParams<Variant>& params, index_t number) {
        const FmhaFwdOrder& order = params.order;
        const tile_index tile = order.tiles[number];
        const std::uint32_t part = tile.m, matrix = part / order.splits;
        const std::uint32_t head = matrix * order.packed_heads, heads = params.shape.heads;

        auto slice = FmhaSlice<PacksHeads>::locate(params.shape, params.queries, params.keys,
                                                   head / heads, head % heads, params.cache);
        slice.queries = warp_uniform(slice.queries);
        slice.keys = warp_uniform(slice.keys);
        slice.packed_heads = order.packed_heads;
        FmhaFwdWork work{slice,
                         mask_type(params.mask, slice, params.variant),
                         (order.tiles.tiles_n - 1 - tile.n) * TileQ,
                         static_cast<index_t>(part % order.splits),
                         {}};
        FmhaBlocks& blocks = work.blocks = work.mask.template key_blocks<TileK>(work.row0, TileQ);
        if (order.splits > 1) {
            const std::uint32_t count = blocks.size();
            blocks = {blocks.first + static_cast<index_t>(count * work.split / order.splits),
                      blocks.first + static_cast<index_t>(count * (work.split + 1) / order.splits)};
        }
        blocks.first = work.next_block(blocks.first - 1);
        return work;
    }

    /// False past the end of a sequence that is shorter than the longest: nothing is to be done.
    CK_TILE_DEVICE bool has_rows() const { return row0 < slice.rows(); }

    /// The first block after `block` that the variant does not hide, or at least `blocks.end`.
    CK_TILE_DEVICE index_t next_block(index_t block) const {
        ++block;
        if constexpr (mask_type::has_holes)
            while (block < blocks.end && mask.hides(row0, TileQ, block * TileK, TileK)) ++block;
        return block;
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
};

} // namespace ck_tile
