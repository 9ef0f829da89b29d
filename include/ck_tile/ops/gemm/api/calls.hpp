// GEMM over a list of compiled instances. Plain C++: nothing here compiles a kernel.
// No call allocates, waits or reads device memory, so all can be captured in a graph.
#pragma once

#include "ck_tile/ops/gemm/api/choose.hpp"

namespace ck_tile {
namespace detail {

inline GemmPlan plan_gemm(const GemmArgs& args, GemmInstances instances,
                          const runtime::device_info* device, double workspace_limit) {
    GemmPlan plan{{.args = args}};
    plan.outcome = choose_instance(gemm_call{args, plan, workspace_limit}, plan, instances, device);
    return plan;
}

inline status run_gemm(const GemmArgs& args, const GemmPlan& plan, runtime::stream_t stream) {
    if (!plan.outcome.ok() || args.m == 0 || args.n == 0 || args.batch == 0) return plan.outcome;
    CK_TILE_RETURN_IF_FAILED(check_gemm_pointers(plan.args));
    for (index_t i = 0; i < plan.instance->functor_input_count; ++i)
        CK_TILE_REQUIRE(args.epilogue.functor.inputs[i].data,
                        "gemm: epilogue.functor.inputs[%d].data is null", i);
    CK_TILE_REQUIRE(plan.workspace_bytes <= args.workspace.bytes || !args.b.is_reordered,
                    "gemm: workspace.bytes is %zu, but b.is_reordered needs %zu",
                    args.workspace.bytes, plan.workspace_bytes);
    CK_TILE_REQUIRE(plan.workspace_bytes <= args.workspace.bytes || !args.stream_k,
                    "gemm: workspace.bytes is %zu, but stream_k needs %zu", args.workspace.bytes,
                    plan.workspace_bytes);
    CK_TILE_REQUIRE(plan.workspace_bytes <= args.workspace.bytes,
                    "gemm: workspace.bytes is %zu, but split_k = %d needs %zu",
                    args.workspace.bytes, args.split_k, plan.workspace_bytes);
    CK_TILE_RETURN_IF_FAILED(check_gemm_workspace(plan));
    return plan.instance->launch(plan, stream);
}

} // namespace detail

/// What `gemm` will do on the current device, given the workspace that the plan asks for. Pointers
/// may still be null, which counts as aligned.
inline GemmPlan gemm_plan(const GemmArgs& args, GemmInstances instances) {
    return detail::plan_gemm(args, instances, nullptr, detail::gemm_max_span);
}

/// The same for any device, present or not.
inline GemmPlan gemm_plan(const GemmArgs& args, GemmInstances instances,
                          const runtime::device_info& device) {
    return detail::plan_gemm(args, instances, &device, detail::gemm_max_span);
}

/// The workspace that `gemm` wants: none unless it splits K or copies an operand, or if it will
/// refuse.
inline std::size_t gemm_workspace_bytes(const GemmArgs& args, GemmInstances instances) {
    const GemmPlan plan = gemm_plan(args, instances);
    return plan.outcome.ok() ? plan.workspace_bytes : 0;
}

/// Enqueues the GEMM on `stream`, with the instance that suits the device and the shape best. After
/// a refusal nothing has been launched.
inline status gemm(const GemmArgs& args, GemmInstances instances,
                   runtime::stream_t stream = nullptr) {
    return detail::run_gemm(args, detail::plan_gemm(args, instances, nullptr, args.workspace.bytes),
                            stream);
}

/// Enqueues a plan that was made for the current device and with the call's pointers, which saves
/// choosing again. Of its members, only `args.workspace` may have been changed.
inline status gemm_run(const GemmPlan& plan, runtime::stream_t stream = nullptr) {
    CK_TILE_RETURN_IF_FAILED(detail::check_gemm_workspace_alignment(plan.args));
    return detail::run_gemm(plan.args, plan, stream);
}

} // namespace ck_tile
