// The transport in which each lane's bytes go straight from global memory to LDS.
#pragma once

#include "ck_tile/core/pipeline/source/tile_stream.hpp"
#include "ck_tile/core/tensor/lds_view.hpp"

namespace ck_tile::detail {

/// The lanes of a warp write side by side, so the swizzle goes on the addresses they read. A tile
/// that is too small for all lanes is padded, so that every warp counts its loads alike.
template <target Target, class T, class Source, loader_config Config, class... Readers>
class direct_loader {
    static constexpr index_t element_bytes = sizeof(T), warp_size = get_warp_size<Target>();
    static constexpr index_t tile_bytes = Config.rows * Config.columns * element_bytes;
    static constexpr index_t threads = Config.warps * warp_size;
    static constexpr index_t lane_bytes =
        min(traits_of(Target).direct_load_bytes, Config.alignment) == 16 &&
                tile_bytes % (16 * threads) == 0 && Config.columns * element_bytes % 16 == 0
            ? 16
            : 4;
    static_assert(traits_of(Target).direct_load_bytes > 0,
                  "ck_tile: this target has no direct-to-LDS load; use load_method::registers");
    static_assert(
        Config.alignment >= 4 && Config.columns * element_bytes % 4 == 0 && !Config.transpose &&
            !Config.skips_lds && std::is_same_v<T, typename Source::element>,
        "ck_tile: direct loads move whole aligned words to LDS, and neither transpose nor "
        "convert; use load_method::registers");

    CK_TILE_HOST_DEVICE static constexpr lds_layout layout() {
        return lds_layout_for<Target, T, Config.rows, Config.columns, void, Readers...>;
    }

    struct accesses {
        static constexpr index_t count = integer_divide_ceil(+tile_bytes, lane_bytes* threads);
        static constexpr index_t per_granule =
            page_granule * layout().panel * element_bytes / (lane_bytes * warp_size);
        static_assert(!is_paged<Source> || (per_granule > 0 && Config.rows % page_granule == 0),
                      "ck_tile: a direct load of pages needs a multiple of 16 rows, and 16 rows "
                      "that fill a warp's instruction; use load_method::registers");
        static constexpr index_t per_piece =
            is_paged<Source> ? greatest_common_divisor(count, per_granule) : count;

        CK_TILE_DEVICE static multi_index<2> position(index_t thread, index_t i) {
            constexpr lds_layout tile = layout();
            const auto id = static_cast<std::uint32_t>(thread) % threads;
            const std::uint32_t element =
                ((id / warp_size * count + i) * warp_size + id % warp_size) *
                (lane_bytes / element_bytes);
            if constexpr (count * lane_bytes * threads > tile_bytes)
                if (element >= tile_bytes / element_bytes) return {0, 0x7fffffff};
            return tile.element_at(element);
        }
        CK_TILE_DEVICE static index_t bias(index_t i) {
            return global_buffer::direct_load_margin -
                   global_buffer::direct_load_skew<lane_bytes>(i % per_piece);
        }
    };

public:
    using source = Source;
    static constexpr loader_config config = Config;
    static constexpr load_method method = load_method::direct;
    /// What one tile adds to `s_waitcnt`'s vmcnt.
    static constexpr index_t load_count = accesses::count;
    static constexpr index_t lds_bytes = load_count * lane_bytes * threads;

    CK_TILE_DEVICE direct_loader(const source& matrix, const tile_place& place)
        : stream_(matrix, place, global_buffer::direct_load_margin),
          warp_bytes_(get_warp_id() % Config.warps * (lds_bytes / Config.warps)) {}

    CK_TILE_DEVICE static auto view(char* lds) { return make_lds_view<T, layout()>(lds); }

    CK_TILE_DEVICE void request(char* lds) const {
        constexpr index_t count = accesses::per_piece;
        static_for<0, load_count, count>{}([&](auto first) {
            decltype(stream_.offset(0)) offsets[count];
            static_for<0, count>{}([&](auto i) { offsets[i] = stream_.offset(first + i); });
            stream_.buffer(first).template load_to_lds<lane_bytes, count>(
                offsets, lds, warp_bytes_ + first * lane_bytes * warp_size);
        });
    }
    CK_TILE_DEVICE void advance(index_t tiles = 1) { stream_.advance(tiles); }
    /// See `tile_stream`.
    CK_TILE_DEVICE void advance_unclipped() { stream_.advance_unclipped(); }
    CK_TILE_DEVICE void clip() { stream_.clip(); }

private:
    tile_stream<Source, Config, accesses> stream_;
    index_t warp_bytes_;
};

} // namespace ck_tile::detail
