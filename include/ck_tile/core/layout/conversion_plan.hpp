// How a tile gets from one digit map to another. Short of LDS, that is a series of steps, each of
// which moves digits between the slot, lane and warp numbers:
//
//   select    a slot digit goes where threads held copies     conditional moves
//   swap      a slot bit and a lane bit change places         one exchange per two registers
//   permute   lane bits change places, or go to the warp      one shuffle per register
//   gather    a lane bit becomes a slot bit, leaving copies   one exchange per register
#pragma once

#include "ck_tile/core/layout/digits.hpp"

namespace ck_tile {

/// The ways to change a tile's distribution, cheapest first.
enum class layout_conversion {
    none,      ///< The registers already are the result.
    registers, ///< Each thread holds what it needs.
    lanes,     ///< Each warp holds what it needs.
    lds,       ///< Through scratch LDS, with barriers.
};

namespace detail {

/// What one unit of `wanted` adds to the number that `digits` write, or 0 if it is not among them.
CK_TILE_HOST_DEVICE constexpr index_t place_of(const digit_list& digits, const digit& wanted) {
    index_t place = 1;
    for (const digit& each : digits) {
        if (each.dim == wanted.dim && wanted.dim >= 0 && wanted.stride % each.stride == 0 &&
            each.stride * each.length % (wanted.stride * wanted.length) == 0)
            return place * (wanted.stride / each.stride);
        place *= each.length;
    }
    return 0;
}

/// `digits` without `part`, which lies within one of them.
CK_TILE_HOST_DEVICE constexpr digit_list without(const digit_list& digits, const digit& part) {
    digit_list rest;
    for (const digit& each : digits) {
        const index_t end = part.stride * part.length;
        if (place_of(make_digits(each), part) == 0)
            rest.push(each);
        else
            rest.push(digit{each.dim, part.stride / each.stride, each.stride})
                .push(digit{each.dim, each.stride * each.length / end, end});
    }
    return rest;
}

/// The digits of the thread's number within the tile's warps, lane bits first.
CK_TILE_HOST_DEVICE constexpr digit_list thread_digits(const digit_map& map) {
    return map.lanes.split().push(map.warps.split());
}

enum class conversion_move { done, select, swap, permute, gather };

struct conversion_step {
    conversion_move move = conversion_move::done;
    digit_map next;      ///< Without warps. The slot digit that arrives, if any, is the slowest.
    digit_list rest;     ///< The slot digits that take no part.
    index_t length = 1;  ///< Of the digit that moves.
    index_t place = 0;   ///< Its place in the thread's number.
    index_t leaving = 0; ///< The place in the slot number of the digit that leaves it.
    /// For `permute`, the place in the thread's number of each bit of the source lane, or 0.
    index_t sources[6] = {};
};

/// Brings each lane bit of `now` that `to` has in a thread to its place, and parks the others.
CK_TILE_HOST_DEVICE constexpr conversion_step plan_permute(const digit_map& now,
                                                           const digit_map& to) {
    const digit_list lanes = now.lanes.split(), wanted = thread_digits(to);
    conversion_step step{conversion_move::permute, {now.rank, now.slots, lanes, {}}, now.slots};
    digit* const next = step.next.lanes.items;
    for (index_t bit = 0; bit < lanes.count; ++bit) {
        step.sources[bit] = place_of(wanted, lanes.items[bit]);
        if (place_of(lanes, wanted.items[bit]) != 0)
            next[bit] = wanted.items[bit];
        else if (step.sources[bit] != 0)
            next[bit] = {replicated, 2, 0};
    }
    for (index_t bit = 0; bit < lanes.count; ++bit) {
        if (lanes.items[bit].dim < 0 || step.sources[bit] != 0) continue;
        index_t free = bit;
        if (!(next[bit] == lanes.items[bit])) {
            for (free = 0; next[free].dim >= 0;) ++free;
            next[free] = lanes.items[bit];
        }
        step.sources[bit] = 1 << free;
    }
    return step;
}

/// The next step from `now` towards `to`, when the way is `registers` or `lanes`. Steps that shrink
/// the tile come first and those that grow it last, so that the fewest registers cross lanes.
CK_TILE_HOST_DEVICE constexpr conversion_step plan_step(const digit_map& now, const digit_map& to) {
    const digit_list lanes = now.lanes.split(), wanted = thread_digits(to);
    const auto is_arriving = [&](index_t bit) {
        return lanes.items[bit].dim >= 0 && place_of(wanted, lanes.items[bit]) == 0;
    };
    const auto move = [&](conversion_move kind, const digit& leaving, index_t place, index_t bit) {
        const digit_list rest = without(now.slots, leaving);
        conversion_step step{kind,  {now.rank, rest, lanes, {}}, rest, leaving.length,
                             place, place_of(now.slots, leaving)};
        if (kind != conversion_move::select) step.next.slots.push(lanes.items[bit]);
        if (bit < lanes.count) step.next.lanes.items[bit] = leaving;
        return step;
    };
    // A slot digit goes straight to its place if it can, and otherwise to any lane bit with room.
    for (index_t pass = 0; pass < 3; ++pass) {
        for (index_t i = 0, place = 1; i < wanted.count; place *= wanted.items[i++].length) {
            const digit leaving = wanted.items[i];
            if (place_of(now.slots, leaving) == 0) continue;
            if (i >= lanes.count || lanes.items[i].dim < 0)
                return move(conversion_move::select, leaving, place, i);
            if (pass == 1 && is_arriving(i)) return move(conversion_move::swap, leaving, place, i);
            for (index_t bit = 0; pass == 2 && bit < lanes.count; ++bit) {
                if (lanes.items[bit].dim < 0)
                    return move(conversion_move::select, leaving, 1 << bit, bit);
                if (is_arriving(bit)) return move(conversion_move::swap, leaving, 1 << bit, bit);
            }
        }
    }
    for (index_t bit = 0; bit < lanes.count; ++bit)
        if (const index_t place = place_of(wanted, lanes.items[bit]);
            place != 0 && place != 1 << bit)
            return plan_permute(now, to);
    for (index_t bit = 0; bit < lanes.count; ++bit)
        if (is_arriving(bit))
            return move(conversion_move::gather, {replicated, 2, 0}, 1 << bit, bit);
    return {};
}

/// The cheapest way between two normalised maps of one shape. A map that spans fewer warps than the
/// other counts as copied in each group of warps.
CK_TILE_HOST_DEVICE constexpr layout_conversion plan_conversion(const digit_map& from,
                                                                const digit_map& to) {
    if (from.lanes == to.lanes && from.warps == to.warps)
        return from.slots == to.slots ? layout_conversion::none : layout_conversion::registers;
    const digit_list held = thread_digits(from), wanted = thread_digits(to);
    const index_t lane_count = from.lanes.size();
    bool stays_in_thread = true, selects = false;
    index_t place = 1;
    for (const digit& each : held) {
        if (each.dim >= 0 && place_of(wanted, each) != place) {
            if (place >= lane_count) return layout_conversion::lds;
            stays_in_thread = false;
        }
        place *= each.length;
    }
    // Where digits do not nest, as in 3 x 32 against 32 x 3, each lane needs another register.
    for (const digit& each : wanted) {
        if (each.dim < 0 || place_of(held, each) != 0) continue;
        if (place_of(from.slots, each) == 0) return layout_conversion::lds;
        selects = true;
    }
    if (!stays_in_thread) return layout_conversion::lanes;
    return selects || !(from.slots == to.slots) ? layout_conversion::registers
                                                : layout_conversion::none;
}

} // namespace detail
} // namespace ck_tile
