// The transport for rows of any alignment and column stride, in kernels that lack the registers to
// stage a tile with an element in each.
#pragma once

#include "ck_tile/core/pipeline/source/tile_stream.hpp"
#include "ck_tile/core/tensor/lds_view.hpp"
#include "ck_tile/core/tensor/tile_distribution.hpp"

namespace ck_tile::detail {

/// Reads a tile only when it delivers it. Each warp copies its rows in runs that share a page,
/// so pages may have any size.
template <target Target, class T, class Source, loader_config Config, class... Readers>
class element_loader {
    using Stored = typename Source::element;
    static constexpr index_t warp_size = get_warp_size<Target>();
    static constexpr index_t warp_rows = Config.rows / Config.warps;
    static constexpr index_t piece_rows = min(+warp_rows, +page_granule);
    static constexpr index_t count = piece_rows * Config.columns;
    static_assert(
        is_paged<Source> && (std::is_same_v<T, Stored> || is_8bit_float_v<Stored>) &&
            Config.method == load_method::registers && Config.along == 0 && !Config.skips_lds &&
            Config.rows % Config.warps == 0 && is_power_of_two(warp_rows) && count % warp_size == 0,
        "ck_tile: by_element walks down paged_rows through registers to LDS, and converts only "
        "8-bit floats; each warp needs a power of two of rows, and an element for each lane");

    CK_TILE_HOST_DEVICE static constexpr lds_layout layout() {
        if constexpr (Config.transpose) {
            // The swizzle must spread at least these lanes, which write a few rows of some columns.
            constexpr index_t run = min(+piece_rows, 16 / index_t{sizeof(T)});
            using writer = distribution_of<digit_map{
                2, {}, make_digits(digit{1, run, 1}, digit{0, 32 / run, 1}), {}}>;
            return lds_layout_for<Target, T, Config.columns, Config.rows, writer,
                                  transposed_distribution<Readers>...>;
        } else {
            return lds_layout_for<Target, T, Config.rows, Config.columns, void, Readers...>;
        }
    }
    /// The order of a piece's elements, where those along `dim` are neighbours in memory.
    CK_TILE_HOST_DEVICE static constexpr digit_map order(index_t dim) {
        if (!Config.transpose)
            return plan_element_writes(layout(), sizeof(T), warp_size, {piece_rows, Config.columns},
                                       dim, 0);
        return plan_element_writes(layout(), sizeof(T), warp_size, {Config.columns, piece_rows},
                                   1 - dim, 1)
            .transposed();
    }

public:
    using source = Source;
    static constexpr loader_config config = Config;
    static constexpr load_method method = load_method::registers;
    static constexpr index_t lds_bytes = Config.rows * Config.columns * sizeof(T), load_count = 0;

    CK_TILE_DEVICE element_loader(const source& pages, const tile_place& place)
        : pages_(pages), place_(place), warp_(get_warp_id() % Config.warps) {}

    CK_TILE_DEVICE static auto view(char* lds) {
        if constexpr (Config.transpose)
            return transposed(make_lds_view<T, layout()>(lds));
        else
            return make_lds_view<T, layout()>(lds);
    }

    CK_TILE_DEVICE void request() { requested_ = place_.row; }
    CK_TILE_DEVICE void deliver(char* lds) const {
        CK_TILE_UNROLL
        for (index_t i = 0; i < warp_rows / piece_rows; ++i) {
            const index_t piece = warp_ * (warp_rows / piece_rows) + i;
            const std::uint32_t row = requested_ + piece * piece_rows;
            CK_TILE_NO_UNROLL
            for (index_t begin = 0, end = piece_rows; begin < piece_rows; begin = end) {
                if (const index_t size = pages_.pool.rows; pages_.table != nullptr)
                    end = begin + min<index_t>(piece_rows - begin, size - (row + begin) % size);
                copy(subtile<piece_rows, Config.columns>(view(lds), piece, 0), row, begin, end);
            }
        }
    }
    CK_TILE_DEVICE void advance(index_t tiles = 1) { place_.row += tiles * Config.rows; }

private:
    /// Copies the rows from `begin` to `end` of a piece whose first is `row`.
    template <class View>
    CK_TILE_DEVICE void copy(const View& piece, index_t row, index_t begin, index_t end) const {
        constexpr index_t batch = greatest_common_divisor(count / warp_size, 8);
        const index_t left = min(pages_.rows, place_.row_end) - row;
        const bool is_read = begin < left && row + end > place_.row_begin;
        const Stored* const first = is_read ? pages_.row_address(place_, row + begin) : nullptr;
        const std::uint32_t rows = first != nullptr ? min(left, end) - begin : 0;
        const index_t columns = min(pages_.columns, place_.column_end) - place_.column;
        const auto row_stride = static_cast<index_t>(pages_.pool.row_stride);
        const auto column_stride = static_cast<index_t>(pages_.column_stride);
        using by_rows = distribution_of<order(1)>;
        using by_columns = distribution_of<order(0)>;
        const auto position = [&](std::uint32_t i) {
            return column_stride == 1 ? by_rows::element_of(0, i % warp_size, i / warp_size)
                                      : by_columns::element_of(0, i % warp_size, i / warp_size);
        };
        const auto in_run = [&](const multi_index<2>& at) -> std::uint32_t {
            return at[0] - begin;
        };
        // A warp finishes so many rows before it touches the next.
        constexpr index_t band = by_rows::map().lanes.coordinate(warp_size - 1, 0) + 1;
        constexpr index_t group = is_power_of_two(band) ? band : piece_rows;
        const index_t from = column_stride == 1 ? begin / group * group * Config.columns : 0;
        const index_t to =
            column_stride == 1 ? integer_least_multiple(end, group) * Config.columns : count;
        CK_TILE_NO_UNROLL
        for (index_t i = from + opaque(get_lane_id()); i < to; i += batch * warp_size) {
            Stored elements[batch] = {};
            CK_TILE_UNROLL
            for (index_t j = 0; j < batch; ++j)
                if (const auto at = position(i + j * warp_size);
                    in_run(at) < rows && at[1] < columns)
                    elements[j] = first[(at[0] - begin) * row_stride +
                                        (place_.column + at[1]) * column_stride];
            CK_TILE_UNROLL
            for (index_t j = 0; j < batch; ++j)
                if (const auto at = position(i + j * warp_size);
                    in_run(at) < std::uint32_t(end - begin))
                    piece.buffer.data[piece.descriptor.calculate_offset(at)] =
                        type_convert<T>(elements[j]);
        }
    }

    source pages_;
    tile_place place_;
    index_t warp_, requested_ = 0;
};

} // namespace ck_tile::detail
