// Work that is cut on the device: the tiles of groups of rows whose sizes the host does not know.
#pragma once

#include "ck_tile/core/arch/lane_exchange.hpp"
#include "ck_tile/core/arch/memory.hpp"
#include "ck_tile/core/pipeline/work/tile_order.hpp"

namespace ck_tile {

/// Consecutive groups among `length` rows. `ends` is in device memory. An end that lies before an
/// earlier one, or past `length`, is moved to the nearest place that does not, so groups never
/// overlap or leave the rows.
struct row_groups {
    const std::int32_t* ends;
    index_t count, length;

    /// The end of a group that begins at `begin`. `group` is the same in all lanes.
    CK_TILE_DEVICE index_t end_of(index_t group, index_t begin) const {
        return min(max(load_constant(ends + group), begin), length);
    }
    /// All lanes of a warp call this together, with the same `group`.
    CK_TILE_DEVICE index_t begin_of(index_t group) const {
        index_t latest = 0;
        for (index_t i = get_lane_id(); i < group; i += get_warp_size())
            latest = max(latest, ends[i]);
        return min(warp_uniform(warp_scan(latest, 0, later).total), length);
    }

    CK_TILE_DEVICE static index_t later(index_t x, index_t y) { return max(x, y); }
};

/// A tile that starts at `row` of all the rows, and is the `n`-th across. Its rows from `row_end`
/// on are not its group's.
struct grouped_item {
    index_t group = -1; ///< -1 past the last tile.
    index_t row = 0, row_end = 0, n = 0;
};

/// Each group's tiles of `TileRows` rows, `tiles_n` across, one group after another. An empty group
/// has none.
template <index_t TileRows>
struct grouped_work {
    row_groups groups;
    index_t tiles_n;
    index_t chiplets = 1; ///< Of the device.

    /// No sizes of the groups make more items than this.
    CK_TILE_HOST_DEVICE constexpr index_t size() const {
        return (groups.length / TileRows + min(groups.count, groups.length)) * tiles_n;
    }

    /// All lanes of a warp call this together. Each adds up a run of the groups, so that a block
    /// that takes one item does not walk through all the groups before it.
    CK_TILE_DEVICE grouped_item operator[](index_t position) const {
        const index_t run = integer_divide_ceil(groups.count, get_warp_size());
        const index_t first = get_lane_id() * run, last = min(first + run, groups.count);
        index_t latest = 0;
        for (index_t group = first; group < last; ++group) latest = max(latest, groups.ends[group]);
        const index_t begin = min(warp_scan(latest, 0, row_groups::later).before, groups.length);

        index_t items = 0;
        for (index_t group = first, row = begin; group < last; ++group) {
            const index_t end = min(max(groups.ends[group], row), groups.length);
            items += tiles_in(end - row) * tiles_n;
            row = end;
        }
        const auto counted = warp_scan(items, 0, [](index_t x, index_t y) { return x + y; });
        const index_t total = warp_uniform(counted.total);
        if (position >= total) return {};

        const auto wanted = static_cast<index_t>(number_by_chiplet(position, total, chiplets));
        const index_t lane = warp_count(counted.before + items <= wanted);
        cursor start = warp_uniform(warp_shuffle(cursor{first, begin, counted.before}, lane));
        return walk(start, wanted);
    }

    /// Calls `visit(item)` for each item of one of `blocks`. A single thread may call this, and it
    /// passes each group once.
    template <class Visit>
    CK_TILE_DEVICE void for_each(index_t block, index_t blocks, Visit visit) const {
        cursor at{};
        CK_TILE_NO_UNROLL
        for (index_t position = block;; position += blocks) {
            const grouped_item item = walk(at, position);
            if (item.group < 0) return;
            visit(item);
        }
    }

private:
    struct cursor {
        index_t group, begin, first_item;
    };

    CK_TILE_DEVICE static index_t tiles_in(std::uint32_t rows) {
        return static_cast<index_t>((rows + TileRows - 1) / TileRows);
    }

    /// Moves `at` forward to the group that has item `position`.
    CK_TILE_DEVICE grouped_item walk(cursor& at, index_t position) const {
        CK_TILE_NO_UNROLL
        for (; at.group < groups.count; ++at.group) {
            const index_t end = groups.end_of(at.group, at.begin);
            const grouped_order order{tiles_in(end - at.begin), tiles_n, 8};
            if (position - at.first_item < order.size()) {
                const tile_index tile = order[position - at.first_item];
                return {at.group, at.begin + tile.m * TileRows, end, tile.n};
            }
            at.begin = end;
            at.first_item += order.size();
        }
        return {};
    }
};

} // namespace ck_tile
