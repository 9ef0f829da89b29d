// The operators of _quantized.py, and its repacking.
#include "four_bit.hpp"

#include "ck_tile/ops/gemm/api/calls.hpp"
#include "four_bit/repacker.hpp"
#include "ungrouped_rows.hpp"

namespace ck_tile::python {
namespace {

/// A tensor, or a copy if it is not dense or not aligned to 16 bytes.
Tensor aligned(Call& call, Name field) {
    Tensor given = call.tensor(field);
    if (!given || (detail::is_aligned(given.data, 16) &&
                   nb::cast<bool>(call_method(given.object, "is_contiguous"_name))))
        return given;
    return call.copy(given);
}

checkpoint_format format_of(const Call& call) {
    const auto name = call.value<nb::str>("format"_name);
    using enum checkpoint_format;
    const std::pair<const char*, checkpoint_format> known[] = {
        {"mxfp4", mxfp4}, {"awq", awq}, {"gptq", gptq}, {"gptq_v2", gptq_v2}};
    for (const auto& [word, format] : known)
        if (name.equal(nb::str(word))) return format;
    return compressed_tensors;
}

/// Python has checked the shapes. This appends the repacked bytes and their layout to `found`.
void repack(Call& call) {
    const checkpoint_format format = format_of(call);
    const Tensor values = aligned(call, "values"_name), scales = aligned(call, "scales"_name);
    const GemmCheckpoint from{.format = format,
                              .n = call.value<long_index_t>("n"_name),
                              .k = call.value<long_index_t>("k"_name),
                              .batch = call.value<long_index_t>("batch"_name),
                              .group_size = call.value<long_index_t>("group_size"_name),
                              .values = values.data,
                              .scales = scales.data,
                              .scale_type = format == checkpoint_format::mxfp4 ? data_type::e8m0
                                                                               : scales.type(),
                              .zero_points = aligned(call, "zero_points"_name).data,
                              .g_idx = aligned(call, "g_idx"_name).as<std::int32_t>()};
    RepackedWeights weights;
    check(gemm_repack_plan(from, weights));
    const Tensor bytes =
        call.adopt("the result", call_method(values.object, "new_empty"_name, weights.bytes(),
                                             nb::arg("dtype") = torch("uint8"_name)));
    check(prebuilt::repack(from, {bytes.data, weights.bytes()}, weights, call.stream()));
    auto found = call.value<nb::list>("found"_name);
    found.append(bytes.object);
    for (const long_index_t value :
         std::initializer_list<long_index_t>{weights.n, weights.k, weights.type == data_type::fp4,
                                             weights.span, weights.has_order, weights.is_reordered})
        found.append(value);
}

void dequantize(Call& call) {
    const FourBitWeight weight = four_bit_weight(call, "weight"_name, "layout"_name);
    const Tensor out = call.output(0);
    if (out.data == nullptr) return;
    check(prebuilt::dequantize(weight.shape, weight.data, out.data, out.type(), call.stream()));
}

void linear(Call& call) {
    const Tensor x = aligned(call, "x"_name), bias = call.tensor("bias"_name), out = call.output(0);
    const FourBitWeight weight = four_bit_weight(call, "weight"_name, "layout"_name);
    const RepackedWeights& shape = weight.shape;
    const Tensor ends = call.input("ends"_name, {shape.batch}, torch("int32"_name));
    x.require({x.shape[0], shape.k}, x.dtype);
    bias.require({shape.n}, x.dtype);
    if (!ends && shape.batch != 1)
        raise(PyExc_ValueError, "weight has %ld experts, which need ends", shape.batch);
    if (out.data == nullptr) return;

    GemmArgs args{.m = x.shape[0],
                  .n = shape.n,
                  .k = shape.k,
                  .batch = shape.batch,
                  .a = {x.data, x.type()},
                  .b = weight.operand(),
                  .c = {out.data, x.type()}};
    if (bias) args.epilogue.bias = {bias.data, x.type(), 0, bias.strides[0]};
    if (ends) args.groups = {gemm_grouping::m, ends.as<std::int32_t>()};
    GemmPlan plan = gemm_plan(args, prebuilt::instances<GemmInstance>());
    check(plan.outcome);
    plan.args.workspace = call.workspace(plan.workspace_bytes);
    check(gemm_run(plan, call.stream()));
    if (ends) check(clear_ungrouped_rows(args, call.stream()));
}

const Binding repack_binding("repack", repack),
    dequantize_binding("dequantize_four_bit", dequantize),
    linear_binding("four_bit_linear", linear);

} // namespace

FourBitWeight four_bit_weight(Call& call, Name bytes, Name layout) {
    const Tensor memory = aligned(call, bytes);
    const auto numbers = call.value<nb::object>(layout);
    const auto at = [&](int i) { return nb::cast<long_index_t>(numbers[i]); };
    const RepackedWeights shape{.type = at(2) != 0 ? data_type::fp4 : data_type::int4,
                                .n = at(0),
                                .k = at(1),
                                .batch = memory.rank() == 2 ? memory.shape[0] : 1,
                                .span = static_cast<index_t>(at(3)),
                                .has_order = at(4) != 0,
                                .is_reordered = at(5) != 0};
    check(shape.validate("a QuantizedWeight: "));
    memory.require(memory.rank() == 2 ? Dimensions{shape.batch, shape.bytes_each()}
                                      : Dimensions{shape.bytes_each()},
                   torch("uint8"_name));
    return {shape, memory.data};
}

} // namespace ck_tile::python
