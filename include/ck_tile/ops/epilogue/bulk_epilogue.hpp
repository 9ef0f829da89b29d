// Stores a tile of results through the copy engine, so that the warps can move on at once.
#pragma once

#include "ck_tile/core/pipeline/source/bulk_storer.hpp"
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
        const index_t warp = get_uniform_warp_id() % distribution::warp_count;
        CK_TILE_UNROLL
        for (index_t part = 0; part < pieces; ++part) {
            static_distributed_tensor<typename Tile::DataType, piece> values;
            CK_TILE_UNROLL
            for (index_t slot = 0; slot < piece::slot_count; ++slot)
                values.slots[slot] = tile.slots[part * piece::slot_count + slot];
            char* const buffer = lds + (2 * warp + part % 2) * Storer::lds_bytes;
            if (part == 0 && pieces % 2 == 1)
                wait_bulk_store_reads<0>();
            else
                wait_bulk_store_reads<1>();
            warp_sync_lds();
            store_tile(Storer::view(buffer), cast_tile<Output>(values));
            publish_lds_writes();
            warp_sync_lds();
            const multi_index<2> at = distribution::element_of(warp, 0, part * piece::slot_count);
            if (elect_lane())
                Storer::store(
                    matrix, {corner.row + at[0], corner.column + at[1], corner.inner, corner.outer},
                    buffer);
        }
    }

    /// Before the block ends.
    CK_TILE_DEVICE static void drain() { wait_bulk_store_reads(); }
    /// All lanes of a warp call this before its LDS is put to another use.
    CK_TILE_DEVICE static void release_lds() {
        drain();
        warp_sync_lds();
    }
};

} // namespace ck_tile
