// The operators of _norm.py.
#include "call.hpp"
#include "ck_tile/ops/norm/api/calls.hpp"
#include "prebuilt.hpp"

namespace ck_tile::python {
namespace {

/// A matrix like `x`, or a copy of it if its rows are not dense and apart.
NormInput rows(Call& call, const Tensor& given, const Tensor& x) {
    given.require(x.shape, x.dtype);
    if (given.data == nullptr) return {};
    if (given.has_dense_rows() && given.shape[0] == 1) return {given.data};
    if (given.has_dense_rows() && given.strides[0] >= given.shape[1])
        return {given.data, given.strides[0]};
    return {call.copy(given).data};
}

/// What both passes read. The weight and the bias have one type: that of x, or fp32.
template <class Args>
Args read_problem(Call& call, const Tensor& x, Tensor& bias) {
    x.require_rank(2, "[rows, columns]");
    const Tensor weight = call.input("weight"_name);
    bias = call.input("bias"_name);
    const nb::object fp32 = torch("float32"_name);
    const bool are_fp32 = (weight ? weight : bias).dtype.is(fp32);
    weight.require({x.shape[1]}, are_fp32 ? fp32 : x.dtype);
    bias.require({x.shape[1]}, are_fp32 ? fp32 : x.dtype);
    return {.kind = static_cast<norm_kind>(call.value<int>("kind"_name)),
            .type = x.type(),
            .m = x.shape[0],
            .n = x.shape[1],
            .eps = call.value<float>("eps"_name),
            .x = rows(call, x, x),
            .weight = weight.data,
            .fp32_weights = are_fp32};
}

NormFwdArgs read_forward(Call& call) {
    const Tensor x = call.tensor("x"_name);
    Tensor bias;
    auto args = read_problem<NormFwdArgs>(call, x, bias);
    args.bias = bias.data;
    args.residual = rows(call, call.tensor("residual"_name), x);
    return args;
}

void norm(Call& call) {
    NormFwdArgs args = read_forward(call);
    args.y = {call.output(0).data};
    args.sum = {call.output(1).data};
    check(norm_fwd(args, prebuilt::instances<NormFwdInstance>(), call.stream()));
}

void quantize_norm(Call& call) {
    NormFwdArgs args = read_forward(call);
    args.quantized = {{static_cast<quant_type>(call.value<int>("type"_name) + 1),
                       static_cast<quant_scaling>(call.value<int>("scaling"_name)),
                       static_cast<scale_rule>(call.value<int>("rule"_name))},
                      call.output(0).data,
                      call.output(1).data};
    args.sum = {call.output(2).data};
    check(norm_fwd(args, prebuilt::instances<NormFwdInstance>(), call.stream()));
}

void norm_backward(Call& call) {
    const Tensor x = call.tensor("x"_name);
    Tensor bias;
    auto args = read_problem<NormBwdArgs>(call, x, bias);
    args.d_y = rows(call, call.tensor("d_y"_name), x);
    args.d_sum = rows(call, call.tensor("d_sum"_name), x);
    args.d_x = {call.output(0).data};
    args.d_weight = call.output(1).data;
    args.d_bias = call.output(2).data;
    const NormBwdInstances instances = prebuilt::instances<NormBwdInstance>();
    args.workspace = call.workspace(norm_bwd_workspace_bytes(args, instances));
    check(norm_bwd(args, instances, call.stream()));
}

const Binding bindings[] = {{"norm", norm},
                            {"add_norm", norm},
                            {"quantize", quantize_norm},
                            {"norm_backward", norm_backward}};

} // namespace
} // namespace ck_tile::python
