// The transport that every target has: loads into registers, then LDS writes.
#pragma once

#include "ck_tile/core/arch/widen.hpp"
#include "ck_tile/core/pipeline/source/tile_stream.hpp"
#include "ck_tile/core/tensor/elementwise.hpp"
#include "ck_tile/core/tensor/load_store.hpp"
#include "ck_tile/core/tensor/shuffle.hpp"

namespace ck_tile::detail {

/// Stages each tile in registers, where it rounds `tf32_t` elements and widens 8-bit floats.
template <target Target, class Element, class Source, loader_config Config, class... Readers>
class register_loader {
    using T = storage_t<Element>;
    using Stored = typename Source::element;
    static constexpr index_t stored_bytes = sizeof(Stored), warp_size = get_warp_size<Target>();
    static constexpr index_t widest = max(min(Config.alignment, 16) / stored_bytes, 1);
    static_assert(std::is_same_v<T, Stored> ||
                      (is_8bit_float_v<Stored> && is_small_float<T> && sizeof(T) == 2),
                  "ck_tile: a loader converts only 8-bit floats, to half_t or bf16_t");
    // The warps copy a tile together, but each has rows of its own in a paged one. On AMD a few
    // share theirs if they would transpose under 16 bytes of a column, which no swizzle can spread.
    static constexpr index_t piece_warps =
        !is_paged<Source> ? Config.warps
        : Config.transpose && !traits_of(Target).has_matrix_transfer
            ? max(16 * Config.warps / (Config.rows * index_t{sizeof(T)}), 1)
            : 1;
    static constexpr index_t warp_rows = Config.rows * piece_warps / Config.warps;
    static constexpr index_t piece_rows =
        is_paged<Source> ? min(+warp_rows, +page_granule) : Config.rows;
    static_assert(!is_paged<Source> || (Config.rows % Config.warps == 0 &&
                                        is_power_of_two(warp_rows) && !Config.skips_lds),
                  "ck_tile: a paged tile's rows must be its warps times a power of two, and go "
                  "through LDS");

    CK_TILE_HOST_DEVICE static constexpr digit_map plan() {
        if constexpr (Config.skips_lds) {
            const digit_map readers[] = {Readers::map()...};
            return readers[0];
        } else {
            const index_t share = max(piece_rows * Config.columns / (piece_warps * warp_size), 1);
            // To transpose, a thread takes a few rows, so that it can write 8 bytes at a time.
            index_t run = greatest_common_divisor(
                greatest_common_divisor(Config.transpose ? 8 / index_t{sizeof(T)} : 1, piece_rows),
                share);
            // Loads of less than a word are packed, and so waited for, as soon as they are issued.
            if (traits_of(Target).matrix == matrix_unit::mfma && run == 8 && share == 16) run = 4;
            const index_t vector = greatest_common_divisor(
                greatest_common_divisor(widest, Config.columns), share / run);
            digit_map map =
                plan_copy(piece_rows, Config.columns, run, vector, warp_size, piece_warps);
            map.slots.push({0, warp_rows / piece_rows, piece_rows});
            map.warps.push({0, Config.warps / piece_warps, warp_rows});
            return map;
        }
    }
    using copy = distribution_of<plan()>;
    static constexpr index_t vector = greatest_common_divisor(copy::map().run_length(1), widest);

    struct accesses {
        static constexpr index_t count = copy::slot_count / vector;
        static constexpr index_t per_piece = count * piece_rows / warp_rows;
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
    using source = Source;
    /// One tile on its way.
    using staging = static_distributed_tensor<Stored, copy>;
    static constexpr loader_config config = Config;
    static constexpr load_method method = load_method::registers;
    static constexpr index_t lds_bytes =
        Config.skips_lds ? 0 : Config.rows * Config.columns * sizeof(T);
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
            return stream_.buffer(i).template load<vector * stored_bytes>(stream_.offset(i));
        });
    }
    /// A staged tile as its readers want it. nvcc would copy an 8-bit argument byte by byte.
    CK_TILE_DEVICE static auto converted(const staging& tile) {
        if constexpr (std::is_same_v<Element, tf32_t>) {
            return tile_elementwise_in([](float x) { return round_to_tf32(x); }, tile);
        } else if constexpr (std::is_same_v<T, Stored>) {
            return tile;
        } else {
            static_distributed_tensor<T, copy> wide;
            widen_elements(wide.slots.data, tile.slots.data);
            return wide;
        }
    }
    CK_TILE_DEVICE static void deliver(char* lds, const staging& tile) {
        static_assert(!Config.skips_lds, "ck_tile: only a register_ring takes skips_lds");
        // The slowest warp digit may be spare warps, whose writes would race with the others'.
        constexpr index_t spare = copy::map().warps.along(replicated).size();
        if (spare > 1 && get_warp_id() % Config.warps >= Config.warps / spare) return;
        // On RDNA, clang would read pairs across the loads of so narrow a tile, through scratch.
        if constexpr (stored_bytes == 2 && Config.transpose && Config.columns == 16 &&
                      vector == 2 && traits_of(Target).matrix != matrix_unit::mfma &&
                      !traits_of(Target).has_matrix_transfer)
            store_tile(view(lds), opaque(tile));
        else if constexpr (std::is_same_v<Element, Stored> && sizeof(T) > 1)
            store_tile(view(lds), tile);
        else
            store_tile(view(lds), in_lds_order(converted(tile)));
    }
    CK_TILE_DEVICE void advance(index_t tiles = 1) { stream_.advance(tiles); }
    /// See `tile_stream`.
    CK_TILE_DEVICE void advance_unclipped() { stream_.advance_unclipped(); }
    CK_TILE_DEVICE void clip() { stream_.clip(); }

    /// The same through the loader's own registers.
    CK_TILE_DEVICE void request() { request(staged_); }
    CK_TILE_DEVICE void deliver(char* lds) const {
        // On CDNA, clang would read halves across two such loads of this object, and then keep the
        // tile in scratch or in LDS.
        if constexpr (sizeof(Stored) == 2 && Config.transpose && vector == 2 &&
                      traits_of(Target).matrix == matrix_unit::mfma)
            deliver(lds, opaque(staged_));
        else
            deliver(lds, staged_);
    }
    /// `deliver`, whose transposing or converting the compiler may not begin any earlier. There it
    /// would wait for the loads sooner, and need registers for a second tile.
    CK_TILE_DEVICE void deliver_here(char* lds) const {
        if constexpr (Config.transpose || !std::is_same_v<Element, Stored>)
            deliver(lds, opaque(staged_));
        else
            deliver(lds);
    }

private:
    CK_TILE_HOST_DEVICE static constexpr digit_map columns_first() {
        digit_map map = copy::map();
        map.slots = map.slots.along(0).push(map.slots.along(1));
        return map;
    }
    /// Byte permutes transpose 8-bit elements in a third of the instructions that clang finds.
    CK_TILE_DEVICE static auto in_lds_order(const static_distributed_tensor<T, copy>& tile) {
        if constexpr (Config.transpose && sizeof(T) == 1) {
            static_distributed_tensor<T, distribution_of<columns_first()>> ordered;
            shuffle_tile(ordered, tile);
            return ordered;
        } else {
            return tile;
        }
    }

    tile_stream<Source, Config, accesses> stream_;
    staging staged_;
};

} // namespace ck_tile::detail
