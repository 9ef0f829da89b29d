// Results that leave through LDS, because the lanes do not hold them in the order of memory.
#pragma once

#include "ck_tile/core/pipeline/source/bulk_run.hpp"
#include "ck_tile/core/tensor/distribution_patterns.hpp"

namespace ck_tile {

/// All threads call it. `write(staged)` fills that LDS view, which they then store to `window`.
template <class Window, class View, class Write>
CK_TILE_DEVICE void store_through_lds(const Window& window, const View& staged, Write write) {
    write(staged);
    block_sync_lds();
    store_tile(window, load_tile(staged, typename Window::distribution{}));
}

/// On sm_90a, a warp sends its own part of a tile through LDS of its own, and so waits for no other
/// warp. The part must be whole consecutive rows.
struct warp_staging {
    char* lds; ///< This warp's own.
    index_t warp;

    /// Starts adding this warp's part of a one-dimensional tile of floats to its part of `sums`,
    /// atomically.
    template <class Tile>
    CK_TILE_DEVICE void add(float* sums, const Tile& tile) const {
        constexpr index_t count = warp_part<Tile>::distribution::lengths::at(0);
        auto* const staged = reinterpret_cast<float*>(lds);
        write(make_naive_tensor_view_packed<address_space_enum::lds>(
                  staged, make_tuple(number<count>{}), number<4>{}),
              tile);
        publish_lds_writes();
        warp_sync_lds();
        // With this offset computed any earlier, nvcc can run out of registers for wgmma.
        if (elect_lane()) bulk_add(sums + warp * count, staged, count);
    }

    /// Stores this warp's rows of a tile to those of `matrix` from `row0` on, in `Vector`s.
    template <index_t Vector, class Matrix, class Tile>
    CK_TILE_DEVICE void store(const Matrix& matrix, index_t row0, const Tile& tile) const {
        using T = typename Tile::DataType;
        using lengths = typename warp_part<Tile>::distribution::lengths;
        constexpr index_t rows = lengths::at(0), columns = lengths::at(1);
        using copy = row_copy_distribution<compiling_target, rows, columns, Vector, 1>;
        const auto staged =
            unhoisted(make_lds_view<T, make_lds_layout(rows, columns, sizeof(T))>(lds));
        write(staged, tile);
        warp_sync_lds();
        store_tile(make_tile_window(matrix, {row0, 0}, copy{}), load_tile(staged, copy{}));
    }

    /// Call this before the block ends, or the LDS is put to another use.
    CK_TILE_DEVICE static void drain() { wait_bulk_store_reads(); }

private:
    template <class Tile>
    struct warp_part {
        static constexpr auto map = Tile::distribution::map();
        using distribution =
            detail::distribution_of<detail::digit_map{map.rank, map.slots, map.lanes, {}}>;
    };

    template <class View, class Tile>
    CK_TILE_DEVICE static void write(const View& staged, const Tile& tile) {
        using part = typename warp_part<Tile>::distribution;
        drain();
        warp_sync_lds();
        store_tile(staged, static_distributed_tensor<typename Tile::DataType, part>{tile.slots});
    }
};

} // namespace ck_tile
