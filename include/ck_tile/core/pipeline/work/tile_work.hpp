// The items of work of one launch: which tile, which of its steps, and how it finishes. No block
// waits for another, so it does not matter which are resident; a later kernel adds partial sums.
#pragma once

#include "ck_tile/core/pipeline/work/stream_k.hpp"
#include "ck_tile/core/pipeline/work/tile_order.hpp"

namespace ck_tile {

struct work_item {
    tile_index tile;
    index_t first_step, end_step;
    /// For a piece of a cut tile, where its sums go: that tile's number among the cut ones, times
    /// `pieces`, plus the piece's. Otherwise -1.
    index_t partial = -1;
};

/// The whole tiles of `order`, and then the pieces of those that are cut.
struct tile_work {
    tile_order order;
    index_t steps; ///< Of a tile.
    stream_k cut = {};
    index_t chiplets = 1; ///< Of the device.

    CK_TILE_HOST_DEVICE constexpr index_t whole_tiles() const { return order.size() - cut.tiles; }
    CK_TILE_HOST_DEVICE constexpr index_t size() const { return whole_tiles() + cut.size(); }

    CK_TILE_HOST_DEVICE constexpr work_item operator[](index_t position) const {
        work_item item{{}, 0, steps};
        std::uint32_t tile = number_by_chiplet(position, whole_tiles(), chiplets);
        if (position >= whole_tiles()) [[unlikely]] {
            const std::uint32_t owned = cut.tiles * cut.own_pieces;
            tile = position - whole_tiles();
            if (tile < owned) tile = number_by_chiplet(tile, owned, chiplets);
            const auto piece = static_cast<index_t>(tile / cut.tiles);
            tile -= piece * cut.tiles;
            item.first_step = piece * cut.piece_steps;
            item.end_step = min(item.first_step + cut.piece_steps, steps);
            item.partial = static_cast<index_t>(tile) * cut.pieces + piece;
            tile += whole_tiles();
        }
        item.tile = order[tile];
        return item;
    }

    /// Each of `blocks` starts at its own number. This is its next position, or at least `size()`.
    CK_TILE_HOST_DEVICE constexpr index_t next(index_t position, index_t blocks) const {
        if (blocks != cut.blocks || position < whole_tiles()) return position + blocks;
        return position < whole_tiles() + cut.tiles * cut.own_pieces
                   ? size()
                   : position + cut.spare_blocks();
    }

    /// Calls `visit(item)` for each item of one of `blocks`.
    template <class Visit>
    CK_TILE_DEVICE void for_each(index_t block, index_t blocks, Visit visit) const {
        CK_TILE_NO_UNROLL
        for (index_t i = block; i < size(); i = next(i, blocks)) visit((*this)[i]);
    }
};

} // namespace ck_tile
