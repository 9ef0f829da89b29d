// Operations on register tiles that move nothing between threads.
#pragma once

#include "ck_tile/core/arch/convert.hpp"
#include "ck_tile/core/arch/sync.hpp"
#include "ck_tile/core/layout/access_plan.hpp"
#include "ck_tile/core/tensor/distributed_tensor.hpp"

namespace ck_tile {

/// Calls `function` with matching elements of the tiles, by reference.
template <class Function, register_tile First, register_tile... Rest>
CK_TILE_DEVICE void tile_elementwise_inout(Function&& function, First&& first, Rest&&... rest) {
    using distribution = typename remove_cvref_t<First>::distribution;
    constexpr bool distributions_match =
        (detail::same_placement<distribution, typename remove_cvref_t<Rest>::distribution> && ...);
    static_assert(distributions_match, "ck_tile: the tiles of an elementwise operation must have "
                                       "the same distribution; see convert_layout");
    CK_TILE_UNROLL
    for (index_t slot = 0; slot < distribution::slot_count; ++slot)
        function(first.slots[slot], rest.slots[slot]...);
}

/// The tile of `function`'s results on matching elements.
template <class Function, register_tile First, register_tile... Rest>
CK_TILE_DEVICE auto tile_elementwise_in(Function&& function, const First& first,
                                        const Rest&... rest) {
    using result_type = remove_cvref_t<decltype(function(first.slots[0], rest.slots[0]...))>;
    static_distributed_tensor<result_type, typename First::distribution> result;
    tile_elementwise_inout([&](result_type& out, const auto&... in) { out = function(in...); },
                           result, first, rest...);
    return result;
}

/// Calls `function(element, offset)` for each of the thread's elements. Its coordinates are
/// `offset`, which compiles to constants, plus the distribution's `calculate_index()`.
template <register_tile Tile, class Function>
CK_TILE_DEVICE void for_each_element(Tile&& tile, Function&& function) {
    using distribution = typename remove_cvref_t<Tile>::distribution;
    constexpr auto plan = detail::plan_accesses<distribution::rank, distribution::slot_count, 1>(
        distribution::map().slots, 0);
    CK_TILE_UNROLL
    for (index_t slot = 0; slot < distribution::slot_count; ++slot)
        function(tile.slots[slot], plan.offset[slot]);
}

/// Sets every element to `value`, converted.
template <register_tile Tile, class Value>
CK_TILE_DEVICE void set_tile(Tile& tile, Value value) {
    const auto element = type_convert<typename Tile::DataType>(value);
    CK_TILE_UNROLL
    for (index_t slot = 0; slot < Tile::slot_count; ++slot) tile.slots[slot] = element;
}

/// Sets every element to zero.
template <register_tile Tile>
CK_TILE_DEVICE void clear_tile(Tile& tile) {
    // Not `tile = {}`: nvcc makes that a loop, which sends a large tile to the stack.
    CK_TILE_UNROLL
    for (index_t slot = 0; slot < Tile::slot_count; ++slot)
        tile.slots[slot] = typename Tile::DataType{};
}

/// The same tile, with every element in a register from here on. The compiler fills a constant or
/// a broadcast tile where it sees fit otherwise, which may be in a loop or ahead of a load.
template <register_tile Tile>
CK_TILE_DEVICE Tile materialized(const Tile& tile) {
    return opaque(tile);
}

/// Every element converted to `To`. A `Range` promise lets some targets convert in fewer steps.
template <class To, value_range Range = value_range::any, register_tile Tile>
CK_TILE_DEVICE auto cast_tile(const Tile& tile) {
    static_assert(!std::is_same_v<To, tf32_t>,
                  "ck_tile: tf32_t is a precision and its elements are float; use round_to_tf32");
    static_distributed_tensor<To, typename Tile::distribution> result;
    convert_elements<Range>(result.slots.data, tile.slots.data);
    return result;
}

/// The same registers as a tile with its last two dimensions swapped.
template <register_tile Tile>
CK_TILE_DEVICE auto transposed(const Tile& tile) {
    constexpr index_t rank = Tile::distribution::rank;
    static_assert(rank >= 2, "ck_tile: a transpose needs a tile of two or more dimensions");
    return static_distributed_tensor<typename Tile::DataType,
                                     transposed_distribution<typename Tile::distribution>>{
        tile.slots};
}

/// The distribution of a tile's reduction along `Dim`, and of what can be broadcast along it.
template <class Distribution, index_t Dim>
using reduced_distribution = detail::distribution_of<Distribution::map().reduced(Dim)>;

/// `values` repeated along `Dim` to the shape and distribution of `like`. It costs no instruction.
template <index_t Dim, register_tile Values, register_tile Like>
CK_TILE_DEVICE auto broadcast_tile(const Values& values, const Like& /*like*/) {
    using to = typename Like::distribution;
    constexpr auto from = Values::distribution::map().normalised();
    constexpr auto needed = to::map().reduced(Dim).normalised();
    constexpr bool threads_hold_their_values = from.lanes == needed.lanes &&
                                               from.warps == needed.warps &&
                                               from.slots.size() == needed.slots.size();
    static_assert(threads_hold_their_values, "ck_tile: a broadcast tile must be distributed like "
                                             "the reduction of the tile it is spread over");
    constexpr auto source = detail::match_slots<to::slot_count>(to::map(), from, Dim);
    static_distributed_tensor<typename Values::DataType, to> result;
    CK_TILE_UNROLL
    for (index_t slot = 0; slot < to::slot_count; ++slot)
        result.slots[slot] = values.slots[source[slot]];
    return result;
}

} // namespace ck_tile
