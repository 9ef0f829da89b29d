// Which tile of C each block takes, so that blocks that run together share rows of A and columns
// of B in one L2 cache.
#pragma once

#include "ck_tile/core/container/number.hpp"

namespace ck_tile::detail {

struct GemmTileIndex {
    index_t m, n;
    index_t slice; ///< The batch, times the splits of K, plus the split.
};

/// A one-to-one map from the numbers below `size()` to tiles.
template <index_t Chiplets, index_t GroupRows = 8>
struct GemmTileOrder {
    index_t tiles_m, tiles_n, slices;

    CK_TILE_HOST_DEVICE constexpr index_t size() const { return tiles_m * tiles_n * slices; }

    CK_TILE_HOST_DEVICE constexpr GemmTileIndex operator[](index_t block) const {
        // The hardware deals blocks round the chiplets. Undo that, so each has a run of the order.
        const std::uint32_t total = size(), dealt = block, chiplet = dealt % Chiplets;
        const std::uint32_t position =
            chiplet * (total / Chiplets) + min(chiplet, total % Chiplets) + dealt / Chiplets;

        // Down the few rows of a group, then across: any run of the order is a squarish patch.
        const std::uint32_t per_slice = tiles_m * tiles_n, slice = position / per_slice;
        const std::uint32_t in_slice = position - slice * per_slice;
        const std::uint32_t first_row = in_slice / tiles_n / GroupRows * GroupRows;
        const std::uint32_t rows = min<std::uint32_t>(tiles_m - first_row, GroupRows);
        const std::uint32_t in_group = in_slice - first_row * tiles_n;
        return {static_cast<index_t>(first_row + in_group % rows),
                static_cast<index_t>(in_group / rows), static_cast<index_t>(slice)};
    }
};

} // namespace ck_tile::detail
