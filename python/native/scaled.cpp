// The operators of _scaled.py.
#include "scaled.hpp"

#include "ck_tile/ops/gemm/api/activations.hpp"
#include "ck_tile/ops/gemm/api/calls.hpp"
#include "ck_tile/ops/norm/api/calls.hpp"
#include "prebuilt.hpp"
#include "ungrouped_rows.hpp"

namespace ck_tile::python {
namespace {

using detail::gemm_parts;

/// A tensor, or a copy if its rows are not dense, apart and aligned to 16 bytes.
Tensor aligned_rows(Call& call, Name field) {
    Tensor given = call.tensor(field);
    const bool suits = given.has_dense_rows() && given.strides[-2] >= given.shape[-1] &&
                       detail::is_aligned(given.data, 16) &&
                       (given.strides[-2] | given.strides[-3]) % 16 == 0;
    return suits || given.data == nullptr ||
                   (nb::cast<bool>(call_method(given.object, "is_contiguous"_name)) &&
                    detail::is_aligned(given.data, 16))
               ? given
               : call.copy(given);
}

long_index_t row_stride(const Tensor& x) {
    return x.shape[-2] > 1 && x.data != nullptr ? x.strides[-2] : 0;
}

/// The call of `a` times the weights, into the output.
GemmArgs product_with(Call& call, const ScaledMatrix& weight, long_index_t rows, long_index_t k) {
    const Tensor out = call.output(0), bias = call.tensor("bias"_name),
                 ends = call.input("ends"_name, {weight.batch}, torch("int32"_name));
    if (k != weight.k)
        raise(PyExc_ValueError, "x has rows of %ld values; those of weight have %ld", k, weight.k);
    if (!ends && weight.batch != 1)
        raise(PyExc_ValueError, "weight has %ld experts, which need offs", weight.batch);
    bias.require({weight.rows}, bias.dtype.is(out.dtype) ? out.dtype : torch("float32"_name));
    GemmArgs args{.m = rows,
                  .n = weight.rows,
                  .k = k,
                  .batch = weight.batch,
                  .b = weight.operand,
                  .c = {out.data, out.type()}};
    if (bias) args.epilogue.bias = {bias.data, bias.type(), 0, bias.strides[0]};
    if (ends) args.groups = {gemm_grouping::m, ends.as<std::int32_t>()};
    return args;
}

void launch(Call& call, GemmArgs& args) {
    GemmPlan plan = gemm_plan(args, prebuilt::instances<GemmInstance>());
    check(plan.outcome);
    plan.args.workspace = call.workspace(plan.workspace_bytes);
    check(gemm_run(plan, call.stream()));
    if (args.groups.along == gemm_grouping::none) return;
    args.n *= size_of(args.c.type) / 2; // Rows are cleared in 16-bit elements.
    check(clear_ungrouped_rows(args, call.stream()));
}

void scaled_linear(Call& call) {
    const ScaledMatrix x(call, "x"_name, "x_scales"_name, false),
        weight(call, "weight"_name, "weight_scales"_name, true);
    GemmArgs args = product_with(call, weight, x.rows, x.k);
    args.a = x.operand;
    if (args.c.data != nullptr) launch(call, args);
}

void quantizing_linear(Call& call) {
    const Tensor x = aligned_rows(call, "x"_name);
    x.require_rank(2, "[rows, in_features]");
    const ScaledMatrix weight(call, "weight"_name, "weight_scales"_name, true);
    GemmArgs args = product_with(call, weight, x.shape[0], x.shape[1]);
    if (args.c.data == nullptr) return;

    // Scales that are adjacent along the rows load fastest.
    const quant_format format = activation_format_for(weight.operand);
    const long_index_t value_bytes = gemm_parts(args.m * args.k, 16) * 16;
    char* const memory = static_cast<char*>(
        call.workspace(value_bytes + args.m * format.scale_columns(args.k) * format.scale_bytes())
            .data);
    const QuantizedMatrix quantized{format, memory, memory + value_bytes, 0, 1, args.m};
    args.a = as_gemm_a(quantized);
    check(norm_fwd({.kind = norm_kind::none,
                    .type = x.type(),
                    .m = args.m,
                    .n = args.k,
                    .x = {x.data, row_stride(x)},
                    .quantized = quantized},
                   prebuilt::instances<NormFwdInstance>(), call.stream()));
    launch(call, args);
}

/// Appends to `found` whether the matrix unit of `weight`'s device takes FNUZ.
void takes_fnuz(Call& call) {
    call.tensor("weight"_name);
    runtime::device_info device{};
    check(find_device(device));
    call.value<nb::list>("found"_name)
        .append(device.chip() != nullptr &&
                traits_of(device.chip()->family).fp8 == fp8_format::fnuz);
}

const Binding bindings[] = {{"scaled_linear", scaled_linear},
                            {"quantizing_linear", quantizing_linear},
                            {"takes_fnuz", takes_fnuz}};

} // namespace

ScaledMatrix::ScaledMatrix(Call& call, Name values, Name scales, bool is_weight) {
    const Tensor codes = aligned_rows(call, values);
    Tensor grid = call.tensor(scales);
    const bool has_experts = is_weight && codes.rank() == 3;
    if (!has_experts) codes.require_rank(2, "[rows, in_features]");
    const nb::object bytes = torch("uint8"_name);
    const data_type type = codes.dtype.is(bytes) ? data_type::fp4 : codes.type();
    batch = has_experts ? codes.shape[0] : 1;
    rows = codes.shape[-2];
    k = codes.shape[-1] * values_in(type);

    const bool is_mx = grid.dtype.is(bytes);
    const index_t block_mn = is_weight && !is_mx ? quant_block_size : 1,
                  block_k = is_mx ? mx_block_size : quant_block_size;
    grid.require(codes.shape.with(-2, gemm_parts(rows, block_mn)).with(-1, gemm_parts(k, block_k)),
                 is_mx ? bytes : torch("float32"_name));
    // To the library, two strides of 0 mean dense.
    if (grid.strides[-1] == 0 && grid.strides[-2] == 0) grid = call.copy(grid);
    operand = {codes.data,
               type,
               is_weight ? gemm_layout::column_major : gemm_layout::row_major,
               row_stride(codes),
               has_experts ? codes.strides[0] : gemm_dense_batches,
               {grid.data, is_mx ? data_type::e8m0 : data_type::fp32, block_mn, block_k,
                grid.strides[-2], grid.strides[-1],
                has_experts ? grid.strides[0] : gemm_dense_batches}};
}

} // namespace ck_tile::python
