// Attention over a list of compiled instances. Plain C++: nothing here compiles a kernel.
// No call allocates, waits or reads device memory, so all can be captured in a graph.
#pragma once

#include "ck_tile/ops/fmha/api/choose.hpp"

namespace ck_tile {

/// What a backward call will do. Neither this nor `FmhaFwdPlan` asks whether tensors overlap, so a
/// workspace can be sized for a larger shape than the buffers in hand.
using FmhaBwdPlan = operator_plan<FmhaBwdArgs, FmhaBwdInstance>;

namespace detail::fmha {

template <class Args, class Instance>
auto make_plan(const Args& args, std::span<const Instance> instances,
               const runtime::device_info* device, std::size_t workspace_in_hand = ~std::size_t{}) {
    using Call = attention_call<Args, Instance>;
    typename Call::Plan plan{};
    plan.args = args;
    plan.outcome = choose_instance(Call{plan, workspace_in_hand}, plan, instances, device);
    if (plan.outcome.ok() && plan.instance != nullptr && forward_of(args).blocks.enabled())
        plan.workspace_bytes = integer_least_multiple(plan.workspace_bytes, std::size_t{16}) +
                               BlockTableLayout(args).bytes();
    return plan;
}

template <class Plan, class Args>
status launch_plan(const Plan& plan, const Args& args, runtime::stream_t stream) {
    if constexpr (std::is_same_v<Plan, FmhaFwdPlan>)
        if (plan.parts.count > 0) return plan.instance->launch_parts(args, plan.parts, stream);
    return plan.instance->launch(args, stream);
}

template <class Plan>
status run(const Plan& plan, runtime::stream_t stream) {
    if (!plan.outcome.ok() || plan.instance == nullptr) return plan.outcome;
    if (plan.workspace_bytes > 0) {
        const FmhaWorkspace& workspace = plan.args.workspace;
        const std::size_t given = workspace.data != nullptr ? workspace.bytes : 0;
        CK_TILE_REQUIRE(given >= plan.workspace_bytes,
                        "workspace has %zu bytes; this call needs %zu", given,
                        plan.workspace_bytes);
        CK_TILE_REQUIRE(is_multiple(workspace.data, 16),
                        "workspace.data must be aligned to 16 bytes");
    }
    CK_TILE_RETURN_IF_FAILED(check_overlaps(plan.args, plan.workspace_bytes));
    if (!forward_of(plan.args).blocks.enabled()) return launch_plan(plan, plan.args, stream);

    auto args = plan.args;
    const FmhaBlockTables tables = BlockTableLayout(args).ending_at(
        static_cast<char*>(args.workspace.data) + plan.workspace_bytes);
    CK_TILE_RETURN_IF_FAILED(plan.instance->fill_block_tables(forward_of(args), tables, stream));
    if constexpr (std::is_same_v<Plan, FmhaFwdPlan>)
        args.variant = &tables;
    else
        args.forward.variant = &tables;
    return launch_plan(plan, args, stream);
}

} // namespace detail::fmha

/// What `fmha_fwd` will do on the current device, given the workspace that the plan asks for.
inline FmhaFwdPlan fmha_fwd_plan(const FmhaFwdArgs& args, FmhaFwdInstances instances) {
    return detail::fmha::make_plan(args, instances, nullptr);
}

/// The same for any device, present or not.
inline FmhaFwdPlan fmha_fwd_plan(const FmhaFwdArgs& args, FmhaFwdInstances instances,
                                 const runtime::device_info& device) {
    return detail::fmha::make_plan(args, instances, &device);
}

/// The workspace that `fmha_fwd` wants, to split keys and to list the work of sequences whose
/// lengths vary; none if it will refuse.
inline std::size_t fmha_fwd_workspace_bytes(const FmhaFwdArgs& args, FmhaFwdInstances instances) {
    return fmha_fwd_plan(args, instances).workspace_bytes;
}

/// Enqueues attention on `stream`, with the instance that suits the call best.
inline status fmha_fwd(FmhaFwdArgs args, FmhaFwdInstances instances,
                       runtime::stream_t stream = nullptr) {
    if (args.splits == 0 && args.workspace.data == nullptr) args.splits = 1;
    const std::size_t in_hand = args.workspace.data != nullptr ? args.workspace.bytes : 0;
    return detail::fmha::run(detail::fmha::make_plan(args, instances, nullptr, in_hand), stream);
}

/// What `fmha_bwd` will do on the current device.
inline FmhaBwdPlan fmha_bwd_plan(const FmhaBwdArgs& args, FmhaBwdInstances instances) {
    return detail::fmha::make_plan(args, instances, nullptr);
}

/// The same for any device, present or not.
inline FmhaBwdPlan fmha_bwd_plan(const FmhaBwdArgs& args, FmhaBwdInstances instances,
                                 const runtime::device_info& device) {
    return detail::fmha::make_plan(args, instances, &device);
}

/// The workspace that `fmha_bwd` needs, which is linear in the lengths; none if it will refuse.
inline std::size_t fmha_bwd_workspace_bytes(const FmhaBwdArgs& args, FmhaBwdInstances instances) {
    return fmha_bwd_plan(args, instances).workspace_bytes;
}

/// Enqueues the backward pass on `stream`. Every gradient is written, not added to.
inline status fmha_bwd(const FmhaBwdArgs& args, FmhaBwdInstances instances,
                       runtime::stream_t stream = nullptr) {
    return detail::fmha::run(fmha_bwd_plan(args, instances), stream);
}

/// Enqueues a plan of either pass that was made for the current device, which saves choosing again.
/// Of its members, only `args.workspace` may have been changed.
inline status fmha_run(const FmhaFwdPlan& plan, runtime::stream_t stream = nullptr) {
    return detail::fmha::run(plan, stream);
}
inline status fmha_run(const FmhaBwdPlan& plan, runtime::stream_t stream = nullptr) {
    return detail::fmha::run(plan, stream);
}

/// Compiles the forward kernels of an `FmhaProblem` for every listed target.
/// Defined in ck_tile/ops/fmha/api/fwd_instances.hpp.
template <class Problem>
FmhaFwdInstances fmha_fwd_instances();

/// Compiles the backward kernels of an `FmhaProblem` for every listed target.
/// Defined in ck_tile/ops/fmha/api/bwd_instances.hpp.
template <class Problem>
FmhaBwdInstances fmha_bwd_instances();

/// The same calls, over the kernels of one `FmhaProblem`.
template <class Problem>
std::size_t fmha_fwd_workspace_bytes(const FmhaFwdArgs& args) {
    return fmha_fwd_workspace_bytes(args, fmha_fwd_instances<Problem>());
}
template <class Problem>
status fmha_fwd(const FmhaFwdArgs& args, runtime::stream_t stream = nullptr) {
    return fmha_fwd(args, fmha_fwd_instances<Problem>(), stream);
}
template <class Problem>
std::size_t fmha_bwd_workspace_bytes(const FmhaBwdArgs& args) {
    return fmha_bwd_workspace_bytes(args, fmha_bwd_instances<Problem>());
}
template <class Problem>
status fmha_bwd(const FmhaBwdArgs& args, runtime::stream_t stream = nullptr) {
    return fmha_bwd(args, fmha_bwd_instances<Problem>(), stream);
}

} // namespace ck_tile
