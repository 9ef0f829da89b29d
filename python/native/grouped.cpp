// The operators of _grouped.py.
#include "call.hpp"
#include "ck_tile/ops/gemm/api/calls.hpp"
#include "prebuilt.hpp"
#include "ungrouped_rows.hpp"

namespace ck_tile::python {
namespace {

/// A matrix whose rows are dense and do not overlap.
Tensor rows_of(Call& call, Name field) {
    const Tensor x = call.input(field);
    return x.shape[0] <= 1 || x.strides[0] >= x.shape[1] ? x : call.copy(x);
}

long_index_t row_stride(const Tensor& x) {
    return x.shape[-2] > 1 && x.data != nullptr ? x.strides[-2] : 0;
}

/// [groups, n, k] as each group's B.
GemmInput weights_of(const Tensor& w) {
    if (w.has_dense_rows())
        return {w.data, w.type(), gemm_layout::column_major, row_stride(w), w.strides[0]};
    return {w.data, w.type(), gemm_layout::row_major, w.strides[2], w.strides[0]};
}

void grouped_rows(Call& call) {
    const Tensor x = rows_of(call, "x"_name), weights = call.tensor("weights"_name);
    const Tensor ends = call.input("ends"_name, {weights.shape[0]}, torch("int32"_name)),
                 out = call.output(0);
    x.require_rank(2, "[rows, k]");
    weights.require({weights.shape[0], weights.shape[1], x.shape[1]}, x.dtype);
    if (out.data == nullptr) return;

    GemmArgs args{.m = x.shape[0],
                  .n = weights.shape[1],
                  .k = x.shape[1],
                  .batch = x.shape[1] > 0 ? weights.shape[0] : 0,
                  .a = {x.data, x.type(), gemm_layout::row_major, row_stride(x)},
                  .b = weights_of(weights),
                  .c = {out.data, x.type()},
                  .groups = {gemm_grouping::m, ends.as<std::int32_t>()}};
    if (args.batch > 0) {
        const GemmInstances instances = prebuilt::instances<GemmInstance>();
        // The weights may be dense along neither dimension, or repeat, and a small build lacks a
        // layout.
        const bool is_matrix = weights.has_dense_rows()
                                   ? weights.strides[1] != 0
                                   : weights.strides[1] == 1 && weights.strides[2] != 0;
        if (!is_matrix || !gemm_plan(args, instances).outcome.ok())
            args.b = weights_of(call.copy(weights));
        check(gemm(args, instances, call.stream()));
    }
    check(clear_ungrouped_rows(args, call.stream()));
}

void grouped_sums(Call& call) {
    const Tensor x = rows_of(call, "x"_name), y = rows_of(call, "y"_name);
    const Tensor out = call.output(0),
                 ends = call.input("ends"_name, {out.shape[0]}, torch("int32"_name));
    x.require_rank(2, "[rows, m]");
    y.require({x.shape[0], y.shape[1]}, x.dtype);
    check(gemm({.m = x.shape[1],
                .n = y.shape[1],
                .k = x.shape[0],
                .batch = out.shape[0],
                .a = {x.data, x.type(), gemm_layout::column_major, row_stride(x)},
                .b = {y.data, x.type(), gemm_layout::row_major, row_stride(y)},
                .c = {out.data, x.type()},
                .groups = {gemm_grouping::k, ends.as<std::int32_t>()}},
               prebuilt::instances<GemmInstance>(), call.stream()));
}

const Binding rows_binding("grouped_rows", grouped_rows),
    sums_binding("grouped_sums", grouped_sums);

} // namespace
} // namespace ck_tile::python
