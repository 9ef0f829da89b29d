// The items of a GEMM's launch, and the part of the product that each stands for.
#pragma once

#include "ck_tile/core/pipeline/ring/flexible_ring.hpp"
#include "ck_tile/core/pipeline/work/grouped_work.hpp"
#include "ck_tile/core/pipeline/work/tile_work.hpp"
#include "ck_tile/ops/gemm/pipeline/policy.hpp"

namespace ck_tile {

/// `place(item)` is the `GemmWork` of an item. `TileM` counts the rows of a whole cluster.
template <gemm_grouping Grouping, index_t TileM, index_t TileN, index_t TileK>
struct GemmItems;

/// Each slice of the order is one split of one batch's K, and has `steps` steps.
template <index_t TileM, index_t TileN, index_t TileK>
struct GemmItems<gemm_grouping::none, TileM, TileN, TileK> : tile_work {
    index_t k, splits;

    CK_TILE_DEVICE GemmWork place(const work_item& item) const {
        const index_t batch = static_cast<std::uint32_t>(item.tile.slice) / splits;
        const index_t before = (item.tile.slice - batch * splits) * this->steps;
        const index_t k_begin = (before + item.first_step) * TileK;
        const index_t length = min(k - k_begin, (item.end_step - item.first_step) * TileK);
        return {item.tile.m * TileM, item.tile.n * TileN, k_begin, k_begin + length, batch,
                item.tile.slice,     item.partial};
    }
};

/// The same where the launch chooses the tiling.
template <index_t TileK>
struct FlexibleGemmItems : GemmItems<gemm_grouping::none, 1, 1, TileK> {
    index_t m, n;
    GemmTiling tiling;
    ring_stages stages;
    index_t clusters; ///< Of the launch.

    /// This block's part of the cluster's `item`.
    CK_TILE_DEVICE GemmWork place(const work_item& item) const {
        GemmWork work = GemmItems<gemm_grouping::none, 1, 1, TileK>::place(item);
        work.row = work.row * tiling.rows() + get_cluster_rank() * tiling.m;
        work.column *= tiling.n;
        work.column_end = min(work.column + tiling.n, n);
        return work;
    }
};

/// An item past the last tile has a `batch` of -1.
template <index_t TileM, index_t TileN, index_t TileK>
struct GemmItems<gemm_grouping::m, TileM, TileN, TileK> : grouped_work<TileM> {
    index_t k;

    CK_TILE_DEVICE static index_t next(index_t position, index_t blocks) {
        return position + blocks;
    }
    CK_TILE_DEVICE GemmWork place(const grouped_item& item) const {
        return {item.row, item.n * TileN, 0, k, item.group, item.group, -1, item.row_end};
    }
};

/// Groups differ in length, so each one's tiles are spread over all the chiplets.
template <index_t TileM, index_t TileN, index_t TileK>
struct GemmItems<gemm_grouping::k, TileM, TileN, TileK> {
    tile_order order;
    row_groups groups;
    index_t chiplets = 1; ///< Of the device.

    struct item {
        tile_index tile;
        index_t begin; ///< Of its group.
    };

    CK_TILE_HOST_DEVICE index_t size() const { return order.size(); }
    /// All lanes of a warp call this together.
    CK_TILE_DEVICE item operator[](std::uint32_t position) const {
        const std::uint32_t tiles = order.tiles_m * order.tiles_n, within = position % tiles;
        const tile_index tile =
            order[position - within + number_by_chiplet(within, tiles, chiplets)];
        return {tile, groups.begin_of(tile.slice)};
    }
    CK_TILE_DEVICE static index_t next(index_t position, index_t blocks) {
        return position + blocks;
    }
    /// A single thread may call this, and it passes each group once.
    template <class Visit>
    CK_TILE_DEVICE void for_each(index_t block, index_t blocks, Visit visit) const {
        index_t group = 0, begin = 0;
        CK_TILE_NO_UNROLL
        for (index_t position = block; position < size(); position += blocks) {
            const tile_index tile = order[position];
            CK_TILE_NO_UNROLL
            for (; group < tile.slice; ++group) begin = groups.end_of(group, begin);
            visit(item{tile, begin});
        }
    }
    CK_TILE_DEVICE GemmWork place(const item& at) const {
        const tile_index& tile = at.tile;
        index_t begin = at.begin, end = groups.end_of(tile.slice, begin);
        // An empty group takes one step past the end of K, where the loaders give zeros.
        if (begin == end) {
            begin = groups.length;
            end = begin + 1;
        }
        return {tile.m * TileM, tile.n * TileN, begin, end, tile.slice, tile.slice};
    }
};

} // namespace ck_tile
