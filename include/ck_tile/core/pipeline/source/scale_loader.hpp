// Brings the scales of an operand's blocks to LDS, step by step, whatever their strides.
#pragma once

#include "ck_tile/core/arch/sync.hpp"
#include "ck_tile/core/numeric/microscaling.hpp"
#include "ck_tile/core/pipeline/source/loader_config.hpp"
#include "ck_tile/core/pipeline/source/sources.hpp"

namespace ck_tile {

/// An operand's scales or zero points as a kernel sees them. One batch's span under 2 GiB.
template <class T>
struct scale_grid {
    const T* data;
    index_t rows, columns; ///< The blocks along M or N, and along K.
    index_t block_k;
    long_index_t mn_stride, k_stride, batch_stride;
};

/// Each of a tile's lengths is a multiple or a divisor of the block's, and all are powers of two.
struct scale_loader_config {
    index_t rows, k;           ///< The values in a tile of the operand.
    index_t block_mn, block_k; ///< Those that share a scale.
    index_t warps;
    load_method method = load_method::registers; ///< Or `direct`.
    index_t factor = 1; ///< `registers` alone: fp32 scales are multiplied by this.
};

/// One step's scales in LDS, a word each. Sixteen rows of four blocks lie together, as the lanes of
/// a matrix instruction read them.
template <index_t Rows, index_t Blocks, index_t BlockMN>
struct scale_tile {
    static constexpr index_t size = Rows * Blocks;

    const char* lds;

    /// The scale of the operand's row and block at `first + offset`. The two share no bit, and
    /// `offset` should be a constant.
    CK_TILE_DEVICE std::uint32_t word(const multi_index<2>& first,
                                      const multi_index<2>& offset) const {
        return detail::load_bits<4, address_space_enum::lds>(lds + 4 * place_of(first) +
                                                             4 * place_of(offset));
    }
    /// The row and column in the grid of the word at `place`.
    CK_TILE_DEVICE static multi_index<2> block_at(std::uint32_t place) {
        return {static_cast<index_t>(place / (run * Blocks) * run + place % run),
                static_cast<index_t>(place / run % Blocks)};
    }

private:
    static constexpr std::uint32_t run = min(Rows, 16);

    CK_TILE_DEVICE static std::uint32_t place_of(const multi_index<2>& at) {
        const std::uint32_t row = Rows == 1 ? 0 : static_cast<std::uint32_t>(at[0]) / BlockMN;
        return (row / run * Blocks + at[1]) * run + row % run;
    }
};

namespace detail {

/// A `tile_stream` for scales. `Accesses::position` counts blocks, and a place counts values.
template <class Scale, scale_loader_config Config, class Accesses>
class scale_stream {
    static constexpr index_t bytes = sizeof(Scale);
    static constexpr std::uint32_t block_mn = Config.block_mn, block_k = Config.block_k;

public:
    CK_TILE_DEVICE scale_stream(const scale_grid<Scale>& grid, const tile_place& place,
                                index_t margin = 0)
        : step_bytes_(grid.k_stride * bytes * max(Config.k / Config.block_k, 1)),
          k_(amd_wave_read_first_lane(place.column)),
          k_end_(amd_wave_read_first_lane(place.column_end)) {
        const auto first = static_cast<index_t>(place.row / block_mn);
        const Scale* const origin = grid.data + place.inner * grid.batch_stride +
                                    first * grid.mn_stride + place.column / block_k * grid.k_stride;
        base_ = amd_wave_read_first_lane(reinterpret_cast<const char*>(origin) - margin);
        const index_t rows = (block_mn == 1 ? min(grid.rows, place.row_end) : grid.rows) - first;
        const index_t thread = opaque(get_thread_id());
        CK_TILE_UNROLL
        for (index_t i = 0; i < Accesses::count; ++i) {
            const multi_index<2> at = Accesses::position(thread, i);
            offsets_[i] = at[0] < min(rows, integer_divide_ceil(+Config.rows, +Config.block_mn))
                              ? (at[0] * static_cast<std::uint32_t>(grid.mn_stride) +
                                 at[1] * static_cast<std::uint32_t>(grid.k_stride)) *
                                        bytes +
                                    Accesses::bias(i)
                              : global_buffer::outside;
        }
        clip();
    }

    CK_TILE_DEVICE global_buffer buffer() const { return global_buffer(base_); }
    CK_TILE_DEVICE const array<std::uint32_t, Accesses::count>& offsets() const { return offsets_; }

    CK_TILE_DEVICE void advance() {
        advance_unclipped();
        if (k_end_ - k_ < Config.k) [[unlikely]]
            clip();
    }
    CK_TILE_DEVICE void advance_unclipped() {
        k_ += Config.k;
        base_ += Config.k >= Config.block_k || k_ % block_k == 0 ? step_bytes_ : 0;
    }
    CK_TILE_DEVICE void clip() {
        const index_t thread = opaque(get_thread_id());
        CK_TILE_UNROLL
        for (index_t i = 0; i < Accesses::count; ++i)
            if (Accesses::position(thread, i)[1] * Config.block_k >= k_end_ - k_)
                offsets_[i] = global_buffer::outside;
    }

private:
    const char* base_;
    long_index_t step_bytes_;
    index_t k_, k_end_;
    array<std::uint32_t, Accesses::count> offsets_;
};

} // namespace detail

/// A loader of `float` or `e8m0_t` scales, for a `scale_loader_config`. A place counts the
/// operand's rows and values, and must have a `column_end`. Scales outside the grid arrive as zero
/// words.
template <target Target, class Scale, auto Config>
class scale_loader {
    static constexpr index_t warp_size = get_warp_size<Target>(), bytes = sizeof(Scale);
    static constexpr index_t threads = Config.warps * warp_size;
    static constexpr bool is_direct = Config.method == load_method::direct;
    static_assert(is_power_of_two(Config.rows) && is_power_of_two(Config.k),
                  "ck_tile: the lengths of a tile with scales must be powers of two");

public:
    using tile = scale_tile<integer_divide_ceil(+Config.rows, +Config.block_mn),
                            integer_divide_ceil(+Config.k, +Config.block_k), Config.block_mn>;
    static constexpr index_t load_count = integer_divide_ceil(+tile::size, +threads);
    /// Every lane of a direct load writes a word.
    static constexpr index_t lds_bytes = 4 * (is_direct ? load_count * threads : tile::size);
    static constexpr index_t alignment = bytes;
    using source = scale_grid<Scale>;
    using staging = array<std::uint32_t, load_count>;

    CK_TILE_DEVICE scale_loader(const source& grid, const tile_place& place)
        : stream_(grid, place, margin),
          warp_bytes_(get_warp_id() % Config.warps * (lds_bytes / Config.warps)) {}

    CK_TILE_DEVICE static tile view(const char* lds) { return {lds}; }

    /// The direct copy.
    CK_TILE_DEVICE void request(char* lds) const {
        stream_.buffer().template load_to_lds<bytes, load_count>(stream_.offsets().data, lds,
                                                                 warp_bytes_);
    }

    CK_TILE_DEVICE void request(staging& words) const {
        static_for<0, load_count>{}([&](auto i) {
            words[i] = stream_.buffer().template load<bytes>(stream_.offsets()[i]);
        });
    }
    CK_TILE_DEVICE static void deliver(char* lds, const staging& words) {
        static_for<0, load_count>{}([&](auto i) {
            const std::uint32_t place = place_of(get_thread_id(), i);
            std::uint32_t word = words[i];
            if constexpr (Config.factor != 1)
                word = bit_cast<std::uint32_t>(bit_cast<float>(word) * Config.factor);
            if (tile::size % threads == 0 || place < tile::size)
                detail::store_bits<4, address_space_enum::lds>(lds + 4 * place, word);
        });
    }

    CK_TILE_DEVICE void advance() { stream_.advance(); }
    CK_TILE_DEVICE void advance_unclipped() { stream_.advance_unclipped(); }
    CK_TILE_DEVICE void clip() { stream_.clip(); }

private:
    static constexpr index_t margin = is_direct ? detail::global_buffer::direct_load_margin : 0;

    CK_TILE_DEVICE static std::uint32_t place_of(std::uint32_t thread, index_t access) {
        return (thread % threads / warp_size * load_count + access) * warp_size +
               thread % warp_size;
    }

    struct accesses {
        static constexpr index_t count = load_count;
        CK_TILE_DEVICE static multi_index<2> position(index_t thread, index_t i) {
            return tile::block_at(place_of(thread, i));
        }
        CK_TILE_DEVICE static index_t bias(index_t i) {
            return is_direct ? margin - detail::global_buffer::direct_load_skew<bytes>(i) : 0;
        }
    };

    detail::scale_stream<Scale, Config, accesses> stream_;
    index_t warp_bytes_;
};

/// The same for `e8m0_t` scales of single rows that are adjacent, four to a word. The rows, the
/// place's row, the other strides and the address must be multiples of 4.
template <target Target, auto Config>
struct scale_word_loader
    : scale_loader<Target, std::uint32_t,
                   scale_loader_config{Config.rows / 4, Config.k, 1, Config.block_k, Config.warps,
                                       Config.method}> {
    static constexpr index_t alignment = 4;

    CK_TILE_DEVICE scale_word_loader(const scale_grid<e8m0_t>& grid, const tile_place& place)
        : scale_word_loader::scale_loader({reinterpret_cast<const std::uint32_t*>(grid.data),
                                           grid.rows / 4, grid.columns, grid.block_k, 1,
                                           grid.k_stride / 4, grid.batch_stride / 4},
                                          {.row = place.row / 4,
                                           .column = place.column,
                                           .inner = place.inner,
                                           .column_end = place.column_end}) {}
};

/// A place that counts values along K, for a matrix of `Element`s, which may hold two each.
template <class Element>
CK_TILE_DEVICE tile_place in_elements(tile_place place) {
    if constexpr (std::is_same_v<Element, pk_fp4_t>) {
        place.column /= 2;
        place.column_end /= 2;
    }
    return place;
}

/// A tile of an operand, in LDS or in registers, with the scales of its blocks.
template <class Values, class Scales>
struct with_scales {
    Values values;
    Scales scales;
};

} // namespace ck_tile
