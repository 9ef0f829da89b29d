// The loop over a persistent block's tiles, for the pipelines that own it.
#pragma once

#include "ck_tile/core/arch/entry.hpp"
#include "ck_tile/core/arch/nvidia/warp_roles.hpp"
#include "ck_tile/ops/gemm/pipeline/policy.hpp"

namespace ck_tile {

/// Calls `function(work)` for each tile of this block. A tile of `items` is a whole cluster's,
/// whose blocks take neighbouring rows.
template <GemmConfig Config, class Items, class Function>
CK_TILE_DEVICE void for_each_gemm_tile(const Items& items, Function function) {
    items.for_each(get_block_id() / Config.cluster, get_grid_size() / Config.cluster,
                   [&](const auto& item) {
                       GemmWork work = items.place(item);
                       if constexpr (Config.cluster > 1)
                           work.row += get_cluster_rank() * Config.tile.m;
                       function(work);
                   });
}

} // namespace ck_tile
