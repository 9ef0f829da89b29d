// The powers of two that keep the backward pass's operands normal, on a matrix unit that flushes
// subnormals. Elsewhere all are 1, and cost nothing.
#pragma once

#include "ck_tile/ops/fmha/backward/parameters.hpp"
#include "ck_tile/ops/fmha/block/prescale.hpp"
#include "ck_tile/ops/fmha/block/softmax_gradient.hpp"

namespace ck_tile {

/// The factors are the same for all the heads of a group, whose gradients are summed.
template <target Target, class Problem>
class FmhaBwdPrescales {
    using Scale = Prescale<Target, typename Problem::element_type>;

public:
    static constexpr bool are_needed = Scale::is_needed;
    Scale q, k, v, d_o;
    float p = 1, d_s = 1;

    CK_TILE_DEVICE FmhaBwdPrescales(const FmhaBwdParameters& call, FmhaSlice<> slice) {
        if constexpr (are_needed) {
            const index_t group = call.shape.group_size();
            FmhaOperandSizes most{};
            for (slice.head = slice.head_k * group; slice.head < (slice.head_k + 1) * group;
                 ++slice.head) {
                const FmhaOperandSizes& sizes = call.workspace.sizes[call.number_of(slice)];
                most = {max(most.q, sizes.q), max(most.k, sizes.k), max(most.v, sizes.v),
                        max(most.d_o, sizes.d_o), max(most.shift, sizes.shift)};
            }
            most = warp_uniform(most);
            // A row whose norm reaches this usually holds an ordinary value.
            constexpr float small = 4 * Scale::ordinary;
            q = {most.q < small}, k = {most.k < small}, v = {most.v < small};
            d_o = {most.d_o < small};
            p = 0x1p15F;
            constexpr float room = has_bounded_d_s_v<Problem> ? 0x1.fp15F : 0x1p8F;
            d_s = warp_uniform(power_of_two_below(room / (most.d_o * most.v + most.shift)));
        }
    }

    /// The factors that undo these, on each product.
    CK_TILE_DEVICE float score_unit() const { return q.inverse() * k.inverse(); }
    CK_TILE_DEVICE float d_p_unit() const { return d_o.inverse() * v.inverse(); }
    CK_TILE_DEVICE float d_q_unit() const { return k.inverse() / d_s; }
    CK_TILE_DEVICE float d_k_unit() const { return q.inverse() / d_s; }
    CK_TILE_DEVICE float d_v_unit() const { return d_o.inverse() / p; }

    /// Brings the rows' shifts to the scale of dO . v, and their sum back again.
    template <class Tile>
    CK_TILE_DEVICE Tile as_d_p(Tile shifts) const {
        tile_elementwise_inout([&](float& x) { x *= d_o.factor() * v.factor(); }, shifts);
        return shifts;
    }
    template <class Tile>
    CK_TILE_DEVICE void restore(Tile& d_p) const {
        tile_elementwise_inout([&](float& x) { x *= d_p_unit(); }, d_p);
    }

private:
    CK_TILE_DEVICE static float power_of_two_below(float x) {
        const float moderate = __builtin_fminf(__builtin_fmaxf(x, 0x1p-40F), 0x1p60F);
        return bit_cast<float>(bit_cast<std::uint32_t>(moderate) & 0x7f800000);
    }
};

} // namespace ck_tile
