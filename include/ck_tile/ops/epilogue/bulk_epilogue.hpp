// Stores a tile of results through the copy engine, so that the warps can move on at once.
#pragma once

#include "ck_tile/core/pipeline/source/bulk_storer.hpp"
#include "ck_tile/core/tensor/distribution_patterns.hpp"
#include "ck_tile/core/tensor/lane_rows.hpp"
#include "ck_tile/ops/epilogue/epilogue.hpp"

namespace ck_tile {

/// Each warp rounds its rows to `Output` a piece at a time, into two buffers of its own, so no warp
/// waits for another.
template <class Output, class Tile>
class BulkEpilogue {
    using distribution = typename Tile::distribution;
    /// 128 bytes of each of a warp's 16 rows, if the tile divides so.
    using piece =
        detail::distribution_of<detail::leading_piece(distribution::map(), 64 / sizeof(Output))>;
    static constexpr index_t pieces = Tile::slot_count / piece::slot_count;

public:
    using Storer = bulk_storer<Output, piece::lengths::at(0), piece::lengths::at(1)>;
    static constexpr index_t kLdsBytes = distribution::warp_count * 2 * Storer::lds_bytes;

    /// `corner` is the tile's place in `matrix`.
    CK_TILE_DEVICE void operator()(const bulk_source& matrix, const tile_place& corner,
                                   const Tile& tile, char* lds) const {
        for_each_piece(tile, lds, [&](multi_index<2> at, char* buffer) {
            publish_lds_writes();
            warp_sync_lds();
            if (elect_lane())
                Storer::store(
                    matrix, {corner.row + at[0], corner.column + at[1], corner.inner, corner.outer},
                    buffer);
        });
    }

    /// The same by the lanes, where the copy engine cannot reach the rows or stop at their end.
    /// `rest` starts at the tile's corner. Its address, stride and row length are multiples of
    /// `alignment` bytes. Neighbouring lanes store side by side, so that they fill cache sectors.
    CK_TILE_DEVICE void operator()(const matrix_batch<Output>& rest, index_t alignment,
                                   const Tile& tile, char* lds) const {
        drain();
        for_each_piece(tile, lds, [&](multi_index<2> at, const char* buffer) {
            warp_sync_lds();
            const matrix_batch<Output> part = part_of(rest, at);
            if (alignment >= 16)
                store_by_lanes<16>(part, buffer);
            else if (alignment >= 4)
                store_by_lanes<4>(part, buffer);
            else
                store_by_lanes<sizeof(Output)>(part, buffer);
        });
    }

    /// Both ways, for a tile of 16 whole rows a warp whose columns end with those of `rest`, which
    /// is aligned to 16 bytes. The lanes store what is left after the whole pieces.
    CK_TILE_DEVICE static void store_columns(const bulk_source& matrix, const tile_place& corner,
                                             const matrix_batch<Output>& rest, const Tile& tile,
                                             char* lds) {
        constexpr index_t width = piece::lengths::at(1);
        const index_t warp = get_uniform_warp_id() % distribution::warp_count, row = 16 * warp;
        const auto buffer = [&](index_t part) {
            return lds + (2 * warp + part % 2) * Storer::lds_bytes;
        };
        CK_TILE_UNROLL
        for (index_t part = 0; part < pieces; ++part) {
            if (part * width >= rest.columns) return;
            await_buffer(part == 0);
            warp_sync_lds();
            store_tile(Storer::view(buffer(part)), rounded_piece(tile, part));
            publish_lds_writes();
            warp_sync_lds();
            if ((part + 1) * width > rest.columns) break;
            if (row < rest.rows && elect_lane())
                Storer::store(matrix,
                              {corner.row + row, corner.column + part * width, corner.inner},
                              buffer(part));
        }
        const index_t whole = rest.columns / width;
        store_by_lanes<16>(part_of(rest, {row, whole * width}), buffer(whole));
    }

    /// The same into the transposed matrix, whose `corner` and `rest` these are. A warpgroup turns
    /// its pieces together, so that each warp stores 16 rows of 128 bytes. It uses the hardware
    /// barriers from 1 on.
    CK_TILE_DEVICE static void store_transposed(const bulk_source& matrix, const tile_place& corner,
                                                const matrix_batch<Output>& rest, const Tile& tile,
                                                char* lds) {
        constexpr index_t side = 64;
        static_assert(piece::lengths::at(1) == side, "ck_tile: only 16-bit results are transposed");
        const index_t group = get_uniform_warp_id() % distribution::warp_count / 4,
                      warp = get_uniform_warp_id() % 4;
        const group_barrier barrier{1 + group, 128};
        const auto square = [&](index_t part) {
            return lds + (2 * group + part % 2) * 4 * Storer::lds_bytes;
        };
        CK_TILE_UNROLL
        for (index_t part = 0; part < pieces; ++part) {
            if (part * side >= rest.rows) break;
            await_buffer(part == 0);
            barrier.arrive_and_wait();
            const auto view =
                make_lds_view<Output, make_lds_layout(side, side, sizeof(Output))>(square(part));
            store_tile(subtile<16, side>(transposed(view), warp, 0), rounded_piece(tile, part));
            publish_lds_writes();
            barrier.arrive_and_wait();
            const index_t row = part * side + 16 * warp;
            if (row + 16 <= rest.rows && elect_lane())
                Storer::store(matrix,
                              {corner.row + row, corner.column + group * side, corner.inner},
                              square(part) + warp * Storer::lds_bytes);
        }
        const index_t row = rest.rows & -16;
        if (row < rest.rows && row / 16 % 4 == warp)
            store_by_lanes<16>(part_of(rest, {row, group * side}),
                               square(row / side) + warp * Storer::lds_bytes);
    }

    /// The same for any view of 16-byte vectors, at whose row `row0` the tile starts.
    template <class View>
    CK_TILE_DEVICE static void store_to_view(const View& matrix, index_t row0, const Tile& tile,
                                             char* lds) {
        constexpr index_t vector = 16 / sizeof(Output);
        constexpr index_t columns = min(piece::lengths::at(1), 4 * vector);
        constexpr index_t rows = 32 * vector / columns;
        constexpr index_t down = piece::lengths::at(0) / rows,
                          across = piece::lengths::at(1) / columns;
        using copy = row_copy_distribution<compiling_target, rows, columns, vector, 1>;
        row0 = opaque(row0); // Or the loop around would hold the rows' addresses in registers.
        drain();
        for_each_piece(tile, lds, [&](multi_index<2> at, char* buffer) {
            warp_sync_lds();
            const auto staged = unhoisted(Storer::view(buffer));
            static_distributed_tensor<Output, copy> parts[down * across];
            CK_TILE_UNROLL
            for (index_t i = 0; i < down * across; ++i)
                load_tile(parts[i], subtile<rows, columns>(staged, i / across, i % across));
            warp_sync_lds(); // Or each read would sink into its store's branch, and wait there.
            CK_TILE_UNROLL
            for (index_t i = 0; i < down * across; ++i) {
                const auto band = lane_rows<copy, vector>(matrix, row0 + at[0] + i / across * rows);
                store_tile(make_tile_window(band, {0, at[1] + i % across * columns}, copy{}),
                           parts[i]);
            }
        });
    }

    /// Before the block ends.
    CK_TILE_DEVICE static void drain() { wait_bulk_store_reads(); }
    /// All lanes of a warp call this before its LDS is put to another use.
    CK_TILE_DEVICE static void release_lds() {
        drain();
        warp_sync_lds();
    }

private:
    CK_TILE_DEVICE static auto rounded_piece(const Tile& tile, index_t part) {
        static_distributed_tensor<typename Tile::DataType, piece> values;
        CK_TILE_UNROLL
        for (index_t slot = 0; slot < piece::slot_count; ++slot)
            values.slots[slot] = tile.slots[part * piece::slot_count + slot];
        return cast_tile<Output>(values);
    }

    /// Waits for the store before the latest, or for `both`.
    CK_TILE_DEVICE static void await_buffer(bool both) {
        if (both)
            wait_bulk_store_reads<0>();
        else
            wait_bulk_store_reads<1>();
    }

    CK_TILE_DEVICE static matrix_batch<Output> part_of(const matrix_batch<Output>& rest,
                                                       multi_index<2> at) {
        return {rest.data + at[0] * rest.row_stride + at[1], rest.rows - at[0],
                rest.columns - at[1], rest.row_stride};
    }

    /// Calls `send(at, buffer)` when this lane has written its share of the piece at `at`.
    template <class Send>
    CK_TILE_DEVICE static void for_each_piece(const Tile& tile, char* lds, Send send) {
        const index_t warp = get_uniform_warp_id() % distribution::warp_count;
        CK_TILE_UNROLL
        for (index_t part = 0; part < pieces; ++part) {
            char* const buffer = lds + (2 * warp + part % 2) * Storer::lds_bytes;
            await_buffer(part == 0 && pieces % 2 == 1);
            warp_sync_lds();
            store_tile(Storer::view(buffer), rounded_piece(tile, part));
            send(distribution::element_of(warp, 0, part * piece::slot_count), buffer);
        }
    }

    template <index_t Bytes>
    CK_TILE_DEVICE static void store_by_lanes(const matrix_batch<Output>& to, const char* buffer) {
        constexpr index_t rows = piece::lengths::at(0), columns = piece::lengths::at(1);
        constexpr lds_layout layout = make_lds_layout(rows, columns, sizeof(Output));
        constexpr index_t vector = Bytes / sizeof(Output);
        constexpr index_t across = min(columns / vector, 32), down = 32 / across;
        const std::uint32_t lane = get_lane_id();
        CK_TILE_NO_UNROLL
        for (index_t column = lane % across * vector; column < min(columns, to.columns);
             column += across * vector) {
            _Pragma("unroll 4") for (index_t first = 0; first < rows; first += down) {
                const index_t row = first + lane / across;
                const auto bits = detail::load_bits<Bytes, address_space_enum::lds>(
                    buffer + layout.offset(row % rows, column) * sizeof(Output));
                if (row < min(rows, to.rows))
                    detail::store_bits<Bytes, address_space_enum::global>(
                        to.data + row * to.row_stride + column, bits);
            }
        }
    }
};

} // namespace ck_tile
