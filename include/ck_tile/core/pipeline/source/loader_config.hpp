// What a loader copies, and by which of a target's transports.
#pragma once

#include "ck_tile/core/arch/target.hpp"

namespace ck_tile {

/// How a tile gets from global memory to LDS.
enum class load_method {
    registers, ///< Loads into registers, then LDS writes. Any target, any alignment.
    direct,    ///< Each lane's bytes go straight to LDS.
    bulk,      ///< The copy engine moves the tile.
};

/// The cheapest method in which lanes have addresses of their own. Gathered and pre-shuffled rows
/// need one, and so do rows of less than 16 bytes.
CK_TILE_HOST_DEVICE constexpr load_method best_lane_load_method(target which) {
    return traits_of(which).direct_load_bytes == 16 ? load_method::direct : load_method::registers;
}

/// The method that costs a target the fewest instructions.
CK_TILE_HOST_DEVICE constexpr load_method best_load_method(target which) {
    return traits_of(which).has_bulk_copy ? load_method::bulk : best_lane_load_method(which);
}

/// What a `tile_loader` copies, and how.
struct loader_config {
    index_t rows, columns; ///< Of a tile. Columns are contiguous in global memory.
    index_t along;         ///< The dimension that the walk follows: 0 down the rows, 1 across.
    index_t warps;         ///< That share the copy: an aligned group of the block's warps.
    load_method method = load_method::registers;
    /// In bytes, of the address, the strides and (except for `bulk`) the row length.
    index_t alignment = 16;
    bool transpose = false; ///< `registers` alone: make the rows' dimension contiguous in LDS.
    index_t multicast = 1; ///< `bulk` alone: the blocks of the cluster, if all want the same tiles.
    /// A hint that `bulk` takes: nobody wants the tiles again, so the cache should drop them first.
    bool is_read_once = false;
    /// `registers` alone, in a `register_ring`: each lane loads what it holds in the first reader's
    /// distribution, and keeps it.
    bool skips_lds = false;
    /// `registers` alone, for `paged_rows`: copy element by element, a few at a time. This is slow,
    /// but takes any alignment and column stride, and no tile waits in registers.
    bool by_element = false;
};

} // namespace ck_tile
