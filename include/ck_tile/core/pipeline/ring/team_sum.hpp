// How two teams of consumers, which each took some of a product's steps, join their results.
#pragma once

#include "ck_tile/core/arch/nvidia/warp_roles.hpp"
#include "ck_tile/core/pipeline/ring/partial_sums.hpp"

namespace ck_tile {

/// Each team holds a `Tile` of floats. The teams are the block's first warps, and meet at hardware
/// barrier 1, so producers take no part.
template <register_tile Tile>
class team_sum {
    static constexpr index_t warps = Tile::distribution::warp_count;
    using Sums = partial_sums<Tile, 2 * warps, 2, warps>;

public:
    static constexpr index_t lds_bytes = Sums::lds_bytes / 2;

    /// Only the second team posts, so the first one's room need not exist. `lds` must lie at least
    /// `lds_bytes` into the block's.
    CK_TILE_DEVICE explicit team_sum(char* lds) : sums_(lds - lds_bytes) {}

    /// All warps of both teams call this. It adds the `tile` of team 1 to that of team 0.
    CK_TILE_DEVICE void operator()(Tile& tile, index_t team) const {
        const group_barrier both{1, 64 * warps};
        both.arrive_and_wait(); // The tile before this one has been collected.
        if (team == 1) sums_.post(tile);
        both.arrive_and_wait();
        if (team == 0) sums_.collect(tile);
    }

private:
    Sums sums_;
};

} // namespace ck_tile
