// Products of rank-3 tiles, [batch, m, k] by [batch, n, k], on any warp or block GEMM.
#pragma once

#include "ck_tile/core/tensor/convert_layout.hpp"

namespace ck_tile {
namespace detail {

CK_TILE_HOST_DEVICE constexpr digit_map with_batch(digit_map map, index_t repeats, index_t groups) {
    for (digit& each : map.slots) each.dim += each.dim >= 0 ? 1 : 0;
    for (digit& each : map.lanes) each.dim += each.dim >= 0 ? 1 : 0;
    for (digit& each : map.warps) each.dim += each.dim >= 0 ? 1 : 0;
    return {map.rank + 1, map.slots.push({0, repeats, 1}), map.lanes,
            map.warps.push({0, groups, repeats})};
}

/// One matrix of a batch, as the group of warps that has it sees it.
CK_TILE_HOST_DEVICE constexpr digit_map without_batch(const digit_map& map) {
    digit_map entry = map.reduced(0);
    while (entry.warps.count > 0 && entry.warps.items[entry.warps.count - 1].dim == partial)
        entry.warps.items[--entry.warps.count] = {};
    return entry;
}

template <class Tile>
struct batch_entries {
    using whole = typename Tile::distribution;
    using distribution = distribution_of<without_batch(whole::map())>;
    using entry = static_distributed_tensor<typename Tile::DataType, distribution>;
    static constexpr index_t count = whole::slot_count / distribution::slot_count;

    /// Calls `function(slot of the entry, slot of the tile)` over the thread's `which`-th matrix.
    template <class Function>
    CK_TILE_DEVICE static void for_each_slot(index_t which, Function function) {
        constexpr digit_list slots = whole::map().slots;
        constexpr auto first = match_slots<count>({3, slots.along(0), {}, {}}, whole::map());
        constexpr auto within = match_slots<distribution::slot_count>(
            with_batch(distribution::map(), 1, 1), whole::map());
        CK_TILE_UNROLL
        for (index_t slot = 0; slot < distribution::slot_count; ++slot)
            function(slot, first[which] + within[slot]);
    }
};

template <register_tile Tile>
CK_TILE_DEVICE auto batch_entry(const Tile& tile, index_t which) {
    typename batch_entries<Tile>::entry entry;
    batch_entries<Tile>::for_each_slot(
        which, [&](index_t to, index_t from) { entry.slots[to] = tile.slots[from]; });
    return entry;
}

template <any_view View, index_t Count>
CK_TILE_DEVICE View batch_entry(const array<View, Count>& views, index_t which) {
    return views[which];
}

/// Whether each thread holds the same matrices of `Operand` as of `C`, and shares them with the
/// rest of its group of warps.
template <class Operand, class C>
CK_TILE_HOST_DEVICE constexpr bool batches_match() {
    if constexpr (register_tile<Operand>) {
        const digit_map map = Operand::distribution::map(), c = C::distribution::map();
        const digit_map entry = without_batch(map);
        return map.rank == 3 && map.length(0) == c.length(0) && map.lanes.along(0).count == 0 &&
               entry.warps.along(partial).count == 0 && map.warps.size() == c.warps.size() &&
               entry.warps.size() == without_batch(c).warps.size() &&
               map.warps.along(0) == c.warps.along(0);
    } else {
        return Operand::size() == C::distribution::map().slots.along(0).size();
    }
}

} // namespace detail

/// `Distribution` with a batch dimension in front: each of `Groups` groups of warps holds `Repeats`
/// consecutive matrices.
template <class Distribution, index_t Repeats, index_t Groups = 1>
using batched_distribution =
    detail::distribution_of<detail::with_batch(Distribution::map(), Repeats, Groups)>;

/// c[i] += a[i] * transpose(b[i]) for each matrix of the batch. `gemm` is a `WarpGemm` or a
/// `BlockGemm`. An operand is a rank-3 register tile, converted as by `convert_layout`, or for a
/// `BlockGemm` an `array` of the LDS views of this group's matrices.
template <class Gemm, register_tile C, class A, class B>
CK_TILE_DEVICE void batched_tile_gemm(const Gemm& gemm, C& c, const A& a, const B& b) {
    constexpr bool batch_is_shared = detail::batches_match<C, C>() &&
                                     detail::batches_match<A, C>() && detail::batches_match<B, C>();
    static_assert(batch_is_shared, "ck_tile: a batched product's tiles must have rank 3 and spread "
                                   "the batch alike, over registers and groups of warps only");
    using entries = detail::batch_entries<C>;
    CK_TILE_UNROLL
    for (index_t i = 0; i < entries::count; ++i) {
        auto sums = detail::batch_entry(c, i);
        const auto left = detail::batch_entry(a, i);
        const auto right = detail::batch_entry(b, i);
        if constexpr (requires { typename Gemm::CWarpDstr; }) {
            auto own = convert_layout<typename Gemm::CWarpDstr>(sums);
            gemm(own, convert_layout<typename Gemm::AWarpDstr>(left),
                 convert_layout<typename Gemm::BWarpDstr>(right));
            sums = convert_layout<typename entries::distribution>(own);
        } else {
            auto own = convert_layout<typename Gemm::c_distribution>(sums);
            gemm.mma(own, left, right).wait();
            sums = convert_layout<typename entries::distribution>(own);
        }
        entries::for_each_slot(i,
                               [&](index_t from, index_t to) { c.slots[to] = sums.slots[from]; });
    }
}

} // namespace ck_tile
