// Compiles the kernels of a mixture of experts, and the calls that do so implicitly.
#pragma once

#include "ck_tile/ops/gemm/api/instances.hpp"
#include "ck_tile/ops/moe/api/calls.hpp"
#include "ck_tile/ops/moe/kernel/combine.hpp"
#include "ck_tile/ops/moe/kernel/gate_up.hpp"
#include "ck_tile/ops/moe/kernel/route.hpp"
#include "ck_tile/ops/moe/kernel/sort.hpp"

namespace ck_tile {
namespace detail {

template <target Target, class T, GemmConfig Config>
status launch_moe(const MoePlan& plan, runtime::stream_t stream) {
    using GateUp = MoeGateUpKernel<Target, T, Config>;
    using Combine = MoeCombineKernel<T>;
    const MoeArgs& args = plan.args;
    const auto tokens = static_cast<index_t>(args.tokens), top = static_cast<index_t>(args.top),
               hidden = static_cast<index_t>(args.hidden),
               experts = static_cast<index_t>(args.experts);
    const auto intermediate = static_cast<std::uint32_t>(args.intermediate);
    const auto columns = static_cast<index_t>(2 * intermediate);
    const MoeChoices choices{args.topk_ids,
                             args.topk_weights,
                             tokens * top,
                             top,
                             experts,
                             args.expert_map,
                             static_cast<index_t>(args.mapped_experts)};
    const MoeRows rows{in_moe_workspace<std::int32_t>(plan, plan.offsets.ends),
                       in_moe_workspace<std::int32_t>(plan, plan.offsets.tokens),
                       in_moe_workspace<float>(plan, plan.offsets.weights),
                       in_moe_workspace<std::int32_t>(plan, plan.offsets.row_of_pair)};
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
    const typename Combine::Arguments combine{in_moe_workspace<T>(plan, plan.offsets.results),
                                              rows.row_of_pair,
                                              args.weigh_input ? nullptr : args.topk_weights,
                                              static_cast<T*>(args.out),
                                              args.out_stride,
                                              tokens,
                                              top,
                                              hidden};

    CK_TILE_RETURN_IF_FAILED(
        make_kernel(MoeSortKernel{}, experts + 1, MoeSortKernel::kBlockSize, 0, choices, rows)
            .enqueue(stream));
    CK_TILE_RETURN_IF_FAILED(make_kernel<Config.blocks_per_cu>(GateUp{}, gate_up.items.size(),
                                                               GateUp::kBlockSize, 0, gate_up)
                                 .enqueue(stream));
    CK_TILE_RETURN_IF_FAILED(plan.down.instance->launch(plan.down, stream));
    return make_kernel(Combine{}, min(tokens, gemm_max_blocks), Combine::kBlockSize, 0, combine)
        .enqueue(stream);
}

template <target Target, class T, gemm_tile_class Class>
MoeInstance make_moe_instance() {
    static_assert(sizeof(T) == 2 && Class != gemm_tile_class::unaligned,
                  "ck_tile: a mixture of experts takes half_t or bf16_t, in aligned tiles");
    constexpr GemmConfig config =
        resolve_gemm_config<Target, T>({Class}, gemm_layout::row_major, gemm_layout::column_major);
    return {
        make_gemm_instance<Target, GroupedGemmProblem<gemm_grouping::m, GemmProblem<T>>, config>(),
        &launch_moe<Target, T,
                    resolve_gemm_config_for_block<Target, T>({Class}, gemm_layout::row_major,
                                                             gemm_layout::column_major)>};
}

template <target Target, class T, gemm_tile_class... Classes, class List>
void add_moe_instances(List& list) {
    (list.push(make_moe_instance<Target, T, Classes>()), ...);
}

template <class T, gemm_tile_class... Classes, target... Targets>
MoeInstances moe_instances_for(target_list<Targets...> /*targets*/) {
    static const auto list = [] {
        instance_list<MoeInstance, sizeof...(Classes) * sizeof...(Targets)> made{};
        (add_moe_instances<Targets, T, Classes...>(made), ...);
        return made;
    }();
    return list;
}

} // namespace detail

/// Compiles the kernels for `half_t` or `bf16_t`, for each listed target. Any one of the tile
/// `Classes` serves every call; without any, all three are compiled.
template <class T, gemm_tile_class... Classes>
MoeInstances moe_instances() {
    if constexpr (sizeof...(Classes) > 0)
        return detail::moe_instances_for<T, Classes...>(listed_targets{});
    else
        return moe_instances<T, gemm_tile_class::large, gemm_tile_class::medium,
                             gemm_tile_class::skinny>();
}

/// `fused_moe` and `fused_moe_workspace_bytes` over `moe_instances<T, Classes...>()`.
template <class T, gemm_tile_class... Classes>
status fused_moe(const MoeArgs& args, runtime::stream_t stream = nullptr) {
    return fused_moe(args, moe_instances<T, Classes...>(), stream);
}
template <class T, gemm_tile_class... Classes>
std::size_t fused_moe_workspace_bytes(const MoeArgs& args) {
    return fused_moe_workspace_bytes(args, moe_instances<T, Classes...>());
}

/// Enqueues the router's choice. After a refusal nothing has been launched.
template <class Kernel = MoeRouteKernel>
status moe_route(MoeRouteArgs args, runtime::stream_t stream = nullptr) {
    CK_TILE_RETURN_IF_FAILED(detail::resolve_moe_route(args));
    if (args.tokens == 0) return {};
    const auto tokens = static_cast<index_t>(args.tokens);
    const typename Kernel::Arguments arguments{args.logits,
                                               size_of(args.type) == 4,
                                               args.type == data_type::fp16,
                                               args.logits_stride,
                                               args.topk_ids,
                                               args.topk_weights,
                                               tokens,
                                               static_cast<index_t>(args.experts),
                                               static_cast<index_t>(args.top),
                                               args.scoring,
                                               args.renormalise};
    // A block has four warps or more.
    const index_t blocks = min(integer_divide_ceil(tokens, 4), detail::gemm_max_blocks);
    return make_kernel(Kernel{}, blocks, Kernel::kBlockSize, 0, arguments).enqueue(stream);
}

} // namespace ck_tile
