// The norms and the quantisers over lists of compiled instances. Plain C++: nothing here compiles a
// kernel. No call allocates, waits or reads device memory, so all can be captured in a graph. After
// a refusal nothing has been launched.
#pragma once

#include "ck_tile/ops/norm/api/choose.hpp"

namespace ck_tile {
namespace detail {

inline constexpr char norm_fwd_prefix[] = "norm_fwd: ", norm_bwd_prefix[] = "norm_bwd: ",
                      quantize_prefix[] = "quantize: ";

template <const char* Prefix, class Args>
NormPlan<Args> plan_norm(const Args& args, std::span<const NormInstance<Args>> instances,
                         const runtime::device_info* device, norm_tensors& tensors) {
    NormPlan<Args> plan{{.args = args}};
    plan.outcome = choose_instance(norm_call<Args, Prefix>{plan, tensors}, plan, instances, device);
    return plan;
}

template <class Args>
status run_norm(const NormPlan<Args>& plan, runtime::stream_t stream) {
    if (!plan.outcome.ok() || plan.instance == nullptr) return plan.outcome;
    return plan.instance->launch(plan, stream);
}

} // namespace detail

/// What a call will do on `device`, or if that is null on the current one.
inline NormPlan<NormFwdArgs> norm_fwd_plan(const NormFwdArgs& args, NormFwdInstances instances,
                                           const runtime::device_info* device = nullptr) {
    detail::norm_tensors tensors;
    return detail::plan_norm<detail::norm_fwd_prefix>(args, instances, device, tensors);
}
inline NormPlan<NormBwdArgs> norm_bwd_plan(const NormBwdArgs& args, NormBwdInstances instances,
                                           const runtime::device_info* device = nullptr) {
    detail::norm_tensors tensors;
    return detail::plan_norm<detail::norm_bwd_prefix>(args, instances, device, tensors);
}

/// Enqueues RMSNorm or LayerNorm on `stream`.
inline status norm_fwd(const NormFwdArgs& args, NormFwdInstances instances,
                       runtime::stream_t stream = nullptr) {
    return detail::run_norm(norm_fwd_plan(args, instances), stream);
}

/// Enqueues a quantiser on `stream`. It is the forward kernel with nothing else to do.
inline status quantize(const QuantizeArgs& args, NormFwdInstances instances,
                       runtime::stream_t stream = nullptr) {
    CK_TILE_REQUIRE(args.quantized.format.type != quant_type::none,
                    "quantize: quantized.format.type is none");
    const NormFwdArgs forward{.kind = norm_kind::none,
                              .type = args.type,
                              .m = args.m,
                              .n = args.n,
                              .x = args.x,
                              .quantized = args.quantized};
    detail::norm_tensors tensors;
    return detail::run_norm(
        detail::plan_norm<detail::quantize_prefix>(forward, instances, nullptr, tensors), stream);
}

/// The workspace that `norm_bwd` needs with these very pointers, or 0 if it will refuse them.
inline std::size_t norm_bwd_workspace_bytes(const NormBwdArgs& args, NormBwdInstances instances) {
    const NormPlan<NormBwdArgs> plan = norm_bwd_plan(args, instances);
    return plan.outcome.ok() ? plan.workspace_bytes : 0;
}

/// Enqueues the gradients on `stream`.
inline status norm_bwd(const NormBwdArgs& args, NormBwdInstances instances,
                       runtime::stream_t stream = nullptr) {
    detail::norm_tensors tensors;
    const auto plan = detail::plan_norm<detail::norm_bwd_prefix>(args, instances, nullptr, tensors);
    if (plan.outcome.ok() && plan.workspace_bytes > 0) {
        CK_TILE_REQUIRE(args.workspace.bytes >= plan.workspace_bytes,
                        "norm_bwd: workspace.bytes is %zu, but d_weight and d_bias need %zu",
                        args.workspace.bytes, plan.workspace_bytes);
        CK_TILE_REQUIRE(args.workspace.data != nullptr, "norm_bwd: workspace.data is null");
        const auto vectors = static_cast<long_index_t>(plan.workspace_bytes / 16);
        CK_TILE_RETURN_IF_FAILED(tensors.add_region("workspace", detail::norm_tensors::role::output,
                                                    {args.workspace.data, 16, {{vectors, 1}}}));
    }
    return detail::run_norm(plan, stream);
}

} // namespace ck_tile
