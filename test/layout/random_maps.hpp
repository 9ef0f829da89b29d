// Seeded pairs of digit maps of one shape, the same at compile time and at run time.
#pragma once

#include "ck_tile/core/layout/digits.hpp"

namespace layout_test {

using ck_tile::index_t;
using ck_tile::detail::digit, ck_tile::detail::digit_list, ck_tile::detail::digit_map;

struct MapPair {
    digit_map from, to;
};

class MapGenerator {
public:
    CK_TILE_HOST_DEVICE constexpr MapGenerator(index_t seed, index_t warp_size)
        : state_(seed * 0x9e3779b97f4a7c15ULL), lane_bits_(warp_size == 64 ? 6 : 5) {}

    /// Rank 1 to 3, one to six warps, at most 192 slots; some with copies or a factor of three.
    CK_TILE_HOST_DEVICE constexpr MapPair pair() {
        rank_ = below(8) == 0 ? 1 : 2 + below(4) / 3;
        const index_t warp_bits = below(3);
        const bool three_warps = warp_bits < 2 && below(4) == 0;
        for (index_t i = lane_bits_ + warp_bits + 1 + below(3); i > 0; --i)
            factors_.push(digit{below(rank_), 2, 0});
        if (below(3) == 0) factors_.push(digit{below(rank_), 3, 0});
        const digit_list digits = number_factors();
        const digit_map from = deal(digits, {}, 0, false, warp_bits, three_warps);
        const digit_list others = below(8) == 0 ? number_factors() : digits;
        const index_t lanes_kept = below(5);
        return {from.merged(),
                deal(others, from, lanes_kept, below(4) != 0, warp_bits, three_warps).merged()};
    }

private:
    CK_TILE_HOST_DEVICE constexpr index_t below(index_t limit) {
        state_ = state_ * 6364136223846793005ULL + 1442695040888963407ULL;
        return static_cast<index_t>((state_ >> 33) % limit);
    }

    /// Removes `wanted`, or failing that any digit of its length. Gives copies if there is none.
    CK_TILE_HOST_DEVICE constexpr digit take(digit_list& pool, digit wanted) {
        index_t found = -1;
        for (index_t i = 0, first = below(64); i < pool.count; ++i) {
            const index_t at = (first + i) % pool.count;
            if (pool.items[at] == wanted || (found < 0 && pool.items[at].length == wanted.length))
                found = at;
        }
        if (found < 0) return {ck_tile::detail::replicated, wanted.length, 0};
        const digit taken = pool.items[found];
        pool.items[found] = pool.items[--pool.count];
        return taken;
    }

    /// The factors in a random order of significance.
    CK_TILE_HOST_DEVICE constexpr digit_list number_factors() {
        digit_list pool = factors_, digits;
        index_t strides[3] = {1, 1, 1};
        while (pool.count > 0) {
            digit next = take(pool, pool.items[below(pool.count)]);
            next.stride = strides[next.dim];
            strides[next.dim] *= next.length;
            digits.push(next);
        }
        return digits;
    }

    /// Deals `pool` out to threads and slots. `lanes_kept` quarters of the lane bits follow
    /// `model`.
    CK_TILE_HOST_DEVICE constexpr digit_map deal(digit_list pool, const digit_map& model,
                                                 index_t lanes_kept, bool warps_kept,
                                                 index_t warp_bits, bool three_warps) {
        const index_t count = lane_bits_ + warp_bits + (three_warps ? 1 : 0);
        digit threads[9];
        bool kept[9] = {};
        index_t copies = 0;
        for (index_t i = 0; i < count; ++i) {
            kept[i] = i < lane_bits_ ? below(4) < lanes_kept : warps_kept;
            if (!kept[i]) continue;
            threads[i] = i < lane_bits_ ? model.lanes.items[i] : model.warps.items[i - lane_bits_];
            if (threads[i].dim >= 0) threads[i] = take(pool, threads[i]);
            copies += threads[i].dim < 0 ? 1 : 0;
        }
        digit_map map{rank_, {}, {}, {}};
        for (index_t i = 0; i < count; ++i) {
            if (!kept[i]) {
                threads[i].length = i < lane_bits_ + warp_bits ? 2 : 3;
                if (below(5) != 0 || ++copies > 3) threads[i] = take(pool, threads[i]);
            }
            (i < lane_bits_ ? map.lanes : map.warps).push(threads[i]);
        }
        while (pool.count > 0) map.slots.push(take(pool, pool.items[below(pool.count)]));
        return map;
    }

    std::uint64_t state_;
    index_t lane_bits_, rank_ = 2;
    digit_list factors_;
};

CK_TILE_HOST_DEVICE constexpr MapPair random_pair(index_t seed, index_t warp_size) {
    return MapGenerator(seed, warp_size).pair();
}

/// The row-major number of the element that a thread holds in a slot.
constexpr index_t element_number(const digit_map& map, index_t thread, index_t slot) {
    const index_t lanes = map.lanes.size();
    index_t number = 0;
    for (index_t dim = 0; dim < map.rank; ++dim)
        number = number * map.length(dim) + map.slots.coordinate(slot, dim) +
                 map.lanes.coordinate(thread % lanes, dim) +
                 map.warps.coordinate(thread / lanes, dim);
    return number;
}

} // namespace layout_test
