// Compiles the kernels of a mixture of experts, and the calls that do so implicitly.
#pragma once

#include "ck_tile/ops/gemm/api/instances.hpp"
#include "ck_tile/ops/moe/api/launch.hpp"
#include "ck_tile/ops/moe/kernel/route.hpp"

namespace ck_tile {
namespace detail {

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

template <class T, class Weights>
struct moe_product {
    using type = FourBitGemmProblem<T, Weights>;
};
template <class T, class A, class B>
struct moe_product<T, GemmInputs<A, B>> {
    using type = GemmProblem<GemmInputs<A, B>, T>;
};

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

/// The instance that runs both products on `product`, which is grouped along M, and multiplies `T`
/// by quantised weights.
template <class T>
MoeInstance quantized_moe_instance(const GemmInstance& product) {
    return {product, &detail::launch_quantized_moe<T>};
}

/// Compiles the kernels for `Int4Weights`, `Mxfp4Weights`, or the `BlockScaledInputs` or
/// `MicroscaledInputs` of e4m3: one for each of `Configs`, or without any, GEMM's defaults.
template <class T, class Weights, GemmConfig... Configs>
MoeInstances quantized_moe_instances() {
    using Problem =
        GroupedGemmProblem<gemm_grouping::m, typename detail::moe_product<T, Weights>::type>;
    static const auto list = [] {
        std::vector<MoeInstance> made;
        for (const GemmInstance& product : gemm_instances<Problem, Configs...>())
            made.push_back(quantized_moe_instance<T>(product));
        return made;
    }();
    return list;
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
