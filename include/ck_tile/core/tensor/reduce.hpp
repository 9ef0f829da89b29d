// Reductions: first within each thread, then across the lanes that share a result.
#pragma once

#include "ck_tile/core/arch/lane_exchange.hpp"
#include "ck_tile/core/tensor/elementwise.hpp"

namespace ck_tile {
namespace detail {

template <index_t... Dims>
CK_TILE_HOST_DEVICE constexpr digit_map reduce_map(digit_map map) {
    for (index_t dim = map.rank - 1; dim >= 0; --dim)
        if (((dim == Dims) || ...)) map = map.reduced(dim);
    return map;
}

/// For each slot of `tile`, the slot of its reduction along `Dims` that it goes into.
template <index_t Slots, index_t... Dims>
CK_TILE_HOST_DEVICE constexpr auto reduction_slots(const digit_map& tile, const digit_map& result) {
    array<index_t, Slots> destination{};
    for (index_t dim = 0, kept = 0; dim < tile.rank; ++dim) {
        if (((dim == Dims) || ...)) continue;
        for (index_t slot = 1; slot < Slots; ++slot)
            destination.data[slot] += result.slots.value_at(tile.slots.coordinate(slot, dim), kept);
        ++kept;
    }
    return destination;
}

/// Combines `value` over `Length` lanes that lie `Place` apart.
template <index_t Place, index_t Length, class T, class Operation>
CK_TILE_DEVICE T combine_lanes(T value, Operation& operation) {
    if constexpr (Length == 1)
        return value;
    else
        return combine_lanes<Place * 2, Length / 2>(combine_lane_pair<Place>(value, operation),
                                                    operation);
}

template <index_t Place, class T, class Operation>
CK_TILE_DEVICE T combine_partial_lanes(T value, Operation& /*operation*/, steps<>) {
    return value;
}

template <index_t Place, class T, class Operation, index_t Dim, index_t Length, index_t Stride,
          class... Rest>
CK_TILE_DEVICE T combine_partial_lanes(T value, Operation& operation,
                                       steps<step<Dim, Length, Stride>, Rest...>) {
    if constexpr (Dim == partial) value = combine_lanes<Place, Length>(value, operation);
    return combine_partial_lanes<Place * Length>(value, operation, steps<Rest...>{});
}

} // namespace detail

/// Folds the thread's own elements of `tile` along `Dims` into `result`.
template <register_tile Result, register_tile Tile, index_t... Dims, class Operation>
CK_TILE_DEVICE void block_tile_reduce(Result& result, const Tile& tile, sequence<Dims...>,
                                      Operation operation) {
    constexpr auto from = Tile::distribution::map(), to = Result::distribution::map().settled();
    constexpr auto needed = detail::reduce_map<Dims...>(from).settled();
    constexpr bool result_fits = to.lanes == needed.lanes && to.warps == needed.warps &&
                                 to.slots.size() == needed.slots.size();
    static_assert(result_fits, "ck_tile: the result of a reduction must be distributed like the "
                               "tile without the reduced dimensions");
    constexpr auto destination = detail::reduction_slots<Tile::slot_count, Dims...>(from, to);
    CK_TILE_UNROLL
    for (index_t slot = 0; slot < Tile::slot_count; ++slot) {
        auto& sum = result.slots[destination[slot]];
        sum = operation(sum, type_convert<typename Result::DataType>(tile.slots[slot]));
    }
}

/// Folds the thread's own elements along `Dims`, starting from `initial`.
template <class Sum, register_tile Tile, index_t... Dims, class Operation, class Initial>
CK_TILE_DEVICE auto block_tile_reduce(const Tile& tile, sequence<Dims...> dims, Operation operation,
                                      Initial initial) {
    static_distributed_tensor<
        Sum, detail::distribution_of<detail::reduce_map<Dims...>(Tile::distribution::map())>>
        result;
    set_tile(result, initial);
    block_tile_reduce(result, tile, dims, operation);
    return result;
}

/// Combines the parts of a `block_tile_reduce` that the lanes of a warp hold. All get the result.
template <class T, class Lengths, class Slots, class Lanes, class Warps, class Operation,
          bool Broadcast = true>
CK_TILE_DEVICE void block_tile_reduce_sync(
    static_distributed_tensor<T, tile_distribution<Lengths, Slots, Lanes, Warps>>& result,
    Operation operation, bool_constant<Broadcast> = {}) {
    CK_TILE_UNROLL
    for (auto& value : result.slots.data)
        value = detail::combine_partial_lanes<1>(value, operation, Lanes{});
}

} // namespace ck_tile
