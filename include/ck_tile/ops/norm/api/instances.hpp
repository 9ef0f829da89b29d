// Compiles norm kernels into instances, and launches them.
#pragma once

#include "ck_tile/host/launch.hpp"
#include "ck_tile/ops/norm/api/calls.hpp"
#include "ck_tile/ops/norm/kernel/backward.hpp"
#include "ck_tile/ops/norm/kernel/forward.hpp"
#include "ck_tile/ops/norm/kernel/quantize_squares.hpp"

namespace ck_tile {
namespace detail {

template <class Args>
NormProblem norm_problem_of(const NormPlan<Args>& plan) {
    const Args& args = plan.args;
    return {args.kind, static_cast<index_t>(args.m),     static_cast<index_t>(args.n),
            args.eps,  static_cast<float>(1.0 / args.n), plan.row_warps};
}

template <class Args, class Void>
NormWeights<Void> norm_weights_of(const Args& args, Void* data) {
    if (args.fp32_weights || args.type == data_type::fp32) return {nullptr, data};
    return {data, nullptr};
}

template <target Target, class T, row_shape Shape>
status launch_norm(const NormPlan<NormFwdArgs>& plan, runtime::stream_t stream) {
    const NormFwdArgs& args = plan.args;
    NormFwdParameters p{.problem = norm_problem_of(plan),
                        .first_block = 0,
                        .x = args.x,
                        .residual = args.residual,
                        .weight = norm_weights_of(args, args.weight),
                        .bias = norm_weights_of(args, args.bias),
                        .y = args.y,
                        .sum = args.sum,
                        .quantized = args.quantized,
                        .scale = scale_constants::of(args.quantized.format)};
    const auto launch = [&]<class Kernel>(Kernel kernel, index_t threads) -> status {
        for (; p.first_block < plan.blocks; p.first_block += plan.blocks_per_launch) {
            const index_t blocks = min(plan.blocks - p.first_block, plan.blocks_per_launch);
            CK_TILE_RETURN_IF_FAILED(
                make_kernel<Kernel::kBlocksPerCu>(kernel, blocks, threads, 0, p).enqueue(stream));
        }
        return {};
    };
    if constexpr (!Shape.is_resident) {
        using Squares = QuantizeSquaresKernel<Target, T, Shape.vector>;
        if (args.quantized.format.has_squares()) return launch(Squares{}, Squares::kBlockSize);
    }
    const index_t warps = plan.row_warps == 1 ? norm_lone_warps : plan.row_warps;
    return launch(NormFwdKernel<Target, T, Shape>{}, warps * Shape.warp_size);
}

template <target Target, class T, row_shape Shape>
status launch_norm_gradients(const NormPlan<NormBwdArgs>& plan, runtime::stream_t stream) {
    const NormBwdArgs& args = plan.args;
    const auto stride = static_cast<index_t>(norm_partial_stride(args.n));
    auto* const partials = static_cast<float*>(args.workspace.data);
    const long_index_t before_bias = args.d_weight ? long_index_t{plan.blocks} * stride : 0;
    const NormBwdParameters p{.problem = norm_problem_of(plan),
                              .x = args.x,
                              .d_y = args.d_y,
                              .d_sum = args.d_sum,
                              .weight = norm_weights_of(args, args.weight),
                              .d_x = args.d_x,
                              .d_weight = norm_weights_of(args, args.d_weight),
                              .d_bias = norm_weights_of(args, args.d_bias),
                              .weight_partials = args.d_weight ? partials : nullptr,
                              .bias_partials = args.d_bias ? partials + before_bias : nullptr,
                              .blocks = plan.blocks,
                              .partial_stride = stride};
    using Kernel = NormBwdKernel<Target, T, Shape>;
    if (plan.blocks > 0)
        CK_TILE_RETURN_IF_FAILED(make_kernel<Kernel::kBlocksPerCu>(
                                     Kernel{}, plan.blocks, plan.row_warps * Shape.warp_size, 0, p)
                                     .enqueue(stream));
    using Sum = NormWeightGradientKernel<Target, T>;
    const index_t gradients = (args.d_weight != nullptr) + (args.d_bias != nullptr);
    if (gradients == 0) return {};
    return make_kernel(Sum{}, gradients * integer_divide_ceil(p.problem.n, Sum::kColumns),
                       Sum::kBlockSize, 0, p)
        .enqueue(stream);
}

template <class Args, target Target, class T, NormConfig Config>
NormInstance<Args> make_norm_instance() {
    static_assert(std::is_same_v<T, half_t> || std::is_same_v<T, bf16_t> ||
                      std::is_same_v<T, float>,
                  "ck_tile: a norm takes half_t, bf16_t or float");
    static_assert(is_power_of_two(Config.alignment) && Config.alignment <= 16,
                  "ck_tile: a norm's alignment is a power of two, up to 16");
    constexpr bool is_backward = std::is_same_v<Args, NormBwdArgs>;
    constexpr row_shape shape = make_row_shape(Target, Config, sizeof(T), is_backward);
    if constexpr (is_backward)
        return {Target, data_type_of<T>, shape, &launch_norm_gradients<Target, T, shape>};
    else
        return {Target, data_type_of<T>, shape, &launch_norm<Target, T, shape>};
}

template <class Args, class T, NormConfig Config, class List, target... Targets>
void push_norm_instances(List& list, target_list<Targets...> /*targets*/) {
    (list.push(make_norm_instance<Args, Targets, T, Config>()), ...);
}

} // namespace detail

/// Compiles the kernels of `Configs` for elements of `T` and every listed target. `Args` is
/// `NormFwdArgs` or `NormBwdArgs`. Without any `Configs` they are a set that serves every call.
template <class Args, class T, NormConfig... Configs>
std::span<const NormInstance<Args>> norm_instances() {
    if constexpr (sizeof...(Configs) == 0) {
        using enum norm_rows;
        return norm_instances<Args, T, NormConfig{narrow, 16}, NormConfig{wide, 16},
                              NormConfig{wide, 8}, NormConfig{wide, 4}, NormConfig{wide, 2},
                              NormConfig{streamed, 16}, NormConfig{streamed, 2}>();
    } else {
        static const auto instances = [] {
            instance_list<NormInstance<Args>, sizeof...(Configs) * listed_targets::size> list;
            (detail::push_norm_instances<Args, T, Configs>(list, listed_targets{}), ...);
            return list;
        }();
        return instances;
    }
}

} // namespace ck_tile
