// Loaders copy consecutive tiles of a matrix from global memory into LDS. Each has:
//   source, Loader(source, place)   what the host prepares, and where the walk starts
//   lds_bytes, view(lds)            one tile in LDS, indexed [row, column] like the matrix
//   request(...), advance(tiles)    start copying the current tile; move on
// What lies outside the matrix arrives as zeros. `stage_ring` adds the waits.
#pragma once

#include "ck_tile/core/arch/nvidia/bulk_copy.hpp"
#include "ck_tile/core/arch/nvidia/warp_roles.hpp"
#include "ck_tile/core/tensor/elementwise.hpp"
#include "ck_tile/core/tensor/load_store.hpp"
#include "ck_tile/core/tensor/shuffle.hpp"
#include "ck_tile/core/tensor/tile_stream.hpp"

namespace ck_tile {

/// How a tile gets from global memory to LDS.
enum class load_method {
    registers, ///< Loads into registers, then LDS writes. Any target, any alignment.
    direct,    ///< Each lane's bytes go straight to LDS.
    bulk,      ///< The copy engine moves the tile.
};

/// The method that costs a target the fewest instructions.
CK_TILE_HOST_DEVICE constexpr load_method best_load_method(target which) {
    if (traits_of(which).has_bulk_copy) return load_method::bulk;
    return traits_of(which).direct_load_bytes == 16 ? load_method::direct : load_method::registers;
}

/// What a `tile_loader` copies, and how.
struct loader_config {
    index_t rows, columns; ///< Of a tile. Columns are contiguous in global memory.
    index_t along;         ///< The dimension that the walk follows: 0 down the rows, 1 across.
    index_t warps;         ///< That share the copy: an aligned group of the block's warps.
    load_method method = load_method::registers;
    /// In bytes, of the address, the strides and (except for `bulk`) the row length.
    index_t alignment = 16;
    bool transpose = false; ///< `registers` alone: make the rows' dimension contiguous in LDS.
    index_t multicast = 1; ///< `bulk` alone: the blocks of the cluster, if all want the same tiles.
    /// A hint that `bulk` takes: nobody wants the tiles again, so the cache should drop them first.
    bool is_read_once = false;
};

namespace detail {

/// Stages each tile in registers, where it rounds `tf32_t` elements.
template <target Target, class Element, loader_config Config, class... Readers>
class register_loader {
    using T = storage_t<Element>;
    static constexpr index_t element_bytes = sizeof(T), warp_size = get_warp_size<Target>();
    static constexpr index_t share =
        max(Config.rows * Config.columns / (Config.warps * warp_size), 1);
    // To transpose, a thread takes a few rows, so that it can write 8 bytes at a time.
    static constexpr index_t run =
        Config.transpose ? greatest_common_divisor(
                               greatest_common_divisor(8 / element_bytes, Config.rows), share)
                         : 1;
    static constexpr index_t vector = greatest_common_divisor(
        greatest_common_divisor(max(min(Config.alignment, 16) / element_bytes, 1), Config.columns),
        share / run);
    using copy = distribution_of<plan_copy(Config.rows, Config.columns, run, vector, warp_size,
                                           Config.warps)>;

    struct accesses {
        static constexpr index_t count = copy::slot_count / vector;
        CK_TILE_HOST_DEVICE static constexpr auto plan() {
            return plan_accesses<2, copy::slot_count, vector>(copy::map().slots, 1);
        }
        CK_TILE_DEVICE static multi_index<2> position(index_t thread, index_t i) {
            const auto id = static_cast<std::uint32_t>(thread);
            return copy::element_of(id / warp_size, id % warp_size, i * vector);
        }
        CK_TILE_DEVICE static index_t bias(index_t /*i*/) { return 0; }
    };

public:
    using source = matrix_batch<const T>;
    /// One tile on its way.
    using staging = static_distributed_tensor<T, copy>;
    static constexpr loader_config config = Config;
    static constexpr load_method method = load_method::registers;
    static constexpr index_t lds_bytes = Config.rows * Config.columns * element_bytes;
    /// Global loads a thread issues for one tile.
    static constexpr index_t load_count = accesses::count;

    CK_TILE_DEVICE register_loader(const source& matrix, const tile_place& place)
        : stream_(matrix, place) {}

    CK_TILE_DEVICE static auto view(char* lds) {
        if constexpr (Config.transpose)
            return transposed(
                make_lds_view<T, lds_layout_for<Target, T, Config.columns, Config.rows,
                                                transposed_distribution<copy>,
                                                transposed_distribution<Readers>...>>(lds));
        else
            return make_lds_view<
                T, lds_layout_for<Target, T, Config.rows, Config.columns, copy, Readers...>>(lds);
    }

    CK_TILE_DEVICE void request(staging& tile) const {
        fill_vectors<accesses>(tile.slots.data, [&](const auto&, index_t i) {
            return stream_.buffer().template load<vector * element_bytes>(stream_.offsets()[i]);
        });
    }
    CK_TILE_DEVICE static void deliver(char* lds, staging tile) {
        if constexpr (std::is_same_v<Element, tf32_t>)
            tile_elementwise_inout([](float& x) { x = round_to_tf32(x); }, tile);
        // The slowest warp digit may be spare warps, whose writes would race with the others'.
        constexpr index_t spare = copy::map().warps.along(replicated).size();
        if (spare == 1 || get_warp_id() % Config.warps < Config.warps / spare)
            store_tile(view(lds), in_lds_order(tile));
    }
    CK_TILE_DEVICE void advance(index_t tiles = 1) { stream_.advance(tiles); }

    /// The same through the loader's own registers.
    CK_TILE_DEVICE void request() { request(staged_); }
    CK_TILE_DEVICE void deliver(char* lds) const { deliver(lds, staged_); }

private:
    CK_TILE_HOST_DEVICE static constexpr digit_map columns_first() {
        digit_map map = copy::map();
        map.slots = map.slots.along(0).push(map.slots.along(1));
        return map;
    }
    /// Byte permutes transpose 8-bit elements in a third of the instructions that clang finds.
    CK_TILE_DEVICE static auto in_lds_order(const staging& tile) {
        if constexpr (Config.transpose && element_bytes == 1) {
            static_distributed_tensor<T, distribution_of<columns_first()>> ordered;
            shuffle_tile(ordered, tile);
            return ordered;
        } else {
            return tile;
        }
    }

    tile_stream<T, accesses::count, Config.along, Config.along == 0 ? Config.rows : Config.columns,
                accesses>
        stream_;
    staging staged_;
};

/// Copies straight to LDS. The lanes of a warp write side by side, so the swizzle goes on the
/// addresses they read.
template <target Target, class T, loader_config Config, class... Readers>
class direct_loader {
    static constexpr index_t element_bytes = sizeof(T), warp_size = get_warp_size<Target>();
    static constexpr index_t tile_bytes = Config.rows * Config.columns * element_bytes;
    static constexpr index_t threads = Config.warps * warp_size;
    static constexpr index_t lane_bytes =
        min(traits_of(Target).direct_load_bytes, Config.alignment) == 16 &&
                tile_bytes % (16 * threads) == 0
            ? 16
            : 4;
    static_assert(traits_of(Target).direct_load_bytes > 0,
                  "ck_tile: this target has no direct-to-LDS load; use load_method::registers");
    static_assert(Config.alignment >= 4 && tile_bytes % (4 * threads) == 0 && !Config.transpose,
                  "ck_tile: direct loads move whole aligned words, as many for each thread, and do "
                  "not transpose; use load_method::registers");

    CK_TILE_HOST_DEVICE static constexpr lds_layout layout() {
        return lds_layout_for<Target, T, Config.rows, Config.columns, void, Readers...>;
    }

    struct accesses {
        static constexpr index_t count = tile_bytes / (lane_bytes * threads);
        CK_TILE_DEVICE static multi_index<2> position(index_t thread, index_t i) {
            constexpr lds_layout tile = layout();
            const auto id = static_cast<std::uint32_t>(thread) % threads;
            const std::uint32_t element =
                ((id / warp_size * count + i) * warp_size + id % warp_size) *
                (lane_bytes / element_bytes);
            return tile.element_at(element);
        }
        CK_TILE_DEVICE static index_t bias(index_t i) {
            return global_buffer::direct_load_margin -
                   global_buffer::direct_load_skew<lane_bytes>(i);
        }
    };

public:
    using source = matrix_batch<const T>;
    static constexpr loader_config config = Config;
    static constexpr load_method method = load_method::direct;
    static constexpr index_t lds_bytes = tile_bytes;
    /// What one tile adds to `s_waitcnt`'s vmcnt.
    static constexpr index_t load_count = accesses::count;

    CK_TILE_DEVICE direct_loader(const source& matrix, const tile_place& place)
        : stream_(matrix, place, global_buffer::direct_load_margin),
          warp_bytes_(get_warp_id() % Config.warps * (tile_bytes / Config.warps)) {}

    CK_TILE_DEVICE static auto view(char* lds) { return make_lds_view<T, layout()>(lds); }

    CK_TILE_DEVICE void request(char* lds) const {
        stream_.buffer().template load_to_lds<lane_bytes, load_count>(stream_.offsets(), lds,
                                                                      warp_bytes_);
    }
    CK_TILE_DEVICE void advance(index_t tiles = 1) { stream_.advance(tiles); }
    /// See `tile_stream`.
    CK_TILE_DEVICE void advance_unclipped() { stream_.advance_unclipped(); }
    CK_TILE_DEVICE void clip() { stream_.clip(); }

private:
    tile_stream<T, accesses::count, Config.along, Config.along == 0 ? Config.rows : Config.columns,
                accesses>
        stream_;
    index_t warp_bytes_;
};

} // namespace detail

/// Matrices as the copy engine sees them. `make_tile_source` builds one on the host.
struct bulk_source {
    tensor_map map;
    index_t rows, columns;
    /// 0 where the stride is 0: the engine takes no such stride, so the index is multiplied
    /// instead.
    index_t inner_step, outer_step;
};

/// Drives the copy engine, which rounds `tf32_t` elements on the way. One thread makes the
/// requests.
template <target Target, class Element, loader_config Config>
class bulk_loader {
    using T = storage_t<Element>;
    static_assert(traits_of(Target).has_bulk_copy && Config.alignment >= 16 && !Config.transpose,
                  "ck_tile: bulk copies need a copy engine and 16-byte alignment, and do not "
                  "transpose; use load_method::registers");
    static constexpr index_t step = Config.along == 0 ? Config.rows : Config.columns;

public:
    using source = bulk_source;
    using element = Element;
    static constexpr loader_config config = Config;
    static constexpr load_method method = load_method::bulk;
    static constexpr index_t lds_bytes = Config.rows * Config.columns * sizeof(T);
    /// What one instruction moves.
    static constexpr index_t box_rows = Config.rows / Config.multicast;
    static constexpr index_t box_columns =
        make_lds_layout(Config.rows, Config.columns, sizeof(T)).panel;
    static_assert(box_rows <= 256, "ck_tile: the copy engine moves at most 256 rows at a time");

    /// `matrix` must be a kernel argument.
    CK_TILE_DEVICE bulk_loader(const source& matrix, const tile_place& place)
        : map_(matrix.map), at_{place.column, place.row, place.inner * matrix.inner_step,
                                place.outer * matrix.outer_step},
          end_(Config.along == 0 ? min(matrix.rows, place.row_end)
                                 : min(matrix.columns, place.column_end)) {}

    CK_TILE_DEVICE static auto view(char* lds) {
        return make_lds_view<T, make_lds_layout(Config.rows, Config.columns, sizeof(T))>(lds);
    }

    CK_TILE_DEVICE bool is_exhausted() const { return at_[1 - Config.along] >= end_; }

    /// `lds_bytes` will land on `landed`. With multicast, each block fetches a slice for all.
    CK_TILE_DEVICE void request(char* lds, phase_barrier& landed) const {
        const index_t row = Config.multicast > 1 ? get_cluster_rank() * box_rows : 0;
        CK_TILE_UNROLL
        for (index_t column = 0; column < Config.columns; column += box_columns)
            detail::bulk_load<Config.is_read_once>(
                lds + (column * Config.rows + row * box_columns) * sizeof(T), map_,
                {at_[0] + column, at_[1] + row, at_[2], at_[3]}, landed,
                Config.multicast > 1 ? (1 << Config.multicast) - 1 : 0);
    }
    /// Unlike the other loaders, this one may also move back.
    CK_TILE_DEVICE void advance(index_t tiles = 1) { at_[1 - Config.along] += tiles * step; }

private:
    const tensor_map& map_;
    index_t at_[4];
    index_t end_;
};

/// The loader for a `loader_config`. `Readers` are the [row, column] distributions with which the
/// tile will be read; the LDS swizzle is chosen for them.
template <target Target, class T, auto Config, class... Readers>
using tile_loader = std::conditional_t<
    Config.method == load_method::bulk, bulk_loader<Target, T, Config>,
    std::conditional_t<Config.method == load_method::direct,
                       detail::direct_loader<Target, storage_t<T>, Config, Readers...>,
                       detail::register_loader<Target, T, Config, Readers...>>>;

} // namespace ck_tile
