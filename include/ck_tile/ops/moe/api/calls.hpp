// A mixture of experts over a list of compiled instances. Plain C++: nothing here compiles a
// kernel. No call allocates, waits or reads device memory, so all can be captured in a graph.
#pragma once

#include "ck_tile/ops/gemm/api/activations.hpp"
#include "ck_tile/ops/gemm/api/calls.hpp"
#include "ck_tile/ops/moe/api/validate.hpp"

namespace ck_tile {
namespace detail {

inline void lay_out_moe_workspace(MoePlan& plan) {
    const MoeArgs& args = plan.args;
    const long_index_t pairs = args.tokens * args.top;
    const auto take = [&](long_index_t bytes) {
        const std::size_t start = plan.workspace_bytes;
        plan.workspace_bytes += gemm_parts(bytes, 256) * 256;
        return start;
    };
    plan.offsets = {take(4 * args.experts),
                    take(4 * pairs),
                    take(4 * pairs),
                    take(4 * pairs),
                    take(2 * pairs * args.intermediate),
                    take(2 * pairs * args.hidden),
                    take(args.is_quantized() ? 4 * pairs * args.intermediate : 0),
                    take(0)};
}

/// The array at `offset` of the workspace, or null without one.
template <class T>
T* in_moe_workspace(const MoePlan& plan, std::size_t offset) {
    char* const data = static_cast<char*>(plan.args.workspace.data);
    return data != nullptr ? reinterpret_cast<T*>(data + offset) : nullptr;
}

/// Gives `product` its A at `offset` of the workspace. fp8 rows and their scales fit where 16-bit
/// rows would.
inline GemmArgs with_moe_rows(GemmArgs product, const MoePlan& plan, std::size_t offset) {
    const quant_format format = activation_format_for(product.b);
    void* const data = in_moe_workspace<void>(plan, offset);
    product.a =
        format.type == quant_type::none
            ? GemmInput{data, plan.args.type}
            : as_gemm_a({format, data, in_moe_workspace<void>(plan, offset + product.m * product.k),
                         0, 1, product.m});
    return product;
}

inline GemmArgs moe_down_args(const MoePlan& plan) {
    const MoeArgs& args = plan.args;
    const GemmArgs product{
        .m = args.tokens * args.top,
        .n = args.hidden,
        .k = args.intermediate,
        .batch = args.experts,
        .b = args.quantized_w2.value_or(GemmInput{args.w2, args.type, gemm_layout::column_major}),
        .c = {in_moe_workspace<void>(plan, plan.offsets.results), args.type},
        .epilogue = {.bias = {args.bias2, args.type, 0, 1, args.hidden}},
        .groups = {gemm_grouping::m, in_moe_workspace<std::int32_t>(plan, plan.offsets.ends)}};
    return with_moe_rows(product, plan, plan.offsets.activations);
}

/// With quantised weights. The rows of the results hold the gathered tokens until then.
inline GemmArgs moe_gate_up_args(const MoePlan& plan) {
    const MoeArgs& args = plan.args;
    GemmArgs product = moe_down_args(plan);
    product.n = 2 * args.intermediate;
    product.k = args.hidden;
    product.b =
        args.quantized_w1.value_or(GemmInput{args.w1, args.type, gemm_layout::column_major});
    product.c.data = in_moe_workspace<void>(plan, plan.offsets.gates_and_ups);
    product.epilogue = {};
    return with_moe_rows(product, plan, plan.offsets.results);
}

/// The instance whose product GEMM's chooser prices lowest for the weights called `name`.
inline status choose_moe_product(const char* name, const GemmArgs& args, MoeInstances instances,
                                 const MoeInstance*& chosen, GemmPlan& best) {
    runtime::device_info device{};
    CK_TILE_RETURN_IF_FAILED(find_device(device, "fused_moe: "));
    status refusal{status_code::unsupported,
                   "fused_moe: no instance of type %s with %s weights was built for %s",
                   name_of(args.c.type), name_of(args.b.type), device.arch};
    chosen = nullptr;
    for (const MoeInstance& instance : instances) {
        if (device.chip() == nullptr || instance.down.where != device.chip()->family ||
            instance.down.input != args.a.type || instance.down.b_input != args.b.type ||
            instance.down.output != args.c.type)
            continue;
        const GemmPlan candidate = gemm_plan(args, {&instance.down, 1}, device);
        if (!candidate.outcome.ok())
            refusal = {candidate.outcome.code(), "fused_moe: with %s as b, %.340s", name,
                       candidate.outcome.message()};
        else if (!chosen || candidate.estimated_cycles < best.estimated_cycles) {
            chosen = &instance;
            best = candidate;
        }
    }
    return chosen != nullptr ? status{} : refusal;
}

/// With 16-bit weights, the first product takes the second's class of tile.
inline status choose_moe_instance(MoePlan& plan, MoeInstances instances) {
    const MoeArgs& args = plan.args;
    CK_TILE_RETURN_IF_FAILED(choose_moe_product(args.quantized_w2 ? "quantized_w2" : "w2",
                                                moe_down_args(plan), instances, plan.instance,
                                                plan.down));
    if (args.is_quantized()) {
        const MoeInstance* first = nullptr;
        CK_TILE_RETURN_IF_FAILED(choose_moe_product(args.quantized_w1 ? "quantized_w1" : "w1",
                                                    moe_gate_up_args(plan), instances, first,
                                                    plan.gate_up));
        if (args.quantized_w1) plan.instance = first;
    }
    const std::size_t bytes = max(plan.down.workspace_bytes, plan.gate_up.workspace_bytes);
    plan.down.args.workspace =
        plan.gate_up.args.workspace = {in_moe_workspace<void>(plan, plan.offsets.products), bytes};
    plan.workspace_bytes += bytes;
    return {};
}

inline status plan_moe(MoePlan& plan, MoeInstances instances, bool checks_pointers) {
    CK_TILE_RETURN_IF_FAILED(resolve_moe(plan.args));
    if (plan.args.tokens == 0) return {};
    lay_out_moe_workspace(plan);
    const status choice = choose_moe_instance(plan, instances);
    if (!choice.ok()) plan.workspace_bytes = 0; // As `fused_moe_workspace_bytes` has said.
    // A product refuses some of the same faults, but by names that the caller does not know.
    if (checks_pointers) CK_TILE_RETURN_IF_FAILED(check_moe_pointers(plan));
    return choice;
}

} // namespace detail

/// What `fused_moe` will do on the current device. Pointers may still be null.
inline MoePlan fused_moe_plan(const MoeArgs& args, MoeInstances instances) {
    MoePlan plan{.args = args};
    plan.outcome = detail::plan_moe(plan, instances, false);
    return plan;
}

/// The workspace that `fused_moe` needs, or 0 if it will refuse.
inline std::size_t fused_moe_workspace_bytes(const MoeArgs& args, MoeInstances instances) {
    const MoePlan plan = fused_moe_plan(args, instances);
    return plan.outcome.ok() ? plan.workspace_bytes : 0;
}

/// Enqueues the sort, both products and the weighted sum. After a refusal nothing has been
/// launched.
inline status fused_moe(const MoeArgs& args, MoeInstances instances,
                        runtime::stream_t stream = nullptr) {
    MoePlan plan{.args = args};
    CK_TILE_RETURN_IF_FAILED(detail::plan_moe(plan, instances, true));
    return plan.instance != nullptr ? plan.instance->launch(plan, stream) : status{};
}

} // namespace ck_tile
