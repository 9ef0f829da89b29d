// The functions that a mixture of experts offers, for its router and between its two products.
#pragma once

namespace ck_tile {

/// What makes one value of a gate `g` and an up `u`, after both are clamped to the limit.
enum class moe_activation {
    silu,      ///< silu(g) u
    gelu,      ///< gelu(g) u, by the error function
    gelu_tanh, ///< The same in GELU's tanh form
    gpt_oss,   ///< g sigmoid(1.702 g) (u + 1)
};

/// How a router makes weights of its logits.
enum class moe_scoring {
    softmax, ///< Over all the experts.
    sigmoid,
};

} // namespace ck_tile
