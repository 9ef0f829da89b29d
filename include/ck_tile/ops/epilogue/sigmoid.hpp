// The arithmetic that SiLU, GELU's tanh form and their gated kin share.
#pragma once

#include "ck_tile/core/arch/math.hpp"

namespace ck_tile {

/// x sigmoid(x (linear + cubic x^2)). It takes +inf to +inf, -inf to 0 and NaN to NaN.
class SigmoidGate {
public:
    /// Without the cubic term. `linear` is at least 1.
    CK_TILE_DEVICE explicit SigmoidGate(float linear) : linear_(-log2e_v<> * linear) {}

    /// GELU in its tanh form, as (1 + tanh(y)) / 2 = sigmoid(2y), or else SiLU.
    CK_TILE_DEVICE static SigmoidGate gelu_or_silu(bool is_gelu) {
        constexpr float gelu_linear = 1.5957691216057308F; // 2 sqrt(2 / pi)
        SigmoidGate gate(is_gelu ? gelu_linear : 1);
        gate.cubic_ = is_gelu ? gate.linear_ * 0.044715F : 0;
        return gate;
    }

    CK_TILE_DEVICE float operator()(float x) const {
        // Beyond this the sigmoid is 0 or 1 in fp32. Clamping keeps an infinite x from meeting a
        // zero factor.
        constexpr float saturated = 128;
        x = x < -saturated ? -saturated : x;
        const float y = fminf(x, saturated);
        return x * fast_reciprocal(1 + fast_exp2(y * (linear_ + cubic_ * y * y)));
    }

private:
    float linear_, cubic_ = 0; ///< Times -log2(e).
};

} // namespace ck_tile
