// Making distributions: from an encoding, or from a ready-made pattern.
#pragma once

#include "ck_tile/core/tensor/tile_distribution.hpp"

namespace ck_tile {

/// The distribution that a `tile_distribution_encoding` describes.
template <class Encoding>
CK_TILE_HOST_DEVICE constexpr auto make_static_tile_distribution(Encoding) {
    constexpr detail::encoding_lists lists = detail::lists_of(Encoding{});
    constexpr detail::encoding_fault fault = lists.fault();
    constexpr auto map = fault == detail::encoding_fault::none ? lists.map() : detail::digit_map{};
    static_assert(detail::require_valid_encoding<fault, map.lanes.size()>::value);
    return detail::distribution_of<map>{};
}

/// The order of a row number's digits, slowest first.
enum class tile_distribution_pattern {
    thread_raked, ///< Warp, lane, repeat: a thread's rows are adjacent.
    warp_raked,   ///< Warp, repeat, lane: a warp's rows are adjacent.
    block_raked,  ///< Repeat, warp, lane: the block covers adjacent rows at each step.
};

namespace detail {

/// Lanes cover a row in vectors first, and warps take rows first. Warps that find no row share one.
CK_TILE_HOST_DEVICE constexpr digit_map plan_pattern(index_t warp_size, index_t warps, index_t rows,
                                                     index_t columns, index_t vector,
                                                     tile_distribution_pattern pattern) {
    const index_t lanes_across = greatest_common_divisor(warp_size, columns / vector);
    const index_t lanes_down = warp_size / lanes_across;
    const index_t warps_down = greatest_common_divisor(warps, rows / lanes_down);
    const index_t warps_across = warps / warps_down, span = vector * lanes_across * warps_across;
    digit lane{0, lanes_down, 1}, warp{0, warps_down, rows / warps_down};
    digit repeat{0, rows / (lanes_down * warps_down), lanes_down};
    if (pattern == tile_distribution_pattern::thread_raked) {
        repeat.stride = 1;
        lane.stride = repeat.length;
    } else if (pattern == tile_distribution_pattern::block_raked) {
        warp.stride = lanes_down;
        repeat.stride = lanes_down * warps_down;
    }
    return {2, make_digits(digit{1, vector, 1}, digit{1, columns / span, span}, repeat),
            make_digits(digit{1, lanes_across, vector}, lane),
            make_digits(digit{1, warps_across, vector * lanes_across}, warp)};
}

} // namespace detail

/// The ready-made distribution for copying a `Rows` x `Columns` tile in vectors of `VectorSize`, or
/// shorter ones if the tile is too small to give every thread one.
template <index_t BlockSize, index_t Rows, index_t Columns, index_t VectorSize,
          tile_distribution_pattern Pattern, target Target = compiling_target>
struct tile_distribution_encoding_pattern_2d {
private:
    static constexpr index_t warp_size = get_warp_size<Target>();
    static constexpr index_t vector = max(min(VectorSize, Rows* Columns / BlockSize), 1);

    CK_TILE_HOST_DEVICE static constexpr detail::digit_map map() {
        return detail::plan_pattern(warp_size, max(BlockSize / warp_size, 1), Rows, Columns, vector,
                                    Pattern);
    }

public:
    CK_TILE_HOST_DEVICE static constexpr auto make_2d_static_tile_distribution() {
        constexpr bool pattern_covers_tile =
            BlockSize % warp_size == 0 && map().length(0) == Rows && map().length(1) == Columns;
        static_assert(pattern_covers_tile, "ck_tile: a 2-D pattern needs a block of whole warps, "
                                           "whose vectors divide the tile evenly");
        return detail::distribution_of<map()>{};
    }

    /// The same threads' elements as a `Columns` x `Rows` tile, with each thread's rows adjacent in
    /// its registers: what `transpose_tile2d` fills.
    CK_TILE_HOST_DEVICE static constexpr auto make_shuffled_2d_static_tile_distribution() {
        constexpr auto plain = decltype(make_2d_static_tile_distribution())::map();
        constexpr detail::digit_map shuffled{2, plain.slots.along(0).push(plain.slots.along(1)),
                                             plain.lanes, plain.warps};
        return detail::distribution_of<shuffled.transposed()>{};
    }
};

} // namespace ck_tile
