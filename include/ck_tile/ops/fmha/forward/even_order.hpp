// The order of a forward call's tiles where all its sequences are alike. Plain C++.
#pragma once

#include "ck_tile/core/numeric/fast_divisor.hpp"
#include "ck_tile/core/pipeline/work/tile_order.hpp"
#include "ck_tile/ops/fmha/parameters.hpp"

namespace ck_tile {

/// The `tiles` of an `FmhaFwdOrder` whose sequences lie in their own batches, have the shape's
/// lengths and are not split. A block then finds its tile without a look-up or a division.
class FmhaFwdEvenOrder {
public:
    struct Tile {
        index_t batch, head, head_k;
        index_t number; ///< Among the tiles of the head's queries.
    };

    FmhaFwdEvenOrder() = default;
    /// `tiles` must not be empty.
    constexpr FmhaFwdEvenOrder(const grouped_order& tiles, const FmhaShape& shape)
        : columns_(tiles.tiles_n), tiles_(tiles), heads_(shape.heads),
          heads_per_key_head_(shape.group_size()) {}

    CK_TILE_HOST_DEVICE constexpr bool exists() const { return columns_ != 0; }

    CK_TILE_HOST_DEVICE constexpr Tile operator[](index_t position) const {
        const tile_index tile = tiles_[position];
        const index_t batch = heads_.divide(tile.m), head = tile.m - batch * heads_;
        return {batch, head, heads_per_key_head_.divide(head), columns_ - 1 - tile.n};
    }

private:
    index_t columns_ = 0;
    fast_grouped_order tiles_;
    fast_divisor heads_ = 1, heads_per_key_head_ = 1;
};

} // namespace ck_tile
