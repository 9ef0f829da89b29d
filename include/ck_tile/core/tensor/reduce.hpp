// Reductions: first within each thread, then across the lanes and warps that share a result.
#pragma once

#include "ck_tile/core/tensor/convert_layout.hpp"
#include "ck_tile/core/tensor/elementwise.hpp"

namespace ck_tile {
namespace detail {

struct plus {
    CK_TILE_DEVICE float operator()(float left, float right) const { return left + right; }
};

/// For each slot of `tile`, the slot of its reduction along `Dims` that it goes into.
template <index_t Slots, index_t... Dims>
CK_TILE_HOST_DEVICE constexpr auto reduction_slots(const digit_map& tile, const digit_map& result) {
    array<index_t, Slots> destination{};
    for (index_t dim = 0, kept = 0; dim < tile.rank; ++dim) {
        if (is_among<Dims...>(dim)) continue;
        for (index_t slot = 1; slot < Slots; ++slot)
            destination.data[slot] += result.slots.value_at(tile.slots.coordinate(slot, dim), kept);
        ++kept;
    }
    return destination;
}

/// Threads hold parts of a result along `partial` digits, and along the replication factors of a
/// result's distribution that was written by hand.
CK_TILE_HOST_DEVICE constexpr bool holds_parts(const digit& each) {
    return each.dim == partial || each.dim == replicated;
}

CK_TILE_HOST_DEVICE constexpr bool any_holds_parts(const digit_list& digits) {
    for (const digit& each : digits)
        if (holds_parts(each) && each.length > 1) return true;
    return false;
}

CK_TILE_HOST_DEVICE constexpr index_t lane_bits_with_parts(const digit_list& lanes) {
    index_t mask = 0, place = 1;
    for (const digit& each : lanes) {
        mask |= holds_parts(each) ? (each.length - 1) * place : 0;
        place *= each.length;
    }
    return mask;
}

/// For each of `values`, how many before it are equal to it.
template <index_t Count>
CK_TILE_HOST_DEVICE constexpr auto places_among_equals(const array<index_t, Count>& values) {
    array<index_t, Count> places{}, seen{};
    for (index_t i = 0; i < Count; ++i) places.data[i] = seen.data[values.data[i]]++;
    return places;
}

/// Combines `value` over the lanes that differ in the bits of `Mask`.
template <index_t Mask, class T, class Operation>
CK_TILE_DEVICE T combine_lanes(T value, Operation& operation) {
    if constexpr (Mask == 0)
        return value;
    else
        return combine_lanes<Mask&(Mask - 1)>(combine_lane_pair<Mask & -Mask>(value, operation),
                                              operation);
}

/// A reduction with the warps' parts as one more dimension, as they are held and as each thread
/// needs them.
CK_TILE_HOST_DEVICE constexpr digit_map with_warp_parts(digit_map map, bool gathered) {
    const index_t dim = map.rank++;
    index_t count = 1;
    for (digit& each : map.warps) {
        if (!holds_parts(each)) continue;
        if (!gathered) each = {dim, each.length, count};
        count *= each.length;
    }
    if (gathered) map.slots.push({dim, count, 1});
    return map.normalised();
}

template <class Distribution, bool Gathered>
using parts_distribution = distribution_of<with_warp_parts(Distribution::map(), Gathered)>;

} // namespace detail

/// Folds the thread's own elements of `tile` along `Dims` into `result`.
template <register_tile Result, register_tile Tile, index_t... Dims, class Operation>
CK_TILE_DEVICE void block_tile_reduce(Result& result, const Tile& tile, sequence<Dims...>,
                                      Operation operation) {
    constexpr bool dimensions_exist = ((Dims >= 0 && Dims < Tile::distribution::rank) && ...);
    static_assert(dimensions_exist, "ck_tile: a reduction names a dimension that its tile lacks");
    constexpr auto from = Tile::distribution::map(), to = Result::distribution::map().normalised();
    constexpr auto needed = detail::reduce_map<Dims...>(from).normalised();
    constexpr bool result_fits = to.lanes == needed.lanes && to.warps == needed.warps &&
                                 to.slots.size() == needed.slots.size();
    static_assert(result_fits, "ck_tile: the result of a reduction must be distributed like the "
                               "tile without the reduced dimensions");
    constexpr auto destination = detail::reduction_slots<Tile::slot_count, Dims...>(from, to);
    using Sum = typename Result::DataType;
    constexpr index_t chains = traits_of(compiling_target).vector_chains;
    if constexpr (chains > 1 && Tile::slot_count >= 16 * Result::slot_count) {
        // One chain of dependent operations would leave this target's warp waiting on each.
        Sum sums[Result::slot_count][chains];
        constexpr auto places = detail::places_among_equals(destination);
        CK_TILE_UNROLL
        for (index_t slot = 0; slot < Tile::slot_count; ++slot) {
            const index_t place = places[slot];
            Sum& sum = sums[destination[slot]][place % chains];
            const Sum element = type_convert<Sum>(tile.slots[slot]);
            sum = place < chains ? element : operation(sum, element);
        }
        CK_TILE_UNROLL
        for (index_t slot = 0; slot < Result::slot_count; ++slot)
            result.slots[slot] =
                operation(operation(operation(result.slots[slot], sums[slot][0]), sums[slot][1]),
                          operation(sums[slot][2], sums[slot][3]));
    } else {
        CK_TILE_UNROLL
        for (index_t slot = 0; slot < Tile::slot_count; ++slot) {
            Sum& sum = result.slots[destination[slot]];
            sum = operation(sum, type_convert<Sum>(tile.slots[slot]));
        }
    }
}

/// Folds the thread's own elements along `Dims`. Every thread starts from `initial`, so a sum
/// that will be combined across lanes starts from 0.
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

/// Combines the parts of a `block_tile_reduce` that the lanes of a warp hold. Where several warps
/// share a result, each is left with its own part of it.
template <register_tile Result, class Operation>
CK_TILE_DEVICE void block_tile_reduce_within_warp(Result& result, Operation operation) {
    constexpr index_t mask = detail::lane_bits_with_parts(Result::distribution::map().lanes);
    CK_TILE_UNROLL
    for (index_t slot = 0; slot < result.slot_count; ++slot)
        result.slots[slot] = detail::combine_lanes<mask>(result.slots[slot], operation);
}

/// Completes a `block_tile_reduce` whose results each lie within a warp. All its lanes get the
/// result. Call it once, after the last dimension is folded: another call would add the copies
/// again.
template <register_tile Result, class Operation, bool Broadcast = true>
CK_TILE_DEVICE void block_tile_reduce_sync(Result& result, Operation operation,
                                           bool_constant<Broadcast> = {}) {
    // The host pass may read a kernel with another warp size than its target's.
    constexpr bool within_warps =
        !detail::any_holds_parts(Result::distribution::map().warps) || !is_device_pass;
    static_assert(within_warps,
                  "ck_tile: this reduction spans warps; pass reduce_scratch_bytes_v bytes of "
                  "scratch, or call block_tile_reduce_within_warp for each warp's part");
    block_tile_reduce_within_warp(result, operation);
}

/// The scratch LDS for combining a reduction across warps: 0 if no two warps share a result.
template <register_tile Result>
inline constexpr index_t reduce_scratch_bytes_v = conversion_scratch_bytes_v<
    typename remove_cvref_t<Result>::DataType,
    detail::parts_distribution<typename remove_cvref_t<Result>::distribution, false>,
    detail::parts_distribution<typename remove_cvref_t<Result>::distribution, true>>;

/// Combines the parts across lanes and then across warps, in a fixed order. `scratch` is
/// `reduce_scratch_bytes_v<Result>` of LDS, on `convert_layout`'s terms.
template <register_tile Result, class Operation>
CK_TILE_DEVICE void block_tile_reduce_sync(Result& result, Operation operation, void* scratch) {
    using held = detail::parts_distribution<typename Result::distribution, false>;
    using gathered = detail::parts_distribution<typename Result::distribution, true>;
    block_tile_reduce_within_warp(result, operation);
    const auto parts = convert_layout<gathered>(
        static_distributed_tensor<typename Result::DataType, held>{result.slots}, scratch);
    CK_TILE_UNROLL
    for (index_t slot = 0; slot < gathered::slot_count; ++slot) {
        auto& sum = result.slots[slot % Result::slot_count];
        sum = slot < Result::slot_count ? parts.slots[slot] : operation(sum, parts.slots[slot]);
    }
}

/// Combines one `value` from each thread of a block of `Warps` warps, in a fixed order, and gives
/// all the result. `scratch` is LDS for a value from each warp, and is free again on return.
template <index_t Warps, class T, class Operation>
CK_TILE_DEVICE T block_all_reduce(T value, Operation operation, void* scratch) {
    auto* const parts = static_cast<T*>(scratch);
    value = detail::combine_lanes<get_warp_size() - 1>(value, operation);
    if (get_lane_id() == 0) parts[get_warp_id()] = value;
    block_sync_lds();
    value = parts[0];
    CK_TILE_UNROLL
    for (index_t warp = 1; warp < Warps; ++warp) value = operation(value, parts[warp]);
    block_sync_lds();
    return warp_uniform(value);
}

/// Gives all threads of the block the array of every thread's `value`, which lies in `scratch`.
template <class T>
CK_TILE_DEVICE const T* block_all_gather(T value, void* scratch) {
    static_cast<T*>(scratch)[get_thread_id()] = value;
    block_sync_lds();
    return static_cast<T*>(scratch);
}

} // namespace ck_tile
