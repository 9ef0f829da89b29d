// How a kernel spreads rows over threads.
#pragma once

#include "ck_tile/core/arch/family.hpp"
#include "ck_tile/core/container/number.hpp"

namespace ck_tile {

/// The rows that a kernel is made for. The first two read a row once and keep it in registers.
enum class norm_rows {
    narrow,   ///< Up to 1,024 columns, several rows to a warp.
    wide,     ///< Up to what one block's registers hold.
    streamed, ///< Any length and stride. Each pass over a row reads it again.
};

/// One kernel of a pass.
struct NormConfig {
    norm_rows rows = norm_rows::wide;
    /// The bytes of one access, up to 16. Every row starts and ends on a multiple of them.
    index_t alignment = 16;
};

/// In the forward pass, a block has this many warps if each has rows of its own.
inline constexpr index_t norm_lone_warps = 4;

/// The warps of the backward pass that fit a compute unit, at 128 registers a lane.
inline constexpr index_t norm_bwd_warps = 16;

/// The rows of one tile lie within 2 GiB, so a tile of several takes only strides below this.
inline constexpr index_t max_row_stride_bytes = 1 << 27;

/// A warp's tile: `lanes` lie side by side in each of its rows, and each holds `steps` runs of
/// consecutive elements. How many warps share a row is decided at run time.
struct row_shape {
    index_t warp_size, lanes, steps;
    index_t vector;    ///< The elements of one access.
    index_t max_warps; ///< Of a block.
    bool is_resident;  ///< The row stays in registers.

    /// At least 4, so that a lane has whole bytes of fp4 and 128 columns lie within 32 lanes.
    CK_TILE_HOST_DEVICE constexpr index_t run() const { return max(vector, 4); }
    CK_TILE_HOST_DEVICE constexpr index_t rows() const { return warp_size / lanes; }
    CK_TILE_HOST_DEVICE constexpr index_t columns() const { return steps * lanes * run(); }
};

CK_TILE_HOST_DEVICE constexpr row_shape make_row_shape(target where, NormConfig config,
                                                       index_t element_bytes, bool backward) {
    const index_t warp = traits_of(where).warp_size;
    const index_t vector = max(config.alignment / element_bytes, 1), run = max(vector, 4);
    if (config.rows == norm_rows::narrow) return {warp, 8, 16 / run, vector, 8, true};
    if (config.rows == norm_rows::streamed)
        return {warp, warp, backward ? 1 : 2, vector, 16, false};
    // The backward pass also holds the weight and two sums for each of a lane's columns, and with
    // single elements an offset too.
    if (backward) return {warp, warp, (vector > 1 ? 16 : 8) / run, vector, norm_bwd_warps, true};
    const index_t steps = min(1024 / (warp * run), 4);
    return {warp, warp, steps, vector, 16384 / (warp * steps * run), true};
}

} // namespace ck_tile
