// The order in which blocks take tiles, so that those that run together share rows and columns in
// one L2 cache.
#pragma once

#include "ck_tile/core/container/number.hpp"
#include "ck_tile/core/numeric/fast_divisor.hpp"

namespace ck_tile {

/// A tile of one of several matrices, counted in tiles.
struct tile_index {
    index_t m, n, slice;
};

namespace detail {

CK_TILE_HOST_DEVICE constexpr std::uint32_t quotient(std::uint32_t x, std::uint32_t by) {
    return x / by;
}
CK_TILE_HOST_DEVICE constexpr std::uint32_t remainder(std::uint32_t x, std::uint32_t by) {
    return x % by;
}
CK_TILE_HOST_DEVICE constexpr std::uint32_t quotient(std::uint32_t x, fast_divisor by) {
    return by.divide(static_cast<index_t>(x));
}
CK_TILE_HOST_DEVICE constexpr std::uint32_t remainder(std::uint32_t x, fast_divisor by) {
    return x - quotient(x, by) * by;
}

/// `rows_from(row)` is the number of rows in the group that starts there.
template <class Divisor, class Rows>
CK_TILE_HOST_DEVICE constexpr tile_index tile_in_groups(std::uint32_t position, Divisor group_tiles,
                                                        index_t group_rows, Rows rows_from) {
    const std::uint32_t first_row = quotient(position, group_tiles) * group_rows;
    const Divisor rows = rows_from(first_row);
    const std::uint32_t in_group = remainder(position, group_tiles);
    return {static_cast<index_t>(first_row + remainder(in_group, rows)),
            static_cast<index_t>(quotient(in_group, rows)), 0};
}

} // namespace detail

/// A one-to-one map from the numbers below `size()` to the tiles of one matrix. It goes down the
/// rows of a group and then across.
struct grouped_order {
    index_t tiles_m, tiles_n, group_rows;

    CK_TILE_HOST_DEVICE constexpr index_t size() const { return tiles_m * tiles_n; }

    CK_TILE_HOST_DEVICE constexpr tile_index operator[](std::uint32_t position) const {
        return detail::tile_in_groups(
            position, static_cast<std::uint32_t>(group_rows) * tiles_n, group_rows,
            [&](std::uint32_t row) { return min<std::uint32_t>(tiles_m - row, group_rows); });
    }
    CK_TILE_HOST_DEVICE constexpr index_t position_of(std::uint32_t m, std::uint32_t n) const {
        const std::uint32_t first_row = m / group_rows * group_rows;
        const std::uint32_t rows = min<std::uint32_t>(tiles_m - first_row, group_rows);
        return static_cast<index_t>(first_row * tiles_n + n * rows + m - first_row);
    }
};

/// The same order without a division on the device. Make it on the host.
class fast_grouped_order {
public:
    fast_grouped_order() = default;
    constexpr explicit fast_grouped_order(const grouped_order& order)
        : whole_rows_(order.tiles_m / order.group_rows * order.group_rows),
          group_tiles_(order.group_rows * order.tiles_n), group_rows_(order.group_rows),
          last_rows_(max(order.tiles_m - whole_rows_, 1)) {}

    CK_TILE_HOST_DEVICE constexpr tile_index operator[](std::uint32_t position) const {
        // A choice between the members themselves would be a load that waits for the quotient.
        const fast_divisor whole = group_rows_, last = last_rows_;
        return detail::tile_in_groups(
            position, group_tiles_, whole,
            [=, end = whole_rows_](index_t row) { return row < end ? whole : last; });
    }

private:
    index_t whole_rows_ = 0; ///< Those of the groups that have `group_rows_`.
    fast_divisor group_tiles_ = 1, group_rows_ = 1, last_rows_ = 1;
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
