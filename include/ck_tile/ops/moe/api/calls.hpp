// A mixture of experts over a list of compiled instances. Plain C++: nothing here compiles a
// kernel. No call allocates, waits or reads device memory, so all can be captured in a graph.
#pragma once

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
                    take(2 * pairs * args.hidden)};
}

/// The array at `offset` of the workspace, or null without one.
template <class T>
T* in_moe_workspace(const MoePlan& plan, std::size_t offset) {
    char* const data = static_cast<char*>(plan.args.workspace.data);
    return data != nullptr ? reinterpret_cast<T*>(data + offset) : nullptr;
}

inline GemmArgs moe_down_args(const MoePlan& plan) {
    const MoeArgs& args = plan.args;
    return {.m = args.tokens * args.top,
            .n = args.hidden,
            .k = args.intermediate,
            .batch = args.experts,
            .a = {in_moe_workspace<void>(plan, plan.offsets.activations), args.type},
            .b = {args.w2, args.type, gemm_layout::column_major},
            .c = {in_moe_workspace<void>(plan, plan.offsets.results), args.type},
            .epilogue = {.bias = {args.bias2, args.type, 0, 1, args.hidden}},
            .groups = {gemm_grouping::m, in_moe_workspace<std::int32_t>(plan, plan.offsets.ends)}};
}

/// GEMM's chooser prices the second product, and the first takes the same class of tile.
inline status choose_moe_instance(MoePlan& plan, MoeInstances instances) {
    runtime::device_info device{};
    CK_TILE_RETURN_IF_FAILED(find_device(device, "fused_moe: "));
    const GemmArgs down = moe_down_args(plan);
    status refusal{status_code::unsupported, "fused_moe: no instance of type %s was built for %s",
                   name_of(plan.args.type), device.arch};
    for (const MoeInstance& instance : instances) {
        if (device.chip() == nullptr || instance.down.where != device.chip()->family ||
            instance.down.input != plan.args.type)
            continue;
        const GemmPlan candidate = gemm_plan(down, {&instance.down, 1}, device);
        if (!candidate.outcome.ok())
            refusal = {candidate.outcome.code(), "fused_moe: %.360s", candidate.outcome.message()};
        else if (!plan.instance || candidate.estimated_cycles < plan.down.estimated_cycles) {
            plan.instance = &instance;
            plan.down = candidate;
        }
    }
    return plan.instance != nullptr ? status{} : refusal;
}

inline status plan_moe(MoePlan& plan, MoeInstances instances, bool checks_pointers) {
    CK_TILE_RETURN_IF_FAILED(resolve_moe(plan.args));
    if (plan.args.tokens == 0) return {};
    lay_out_moe_workspace(plan);
    if (checks_pointers) CK_TILE_RETURN_IF_FAILED(check_moe_pointers(plan));
    return choose_moe_instance(plan, instances);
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
