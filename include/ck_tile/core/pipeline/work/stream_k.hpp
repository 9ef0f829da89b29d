// Stream-K: when the last round of tiles would leave blocks idle, its steps are shared among all.
//
//   block 0   tile 0 | tile 3, steps 0-5
//   block 1   tile 1 | tile 4, steps 0-5
//   block 2   tile 2 | tile 3, steps 6-8 | tile 4, steps 6-8
//
// Every such tile is cut at the same steps, so blocks that run together still share their operands
// in the cache, and a kernel that takes one item a block is balanced by the order of the items.
#pragma once

#include "ck_tile/core/container/number.hpp"

namespace ck_tile {

/// How the last tiles of an order are cut. The default cuts none.
struct stream_k {
    index_t tiles = 0;
    index_t pieces = 0;      ///< Of each of those tiles.
    index_t piece_steps = 0; ///< Of each piece but the last, and the most that any block adds.
    index_t own_pieces = 0;  ///< Those with a block of their own: all, or all but the last.
    index_t blocks = 0;      ///< That run at once.

    CK_TILE_HOST_DEVICE constexpr index_t size() const { return tiles * pieces; }
    /// The blocks that take the last pieces, one after another.
    CK_TILE_HOST_DEVICE constexpr index_t spare_blocks() const {
        return blocks - tiles * own_pieces;
    }
};

/// The cut of `tiles` of `steps` each, for `blocks` at a time, into `most_pieces` (2 or more) at
/// most. Unless that limits it, `piece_steps` is within a third, and a step, of an even share.
CK_TILE_HOST_DEVICE constexpr stream_k plan_stream_k(index_t tiles, index_t steps, index_t blocks,
                                                     index_t most_pieces = 0x7fffffff) {
    const index_t cut = tiles % blocks;
    if (cut == 0 || steps < 2) return {};
    const index_t own = min(blocks / cut, most_pieces - 1), spare = blocks - cut * own;
    // A spare block takes `turns` last pieces, which together are as long as one of the others.
    const long_index_t turns = spare > 0 ? (cut + spare - 1) / spare : 0;
    const auto length = static_cast<index_t>(
        spare > 0 ? (turns * steps + turns * own) / (turns * own + 1) : (steps + own - 1) / own);
    const index_t pieces = (steps + length - 1) / length;
    if (pieces == 1) return {};
    return {cut, pieces, length, min(own, pieces), blocks};
}

} // namespace ck_tile
