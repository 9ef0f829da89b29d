// Making distributions: from an encoding, or from a ready-made pattern.
#pragma once

#include "ck_tile/core/layout/access_plan.hpp"
#include "ck_tile/core/tensor/tile_distribution.hpp"

namespace ck_tile {

/// The distribution that a `tile_distribution_encoding` describes.
template <class Encoding>
CK_TILE_HOST_DEVICE constexpr auto make_static_tile_distribution(Encoding) {
    using enum detail::encoding_fault;
    constexpr detail::encoding_lists lists = detail::lists_of(Encoding{});
    constexpr detail::encoding_fault fault = lists.fault();
    constexpr auto map = fault == none ? lists.map() : detail::digit_map{};
    constexpr bool is_well_formed = fault != malformed, factors_exist = fault != no_such_factor,
                   all_are_claimed = fault != unclaimed, claims_are_unique = fault != claimed_twice,
                   copies_are_threads = fault != copy_in_slot;
    constexpr bool lanes_make_a_warp =
        fault != none || map.lanes.size() == 32 || map.lanes.size() == 64;
    static_assert(is_well_formed,
                  "ck_tile: an encoding needs positive factors, at most 5 tile dimensions and 2 P "
                  "coordinates, and minor lists as long as their major lists");
    static_assert(factors_exist, "ck_tile: a (major, minor) pair of the encoding names no factor");
    static_assert(
        all_are_claimed,
        "ck_tile: the encoding has an unclaimed factor; each must be named by a P or a Y");
    static_assert(claims_are_unique,
                  "ck_tile: a factor of the encoding is claimed twice; each must be named once");
    static_assert(copies_are_threads,
                  "ck_tile: a replication factor must be claimed by a P, not by a Y");
    static_assert(lanes_make_a_warp,
                  "ck_tile: a distribution's lane factors must multiply to the warp size");
    constexpr bool is_valid = fault == none && lanes_make_a_warp;
    constexpr auto usable = is_valid ? map : lists.stand_in(get_warp_size<compiling_target>());
    return detail::distribution_of<usable>{};
}

/// A copy of a tile by `Warps` warps, whose neighbouring lanes cover a row first, in `Vector`s.
/// Any size serves, because threads that find no work hold copies.
template <target Target, index_t Rows, index_t Columns, index_t Vector, index_t Warps>
using row_copy_distribution = detail::distribution_of<detail::plan_copy(
    Rows, Columns, 1, Vector, get_warp_size<Target>(), Warps)>;

/// The ready-made distribution for copying a `Rows` x `Columns` tile in vectors of `VectorSize`, or
/// shorter ones if the tile is too small to give every thread one.
template <index_t BlockSize, index_t Rows, index_t Columns, index_t VectorSize,
          tile_distribution_pattern Pattern, target Target = compiling_target>
struct tile_distribution_encoding_pattern_2d {
private:
    static constexpr index_t warp_size = get_warp_size<Target>();

    CK_TILE_HOST_DEVICE static constexpr detail::digit_map map() {
        return detail::plan_pattern(warp_size, max(BlockSize / warp_size, 1), Rows, Columns,
                                    VectorSize, Pattern);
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
