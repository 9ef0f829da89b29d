// The operators of _moe.py.
#include "call.hpp"
#include "ck_tile/ops/moe/api/calls.hpp"
#include "four_bit.hpp"
#include "moe/route.hpp"
#include "prebuilt.hpp"
#include "scaled.hpp"

namespace ck_tile::python {
namespace {

/// The address of a tensor of this shape and type, or of a copy if it is not dense.
const void* dense(Call& call, Name field, const Dimensions& shape, nb::handle dtype) {
    const Tensor given = call.tensor(field);
    given.require(shape, dtype);
    const bool is_dense = !given || nb::cast<bool>(call_method(given.object, "is_contiguous"_name));
    return is_dense ? given.data : call.copy(given).data;
}

moe_activation activation_of(const Call& call) {
    const auto name = call.value<nb::str>("activation"_name);
    using enum moe_activation;
    const std::pair<const char*, moe_activation> known[] = {
        {"silu", silu}, {"gelu", gelu}, {"gelu_tanh", gelu_tanh}, {"gpt_oss", gpt_oss}};
    for (const auto& [word, activation] : known)
        if (name.equal(nb::str(word))) return activation;
    raise(PyExc_ValueError, "activation is %R; it must be silu, gelu, gelu_tanh or gpt_oss",
          name.ptr());
}

void route(Call& call) {
    const Tensor logits = call.tensor("logits"_name), weights = call.output(0),
                 ids = call.output(1);
    logits.require_rank(2, "[tokens, experts]");
    check(prebuilt::route_tokens({.tokens = logits.shape[0],
                                  .experts = logits.shape[1],
                                  .top = ids.shape[1],
                                  .type = logits.type(),
                                  .logits = dense(call, "logits"_name, logits.shape, logits.dtype),
                                  .scoring = call.value<bool>("by_sigmoid"_name)
                                                 ? moe_scoring::sigmoid
                                                 : moe_scoring::softmax,
                                  .renormalise = call.value<bool>("renormalise"_name),
                                  .topk_ids = ids.as<std::int32_t>(),
                                  .topk_weights = weights.as<float>()},
                                 call.stream()));
}

/// One of the experts' two matrices, dense or quantised.
class Experts {
public:
    Experts(Call& call, Name field, Name layout, Name scales) : call_(call), field_(field) {
        if (call.tensor(scales)) {
            const ScaledMatrix weight(call, field, scales, true);
            shape = {weight.batch, weight.rows, weight.k};
            quantized = weight.operand;
        } else if (nb::len(call.value<nb::object>(layout)) > 0) {
            const FourBitWeight weight = four_bit_weight(call, field, layout);
            shape = {weight.shape.batch, weight.shape.n, weight.shape.k};
            quantized = weight.operand();
        } else {
            const Tensor given = call.tensor(field);
            given.require_rank(3, "[experts, out_features, in_features]");
            shape = given.shape;
        }
    }

    /// Checks the shape. The address is null if they are quantised.
    [[nodiscard]] const void* data(const Dimensions& wanted, nb::handle dtype) const {
        if (!quantized) return dense(call_, field_, wanted, dtype);
        if (shape != wanted)
            raise(PyExc_ValueError, "%s has shape [%ld, %ld, %ld]; it must have [%ld, %ld, %ld]",
                  field_.text, shape[0], shape[1], shape[2], wanted[0], wanted[1], wanted[2]);
        return nullptr;
    }

    Dimensions shape;
    std::optional<GemmInput> quantized;

private:
    Call& call_;
    Name field_;
};

void layer(Call& call) {
    const Tensor x = call.tensor("x"_name), ids = call.tensor("topk_ids"_name),
                 map = call.tensor("expert_map"_name);
    x.require_rank(2, "[tokens, hidden]");
    const Experts w1(call, "w1"_name, "w1_layout"_name, "w1_scales"_name),
        w2(call, "w2"_name, "w2_layout"_name, "w2_scales"_name);
    const long_index_t tokens = x.shape[0], hidden = x.shape[1], experts = w2.shape[0],
                       gates = w2.shape[2], top = ids.shape[1];
    const nb::object int32 = torch("int32"_name);
    MoeArgs args{.tokens = tokens,
                 .hidden = hidden,
                 .intermediate = gates,
                 .experts = experts,
                 .top = top,
                 .type = x.type(),
                 .x = dense(call, "x"_name, x.shape, x.dtype),
                 .w1 = w1.data({experts, 2 * gates, hidden}, x.dtype),
                 .w2 = w2.data({experts, hidden, gates}, x.dtype),
                 .topk_ids = static_cast<const std::int32_t*>(
                     dense(call, "topk_ids"_name, {tokens, top}, int32)),
                 .topk_weights = static_cast<const float*>(
                     dense(call, "topk_weights"_name, {tokens, top}, torch("float32"_name))),
                 .out = call.output(0).data,
                 .activation = activation_of(call),
                 .limit = call.value<float>("limit"_name),
                 .interleaved = call.value<bool>("interleaved"_name),
                 .bias1 = dense(call, "bias1"_name, {experts, 2 * gates}, x.dtype),
                 .bias2 = dense(call, "bias2"_name, {experts, hidden}, x.dtype),
                 .weigh_input = call.value<bool>("weigh_input"_name),
                 .expert_map = static_cast<const std::int32_t*>(
                     dense(call, "expert_map"_name, {map.shape[0]}, int32)),
                 .mapped_experts = map.shape[0],
                 .quantized_w1 = w1.quantized,
                 .quantized_w2 = w2.quantized};
    const MoeInstances instances = prebuilt::instances<MoeInstance>();
    const MoePlan plan = fused_moe_plan(args, instances);
    check(plan.outcome);
    args.workspace = call.workspace(plan.workspace_bytes);
    check(fused_moe(args, instances, call.stream()));
}

const Binding route_binding("moe_route", route), layer_binding("fused_moe", layer);

} // namespace
} // namespace ck_tile::python
