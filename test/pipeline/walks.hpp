// Kernels that walk a source and a column of weights through a ring, for walks.cpp.
#pragma once

#include "ck_tile/core/numeric/types.hpp"
#include "ck_tile/host/status.hpp"

namespace walks {

/// The rows and the columns of a tile.
inline constexpr int tile = 64;

enum class source { gathered, paged, preshuffled };

enum class ring {
    registers,
    direct,
    direct_and_registers,
    bulk_and_direct,
    ping_pong, ///< It reads its tiles in the matrix phase.
    ping_pong_registers,
};

/// All pointers are to device memory.
struct Walk {
    const ck_tile::half_t* data;
    int stored_rows; ///< Of the gathered matrix, or of the pool's pages together.
    int stride;      ///< Of a row, or of a panel.
    int page_rows;
    const std::int32_t* indices;
    int rows, columns;
    int first; ///< The row of the first tile.
    int begin; ///< Its `row_begin`.
    int steps;
    const float* weights; ///< [tile, steps]
    float*
        sums; ///< [tile, tile]: over two walks and their steps, each tile times its rows' weights.
};

/// Refuses as `unsupported` what the device has no transport for.
ck_tile::status run(source from, ring through, const Walk& walk);

} // namespace walks
