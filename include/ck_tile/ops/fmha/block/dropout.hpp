// Dropout on a tile of scores, whatever its distribution.
//
// A Philox call serves a group of 4 x 4 scores. Each of a score's four bits within its group is a
// slot digit or a lane digit. Lanes that differ in those alone hold the same groups, so each draws
// a share of them, boils the bytes down to bits, and reads the other shares by shuffles.
#pragma once

#include "ck_tile/core/arch/lane_exchange.hpp"
#include "ck_tile/core/arch/math.hpp"
#include "ck_tile/core/arch/sync.hpp"
#include "ck_tile/core/tensor/distributed_tensor.hpp"
#include "ck_tile/ops/fmha/dropout_mask.hpp"

namespace ck_tile {
namespace detail::fmha {

/// Who draws which groups of a tile, and where each slot's bit then is.
template <index_t Slots>
struct dropout_plan {
    struct group_offset {
        index_t row = 0, column = 0;
    };

    index_t sharing_bits = 0;   ///< Lanes share groups with those that differ in so many bits.
    index_t lane_bit[4] = {};   ///< Each of these bits,
    group_offset share[4] = {}; ///< and how far it moves the groups that a lane draws.
    index_t draws = 1;          ///< Groups that each lane draws. Two fill a word.
    group_offset draw[Slots] = {};
    index_t word[Slots] = {};
    index_t bit[Slots] = {};

    CK_TILE_HOST_DEVICE constexpr index_t words_drawn() const { return (draws + 1) / 2; }
    CK_TILE_HOST_DEVICE constexpr index_t words() const { return words_drawn() << sharing_bits; }
};

/// A score's bit in a word of two groups: a byte for each column, and half a byte for each group.
CK_TILE_HOST_DEVICE constexpr index_t dropout_bit(index_t row, index_t column) {
    return FmhaDropoutMask::place(row) + 8 * FmhaDropoutMask::place(column);
}

template <index_t Slots>
CK_TILE_HOST_DEVICE constexpr auto plan_dropout(const digit_map& map, index_t query_dim) {
    using plan_type = dropout_plan<Slots>;
    const auto is_inner = [](digit each) { return each.stride == 1 || each.stride == 8; };
    const auto in_groups = [query_dim](index_t dim, index_t distance) {
        const index_t groups = FmhaDropoutMask::group(distance);
        return typename plan_type::group_offset{dim == query_dim ? groups : 0,
                                                dim == query_dim ? 0 : groups};
    };

    plan_type plan;
    index_t inner_lane_bits = 0, lane_place = 1;
    for (const digit& each : map.lanes.split()) {
        if (is_inner(each)) plan.lane_bit[inner_lane_bits++] = lane_place;
        lane_place *= each.length;
    }

    // Each binary digit that steps from group to group is handed to a sharing bit while they last.
    digit_list shared, drawn;
    for (const digit& each : map.slots.split()) {
        if (is_inner(each)) continue;
        if (each.length == 2 && plan.sharing_bits < inner_lane_bits) {
            plan.share[plan.sharing_bits++] = in_groups(each.dim, each.stride);
            shared.push(each);
        } else {
            drawn.push(each);
        }
    }
    plan.draws = drawn.size();
    const index_t key_dim = 1 - query_dim;
    for (index_t i = 0; i < plan.draws; ++i)
        plan.draw[i] = {FmhaDropoutMask::group(drawn.coordinate(i, query_dim)),
                        FmhaDropoutMask::group(drawn.coordinate(i, key_dim))};

    for (index_t slot = 0; slot < Slots; ++slot) {
        const index_t row = map.slots.coordinate(slot, query_dim);
        const index_t column = map.slots.coordinate(slot, key_dim);
        const index_t lane = shared.value_at(row, query_dim) + shared.value_at(column, key_dim);
        const index_t draw = drawn.value_at(row, query_dim) + drawn.value_at(column, key_dim);
        plan.word[slot] = lane * plan.words_drawn() + draw / 2;
        plan.bit[slot] = dropout_bit(row, column) + 4 * (draw % 2);
    }
    return plan;
}

/// Whether bits 0 to 3 of both coordinates are digits of their own.
CK_TILE_HOST_DEVICE constexpr bool holds_whole_dropout_groups(const digit_map& map) {
    index_t low_bits = 0;
    const digit_list all[] = {map.slots, map.lanes, map.warps};
    for (const digit_list& digits : all)
        for (const digit& each : digits.split())
            low_bits += each.dim >= 0 && each.length == 2 && each.stride <= 8 &&
                        is_power_of_two(each.stride);
    return map.rank == 2 && low_bits == 8;
}

} // namespace detail::fmha

/// Which of a thread's scores in one tile are kept. `QueryDim` is the dimension of the queries.
template <class Distribution, index_t QueryDim>
struct DropoutBits {
    CK_TILE_HOST_DEVICE static constexpr auto plan() {
        return detail::fmha::plan_dropout<Distribution::slot_count>(Distribution::map(), QueryDim);
    }

    array<std::uint32_t, plan().words()> words;

    /// Whether one slot of the tile is kept.
    CK_TILE_DEVICE bool keeps(index_t slot) const {
        constexpr auto where = plan();
        const auto kept = words;
        return (kept[where.word[slot]] & 1U << where.bit[slot]) != 0;
    }

    /// Sets the dropped elements of `tile` to 0, or to those of `instead`. The kept ones are not
    /// rescaled.
    template <register_tile Tile>
    CK_TILE_DEVICE void apply(Tile& tile, const Tile& instead = {}) const {
        constexpr bool same_distribution =
            detail::same_placement<Distribution, typename Tile::distribution>;
        static_assert(same_distribution,
                      "ck_tile: dropout bits apply to the distribution they were generated for");
        constexpr auto where = plan();
        const auto kept = words;
        CK_TILE_UNROLL
        for (index_t slot = 0; slot < Tile::slot_count; ++slot)
            tile.slots[slot] = (kept[where.word[slot]] & 1U << where.bit[slot]) != 0
                                   ? tile.slots[slot]
                                   : instead.slots[slot];
    }

    /// The same for 16-bit elements, a pair at a time and without comparisons.
    template <register_tile Tile>
    CK_TILE_DEVICE void apply_to_pairs(Tile& tile) const {
        static_assert(detail::same_placement<Distribution, typename Tile::distribution> &&
                          sizeof(typename Tile::DataType) == 2,
                      "ck_tile: apply_to_pairs takes 16-bit elements in the bits' distribution");
        constexpr auto where = plan();
        constexpr index_t halves[] = {0, 3};
        const auto kept = words;
        auto pairs = bit_cast<array<std::uint32_t, Tile::slot_count / 2>>(tile);
        CK_TILE_UNROLL
        for (index_t i = 0; i < pairs.size(); ++i) {
            const auto mask = [&](index_t slot) -> std::uint32_t {
                return static_cast<std::int32_t>(kept[where.word[slot]]
                                                 << (31 - where.bit[slot])) >>
                       31;
            };
            const std::uint32_t masks[] = {mask(2 * i), mask(2 * i + 1)};
            pairs[i] &= detail::gather_word<2>(masks, halves);
        }
        tile = bit_cast<Tile>(pairs);
    }
};

/// Dropout for one query head of one sequence. Its state stays in scalar registers.
class BlockDropout {
public:
    /// All lanes must pass the same arguments. With a probability of 0 everything is kept.
    CK_TILE_DEVICE BlockDropout(const FmhaDropout& dropout, index_t batch, index_t head)
        : mask_(warp_uniform(dropout.threshold()), warp_uniform(dropout.load_seed()),
                warp_uniform(dropout.load_offset()), batch, head) {}

    CK_TILE_DEVICE bool enabled() const { return mask_.threshold() != 0; }

    /// The factor on kept probabilities. `apply` leaves it out: fold it into a later scale.
    CK_TILE_DEVICE float rescale() const {
        return enabled() ? 0x1p32F * fast_reciprocal(static_cast<float>(0 - mask_.threshold())) : 1;
    }

    /// The bits of the tile whose first query and first key, both multiples of 16, are given. They
    /// need no scores, so this can run while the matrix unit computes those. Unless `hoists`, a
    /// loop keeps nothing of this in registers, at the cost of some instructions.
    template <class Distribution, index_t QueryDim = 0>
    CK_TILE_DEVICE auto generate(index_t query0, index_t key0, bool hoists = true) const {
        constexpr bool whole_groups = detail::fmha::holds_whole_dropout_groups(Distribution::map());
        static_assert(whole_groups, "ck_tile: dropout needs a two-dimensional tile that is made "
                                    "of whole 16 x 16 blocks");
        using bits_type = DropoutBits<Distribution, QueryDim>;
        constexpr auto plan = bits_type::plan();

        const index_t lane = hoists ? get_lane_id() : opaque(get_lane_id());
        const auto first = Distribution::calculate_index();
        const index_t row = first[QueryDim], column = first[1 - QueryDim];
        index_t row_group = FmhaDropoutMask::group(row);
        index_t column_group = FmhaDropoutMask::group(column);
        CK_TILE_UNROLL
        for (index_t i = 0; i < plan.sharing_bits; ++i) {
            row_group += (lane & plan.lane_bit[i]) != 0 ? plan.share[i].row : 0;
            column_group += (lane & plan.lane_bit[i]) != 0 ? plan.share[i].column : 0;
        }
        row_group += query0 >> 2;
        column_group = (hoists ? column_group : opaque(column_group)) + (key0 >> 2);

        std::uint32_t drawn[plan.words_drawn()] = {};
        CK_TILE_UNROLL
        for (index_t i = 0; i < plan.draws; ++i) {
            const philox_block bytes = mask_.random_bytes(row_group + plan.draw[i].row,
                                                          column_group + plan.draw[i].column);
            const bool rounds_up = mask_.rounds_up(bytes);
            CK_TILE_UNROLL
            for (index_t place = 0; place < 4; ++place)
                drawn[i / 2] |= kept_bytes(bytes[place], rounds_up) >> (7 - place - 4 * (i % 2));
        }

        bits_type bits;
        CK_TILE_UNROLL
        for (index_t sharer = 0; sharer < 1 << plan.sharing_bits; ++sharer) {
            index_t source = lane;
            CK_TILE_UNROLL
            for (index_t i = 0; i < plan.sharing_bits; ++i)
                source = (source & ~plan.lane_bit[i]) | (sharer >> i & 1) * plan.lane_bit[i];
            CK_TILE_UNROLL
            for (index_t i = 0; i < plan.words_drawn(); ++i)
                bits.words[sharer * plan.words_drawn() + i] =
                    (plan.sharing_bits > 0 ? warp_shuffle(drawn[i], source) : drawn[i]) >>
                    detail::fmha::dropout_bit(row, column);
        }
        return bits;
    }

    /// Sets the dropped elements of `tile` to 0: `generate`, then `DropoutBits::apply`.
    template <index_t QueryDim = 0, register_tile Tile>
    CK_TILE_DEVICE void apply(Tile& tile, index_t query0, index_t key0) const {
        generate<typename Tile::distribution, QueryDim>(query0, key0).apply(tile);
    }

private:
    /// The top bit of each byte that reaches its group's threshold. No borrow leaves a byte, even
    /// where rounding up takes the threshold's low seven bits to 128.
    CK_TILE_DEVICE std::uint32_t kept_bytes(std::uint32_t bytes, bool rounds_up) const {
        constexpr std::uint32_t tops = 0x80808080, ones = 0x01010101;
        const std::uint32_t threshold = mask_.threshold() >> 24, low = (threshold & 0x7f) * ones;
        const std::uint32_t low_reaches = (bytes | tops) - (rounds_up ? low + ones : low);
        const std::uint32_t either_will_do = threshold < 0x80 ? ~0U : 0;
        return ((bytes & low_reaches) | ((bytes | low_reaches) & either_will_do)) & tops;
    }

    FmhaDropoutMask mask_;
};

} // namespace ck_tile
