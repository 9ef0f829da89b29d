// Turns a plan into the launches of a mixture of experts.
#pragma once

#include "ck_tile/host/launch.hpp"
#include "ck_tile/ops/moe/api/calls.hpp"
#include "ck_tile/ops/moe/kernel/combine.hpp"
#include "ck_tile/ops/moe/kernel/rows.hpp"

namespace ck_tile::detail {

inline MoeChoices moe_choices(const MoeArgs& args) {
    return {args.topk_ids,
            args.topk_weights,
            static_cast<index_t>(args.tokens * args.top),
            static_cast<index_t>(args.top),
            static_cast<index_t>(args.experts),
            args.expert_map,
            static_cast<index_t>(args.mapped_experts)};
}

inline MoeRows moe_rows(const MoePlan& plan) {
    return {in_moe_workspace<std::int32_t>(plan, plan.offsets.ends),
            in_moe_workspace<std::int32_t>(plan, plan.offsets.tokens),
            in_moe_workspace<float>(plan, plan.offsets.weights),
            in_moe_workspace<std::int32_t>(plan, plan.offsets.row_of_pair)};
}

/// Sorts, calls `make_activations()`, and then launches the second product and the weighted sum.
template <class T, class MakeActivations>
status launch_moe_around(const MoePlan& plan, runtime::stream_t stream,
                         MakeActivations make_activations) {
    using Combine = MoeCombineKernel<T>;
    const MoeArgs& args = plan.args;
    const MoeChoices choices = moe_choices(args);
    const MoeRows rows = moe_rows(plan);
    const auto tokens = static_cast<index_t>(args.tokens);
    const typename Combine::Arguments combine{in_moe_workspace<T>(plan, plan.offsets.results),
                                              rows.row_of_pair,
                                              args.weigh_input ? nullptr : args.topk_weights,
                                              static_cast<T*>(args.out),
                                              args.out_stride,
                                              tokens,
                                              choices.top,
                                              static_cast<index_t>(args.hidden)};
    CK_TILE_RETURN_IF_FAILED(make_kernel(MoeSortKernel{}, choices.experts + 1,
                                         MoeSortKernel::kBlockSize, 0, choices, rows)
                                 .enqueue(stream));
    CK_TILE_RETURN_IF_FAILED(make_activations());
    CK_TILE_RETURN_IF_FAILED(plan.down.instance->launch(plan.down, stream));
    return make_kernel(Combine{}, min(tokens, gemm_max_blocks), Combine::kBlockSize, 0, combine)
        .enqueue(stream);
}

template <target Target, class T, GemmConfig Config>
status launch_moe(const MoePlan& plan, runtime::stream_t stream) {
    using GateUp = MoeGateUpKernel<Target, T, Config>;
    const MoeArgs& args = plan.args;
    const MoeChoices choices = moe_choices(args);
    const MoeRows rows = moe_rows(plan);
    const auto tokens = static_cast<index_t>(args.tokens),
               hidden = static_cast<index_t>(args.hidden), experts = choices.experts;
    const auto intermediate = static_cast<std::uint32_t>(args.intermediate);
    const auto columns = static_cast<index_t>(2 * intermediate);
    const index_t tiles_n = integer_divide_ceil(columns, +Config.tile.n);
    CK_TILE_REQUIRE(
        (choices.pairs / Config.tile.m + args.experts) * tiles_n <= gemm_max_blocks,
        "fused_moe: tokens, top and intermediate make more tiles than one launch can take");
    const typename GateUp::Arguments gate_up{
        .x = {{static_cast<const T*>(args.x), tokens, hidden, args.x_stride},
              rows.tokens,
              choices.pairs,
              hidden},
        .w1 = {static_cast<const T*>(args.w1),
               columns,
               hidden,
               {args.interleaved ? 2U : 1U, args.interleaved ? 1U : intermediate}},
        .items = {{{rows.ends, experts, choices.pairs}, tiles_n, plan.down.chiplets}, hidden},
        .row_weights = args.weigh_input ? rows.weights : nullptr,
        .bias = static_cast<const T*>(args.bias1),
        .gate = {args.activation, args.limit},
        .activations = in_moe_workspace<T>(plan, plan.offsets.activations)};
    return launch_moe_around<T>(plan, stream, [&] {
        return make_kernel<Config.blocks_per_cu>(GateUp{}, gate_up.items.size(), GateUp::kBlockSize,
                                                 0, gate_up)
            .enqueue(stream);
    });
}

/// What writes the A of `product`.
template <class T>
MoeRowWriter<T> moe_row_writer(const GemmArgs& product) {
    const quant_format format = activation_format_for(product.b);
    return {const_cast<void*>(product.a.data),
            static_cast<index_t>(product.k),
            format,
            scale_constants::of(format),
            const_cast<void*>(product.a.scales.data),
            static_cast<index_t>(product.m)};
}

template <class T>
status launch_quantized_moe(const MoePlan& plan, runtime::stream_t stream) {
    using Gather = MoeGatherKernel<T>;
    using Activate = MoeActivateKernel<T>;
    const MoeArgs& args = plan.args;
    const MoeChoices choices = moe_choices(args);
    const std::int32_t* const row_of_pair = moe_rows(plan).row_of_pair;
    const typename Gather::Arguments gather{
        static_cast<const T*>(args.x),        args.x_stride, row_of_pair,
        moe_row_writer<T>(plan.gate_up.args), choices.pairs, choices.top};
    const typename Activate::Arguments activate{
        .choices = choices,
        .row_of_pair = row_of_pair,
        .products = in_moe_workspace<T>(plan, plan.offsets.gates_and_ups),
        .bias = static_cast<const T*>(args.bias1),
        .is_interleaved = args.interleaved,
        .weighs = args.weigh_input,
        .bias_is_aligned = is_aligned(args.bias1, 16),
        .gate = {args.activation, args.limit},
        .activations = moe_row_writer<T>(plan.down.args)};
    const index_t blocks = min(choices.pairs, gemm_max_blocks);
    return launch_moe_around<T>(plan, stream, [&] {
        CK_TILE_RETURN_IF_FAILED(
            make_kernel(Gather{}, blocks, Gather::kBlockSize, 0, gather).enqueue(stream));
        CK_TILE_RETURN_IF_FAILED(plan.gate_up.instance->launch(plan.gate_up, stream));
        return make_kernel(Activate{}, blocks, Activate::kBlockSize, 0, activate).enqueue(stream);
    });
}

} // namespace ck_tile::detail
