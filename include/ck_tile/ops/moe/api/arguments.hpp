// The arguments of a mixture of experts. Plain C++: a caller needs no GPU compiler.
#pragma once

#include "ck_tile/ops/gemm/api/instance.hpp"
#include "ck_tile/ops/moe/activation.hpp"

#include <optional>

namespace ck_tile {

/// The most experts that `moe_route` chooses for a token.
inline constexpr long_index_t moe_max_routed = 32;
/// The most experts of a layer.
inline constexpr long_index_t moe_max_experts = 1 << 16;

/// Chooses each token's `top` experts, those with the largest logits, and weighs them.
struct MoeRouteArgs {
    long_index_t tokens = 0, experts = 0, top = 0;
    data_type type = data_type::fp32; ///< Of the logits: fp32, fp16 or bf16.
    const void* logits = nullptr;     ///< [tokens, experts]
    long_index_t logits_stride = 0;   ///< Between tokens, in elements. 0 is dense.
    moe_scoring scoring = moe_scoring::softmax;
    bool renormalise = true;          ///< Makes each token's weights add up to 1.
    std::int32_t* topk_ids = nullptr; ///< [tokens, top], from the largest logit down
    float* topk_weights = nullptr;    ///< [tokens, top]
};

/// out[t] is the sum over t's slots of weight * (w2[e] activation(w1[e] x[t] + bias1[e]) +
/// bias2[e]). All tensors are dense, except that the rows of `x` and `out` have a stride.
struct MoeArgs {
    long_index_t tokens = 0, hidden = 0, intermediate = 0;
    long_index_t experts = 0; ///< That are held here.
    long_index_t top = 0;
    data_type type = data_type::bf16; ///< Of `x`, the experts and `out`.

    const void* x = nullptr;  ///< [tokens, hidden]
    const void* w1 = nullptr; ///< [experts, 2 intermediate, hidden], all gates before all ups
    const void* w2 = nullptr; ///< [experts, hidden, intermediate]
    /// [tokens, top]. A slot whose id names no expert is skipped.
    const std::int32_t* topk_ids = nullptr;
    const float* topk_weights = nullptr;       ///< [tokens, top]
    void* out = nullptr;                       ///< [tokens, hidden]. It may be `x`.
    long_index_t x_stride = 0, out_stride = 0; ///< In elements. 0 is dense.

    moe_activation activation = moe_activation::silu;
    /// Gates are clamped to at most this, and ups to this size. 0 is 7 for `gpt_oss`, else no
    /// limit.
    float limit = 0;
    bool interleaved = false;    ///< In `w1` and `bias1`, each gate is followed by its up.
    const void* bias1 = nullptr; ///< [experts, 2 intermediate], or null
    const void* bias2 = nullptr; ///< [experts, hidden], or null
    bool weigh_input = false;    ///< The weights multiply `x`, and not the experts' results.

    /// Unless null, ids count `mapped_experts` experts, and this has each one's number here, or -1
    /// for one that is held elsewhere.
    const std::int32_t* expert_map = nullptr;
    long_index_t mapped_experts = 0;

    device_workspace workspace = {};

    /// In place of `w1` or `w2`: the experts' 4-bit weights, from `RepackedWeights::at`, or
    /// column-major e4m3 with scales, for which the call quantises the activations.
    std::optional<GemmInput> quantized_w1 = {}, quantized_w2 = {};

    [[nodiscard]] bool is_quantized() const { return quantized_w1 || quantized_w2; }
};

struct MoePlan;

/// The kernels of one type and tile class for one target. `moe_instances` and
/// `quantized_moe_instances` make these.
struct MoeInstance {
    /// The second product, whose target, type and tile class are the first's too. In a call with
    /// quantised weights, each product takes that of any instance.
    GemmInstance down;
    status (*launch)(const MoePlan&, runtime::stream_t);
};

using MoeInstances = std::span<const MoeInstance>;

/// What a call will launch.
struct MoePlan {
    status outcome{};                      ///< If this is a refusal, the rest means nothing.
    const MoeInstance* instance = nullptr; ///< Null if there is nothing to compute.
    MoeArgs args{};                        ///< With every default filled in.
    std::size_t workspace_bytes = 0;
    GemmPlan down{};
    GemmPlan gate_up{}; ///< Only with quantised weights.

    /// Where each array starts in the workspace.
    struct {
        std::size_t ends, tokens, weights, row_of_pair, activations, results;
        std::size_t gates_and_ups, products; ///< The second is the products' own workspace.
    } offsets{};
};

} // namespace ck_tile
