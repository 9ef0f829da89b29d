// Even shares of tiles whose cost falls steadily from each row's first to its last, as under a
// causal mask, for blocks that persist.
//
// The i-th tile from the start of one row and the i-th from the end of the next always cost the
// same together, so such pairs are dealt round. The order's first group is kept for the end, and is
// dealt back and forth, longest first, to level what is left.
#pragma once

#include "ck_tile/core/container/number.hpp"

#include "ck_tile/core/pipeline/work/tile_order.hpp"

namespace ck_tile {

class paired_work {
public:
    paired_work() = default;

    /// With a block for each tile, the hardware deals them out. Otherwise the rows after `order`'s
    /// first group must be even in number. Where cost is level along most of a row, pairs would
    /// differ; without `has_pairs`, all groups are dealt like the first.
    CK_TILE_HOST_DEVICE constexpr paired_work(const grouped_order& order, index_t blocks,
                                              bool has_pairs = true)
        : order_(order), blocks_(blocks),
          singles_(has_pairs && blocks < order.size() ? order.group_rows * order.tiles_n
                                                      : order.size()),
          pair_rounds_(integer_divide_ceil((order.size() - singles_) / 2, blocks)),
          spare_(pair_rounds_ * blocks - (order.size() - singles_) / 2) {}

    /// The position of `block`'s tile in `round` 0, 1 and so on, or -1 after its last.
    CK_TILE_HOST_DEVICE constexpr index_t take(index_t round, index_t block) const {
        // The last round of pairs leaves some blocks out, which then take the longest singles.
        const index_t spare = block - (blocks_ - spare_),
                      pairs = pair_rounds_ - (spare >= 0 ? 1 : 0);
        if (round < 2 * pairs) {
            const std::uint32_t tiles = order_.tiles_n, pair = block + round / 2 * blocks_;
            const index_t half = round % 2, n = pair % tiles;
            return order_.position_of(order_.group_rows + pair / tiles * 2 + half,
                                      half == 0 ? n : tiles - 1 - n);
        }
        round -= pairs + pair_rounds_;
        const index_t position =
            round < 0 ? spare
                      : spare_ + round * blocks_ + (round % 2 == 0 ? block : blocks_ - 1 - block);
        return position < singles_ ? position : -1;
    }

private:
    grouped_order order_{};
    index_t blocks_ = 0;
    index_t singles_ = 0;     ///< The first tiles of the order.
    index_t pair_rounds_ = 0; ///< Of the other tiles.
    index_t spare_ = 0;
};

} // namespace ck_tile
