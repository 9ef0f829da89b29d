// The rules of a GEMM call that hold whatever kernel runs it.
#pragma once

#include "ck_tile/ops/gemm/api/repacked.hpp"
#include "ck_tile/ops/gemm/api/validate_scales.hpp"

namespace ck_tile::detail {

/// Checks a `rows` x `columns` matrix, and replaces default and unused strides by real ones.
template <class Void>
status resolve_gemm_matrix(char name, GemmMatrix<Void>& matrix, long_index_t rows,
                           long_index_t columns, long_index_t batch) {
    const index_t size = size_of(matrix.type);
    const gemm_lines lines = lines_of(matrix.layout, rows, columns, matrix.type);
    if (has_panels(matrix.layout)) {
        CK_TILE_REQUIRE(name == 'b', "gemm: %c.layout is %s, which only B can be", name,
                        name_of(matrix.layout));
        CK_TILE_REQUIRE(matrix.stride == 0, "gemm: b.stride must be 0 when B is %s",
                        name_of(matrix.layout));
    }
    CK_TILE_REQUIRE(matrix.stride == 0 || matrix.stride >= (lines.count > 1 ? lines.length : 0),
                    "gemm: %c.stride is %ld, but it must be 0 (dense) or at least %ld, the length "
                    "of a %s",
                    name, matrix.stride, lines.length,
                    matrix.layout == gemm_layout::row_major ? "row" : "column");
    CK_TILE_REQUIRE(matrix.batch_stride >= gemm_dense_batches,
                    "gemm: %c.batch_stride is %ld, but it must not be negative", name,
                    matrix.batch_stride);
    if (matrix.stride == 0) matrix.stride = lines.length;
    const double matrix_span = 1.0 * lines.count * matrix.stride;
    const bool dense = matrix.batch_stride == gemm_dense_batches;
    CK_TILE_REQUIRE(matrix_span + (batch - 1.0) * (dense ? matrix_span : matrix.batch_stride) <
                        gemm_max_span,
                    "gemm: %c spans more than 2^56 elements; check its sizes and strides", name);
    if (batch <= 1)
        matrix.batch_stride = 0;
    else if (dense)
        matrix.batch_stride = lines.count * matrix.stride;
    if (rows == 0 || columns == 0 || batch == 0) return {};

    CK_TILE_REQUIRE(is_aligned(matrix.data, size),
                    "gemm: %c.data must be aligned to its %s elements", name, name_of(matrix.type));
    if (name == 'c' && batch > 1) {
        const bool stacked =
            matrix.batch_stride >= (lines.count - 1) * matrix.stride + lines.length;
        const bool interleaved = matrix.batch_stride >= lines.length &&
                                 matrix.stride >= (batch - 1) * matrix.batch_stride + lines.length;
        CK_TILE_REQUIRE(stacked || interleaved,
                        "gemm: c.batch_stride is %ld, which makes the batches of C overlap",
                        matrix.batch_stride);
    }
    // The stride of a single line is never used, so it must not rule out a kernel.
    if (lines.count == 1) matrix.stride = gemm_parts(lines.length, 16) * 16;
    return {};
}

inline status check_gemm_tensor(const char* name, const GemmTensor& tensor, const GemmArgs& args) {
    CK_TILE_REQUIRE(tensor.row_stride >= 0 && tensor.column_stride >= 0 && tensor.batch_stride >= 0,
                    "gemm: the strides of epilogue.%s must not be negative", name);
    CK_TILE_REQUIRE(1.0 * args.m * tensor.row_stride + 1.0 * args.n * tensor.column_stride +
                            1.0 * args.batch * tensor.batch_stride <
                        gemm_max_span,
                    "gemm: epilogue.%s spans more than 2^56 elements; check its strides", name);
    CK_TILE_REQUIRE(is_aligned(tensor.data, size_of(tensor.type)),
                    "gemm: epilogue.%s.data must be aligned to its %s elements", name,
                    name_of(tensor.type));
    return {};
}

inline status check_gemm_epilogue(const GemmArgs& args) {
    const GemmEpilogueArgs& epilogue = args.epilogue;
    CK_TILE_REQUIRE(args.c.type != data_type::int32 || epilogue.is_plain(),
                    "gemm: c.type is int32, which takes the bare product; an epilogue needs a "
                    "floating-point C");
    CK_TILE_REQUIRE(epilogue.a_scale.type == data_type::fp32 &&
                        epilogue.b_scale.type == data_type::fp32,
                    "gemm: epilogue.a_scale and epilogue.b_scale must be fp32");
    CK_TILE_REQUIRE(epilogue.bias.type == data_type::fp32 || epilogue.bias.type == args.c.type,
                    "gemm: epilogue.bias is %s, but it must be fp32 or the type of C (%s)",
                    name_of(epilogue.bias.type), name_of(args.c.type));
    CK_TILE_RETURN_IF_FAILED(check_gemm_tensor("a_scale", epilogue.a_scale, args));
    CK_TILE_RETURN_IF_FAILED(check_gemm_tensor("b_scale", epilogue.b_scale, args));
    CK_TILE_RETURN_IF_FAILED(check_gemm_tensor("bias", epilogue.bias, args));
    for (const GemmTensor& input : epilogue.functor.inputs)
        CK_TILE_RETURN_IF_FAILED(check_gemm_tensor("functor.inputs", input, args));
    return {};
}

/// Like `resolve_gemm_matrix`, for one that groups may share.
template <class Void>
status resolve_gemm_operand(char name, GemmMatrix<Void>& matrix, long_index_t rows,
                            long_index_t columns, const GemmArgs& args) {
    const bool is_shared = is_shared_by_groups(name, args.groups.along);
    CK_TILE_REQUIRE(!is_shared || matrix.batch_stride <= 0,
                    "gemm: %c.batch_stride is %ld, but groups along %s share that matrix", name,
                    matrix.batch_stride, name_of(args.groups.along));
    return resolve_gemm_matrix(name, matrix, rows, columns,
                               is_shared ? min(args.batch, 1L) : args.batch);
}

inline status check_gemm_groups(const GemmArgs& args) {
    if (args.groups.along == gemm_grouping::none) {
        CK_TILE_REQUIRE(!args.groups.ends, "gemm: groups.ends is set, but groups.along is none");
        return {};
    }
    CK_TILE_REQUIRE(args.split_k <= 1 && !args.stream_k,
                    "gemm: with groups, split_k must be 0 or 1 and stream_k false");
    CK_TILE_REQUIRE(is_aligned(args.groups.ends, 4),
                    "gemm: groups.ends must be aligned to its int32 elements");
    if (args.groups.along == gemm_grouping::k) {
        CK_TILE_REQUIRE(
            args.a.layout == gemm_layout::column_major && args.b.layout == gemm_layout::row_major,
            "gemm: with groups along k, a.layout must be column_major and b.layout row_major");
        return {};
    }
    CK_TILE_REQUIRE(args.a.layout == gemm_layout::row_major &&
                        args.c.layout == gemm_layout::row_major,
                    "gemm: with groups along m, a.layout and c.layout must be row_major");
    CK_TILE_REQUIRE(args.k > 0, "gemm: k is 0, but with groups along m it must be at least 1");
    return {};
}

inline status check_gemm_workspace_alignment(const GemmArgs& args) {
    CK_TILE_REQUIRE(is_aligned(args.workspace.data, 16),
                    "gemm: workspace.data must be aligned to 16 bytes");
    return {};
}

/// Checks all but the presence of pointers, and spells out the strides.
inline status resolve_gemm_args(GemmArgs& args) {
    const struct {
        const char* name;
        long_index_t value;
    } sizes[] = {{"m", args.m}, {"n", args.n}, {"k", args.k}, {"batch", args.batch}};
    for (const auto& size : sizes)
        CK_TILE_REQUIRE(size.value >= 0 && size.value <= gemm_max_size,
                        "gemm: %s is %ld, but it must be from 0 to 2^30", size.name, size.value);
    CK_TILE_REQUIRE(args.split_k >= 0, "gemm: split_k is %d, but it must be 0 (automatic) or more",
                    args.split_k);
    CK_TILE_REQUIRE(!args.stream_k || args.split_k <= 1,
                    "gemm: split_k is %d, but with stream_k it must be 0 or 1", args.split_k);
    const auto is_small = [](data_type type) {
        return size_of(type) <= 2 && type != data_type::int8;
    };
    CK_TILE_RETURN_IF_FAILED(check_repacked_weights(args));
    CK_TILE_RETURN_IF_FAILED(resolve_gemm_quantization(args));
    const bool is_quantized = args.a.scales.is_present() || args.b.scales.is_present();
    CK_TILE_REQUIRE(is_quantized || args.a.type == args.b.type ||
                        (is_small(args.a.type) && is_small(args.b.type) &&
                         size_of(args.a.type) + size_of(args.b.type) < 4),
                    "gemm: a.type is %s and b.type is %s, but they must be the same, unless one is "
                    "an 8-bit float and the other an 8 or 16-bit float",
                    name_of(args.a.type), name_of(args.b.type));
    CK_TILE_REQUIRE(args.a.type != data_type::int8 || args.k <= gemm_max_int8_k,
                    "gemm: k is %ld, but for int8 it must be at most %ld, or the int32 sum could "
                    "overflow; add parts of k into an fp32 C with epilogue.beta = 1",
                    args.k, gemm_max_int8_k);
    CK_TILE_RETURN_IF_FAILED(check_gemm_groups(args));
    CK_TILE_RETURN_IF_FAILED(resolve_gemm_operand('a', args.a, args.m, args.k, args));
    CK_TILE_RETURN_IF_FAILED(resolve_gemm_operand('b', args.b, args.k, args.n, args));
    CK_TILE_RETURN_IF_FAILED(resolve_gemm_operand('c', args.c, args.m, args.n, args));
    CK_TILE_RETURN_IF_FAILED(check_gemm_workspace_alignment(args));
    return check_gemm_epilogue(args);
}

template <class Void>
memory_region region_of(const GemmMatrix<Void>& matrix, long_index_t rows, long_index_t columns,
                        long_index_t batch) {
    const gemm_lines lines = lines_of(matrix.layout, rows, columns, matrix.type);
    return {matrix.data,
            size_of(matrix.type),
            {{batch, matrix.batch_stride}, {lines.count, matrix.stride}, {lines.length, 1}}};
}

/// For `args` that are resolved.
inline status check_gemm_pointers(const GemmArgs& args) {
    if (args.m == 0 || args.n == 0 || args.batch == 0) return {};
    CK_TILE_REQUIRE(args.c.data, "gemm: c.data is null");
    CK_TILE_REQUIRE(args.workspace.data || args.workspace.bytes == 0,
                    "gemm: workspace.data is null, but workspace.bytes is not 0");
    if (args.k == 0) return {};
    CK_TILE_REQUIRE(args.a.data, "gemm: a.data is null");
    CK_TILE_REQUIRE(args.b.data, "gemm: b.data is null");
    CK_TILE_REQUIRE(args.groups.ends || args.groups.along == gemm_grouping::none,
                    "gemm: groups.ends is null");
    const memory_region c = region_of(args.c, args.m, args.n, args.batch);
    CK_TILE_REQUIRE(!share_memory(c, region_of(args.a, args.m, args.k, args.batch)) &&
                        !share_memory(c, region_of(args.b, args.k, args.n, args.batch)),
                    "gemm: c.data is also an input, but C must not overlap A or B");
    CK_TILE_REQUIRE(!share_memory(c, {args.groups.ends, 4, {{args.batch, 1}}}),
                    "gemm: c.data overlaps groups.ends");
    return check_gemm_scale_pointers(args, c);
}

/// The part of the workspace that `plan` writes must be no one else's.
inline status check_gemm_workspace(const GemmPlan& plan) {
    if (plan.workspace_bytes == 0) return {};
    const GemmArgs& args = plan.args;
    const memory_region used{
        args.workspace.data, 1, {{static_cast<long_index_t>(plan.workspace_bytes), 1}}};
    CK_TILE_REQUIRE(!share_memory(used, region_of(args.a, args.m, args.k, args.batch)) &&
                        !share_memory(used, region_of(args.b, args.k, args.n, args.batch)) &&
                        !share_memory(used, region_of(args.c, args.m, args.n, args.batch)),
                    "gemm: workspace.data must not overlap A, B or C");
    return {};
}

/// The same work as C' = B' A', which makes a column-major C row major.
inline GemmArgs transposed(GemmArgs args) {
    const auto swap = [](auto& x, auto& y) {
        const auto old = x;
        x = y;
        y = old;
    };
    const auto flip = [](gemm_layout& layout) {
        layout =
            layout == gemm_layout::row_major ? gemm_layout::column_major : gemm_layout::row_major;
    };
    const auto transpose = [&](GemmTensor& tensor) {
        swap(tensor.row_stride, tensor.column_stride);
    };
    swap(args.m, args.n);
    swap(args.a, args.b);
    flip(args.a.layout);
    flip(args.b.layout);
    flip(args.c.layout);
    transpose(args.epilogue.a_scale);
    transpose(args.epilogue.b_scale);
    transpose(args.epilogue.bias);
    for (GemmTensor& input : args.epilogue.functor.inputs) transpose(input);
    return args;
}

} // namespace ck_tile::detail
