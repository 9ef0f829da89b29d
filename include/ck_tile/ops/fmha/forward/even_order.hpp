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
        : columns_(tiles.tiles_n), whole_groups_(tiles.tiles_m / tiles.group_rows),
          group_tiles_(tiles.group_rows * tiles.tiles_n), group_rows_(tiles.group_rows),
          last_rows_(max(tiles.tiles_m % tiles.group_rows, 1)), heads_(shape.heads),
          heads_per_key_head_(shape.group_size()) {}

    CK_TILE_HOST_DEVICE constexpr bool exists() const { return columns_ != 0; }

    CK_TILE_HOST_DEVICE constexpr Tile operator[](index_t position) const {
        const index_t group = group_tiles_.divide(position);
        const index_t in_group = position - group * group_tiles_;
        // A choice between the members themselves would keep this object in memory.
        const fast_divisor whole = group_rows_, last = last_rows_;
        const fast_divisor rows = group < whole_groups_ ? whole : last;
        const index_t column = rows.divide(in_group);
        const index_t row = group * whole + in_group - column * rows;
        const index_t batch = heads_.divide(row), head = row - batch * heads_;
        return {batch, head, heads_per_key_head_.divide(head), columns_ - 1 - column};
    }

private:
    index_t columns_ = 0;
    index_t whole_groups_ = 0; ///< Those that have `group_rows_`. The next has `last_rows_`.
    fast_divisor group_tiles_ = 1, group_rows_ = 1, last_rows_ = 1;
    fast_divisor heads_ = 1, heads_per_key_head_ = 1;
};

} // namespace ck_tile
