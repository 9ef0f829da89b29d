// The one idea behind register layouts: a slot, a lane and a warp number are each written in
// mixed-radix digits, and every digit steps along one dimension of the tile.
//
//   MFMA 32x32 result     digits, fastest first, as (dimension, length, stride)
//   slot, 0..15           (row, 4, 1) (row, 4, 8)
//   lane, 0..63           (column, 32, 1) (row, 2, 4)
//
// So slot 6 (digits 2, 1) of lane 37 (digits 5, 1) is row 2 + 8 + 4 = 14, column 5.
#pragma once

#include "ck_tile/core/container/array.hpp"
#include "ck_tile/core/container/number.hpp"

namespace ck_tile::detail {

inline constexpr index_t max_tile_rank = 5;

/// The dimension of a digit that selects no element: its threads hold copies.
inline constexpr index_t replicated = -1;
/// The dimension of a digit whose threads hold parts of one reduction.
inline constexpr index_t partial = -2;
/// In a reduction, a digit whose threads held copies to begin with. They are never combined.
inline constexpr index_t duplicate = -3;

struct digit {
    index_t dim = replicated;
    index_t length = 1;
    index_t stride = 0;

    CK_TILE_HOST_DEVICE constexpr bool operator==(const digit& other) const {
        return dim == other.dim && length == other.length && stride == other.stride;
    }
};

/// The digits of one number, fastest first.
struct digit_list {
    digit items[12];
    index_t count = 0;

    /// Appends a slower digit. One of length 1 says nothing and is dropped.
    CK_TILE_HOST_DEVICE constexpr digit_list& push(digit next) {
        if (next.dim < 0) next.stride = 0;
        if (next.length != 1) items[count++] = next;
        return *this;
    }
    template <class List> // so that a braced list means a digit
        requires std::is_same_v<List, digit_list>
    CK_TILE_HOST_DEVICE constexpr digit_list& push(const List& slower) {
        for (const digit& next : slower) push(next);
        return *this;
    }

    CK_TILE_HOST_DEVICE constexpr digit* begin() { return items; }
    CK_TILE_HOST_DEVICE constexpr digit* end() { return items + count; }
    CK_TILE_HOST_DEVICE constexpr const digit* begin() const { return items; }
    CK_TILE_HOST_DEVICE constexpr const digit* end() const { return items + count; }

    /// How many numbers the digits can write.
    CK_TILE_HOST_DEVICE constexpr index_t size() const {
        index_t product = 1;
        for (const digit& each : *this) product *= each.length;
        return product;
    }

    /// How far `value` moves along `dim`.
    CK_TILE_HOST_DEVICE constexpr index_t coordinate(index_t value, index_t dim) const {
        index_t sum = 0;
        for (index_t i = 0; i < count && value != 0; ++i) {
            if (items[i].dim == dim) sum += value % items[i].length * items[i].stride;
            value /= items[i].length;
        }
        return sum;
    }

    /// The inverse: these digits' share of the number that reaches `coordinate` along `dim`.
    CK_TILE_HOST_DEVICE constexpr index_t value_at(index_t coordinate, index_t dim) const {
        index_t value = 0, place = 1;
        for (index_t i = 0; i < count; ++i) {
            if (items[i].dim == dim)
                value += coordinate / items[i].stride % items[i].length * place;
            place *= items[i].length;
        }
        return value;
    }

    /// The digits along `dim`, smallest stride first.
    CK_TILE_HOST_DEVICE constexpr digit_list along(index_t dim) const {
        digit_list sorted;
        for (const digit& each : *this) {
            if (each.dim != dim) continue;
            index_t place = sorted.count++;
            for (; place > 0 && sorted.items[place - 1].stride > each.stride; --place)
                sorted.items[place] = sorted.items[place - 1];
            sorted.items[place] = each;
        }
        return sorted;
    }

    /// The canonical form, in which no digit merely continues the one before it.
    CK_TILE_HOST_DEVICE constexpr digit_list merged() const {
        digit_list result;
        for (const digit& each : *this) {
            digit& last = result.items[result.count > 0 ? result.count - 1 : 0];
            if (result.count > 0 && last.dim == each.dim &&
                last.stride * last.length == each.stride)
                last.length *= each.length;
            else
                result.push(each);
        }
        return result;
    }

    /// The same map with every factor of two as a digit of its own.
    CK_TILE_HOST_DEVICE constexpr digit_list split() const {
        digit_list result;
        for (digit each : *this) {
            for (; each.length % 2 == 0; each.length /= 2, each.stride *= 2)
                result.push({each.dim, 2, each.stride});
            result.push(each);
        }
        return result;
    }

    /// The same digits with those along `from` moved to `to`, and the reverse.
    CK_TILE_HOST_DEVICE constexpr digit_list exchanged(index_t from, index_t to) const {
        digit_list result = *this;
        for (digit& each : result)
            each.dim = each.dim == from ? to : each.dim == to ? from : each.dim;
        return result;
    }

    CK_TILE_HOST_DEVICE constexpr bool operator==(const digit_list& other) const {
        if (count != other.count) return false;
        for (index_t i = 0; i < count; ++i)
            if (!(items[i] == other.items[i])) return false;
        return true;
    }
};

template <class... Digits>
CK_TILE_HOST_DEVICE constexpr digit_list make_digits(Digits... digits) {
    digit_list list;
    (list.push(digits), ...);
    return list;
}

/// Which slot of which lane of which warp holds each element of a tile.
struct digit_map {
    index_t rank = 2;
    digit_list slots;
    digit_list lanes;
    digit_list warps; ///< Empty for a tile that each warp has to itself.

    CK_TILE_HOST_DEVICE constexpr index_t length(index_t dim) const {
        index_t product = 1;
        for (const digit& each : slots) product *= each.dim == dim ? each.length : 1;
        for (const digit& each : lanes) product *= each.dim == dim ? each.length : 1;
        for (const digit& each : warps) product *= each.dim == dim ? each.length : 1;
        return product;
    }

    CK_TILE_HOST_DEVICE constexpr index_t element_count() const {
        index_t product = 1;
        for (index_t dim = 0; dim < rank; ++dim) product *= length(dim);
        return product;
    }

    CK_TILE_HOST_DEVICE constexpr digit_map merged() const {
        return {rank, slots.merged(), lanes.merged(), warps.merged()};
    }

    /// The same registers seen as a tile with its last two dimensions swapped.
    CK_TILE_HOST_DEVICE constexpr digit_map transposed() const {
        const index_t last = rank - 1;
        return {rank, slots.exchanged(last - 1, last), lanes.exchanged(last - 1, last),
                warps.exchanged(last - 1, last)};
    }

    /// What is left when each thread folds its own elements along `dim`.
    CK_TILE_HOST_DEVICE constexpr digit_map reduced(index_t dim) const {
        digit_map result{rank - 1, {}, {}, {}};
        const auto renumber = [dim](digit each) {
            if (each.dim == replicated) each.dim = duplicate;
            each.dim = each.dim == dim ? partial : each.dim > dim ? each.dim - 1 : each.dim;
            return each;
        };
        for (const digit& each : slots)
            if (each.dim != dim) result.slots.push(renumber(each));
        for (const digit& each : lanes) result.lanes.push(renumber(each));
        for (const digit& each : warps) result.warps.push(renumber(each));
        return result;
    }

    /// The canonical form with parts of a reduction taken as copies, for comparing who holds what.
    CK_TILE_HOST_DEVICE constexpr digit_map normalised() const {
        digit_map result = *this;
        for (digit& each : result.lanes) each.dim = max(each.dim, replicated + 0);
        for (digit& each : result.warps) each.dim = max(each.dim, replicated + 0);
        return result.merged();
    }

    /// The longest aligned power-of-two run along `dim` that a thread holds.
    CK_TILE_HOST_DEVICE constexpr index_t run_length(index_t dim) const {
        index_t run = 1;
        for (const digit& each : slots.along(dim)) {
            if (each.stride != run) break;
            run *= largest_power_of_two_factor(each.length);
        }
        return run;
    }

    CK_TILE_HOST_DEVICE constexpr bool operator==(const digit_map& other) const {
        return rank == other.rank && slots == other.slots && lanes == other.lanes &&
               warps == other.warps;
    }
};

template <index_t... Dims>
CK_TILE_HOST_DEVICE constexpr bool is_among([[maybe_unused]] index_t dim) {
    return ((dim == Dims) || ...);
}

template <index_t... Dims>
CK_TILE_HOST_DEVICE constexpr digit_map reduce_map(digit_map map) {
    for (index_t dim = map.rank - 1; dim >= 0; --dim)
        if (is_among<Dims...>(dim)) map = map.reduced(dim);
    return map;
}

} // namespace ck_tile::detail
