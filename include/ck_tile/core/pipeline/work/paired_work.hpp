// Even shares of tiles whose cost falls steadily from each row's first to its last, as under a
// causal mask, for blocks that persist.
//
// The i-th tile from the start of one row and the i-th from the end of the next always cost the
// same together, so such pairs are dealt round. The order's first group is kept for the end, and is
// dealt back and forth, longest first, to level what is left.
#pragma once

#include "ck_tile/core/arch/sync.hpp"
#include "ck_tile/core/pipeline/work/tile_order.hpp"

namespace ck_tile {

class paired_work {
public:
    paired_work() = default;

    /// With a block for each tile, the hardware deals them out. Otherwise the rows after `order`'s
    /// first group must be even in number.
    CK_TILE_HOST_DEVICE constexpr paired_work(const grouped_order& order, index_t blocks)
        : order_(order), blocks_(blocks),
          singles_(blocks < order.size() ? order.group_rows * order.tiles_n : order.size()),
          pairs_((order.size() - singles_) / 2), spare_((blocks - pairs_ % blocks) % blocks) {}

    /// How far a block has come.
    struct cursor {
        index_t pairs = 0, half = 0, round = 0;
    };

    /// The position of `block`'s next tile, or -1 after its last.
    CK_TILE_HOST_DEVICE constexpr index_t next(cursor& at, index_t block) const {
        const index_t pair = block + at.pairs * blocks_;
        if (pair < pairs_) {
            const std::uint32_t tiles = order_.tiles_n, n = pair % tiles;
            const index_t half = at.half;
            at.pairs += half;
            at.half ^= 1;
            return order_.position_of(order_.group_rows + pair / tiles * 2 + half,
                                      half == 0 ? n : tiles - 1 - n);
        }
        index_t position = pair - pairs_;
        if (position < spare_) { // The last round of pairs left this block out.
            ++at.pairs;
        } else {
            position =
                spare_ + at.round * blocks_ + (at.round % 2 == 0 ? block : blocks_ - 1 - block);
            ++at.round;
        }
        return position < singles_ ? position : -1;
    }

private:
    grouped_order order_{};
    index_t blocks_ = 0;
    index_t singles_ = 0; ///< The first tiles of the order.
    index_t pairs_ = 0;   ///< Of the other tiles.
    index_t spare_ = 0;
};

/// Calls `visit(step)` for `first`, `next(first)` and so on, below `end`. The lanes of the warp
/// meet after each step, which lets nvcc keep the loop's state in scalar registers.
template <class Next, class Visit>
CK_TILE_DEVICE void for_each_step(index_t first, index_t end, Next next, Visit visit) {
    CK_TILE_NO_UNROLL
    for (index_t step = first; step < end; step = next(step)) {
        visit(step);
        warp_sync_lds();
    }
}

} // namespace ck_tile
