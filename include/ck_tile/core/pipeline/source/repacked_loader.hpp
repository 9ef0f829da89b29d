// Repacked 4-bit weights as a source, and the loader that dequantises them in registers.
#pragma once

#include "ck_tile/core/arch/dequantize.hpp"
#include "ck_tile/core/pipeline/source/tile_loader.hpp"

namespace ck_tile {

/// Row i is column i of a repacked B. `Element` is `pk_int4_t` or `pk_fp4_t`. A walk goes across
/// the columns, from the start of a run.
template <class Element>
struct repacked_rows {
    static constexpr bool is_mx = std::is_same_v<Element, pk_fp4_t>;
    /// Of a panel: one run of all its rows, and one word of scales for each.
    static constexpr index_t run_bytes = repacked::panel * 16, span_bytes = repacked::panel * 4;

    const char *values, *scales;
    index_t panels;
    long_index_t panel_bytes, scale_panel_bytes; ///< A tile's panels span less than 2 GiB.
    long_index_t inner_bytes;                    ///< From one matrix to the next, of both.
    index_t span; ///< The columns that a word of scales serves: 32, 64 or 128.

    CK_TILE_DEVICE index_t span_shift() const { return is_mx || span == 128 ? 7 : 4 + span / 32; }
};

/// A loader of `load_method::registers` that makes tiles of `T`, which is `half_t` or `bf16_t`.
/// Each lane loads whole runs, 16 bytes at a time. With `skips_lds` the reader must hold such runs.
/// A place's `column_end` must be set, and its `row` is a multiple of the tile's rows.
template <target Target, class T, class Element, loader_config Config, class Reader>
class repacked_loader {
    static constexpr index_t warp_size = get_warp_size<Target>(), run = repacked::run;
    static_assert(Config.columns % run == 0 && is_power_of_two(Config.rows),
                  "ck_tile: a tile of repacked weights has a power of two of columns of B, and a "
                  "multiple of 32 along K");

    CK_TILE_HOST_DEVICE static constexpr detail::digit_map plan() {
        if (Config.skips_lds) return Reader::map();
        detail::digit_map runs =
            detail::plan_copy(Config.columns / run, Config.rows, 1, 1, warp_size, Config.warps)
                .transposed();
        for (detail::digit_list* const digits : {&runs.slots, &runs.lanes, &runs.warps})
            for (detail::digit& each : *digits) each.stride *= each.dim == 1 ? run : 1;
        runs.slots = detail::make_digits(detail::digit{1, run, 1}).push(runs.slots);
        return runs;
    }
    using copy = detail::distribution_of<plan()>;
    static constexpr index_t runs = copy::slot_count / run;
    static_assert(copy::element_of(0, 0, run - 1)[1] == run - 1,
                  "ck_tile: to skip LDS, a product must read 64 bytes of K at a time");

public:
    using source = repacked_rows<Element>;
    struct staging {
        uint32_t words[runs][4], scales[runs];
    };
    static constexpr loader_config config = Config;
    static constexpr load_method method = load_method::registers;
    static constexpr index_t lds_bytes =
        Config.skips_lds ? 0 : Config.rows * Config.columns * sizeof(T);
    static constexpr index_t load_count = 2 * runs;

    CK_TILE_DEVICE repacked_loader(const source& matrix, const tile_place& place)
        : column_(amd_wave_read_first_lane(place.column)),
          end_(amd_wave_read_first_lane(place.column_end)), shift_(matrix.span_shift()) {
        const index_t first = place.row / repacked::panel;
        const long_index_t inner = place.inner * matrix.inner_bytes;
        values_ = amd_wave_read_first_lane(matrix.values + inner + first * matrix.panel_bytes);
        scales_ =
            amd_wave_read_first_lane(matrix.scales + inner + first * matrix.scale_panel_bytes);
        const auto thread = static_cast<uint32_t>(opaque(get_thread_id()));
        CK_TILE_UNROLL
        for (index_t i = 0; i < runs; ++i) {
            const multi_index<2> at =
                copy::element_of(thread / warp_size, thread % warp_size, i * run);
            const uint32_t row = place.row % repacked::panel + at[0], panel = row / repacked::panel;
            const uint32_t within = row % repacked::panel;
            // A missing panel lies past every end.
            columns_[i] = first + static_cast<index_t>(panel) < matrix.panels ? at[1] : 1U << 30;
            value_offsets_[i] = panel * static_cast<uint32_t>(matrix.panel_bytes) +
                                at[1] / run * source::run_bytes + within * 16;
            scale_offsets_[i] =
                panel * static_cast<uint32_t>(matrix.scale_panel_bytes) + within * 4;
        }
    }

    CK_TILE_DEVICE static auto view(char* lds) {
        return make_lds_view<T,
                             lds_layout_for<Target, T, Config.rows, Config.columns, copy, Reader>>(
            lds);
    }

    CK_TILE_DEVICE void request(staging& tile) const {
        using detail::global_buffer;
        const global_buffer values(values_ + column_ / run * source::run_bytes), scales(scales_);
        CK_TILE_UNROLL
        for (index_t i = 0; i < runs; ++i) {
            const uint32_t column = column_ + columns_[i];
            const bool exists = column < end_;
            detail::unpack(tile.words[i],
                           values.load<16>(exists ? value_offsets_[i] : global_buffer::outside));
            const uint32_t scale = scale_offsets_[i] + (column >> shift_) * source::span_bytes +
                                   (source::is_mx ? column / run % 4 : 0);
            tile.scales[i] =
                scales.load<(source::is_mx ? 1 : 4)>(exists ? scale : global_buffer::outside);
        }
    }
    CK_TILE_DEVICE static auto converted(const staging& tile) {
        static_distributed_tensor<T, copy> weights;
        CK_TILE_UNROLL
        for (index_t i = 0; i < runs; ++i)
            detail::dequantize_run<Element>(&weights.slots[i * run], tile.words[i], tile.scales[i]);
        return weights;
    }
    CK_TILE_DEVICE static void deliver(char* lds, const staging& tile) {
        // The slowest warp digit may be spare warps, whose writes would race with the others'.
        constexpr index_t spare = copy::map().warps.along(detail::replicated).size();
        if (spare == 1 || get_warp_id() % Config.warps < Config.warps / spare)
            store_tile(view(lds), converted(tile));
    }
    CK_TILE_DEVICE void advance(index_t tiles = 1) { column_ += tiles * Config.columns; }
    /// Every request looks at the end.
    CK_TILE_DEVICE void advance_unclipped() { advance(); }
    CK_TILE_DEVICE static void clip() {}

    /// The same through the loader's own registers.
    CK_TILE_DEVICE void request() { request(staged_); }
    CK_TILE_DEVICE void deliver(char* lds) const { deliver(lds, staged_); }
    CK_TILE_DEVICE void deliver_here(char* lds) const { deliver(lds, opaque(staged_)); }

private:
    const char *values_, *scales_;
    uint32_t column_, end_, shift_;
    uint32_t columns_[runs], value_offsets_[runs], scale_offsets_[runs];
    staging staged_;
};

} // namespace ck_tile
