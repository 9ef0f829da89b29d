// The order in which blocks take tiles, so that those that run together share rows and columns in
// one L2 cache.
#pragma once

#include "ck_tile/core/container/number.hpp"

namespace ck_tile {

/// A tile of one of several matrices, counted in tiles.
struct tile_index {
    index_t m, n, slice;
};

/// A one-to-one map from the numbers below `size()` to the tiles of one matrix. It goes down the
/// rows of a group and then across.
struct grouped_order {
    index_t tiles_m, tiles_n, group_rows;

    CK_TILE_HOST_DEVICE constexpr index_t size() const { return tiles_m * tiles_n; }

    CK_TILE_HOST_DEVICE constexpr tile_index operator[](std::uint32_t position) const {
        const std::uint32_t group_tiles = static_cast<std::uint32_t>(group_rows) * tiles_n;
        const std::uint32_t first_row = position / group_tiles * group_rows;
        const std::uint32_t rows = min<std::uint32_t>(tiles_m - first_row, group_rows);
        const std::uint32_t in_group = position % group_tiles;
        return {static_cast<index_t>(first_row + in_group % rows),
                static_cast<index_t>(in_group / rows), 0};
    }
    CK_TILE_HOST_DEVICE constexpr index_t position_of(std::uint32_t m, std::uint32_t n) const {
        const std::uint32_t first_row = m / group_rows * group_rows;
        const std::uint32_t rows = min<std::uint32_t>(tiles_m - first_row, group_rows);
        return static_cast<index_t>(first_row * tiles_n + n * rows + m - first_row);
    }
};

/// The same for several matrices, in groups of eight rows, so that any run is a squarish patch.
struct tile_order {
    index_t tiles_m, tiles_n, slices = 1;

    CK_TILE_HOST_DEVICE constexpr index_t size() const { return tiles_m * tiles_n * slices; }

    CK_TILE_HOST_DEVICE constexpr tile_index operator[](std::uint32_t position) const {
        const std::uint32_t per_slice = tiles_m * tiles_n, slice = position / per_slice;
        const tile_index tile = grouped_order{tiles_m, tiles_n, 8}[position - slice * per_slice];
        return {tile.m, tile.n, static_cast<index_t>(slice)};
    }
};

/// The hardware deals blocks round the chiplets. This renumbers `count` blocks so that each chiplet
/// has consecutive numbers. With a wrong number of `chiplets`, tiles only share less in the caches.
CK_TILE_HOST_DEVICE constexpr std::uint32_t
number_by_chiplet(std::uint32_t block, std::uint32_t count, std::uint32_t chiplets) {
    if (chiplets <= 1) return block;
    const std::uint32_t chiplet = block % chiplets;
    return chiplet * (count / chiplets) + min(chiplet, count % chiplets) + block / chiplets;
}

} // namespace ck_tile
