// A key that no query sees may hold NaN, which a probability of 0 does not cancel. Where a tile
// brings such keys into LDS beside others, they are cleared there.
#pragma once

#include "ck_tile/core/arch/nvidia/warp_roles.hpp"
#include "ck_tile/core/tensor/lds_view.hpp"
#include "ck_tile/ops/fmha/block/mask.hpp"

namespace ck_tile {

/// Whether all the `rows` rows from `row0` on are among `kept`.
CK_TILE_DEVICE bool covers(FmhaBlocks kept, index_t row0, index_t rows) {
    return row0 >= kept.first && row0 + rows <= kept.end;
}

/// Some rows of a matrix in global memory, as a matrix of their own.
template <index_t Vector, class Matrix>
CK_TILE_DEVICE auto rows_of(const Matrix& matrix, FmhaBlocks rows) {
    const auto& shape = matrix.descriptor;
    return make_matrix_view<Vector>(matrix.buffer.data + rows.first * shape.stride(0), rows.size(),
                                    shape.extent(1), shape.stride(0));
}

/// Clears the rows that are not among `kept`, in a tile in LDS whose first is `row0`. An aligned
/// group of `Threads` threads shares the work, and must then meet at a barrier.
template <index_t Threads, class View>
CK_TILE_DEVICE void clear_rows_outside(const View& tile, index_t row0, FmhaBlocks kept) {
    using Descriptor = typename View::descriptor_type;
    constexpr index_t element_bytes = sizeof(typename View::DataType);
    constexpr index_t rows = Descriptor::lengths::at(0);
    constexpr index_t vector = min(Descriptor::vector_length(1), 16 / element_bytes);
    constexpr std::uint32_t pieces = Descriptor::lengths::at(1) / vector;
    const index_t first = min(max(kept.first - row0, 0), +rows);
    const index_t count = max(min(kept.end - row0, +rows) - first, 0);
    // Lanes along a row share banks unless 128 bytes of it lie together, or all of it. Otherwise
    // they take the `run` pieces that do, and go down all rows.
    constexpr std::uint32_t run =
        Descriptor::contiguous_dim == 0
            ? 1
            : min<std::uint32_t>(Descriptor::layout().panel / vector, pieces);
    constexpr bool goes_down = run < pieces && run * vector * element_bytes < 128;
    CK_TILE_NO_UNROLL
    for (std::uint32_t i = opaque(get_thread_id()) % std::uint32_t{Threads};
         i < (goes_down ? rows : rows - count) * pieces; i += Threads) {
        keep_branch(); // Without this, the compiler vectorises the loop, at a cost in registers.
        const auto row = static_cast<index_t>(goes_down ? i / run % rows : i / pieces);
        if (goes_down && row >= first && row < first + count) continue;
        const std::uint32_t piece = goes_down ? i / run / rows * run + i % run : i % pieces;
        const multi_index<2> at{goes_down || row < first ? row : row + count,
                                static_cast<index_t>(piece * vector)};
        detail::store_bits<vector * element_bytes, address_space_enum::lds>(
            tile.buffer.data + tile.descriptor.calculate_offset(at), {});
    }
}

/// The same by a whole block of `Threads`, with the barrier.
template <index_t Threads, class... Views>
CK_TILE_DEVICE void block_clear_rows_outside(index_t row0, FmhaBlocks kept, const Views&... tiles) {
    (clear_rows_outside<Threads>(tiles, row0, kept), ...);
    block_sync_lds();
}

/// The same by one warpgroup on sm_90a, on the hardware barrier of `warpgroup_any`.
template <class View>
CK_TILE_DEVICE void warpgroup_clear_rows_outside(index_t row0, FmhaBlocks kept, const View& tile) {
    clear_rows_outside<128>(tile, row0, kept);
    publish_lds_writes();
    group_barrier{8 + get_uniform_warp_id() / 4, 128}.arrive_and_wait();
}

} // namespace ck_tile
