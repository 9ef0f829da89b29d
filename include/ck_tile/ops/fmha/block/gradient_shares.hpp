// The vector work of the backward pass on one tile, cut into shares that fit between matrix
// instructions.
#pragma once

#include "ck_tile/ops/fmha/block/softmax_gradient.hpp"
#include "ck_tile/ops/gemm/block/interleaved_product.hpp"

namespace ck_tile {

/// What `exponentiate`, `dropped` and `differentiate` of a `BlockSoftmaxGradient` do, for 16-bit
/// elements. Call each function for every share in turn. The shares go along the tile's second
/// dimension, as the products that sum over it do.
template <class Softmax>
class SoftmaxGradientShares {
    using Tile = typename Softmax::Tile;
    using Rows = typename Softmax::Rows;
    using Pairs = tile_of_pairs<typename Tile::distribution>;
    static constexpr index_t slots = Tile::slot_count;

public:
    Tile p;   ///< The scores, and then the probabilities.
    Tile d_p; ///< dO . v is to be added to it.
    Pairs dropped, d_s;

    /// One object serves all the tiles of a loop.
    CK_TILE_DEVICE explicit SoftmaxGradientShares(const Softmax& softmax)
        : softmax_(softmax), to_base2_(warp_uniform(softmax.unit() * log2e_v<>)) {}

    CK_TILE_DEVICE void set_offsets(const Rows& offsets) { offsets_ = Softmax::shifted(offsets); }
    /// `scaled` are the shifts on the scale of dO . v.
    CK_TILE_DEVICE void set_shifts(const Rows& shifts, const Rows& scaled) {
        shifts_ = Softmax::shifted(shifts);
        d_p = Softmax::shifted(scaled);
    }

    /// With `Rounds` it also finds `dropped`, times `gain`.
    template <bool Rounds, index_t Share, index_t Shares>
    CK_TILE_DEVICE void exponentiate(number<Share>, number<Shares>, float gain = 1) {
        // A pair takes four tasks: its exponents, each exponential, and its rounding.
        constexpr index_t tasks = 2 * slots;
        CK_TILE_UNROLL
        for (index_t task = Share * tasks / Shares; task < (Share + 1) * tasks / Shares; ++task) {
            const index_t slot = first_slot(task / 4);
            if (task % 4 == 0) {
                find_exponent(slot);
                find_exponent(slot + 1);
            } else if (task % 4 < 3) {
                float& x = p.slots[slot + task % 4 - 1];
                x = fast_exp2(x);
                compute_in_this_block(x);
            } else if (Rounds) {
                round(dropped, slot, softmax_.kept_or(slot, p.slots[slot], 0) * gain,
                      softmax_.kept_or(slot + 1, p.slots[slot + 1], 0) * gain);
            }
        }
    }

    /// Finds `d_s` times `gain`, from `d_p` times `unit`.
    template <index_t Share, index_t Shares>
    CK_TILE_DEVICE void differentiate(number<Share>, number<Shares>, float unit, float gain) {
        // A pair takes two tasks: its products, and its rounding.
        constexpr index_t first = (Share * slots + Shares - 1) / Shares;
        constexpr index_t end = ((Share + 1) * slots + Shares - 1) / Shares;
        CK_TILE_UNROLL
        for (index_t task = first; task < end; ++task) {
            const index_t slot = first_slot(task / 2);
            if (task % 2 == 0) {
                find_d_s(slot, unit);
                find_d_s(slot + 1, unit);
            } else {
                round(d_s, slot, d_p.slots[slot] * gain, d_p.slots[slot + 1] * gain);
            }
        }
    }

    /// Stores a share of `d_s` to a tile in LDS.
    template <class View, index_t Share, index_t Shares>
    CK_TILE_DEVICE void store_d_s(const View& view, number<Share>, number<Shares>) const {
        using access = detail::vector_access<typename Tile::distribution, View>;
        constexpr auto plan = access::plan();
        static_assert(plan.slots_are_adjacent);
        const auto cursor = detail::make_cursor<typename Tile::distribution>(view);
        CK_TILE_UNROLL
        for (index_t i = Share * plan.count / Shares; i < (Share + 1) * plan.count / Shares; ++i)
            cursor.template store<access::bytes>(
                plan.offset[i],
                detail::pack<detail::bits<access::bytes>>(
                    reinterpret_cast<const std::uint16_t*>(&d_s) + plan.first_slot[i]));
    }

private:
    /// A thread has a line of slots for each of its places along the first dimension. The pairs
    /// take four slots from each line in turn, which is what one instruction's results are.
    CK_TILE_DEVICE static index_t first_slot(index_t pair) {
        constexpr index_t lines = Tile::distribution::map().slots.along(0).size();
        return pair / 2 % lines * (slots / lines) + pair / 2 / lines * 4 + pair % 2 * 2;
    }
    CK_TILE_DEVICE void find_exponent(index_t slot) {
        p.slots[slot] = unpacked(__builtin_fmaf(p.slots[slot], to_base2_, offsets_.slots[slot]));
    }
    CK_TILE_DEVICE void find_d_s(index_t slot, float unit) {
        const float x = softmax_.kept_or(slot, d_p.slots[slot] * unit, shifts_.slots[slot]);
        d_p.slots[slot] = unpacked(x * p.slots[slot] * softmax_.slope(slot));
    }
    CK_TILE_DEVICE static void round(Pairs& tile, index_t slot, float first, float second) {
        typename Softmax::Element pair[2];
        convert_elements<value_range::moderate>(pair, {first, second});
        tile.words[slot / 2] = detail::pack<std::uint32_t>(pair);
        compute_in_this_block(tile.words[slot / 2]);
    }

    const Softmax& softmax_;
    float to_base2_;
    Tile offsets_, shifts_;
};

} // namespace ck_tile
