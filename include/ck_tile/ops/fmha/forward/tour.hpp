// The items of work that each block of a persistent forward kernel takes.
//
// Blocks cannot ask for work, as there is no memory for a counter, so the shares are made even
// beforehand. Under a causal mask a tile's cost grows with its row, so the i-th tile from the top
// of one matrix and the i-th from the bottom of the next always cost the same together. Such pairs
// are dealt round. The first section of the order is kept for the end, and is dealt back and forth,
// longest first, to level what is left.
#pragma once

#include "ck_tile/ops/fmha/forward/work.hpp"

namespace ck_tile::detail::fmha {

class fwd_tour {
public:
    fwd_tour() = default;

    /// With a block for each item, the hardware deals them out. Otherwise the matrices after
    /// `order`'s first section must be even in number.
    CK_TILE_HOST_DEVICE constexpr fwd_tour(const FmhaFwdOrder& order, index_t blocks)
        : blocks_(blocks),
          singles_(blocks < order.size() ? order.section * order.row_tiles : order.size()),
          pairs_((order.size() - singles_) / 2), spare_((blocks - pairs_ % blocks) % blocks) {}

    /// Calls `visit(item)` for each item of `block`.
    template <class Visit>
    CK_TILE_HOST_DEVICE void for_each(const FmhaFwdOrder& order, index_t block, Visit visit) const {
        index_t pair = block, half = 0, round = 0;
        CK_TILE_NO_UNROLL
        while (true) {
            index_t item = 0;
            if (pair < pairs_) {
                item = paired(order, pair, half);
                pair += half * blocks_;
                half ^= 1;
            } else {
                if (pair < pairs_ + spare_) { // The last round of pairs left this block out.
                    item = pair - pairs_;
                    pair += blocks_;
                } else {
                    item =
                        spare_ + round * blocks_ + (round % 2 == 0 ? block : blocks_ - 1 - block);
                    ++round;
                }
                if (item >= singles_) return;
            }
            visit(item);
        }
    }

private:
    CK_TILE_HOST_DEVICE static index_t paired(const FmhaFwdOrder& order, std::uint32_t pair,
                                              index_t half) {
        const std::uint32_t tile = pair % order.row_tiles;
        const std::uint32_t matrix = order.section + pair / order.row_tiles * 2 + half;
        const std::uint32_t first = matrix / order.section * order.section;
        const std::uint32_t width = min<std::uint32_t>(order.section, order.matrices - first);
        return first * order.row_tiles + (half == 0 ? tile : order.row_tiles - 1 - tile) * width +
               matrix - first;
    }

    index_t blocks_ = 0;
    index_t singles_ = 0; ///< The first items of the order.
    index_t pairs_ = 0;   ///< Of the other items.
    index_t spare_ = 0;
};

} // namespace ck_tile::detail::fmha
