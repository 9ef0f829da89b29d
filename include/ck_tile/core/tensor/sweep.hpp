// Visiting a thread's elements by compile-time indices. Each visit is a separate instantiation;
// `for_each_element` and `tile_elementwise_inout` are plain loops and compile faster.
#pragma once

#include "ck_tile/core/tensor/distributed_tensor.hpp"

namespace ck_tile {

/// Calls `function` with each distributed index of one dimension, in the order of coordinates.
template <index_t Count, class Function>
CK_TILE_DEVICE void sweep_tile_span(tile_distributed_span<Count>, Function&& function) {
    static_for<0, Count>{}(
        [&](auto position) { function(tile_distributed_index<decltype(position)::value>{}); });
}

namespace detail {
template <class Distribution, index_t... Done, class Function>
CK_TILE_DEVICE void sweep_from(Function& function) {
    constexpr index_t dim = sizeof...(Done);
    if constexpr (dim == Distribution::rank)
        function(tuple<tile_distributed_index<Done>...>{});
    else
        static_for<0, Distribution::map().slots.along(dim).size()>{}([&](auto position) {
            sweep_from<Distribution, Done..., decltype(position)::value>(function);
        });
}
} // namespace detail

/// Calls `function(index)` for each element that the thread holds, last dimension fastest.
/// `tile[index]` reads the element and `tile(index)` writes it.
template <register_tile Tile, class Function>
CK_TILE_DEVICE void sweep_tile(Function&& function) {
    detail::sweep_from<typename remove_cvref_t<Tile>::distribution>(function);
}

/// The same, with the type deduced.
template <register_tile Tile, class Function>
CK_TILE_DEVICE void sweep_tile(const Tile& /*tile*/, Function&& function) {
    sweep_tile<Tile>(function);
}

/// The tile coordinates of the calling thread's element at a tuple of distributed indices.
template <class Distribution, class Index>
CK_TILE_DEVICE auto get_x_indices_from_distributed_indices(Distribution, Index) {
    constexpr auto offset = Distribution::element_of(0, 0, Distribution::slot_of(Index{}));
    return Distribution::calculate_index() + offset;
}

} // namespace ck_tile
