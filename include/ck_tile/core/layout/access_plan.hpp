// Tables that are computed once at compile time and then walked by plain unrolled loops.
#pragma once

#include "ck_tile/core/layout/digits.hpp"

namespace ck_tile {

/// The order of a row number's digits, slowest first.
enum class tile_distribution_pattern {
    thread_raked, ///< Warp, lane, repeat: a thread's rows are adjacent.
    warp_raked,   ///< Warp, repeat, lane: a warp's rows are adjacent.
    block_raked,  ///< Repeat, warp, lane: the block covers adjacent rows at each step.
};

} // namespace ck_tile

namespace ck_tile::detail {

/// A thread's share of a tile as `Count` vectors of `Width` elements.
template <index_t Rank, index_t Count, index_t Width>
struct access_plan {
    static constexpr index_t count = Count, width = Width;

    multi_index<Rank> offset[Count]; ///< Of each vector, from the thread's first element.
    index_t first_slot[Count];
    index_t slot_step[Width]; ///< From a vector's first slot to that of each element.
    bool slots_are_adjacent;
};

/// Cuts `slots` into vectors of `Width` elements along `dim`, in slot order.
template <index_t Rank, index_t Slots, index_t Width>
CK_TILE_HOST_DEVICE constexpr auto plan_accesses(const digit_list& slots, index_t dim) {
    access_plan<Rank, Slots / Width, Width> plan{};
    plan.slots_are_adjacent = true;
    for (index_t element = 0; element < Width; ++element) {
        plan.slot_step[element] = slots.value_at(element, dim);
        plan.slots_are_adjacent &= plan.slot_step[element] == element;
    }
    // Each digit outside the vector repeats the accesses found so far.
    index_t found = 1, place = 1;
    for (const digit& each : slots.split()) {
        if (each.dim != dim || each.stride >= Width) {
            for (index_t i = found; i < found * each.length; ++i) {
                plan.offset[i] = plan.offset[i - found];
                plan.offset[i].data[each.dim] += each.stride;
                plan.first_slot[i] = plan.first_slot[i - found] + place;
            }
            found *= each.length;
        }
        place *= each.length;
    }
    return plan;
}

/// For each slot of `to`, the slot of `from` that has the same coordinates. `from` may lack the
/// dimension `skipped` of `to`.
template <index_t Slots>
CK_TILE_HOST_DEVICE constexpr auto match_slots(const digit_map& to, const digit_map& from,
                                               index_t skipped = max_tile_rank) {
    array<index_t, Slots> source{};
    for (index_t dim = 0; dim < to.rank; ++dim) {
        if (dim == skipped) continue;
        for (index_t slot = 1; slot < Slots; ++slot)
            source.data[slot] +=
                from.slots.value_at(to.slots.coordinate(slot, dim), dim > skipped ? dim - 1 : dim);
    }
    return source;
}

/// A copy of a `rows` x `columns` tile in which each thread takes blocks of `run` rows by `vector`
/// columns and neighbouring lanes cover a row first. Threads that find no work hold copies.
CK_TILE_HOST_DEVICE constexpr digit_map plan_copy(index_t rows, index_t columns, index_t run,
                                                  index_t vector, index_t warp_size,
                                                  index_t warps) {
    const index_t lengths[2] = {rows, columns};
    index_t covered[2] = {run, vector};
    const auto take = [&](index_t threads) {
        digit_list taken;
        for (index_t dim = 1; dim >= 0; --dim) {
            const index_t share = greatest_common_divisor(threads, lengths[dim] / covered[dim]);
            taken.push({dim, share, covered[dim]});
            covered[dim] *= share;
            threads /= share;
        }
        return taken.push({replicated, threads, 0});
    };
    digit_map map;
    // A transposed block is half of a 16-byte piece in LDS. Its other half goes to a lane of the
    // same bank group, or the swizzle could not spread the group over all banks.
    if (run > 1 && rows / run % 2 == 0) {
        const index_t across = greatest_common_divisor(8, columns / vector);
        map.lanes = make_digits(digit{1, across, vector}, digit{0, 2, run});
        covered[0] *= 2;
        covered[1] *= across;
    }
    map.lanes.push(take(warp_size / map.lanes.size()));
    map.warps = take(warps);
    map.slots = make_digits(digit{1, vector, 1}, digit{0, run, 1},
                            digit{1, columns / covered[1], covered[1]},
                            digit{0, rows / covered[0], covered[0]});
    return map;
}

/// Lanes cover a row in vectors first, and warps take rows first. Warps that find no row share one.
CK_TILE_HOST_DEVICE constexpr digit_map plan_pattern(index_t warp_size, index_t warps, index_t rows,
                                                     index_t columns, index_t vector,
                                                     tile_distribution_pattern pattern) {
    vector = max(min(vector, rows * columns / (warps * warp_size)), 1);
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

/// For lanes that go down 32 rows and then take two runs of one: exchanges lane bits with slot bits
/// until four lanes have neighbouring runs of eight. It stops where the rows are too short.
CK_TILE_HOST_DEVICE constexpr digit_map widen_rows(const digit_map& map) {
    digit_map result{map.rank, map.slots.split(), map.lanes.split(), map.warps};
    digit* const lanes = result.lanes.items;
    for (index_t bit = 5; bit >= 4; --bit) {
        const digit wanted{1, 2, bit == 5 ? 8 : 16};
        for (digit& each : result.slots)
            if (each == wanted) each = lanes[bit], lanes[bit] = wanted;
    }
    return result;
}

// A transposing LDS read moves 8 bytes a lane. Within 16 lanes, those that supply addresses and
// those that receive elements differ by a rotation of digits. With n = 4 or 8 elements a read:
//
//   supplied   slots: n along a row     lanes: 16/n more along it, then n others
//   received   slots: those n others    lanes: 16 along the row

/// Whether transposing reads of `n` elements along `dim` can deliver `received`.
CK_TILE_HOST_DEVICE constexpr bool suits_transposing_read(const digit_map& received, index_t dim,
                                                          index_t n) {
    const digit first_lanes = received.lanes.merged().items[0];
    return first_lanes.dim == dim && first_lanes.stride == 1 && first_lanes.length % n == 0 &&
           largest_power_of_two_factor(received.slots.items[0].length) > 1 &&
           received.slots.split().items[n == 4 ? 1 : 2].length == 2 &&
           (n == 4 || received.slots.split().items[1].length == 2);
}

/// Rotates the digits between the map that supplies addresses and the map that receives elements.
CK_TILE_HOST_DEVICE constexpr digit_map rotate_for_transposing_read(const digit_map& map, index_t n,
                                                                    bool to_received) {
    const index_t bits = n == 4 ? 2 : 3, total = bits + 4;
    digit_map result{map.rank, map.slots.split(), map.lanes.split(), map.warps};
    const auto place = [&](index_t i) -> digit& {
        return i < bits ? result.slots.items[i] : result.lanes.items[i - bits];
    };
    digit before[7];
    for (index_t i = 0; i < total; ++i) before[i] = place(i);
    for (index_t i = 0; i < total; ++i) place(i) = before[(i + (to_received ? 4 : bits)) % total];
    return result;
}

} // namespace ck_tile::detail
