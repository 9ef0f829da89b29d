// The operator of _linear.py.
#include "call.hpp"
#include "ck_tile/ops/gemm/api/calls.hpp"
#include "prebuilt.hpp"

#include <array>
#include <map>

namespace ck_tile::python {
namespace {

bool is_row_major(const Tensor& x) {
    return x.has_dense_rows() && (x.shape[0] == 1 || x.strides[0] >= x.shape[1]);
}
bool is_column_major(const Tensor& x) { return x.strides[0] == 1 && x.strides[1] >= x.shape[0]; }

/// A [rows, k] matrix as A, or its transpose as B.
GemmInput operand(Call& call, const Tensor& given, data_type type, bool is_b) {
    const Tensor x = is_row_major(given) || is_column_major(given) ? given : call.copy(given);
    const bool k_is_dense = is_row_major(x);
    const int outer = k_is_dense ? 0 : 1;
    return {x.data, type, k_is_dense != is_b ? gemm_layout::row_major : gemm_layout::column_major,
            x.shape[outer] > 1 && x.data != nullptr ? x.strides[outer] : 0};
}

/// `gemm_plan` of a call of `linear`. Pricing every kernel takes longer than all the rest of a
/// call, and a model repeats a few kinds of call, so the choice for each is kept. The GIL guards
/// them.
GemmPlan plan_linear(const GemmArgs& args, int device) {
    constexpr std::size_t most_kinds = 4096;
    static std::map<std::array<long_index_t, 11>, const GemmInstance*> choices;
    const auto misalignment = [](const void* data) {
        return static_cast<long_index_t>(reinterpret_cast<std::uintptr_t>(data) % 16);
    };
    const auto number = [](auto option) { return static_cast<long_index_t>(option); };
    const std::array<long_index_t, 11> kind{args.m,
                                            args.n,
                                            args.k,
                                            number(args.a.type),
                                            device,
                                            number(args.a.layout),
                                            args.a.stride,
                                            misalignment(args.a.data),
                                            number(args.b.layout),
                                            args.b.stride,
                                            misalignment(args.b.data)};
    if (const auto known = choices.find(kind); known != choices.end())
        return gemm_plan(args, {known->second, 1});
    GemmPlan plan = gemm_plan(args, prebuilt::instances<GemmInstance>());
    if (choices.size() == most_kinds) choices.clear();
    if (plan.outcome.ok()) choices.emplace(kind, plan.instance);
    return plan;
}

void linear(Call& call) {
    const Tensor x = call.tensor("x"_name), weight = call.tensor("weight"_name);
    x.require_rank(2, "[rows, in_features]");
    weight.require({weight.shape[0], x.shape[1]}, x.dtype);
    const Tensor bias = call.tensor("bias"_name), out = call.output(0);
    bias.require({weight.shape[0]}, x.dtype);
    if (out.data == nullptr) return;

    const data_type type = x.type();
    const bool uses_tf32 = type == data_type::fp32 && call.value<bool>("allows_tf32"_name);
    const data_type product = uses_tf32 ? data_type::tf32 : type;
    GemmArgs args{.m = x.shape[0],
                  .n = weight.shape[0],
                  .k = x.shape[1],
                  .a = operand(call, x, product, false),
                  .b = operand(call, weight, product, true),
                  .c = {out.data, type}};
    if (bias) args.epilogue.bias = {bias.data, type, 0, bias.strides[0]};

    GemmPlan plan = plan_linear(args, call.device());
    if (plan.outcome.code() == status_code::unsupported) {
        // A stride may be too long for any tile, and a small build lacks some layouts.
        args.a = operand(call, call.copy(x), product, false);
        args.b = operand(call, call.copy(weight), product, true);
        plan = plan_linear(args, call.device());
    }
    check(plan.outcome);
    plan.args.workspace = call.workspace(plan.workspace_bytes);
    check(gemm_run(plan, call.stream()));
}

const Binding binding("linear", linear);

} // namespace
} // namespace ck_tile::python
