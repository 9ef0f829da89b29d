// Changing a register tile's distribution.
#pragma once

#include "ck_tile/core/arch/lane_exchange.hpp"
#include "ck_tile/core/arch/memory.hpp"
#include "ck_tile/core/layout/access_plan.hpp"
#include "ck_tile/core/tensor/distributed_tensor.hpp"

namespace ck_tile {

/// `tile` with the distribution `To`.
template <class To, register_tile Tile>
CK_TILE_DEVICE auto convert_layout(const Tile& tile) {
    using T = typename Tile::DataType;
    constexpr auto from = Tile::distribution::map().settled(), to = To::map().settled();
    static_distributed_tensor<T, To> result;
    if constexpr (from == to) {
        result.slots = tile.slots;
    } else if constexpr (from.lanes == to.lanes && from.warps == to.warps) {
        constexpr auto source = detail::match_slots<To::slot_count>(to, from);
        CK_TILE_UNROLL
        for (index_t slot = 0; slot < To::slot_count; ++slot)
            result.slots[slot] = tile.slots[source[slot]];
    } else {
        // The upper and lower half-warps each need the other's elements too.
        constexpr auto source = detail::match_slots<To::slot_count>(to, from);
        constexpr auto plan = detail::plan_accesses<2, To::slot_count, 1>(to.slots, 0);
        constexpr detail::digit half = from.lanes.items[1];
        static_assert(from.lanes.count == 2 && to.lanes.items[1].dim < 0 && half.length == 2);
        const auto other = warp_shuffle_xor<16>(tile.slots);
        const bool upper = get_lane_id() >= 16;
        constexpr index_t word = 4 / sizeof(T);
        CK_TILE_UNROLL
        for (index_t slot = 0; slot < To::slot_count; slot += word) {
            const bool own = (plan.offset[slot][half.dim] / half.stride % 2 == 1) == upper;
            const auto mine = detail::pack<uint32_t>(&tile.slots[source[slot]]);
            const auto theirs = detail::pack<uint32_t>(&other[source[slot]]);
            detail::unpack(&result.slots[slot], own ? mine : theirs);
        }
    }
    return result;
}

} // namespace ck_tile
