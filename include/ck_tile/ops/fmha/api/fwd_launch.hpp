// From the arguments of a forward call to those of its kernels, whatever their schedule.
#pragma once

#include "ck_tile/host/launch.hpp"
#include "ck_tile/ops/fmha/api/choose.hpp"
#include "ck_tile/ops/fmha/api/kernel_arguments.hpp"
#include "ck_tile/ops/fmha/api/poison_launch.hpp"
#include "ck_tile/ops/fmha/forward/kernel.hpp"

namespace ck_tile::detail::fmha {

inline long_index_t query_rows(const FmhaFwdArgs& args) {
    const extents size = query_extents(args, 1);
    return size.batch * size.heads * size.rows;
}

inline std::size_t fwd_workspace_bytes(const FmhaFwdArgs& args,
                                       const runtime::device_info& /*device*/) {
    if (args.splits <= 1) return 0;
    // One more float lets the denominators start on a multiple of their size.
    return args.splits * query_rows(args) *
               (args.shape.head_dim_v * sizeof(float) + sizeof(SoftmaxDenominator)) +
           sizeof(float);
}

inline FmhaFwdPartials partials_of(const FmhaFwdArgs& args) {
    if (args.splits <= 1) return {};
    const extents size = query_extents(args, args.shape.head_dim_v);
    auto* const o = static_cast<float*>(args.workspace.data);
    const long_index_t floats = args.splits * query_rows(args) * size.columns;
    return {{o, FmhaStrides::bhsd(size.heads, size.rows, size.columns)},
            {reinterpret_cast<SoftmaxDenominator*>(o + floats + floats % 2), size.heads * size.rows,
             size.rows},
            query_rows(args)};
}

inline FmhaFwdResults results_of(const FmhaFwdArgs& args) {
    const fmha_output type = args.output_type == args.type         ? fmha_output::input_type
                             : args.output_type == data_type::bf16 ? fmha_output::bf16
                                                                   : fmha_output::fp32;
    return {args.o, type, args.scales.o, args.lse};
}

inline FmhaFwdOrder order_of(const FmhaFwdArgs& args, index_t tile_q, bool packs_heads) {
    const FmhaShape& shape = args.shape;
    // Dropout draws for groups of queries of one head.
    const bool packs = packs_heads && !args.dropout.enabled() &&
                       long_index_t{shape.seqlen_q} * shape.group_size() <= most_seqlen;
    const index_t packed = packs ? shape.group_size() : 1;
    const index_t matrices = shape.batch * (shape.heads / packed) * args.splits;

    runtime::device_info device{};
    static_cast<void>(runtime::get_device_info(&device)); // The launch reports a missing device.
    // A multiple of the chiplets keeps each matrix on one of them.
    constexpr long_index_t cached_bytes = 24 << 20;
    const long_index_t head_bytes =
        long_index_t{shape.seqlen_k} * (shape.head_dim + shape.head_dim_v) * size_of(args.type);
    const long_index_t group =
        max<long_index_t>(cached_bytes / max<long_index_t>(head_bytes, 1), 1) *
        (shape.group_size() / packed) * args.splits;
    return {{matrices, static_cast<index_t>(blocks_of(shape.seqlen_q * packed, tile_q)),
             static_cast<index_t>(
                 min<long_index_t>(integer_least_multiple(group, device.chiplets), matrices))},
            packed,
            args.splits};
}

template <class Variant>
FmhaFwdParams<Variant> make_fwd_params(const FmhaFwdArgs& args, index_t tile_q, bool packs_heads) {
    return {.shape = args.shape,
            .order = order_of(args, tile_q, packs_heads),
            .q = args.q,
            .k = args.k,
            .v = args.v,
            .mask = args.mask,
            .queries = args.queries,
            .keys = args.keys,
            .cache = args.cache,
            .scores = args.scores,
            .dropout = args.dropout,
            .scales = args.scales,
            .results = results_of(args),
            .partials = partials_of(args),
            .variant = variant_of<Variant>(args)};
}

/// Joins the parts, if the keys were split.
template <class Element>
status combine_splits(const FmhaFwdArgs& args, target arch, runtime::stream_t stream) {
    if (args.splits <= 1) return {};
    const FmhaShape& shape = args.shape;
    const FmhaCombineParams params{shape, args.queries, args.splits, partials_of(args),
                                   results_of(args)};
    return make_kernel(
               FmhaCombineKernel<Element>{}, dim3(shape.batch * shape.heads * shape.seqlen_q),
               dim3(integer_least_multiple(shape.head_dim_v, traits_of(arch).warp_size)), 0, params)
        .enqueue(stream);
}

} // namespace ck_tile::detail::fmha
