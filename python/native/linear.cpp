// The operator of _linear.py.
#include "call.hpp"
#include "ck_tile/ops/gemm/api/calls.hpp"
#include "prebuilt.hpp"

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

void linear(Call& call) {
    const Tensor x = call.tensor("x"_name), weight = call.tensor("weight"_name);
    x.require_rank(2, "[rows, in_features]");
    weight.require({weight.shape[0], x.shape[1]}, x.dtype);
    const Tensor bias = call.tensor("bias"_name), out = call.output(0);
    bias.require({weight.shape[0]}, x.dtype);
    if (out.data == nullptr) return;

    const data_type type = x.type();
    const data_type product = call.value<bool>("uses_tf32"_name) ? data_type::tf32 : type;
    GemmArgs args{.m = x.shape[0],
                  .n = weight.shape[0],
                  .k = x.shape[1],
                  .a = operand(call, x, product, false),
                  .b = operand(call, weight, product, true),
                  .c = {out.data, type}};
    if (bias) args.epilogue.bias = {bias.data, type, 0, bias.strides[0]};

    const GemmInstances instances = prebuilt::instances<GemmInstance>();
    GemmPlan plan = gemm_plan(args, instances);
    if (plan.outcome.code() == status_code::unsupported) {
        // A stride may be too long for any tile, and a small build lacks some layouts.
        args.a = operand(call, call.copy(x), product, false);
        args.b = operand(call, call.copy(weight), product, true);
        plan = gemm_plan(args, instances);
    }
    check(plan.outcome);
    args.workspace = call.workspace(plan.workspace_bytes);
    check(gemm(args, instances, call.stream()));
}

const Binding binding("linear", linear);

} // namespace
} // namespace ck_tile::python
