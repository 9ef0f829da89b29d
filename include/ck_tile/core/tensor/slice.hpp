// Parts of a register tile. A slice takes the same registers from every thread, so it is free.
#pragma once

#include "ck_tile/core/layout/access_plan.hpp"
#include "ck_tile/core/tensor/distributed_tensor.hpp"

namespace ck_tile {
namespace detail {

/// The length along `dim` after which the pattern of threads repeats.
CK_TILE_HOST_DEVICE constexpr index_t thread_period(const digit_map& map, index_t dim) {
    index_t period = 1;
    for (const digit& each : map.lanes.along(dim)) period = max(period, each.stride * each.length);
    for (const digit& each : map.warps.along(dim)) period = max(period, each.stride * each.length);
    return period;
}

template <class Distribution, class Begins, class Ends>
struct slice_plan {
    CK_TILE_HOST_DEVICE static constexpr bool is_valid() {
        if (Begins::size() != Distribution::rank || Ends::size() != Distribution::rank)
            return false;
        for (index_t dim = 0; dim < Distribution::rank; ++dim) {
            const index_t begin = Begins::at(dim), end = Ends::at(dim);
            const index_t period = thread_period(Distribution::map(), dim);
            if (begin < 0 || begin >= end || end > Distribution::lengths::at(dim) ||
                begin % period != 0 || end % period != 0)
                return false;
        }
        return true;
    }
    static constexpr bool slice_is_whole_registers = is_valid();

    CK_TILE_HOST_DEVICE static constexpr digit_map map() {
        const digit_map whole = Distribution::map();
        if (!slice_is_whole_registers) return whole;
        digit_map part{whole.rank, {}, whole.lanes, whole.warps};
        for (digit each : whole.slots) {
            const index_t length = Ends::at(each.dim) - Begins::at(each.dim);
            if (length % each.stride != 0) continue;
            if (length % (each.stride * each.length) != 0) each.length = length / each.stride;
            part.slots.push(each);
        }
        return part;
    }

    /// For each slot of `part`, the slot of the whole tile.
    template <index_t Slots>
    CK_TILE_HOST_DEVICE static constexpr auto slots(const digit_list& part) {
        const digit_list whole = Distribution::map().slots;
        array<index_t, Slots> result{};
        for (index_t dim = 0; slice_is_whole_registers && dim < Begins::size(); ++dim)
            for (index_t slot = 0; slot < Slots; ++slot)
                result.data[slot] +=
                    whole.value_at(part.coordinate(slot, dim) + Begins::at(dim), dim);
        return result;
    }

    /// In a function, because a failure in the class itself would bring further errors.
    CK_TILE_HOST_DEVICE static constexpr void check() {
        static_assert(
            slice_is_whole_registers,
            "ck_tile: a slice must lie inside its tile, and begin and end where the pattern "
            "of threads repeats");
    }
};

CK_TILE_HOST_DEVICE constexpr digit_map stacked(digit_map map, index_t count) {
    map.slots.push({0, count, map.length(0)});
    return map;
}

} // namespace detail

/// `Count` tiles, each below the last. It has the registers of an `array` of them.
template <class Tile, index_t Count>
using stacked_tile =
    static_distributed_tensor<typename Tile::DataType, detail::distribution_of<detail::stacked(
                                                           Tile::distribution::map(), Count)>>;

/// The elements of `tile` from `Begins` up to `Ends`, as a tile of its own.
template <register_tile Tile, index_t... Begins, index_t... Ends>
CK_TILE_DEVICE auto get_slice_tile(const Tile& tile, sequence<Begins...>, sequence<Ends...>) {
    using plan =
        detail::slice_plan<typename Tile::distribution, sequence<Begins...>, sequence<Ends...>>;
    plan::check();
    using part = detail::distribution_of<plan::map()>;
    constexpr auto source = plan::template slots<part::slot_count>(part::map().slots);
    static_distributed_tensor<typename Tile::DataType, part> slice;
    CK_TILE_UNROLL
    for (index_t slot = 0; slot < part::slot_count; ++slot)
        slice.slots[slot] = tile.slots[source[slot]];
    return slice;
}

/// Replaces the elements of `tile` from `Begins` up to `Ends`.
template <register_tile Tile, register_tile Slice, index_t... Begins, index_t... Ends>
CK_TILE_DEVICE void set_slice_tile(Tile& tile, const Slice& slice, sequence<Begins...>,
                                   sequence<Ends...>) {
    using plan =
        detail::slice_plan<typename Tile::distribution, sequence<Begins...>, sequence<Ends...>>;
    plan::check();
    constexpr auto given = Slice::distribution::map().normalised(),
                   needed = plan::map().normalised();
    constexpr bool slice_fits =
        std::is_same_v<typename Slice::distribution::lengths, sequence<(Ends - Begins)...>> &&
        std::is_same_v<typename Slice::DataType, typename Tile::DataType> &&
        given.lanes == needed.lanes && given.warps == needed.warps;
    static_assert(slice_fits, "ck_tile: set_slice_tile needs a tile with the shape, element type "
                              "and threads that get_slice_tile gives");
    constexpr auto destination = plan::template slots<Slice::slot_count>(given.slots);
    CK_TILE_UNROLL
    for (index_t slot = 0; slot < Slice::slot_count; ++slot)
        tile.slots[destination[slot]] = slice.slots[slot];
}

} // namespace ck_tile
