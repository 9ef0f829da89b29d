// Two ways to hand a tile of sums to a writer: any functor of (row, column, const T (&run)[Width]),
// with coordinates within the tile. Both loop over the tile without unrolling, so the writer's
// code, which may be long, exists once. Neither has a block barrier.
#pragma once

#include "ck_tile/core/arch/sync.hpp"
#include "ck_tile/core/tensor/load_store.hpp"

namespace ck_tile {
namespace detail {

/// What one warp holds in its first few slots: as many as make a power of two up to `most`, and
/// have no other warp's elements between them.
CK_TILE_HOST_DEVICE constexpr digit_map leading_piece(const digit_map& map, index_t most) {
    digit_map piece{map.rank, {}, map.lanes, {}};
    for (const digit& each : map.slots.split()) {
        const digit_list warps = map.warps.along(each.dim);
        const bool skips_warps = warps.count > 0 && warps.items[0].stride < each.stride;
        if (each.length != 2 || piece.slots.size() == most || skips_warps) break;
        piece.slots.push(each);
    }
    return piece;
}

/// Copies the `part`-th `Size` slots of `tile`. Registers cannot be indexed, so it is a binary
/// search among the parts from `First` up to `End`.
template <index_t Size, class T, register_tile Tile, index_t First = 0,
          index_t End = Tile::slot_count / Size>
CK_TILE_DEVICE void pick_slots(T (&picked)[Size], const Tile& tile, index_t part) {
    if constexpr (constexpr index_t middle = (First + End) / 2; middle == First) {
        CK_TILE_UNROLL
        for (index_t i = 0; i < Size; ++i) picked[i] = tile.slots[First * Size + i];
        keep_branch(); // Or the copies merge into one indexed copy, and the tile goes to scratch.
    } else if (part < middle) {
        pick_slots<Size, T, Tile, First, middle>(picked, tile, part);
    } else {
        pick_slots<Size, T, Tile, middle, End>(picked, tile, part);
    }
}

} // namespace detail

/// Each lane passes on the runs of a row that it holds.
template <class Tile>
struct DirectEpilogue {
    static constexpr index_t kLdsBytes = 0;

    template <class Writer>
    CK_TILE_DEVICE void operator()(const Tile& tile, Writer&& writer,
                                   char* /*lds*/ = nullptr) const {
        using distribution = typename Tile::distribution;
        constexpr detail::digit first = distribution::map().slots.items[0];
        constexpr index_t width = first.dim == 1 && first.stride == 1
                                      ? min(largest_power_of_two_factor(first.length), 8)
                                      : 1;
        CK_TILE_NO_UNROLL
        for (index_t run = 0; run < Tile::slot_count / width; ++run) {
            typename Tile::DataType values[width];
            detail::pick_slots(values, tile, run);
            const multi_index<2> at =
                distribution::element_of(get_warp_id(), get_lane_id(), run * width);
            writer(at[0], at[1], values);
        }
    }
};

/// Each warp passes its part through its own piece of LDS, so that every lane has eight results in
/// a row and neighbouring lanes have neighbouring ones. It tries to keep within `LdsBudget` bytes.
template <target Target, class Tile, index_t LdsBudget = 0>
class CShuffleEpilogue {
    using T = typename Tile::DataType;
    using distribution = typename Tile::distribution;
    static constexpr index_t warp_size = get_warp_size<Target>(), warps = distribution::warp_count;
    static constexpr index_t most_slots = LdsBudget >= 32 * warps * warp_size * sizeof(T) ? 32 : 16;
    using written = detail::distribution_of<detail::leading_piece(distribution::map(), most_slots)>;
    static constexpr index_t rows = written::lengths::at(0), columns = written::lengths::at(1);
    static constexpr index_t width = min(+written::slot_count, 8);
    static constexpr index_t rows_at_once = warp_size * width / columns;
    using read =
        detail::distribution_of<detail::plan_copy(rows_at_once, columns, 1, width, warp_size, 1)>;
    static constexpr index_t warp_bytes = rows * columns * sizeof(T);

public:
    static constexpr index_t kLdsBytes = warps * warp_bytes;

    template <class Writer>
    CK_TILE_DEVICE void operator()(const Tile& tile, Writer&& writer, char* lds) const {
        const index_t warp = get_uniform_warp_id() % warps;
        const auto staged =
            make_lds_view<T, make_lds_layout(rows, columns, sizeof(T))>(lds + warp * warp_bytes);
        CK_TILE_NO_UNROLL
        for (index_t part = 0; part < Tile::slot_count / written::slot_count; ++part) {
            static_distributed_tensor<T, written> piece;
            detail::pick_slots(piece.slots.data, tile, part);
            store_tile(staged, piece);
            warp_sync_lds();
            const multi_index<2> at =
                distribution::element_of(warp, 0, part * written::slot_count) +
                read::calculate_index();
            CK_TILE_NO_UNROLL
            for (index_t band = 0; band < rows / rows_at_once; ++band)
                writer(
                    at[0] + band * rows_at_once, at[1],
                    load_tile(subtile<rows_at_once, columns>(staged, band, 0), read{}).slots.data);
            warp_sync_lds();
        }
    }
};

} // namespace ck_tile
