// Repacks a checkpoint's 4-bit weights, and launches a GEMM on weights whose K was sorted.
#pragma once

#include "ck_tile/host/launch.hpp"
#include "ck_tile/ops/gemm/api/repacked.hpp"
#include "ck_tile/ops/gemm/kernel/repack_kernels.hpp"
#include "ck_tile/ops/gemm/problem.hpp"

#include <vector>

namespace ck_tile {

/// `half_t` or `bf16_t` activations times `Int4Weights` or `Mxfp4Weights`.
template <class T, class Weights, class Output = T, class Functor = PassThrough>
using FourBitGemmProblem =
    GemmProblem<GemmInputs<T, Weights>, Output, tensor_layout::gemm::RowMajor,
                tensor_layout::gemm::Repacked, tensor_layout::gemm::RowMajor, Functor>;

namespace detail {

/// Where the order of the first matrix's K lies.
inline const std::int32_t* k_order_of(const RepackedWeights& weights, const void* data) {
    return static_cast<const std::int32_t*>(data) +
           (weights.value_bytes() + weights.scale_bytes()) / 4;
}

/// Copies between the host and the device in the order of `stream`, and waits.
inline status copy_for_repacking(void* to, const void* from, std::size_t bytes,
                                 runtime::direction way, runtime::stream_t stream) {
    runtime::error_t error = runtime::copy_async(to, from, bytes, way, stream);
    if (error == runtime::success) error = runtime::synchronize(stream);
    if (error == runtime::success) return {};
    return {status_code::runtime_error, "gemm_repack: %s", runtime::error_string(error)};
}

/// Sorts the rows by their groups, and writes that order behind each matrix.
inline status sort_by_group(const GemmCheckpoint& from, RepackedWeights& weights, void* repacked,
                            runtime::stream_t stream) {
    const long_index_t k = from.k, size = min(from.group_size, k), groups = gemm_parts(k, size);
    const long_index_t padded = repacked::padded_k(k);
    std::vector<std::int32_t> g_idx(from.batch * k), order(from.batch * padded);
    CK_TILE_RETURN_IF_FAILED(copy_for_repacking(g_idx.data(), from.g_idx, 4 * g_idx.size(),
                                                runtime::direction::to_host, stream));
    for (long_index_t batch = 0; batch < from.batch; ++batch) {
        std::vector<long_index_t> counts(groups);
        for (std::int32_t row = 0; row < k; ++row) {
            const std::int32_t group = g_idx[batch * k + row];
            CK_TILE_REQUIRE(group >= 0 && group < groups,
                            "gemm_repack: g_idx[%ld] is %d, but there are %ld groups",
                            batch * k + row, group, groups);
            const long_index_t place = group * size + counts[group]++;
            CK_TILE_REQUIRE(place < min((group + 1) * size, k),
                            "gemm_repack: g_idx gives group %d too many rows; each has group_size "
                            "(%ld), and the last has the rest",
                            group, size);
            order[batch * padded + place] = row;
            weights.is_reordered |= place != row;
        }
    }
    auto* const first = const_cast<std::int32_t*>(k_order_of(weights, repacked));
    for (long_index_t batch = 0; batch < from.batch; ++batch)
        CK_TILE_RETURN_IF_FAILED(copy_for_repacking(first + batch * weights.bytes_each() / 4,
                                                    &order[batch * padded], 4 * padded,
                                                    runtime::direction::to_device, stream));
    return {};
}

/// Runs `plan` on a copy of A whose columns are in the order of B.
template <class Kernel>
status launch_reordered_gemm(GemmPlan plan, runtime::stream_t stream) {
    using T = typename Kernel::element;
    GemmArgs& args = plan.args;
    const long_index_t batch = args.groups.ends != nullptr ? 1 : args.batch;
    auto* const copy =
        static_cast<T*>(args.workspace.data) + plan.workspace_bytes / 2 - batch * args.m * args.k;
    const typename Kernel::Arguments arguments{
        static_cast<const T*>(args.a.data),
        args.a.stride,
        args.a.batch_stride,
        copy,
        args.m,
        batch,
        static_cast<index_t>(args.k),
        k_order_of(repacked_weights_of(args), args.b.data),
        args.b.batch_stride / 4,
        {args.groups.ends, static_cast<index_t>(args.batch), static_cast<index_t>(args.m)}};
    const auto blocks = static_cast<unsigned>(min(batch * args.m, long_index_t{gemm_max_blocks}));
    CK_TILE_RETURN_IF_FAILED(
        make_kernel(Kernel{}, blocks, Kernel::kBlockSize, 0, arguments).enqueue(stream));
    args.a = {copy, args.a.type, gemm_layout::row_major, args.k, batch > 1 ? args.m * args.k : 0};
    args.b.is_reordered = false;
    return plan.instance->launch(plan, stream);
}

} // namespace detail

/// Enqueues the repacking of a checkpoint's weights into `repacked`, and describes them in
/// `weights`. `gemm_repack_plan` tells how many bytes they take. With a `g_idx` this waits for the
/// stream, to check and sort it on the host. After a refusal nothing has been written.
template <class Kernel = detail::GemmRepackKernel<>>
status gemm_repack(const GemmCheckpoint& from, device_workspace repacked, RepackedWeights& weights,
                   runtime::stream_t stream = nullptr) {
    using enum checkpoint_format;
    using enum tensor_role;
    RepackedWeights made;
    CK_TILE_RETURN_IF_FAILED(gemm_repack_plan(from, made));
    CK_TILE_REQUIRE(repacked.bytes >= made.bytes(),
                    "gemm_repack: repacked.bytes is %zu, but it needs %zu", repacked.bytes,
                    made.bytes());
    const long_index_t n = from.n, k = from.k, group = min(from.group_size, k);
    const long_index_t groups = detail::gemm_parts(k, group), eighths = detail::gemm_parts(n, 8);
    const auto dense = [&](const void* data, index_t bytes, long_index_t count) {
        return memory_region{data, bytes, {{from.batch * count, 1}}};
    };
    CK_TILE_RETURN_IF_FAILED(check_tensors(
        "gemm_repack: ",
        {{"values", input, dense(from.values, 4, n * k / 8)},
         {"scales", input, dense(from.scales, size_of(from.scale_type), n * groups)},
         {"zero_points", input, dense(from.zero_points, 4, eighths * groups), 4, true},
         {"g_idx", input, dense(from.g_idx, 4, k), 4, true},
         {"repacked.data", output, dense(repacked.data, 1, made.bytes_each()), 16}}));
    if (made.has_order)
        CK_TILE_RETURN_IF_FAILED(detail::sort_by_group(from, made, repacked.data, stream));

    const bool is_awq = from.format == awq;
    const bool by_outputs = from.format == mxfp4 || from.format == compressed_tensors;
    const long_index_t row_words = is_awq ? eighths : n;
    const typename Kernel::Arguments arguments{
        .values = {static_cast<const std::uint32_t*>(from.values), by_outputs ? k / 8 : 1,
                   by_outputs ? 1 : row_words, n * k / 8, is_awq, is_awq},
        .zero_points = {static_cast<const std::uint32_t*>(from.zero_points),
                        by_outputs ? groups : 1, by_outputs ? 1 : eighths, eighths * groups, true,
                        is_awq},
        .zero_point_bias = !from.zero_points ? 8U : std::uint32_t{from.format == gptq},
        .scales = from.scales,
        .scale_n_stride = by_outputs ? groups : 1,
        .scale_k_stride = by_outputs ? 1 : n,
        .scale_batch_stride = n * groups,
        .is_mx = from.format == mxfp4,
        .scales_are_fp32 = from.scale_type == data_type::fp32,
        .scales_are_fp16 = from.scale_type == data_type::fp16,
        .n = static_cast<index_t>(n),
        .k = static_cast<index_t>(k),
        .group_size = static_cast<index_t>(group),
        .span = made.span,
        .batch = from.batch,
        .runs = made.value_bytes() / 16,
        .scale_words = made.scale_bytes() / 4,
        .repacked = static_cast<char*>(repacked.data),
        .batch_bytes = made.bytes_each(),
        .k_order = made.is_reordered ? detail::k_order_of(made, repacked.data) : nullptr};
    const long_index_t items = from.batch * (arguments.runs + arguments.scale_words);
    const auto blocks =
        static_cast<unsigned>(min(detail::gemm_parts(items, Kernel::kBlockSize), 65536L));
    weights = made;
    return make_kernel(Kernel{}, blocks, Kernel::kBlockSize, 0, arguments).enqueue(stream);
}

/// Enqueues writing the weights at `data` to `out`, as dense [batch][n][k] `half_t` or `bf16_t`.
template <class T>
status gemm_dequantize(const RepackedWeights& weights, const void* data, T* out,
                       runtime::stream_t stream = nullptr) {
    using Kernel = detail::GemmDequantizeKernel<T>;
    const char* const prefix = "gemm_dequantize: ";
    CK_TILE_RETURN_IF_FAILED(weights.validate(prefix));
    const long_index_t rows = weights.batch * weights.n;
    if (rows == 0) return {};
    CK_TILE_RETURN_IF_FAILED(check_tensors(
        prefix,
        {{"data", tensor_role::input, {data, 1, {{weights.batch * weights.bytes_each(), 1}}}, 16},
         {"out", tensor_role::output, {out, 2, {{rows * weights.k, 1}}}, 16}}));
    const typename Kernel::Arguments arguments{
        static_cast<const char*>(data),
        weights.batch,
        weights.bytes_each(),
        weights.value_bytes(),
        static_cast<index_t>(weights.n),
        static_cast<index_t>(weights.k),
        weights.span,
        weights.type == data_type::fp4,
        weights.is_reordered ? detail::k_order_of(weights, data) : nullptr,
        out};
    const long_index_t runs = rows * detail::gemm_parts(weights.k, repacked::run);
    const auto blocks =
        static_cast<unsigned>(min(detail::gemm_parts(runs, Kernel::kBlockSize), 65536L));
    return make_kernel(Kernel{}, blocks, Kernel::kBlockSize, 0, arguments).enqueue(stream);
}

} // namespace ck_tile
