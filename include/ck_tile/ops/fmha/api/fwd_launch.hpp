// From the arguments of a forward call to those of its kernels, whatever their schedule.
#pragma once

#include "ck_tile/host/launch.hpp"
#include "ck_tile/ops/fmha/api/choose.hpp"
#include "ck_tile/ops/fmha/api/kernel_arguments.hpp"
#include "ck_tile/ops/fmha/api/poison_launch.hpp"
#include "ck_tile/ops/fmha/forward/combine.hpp"
#include "ck_tile/ops/fmha/forward/kernel.hpp"
#include "ck_tile/ops/fmha/forward/list_kernel.hpp"

namespace ck_tile::detail::fmha {

/// Of a call that one kernel takes whole.
inline std::size_t fwd_workspace_bytes(const FmhaFwdArgs& args,
                                       const runtime::device_info& /*device*/) {
    return workspace_end(args, whole_call(args, 0, 0, false));
}

inline ragged_work list_of(const FmhaFwdArgs& args, const FmhaFwdPart& part) {
    if (!part.is_listed) return {};
    return {reinterpret_cast<ragged_header*>(static_cast<char*>(args.workspace.data) + part.offset),
            args.shape.batch};
}

inline FmhaFwdPartials partials_of(const FmhaFwdArgs& args, const FmhaFwdPart& part) {
    if (part.partial_rows == 0) return {};
    auto* const denominators = reinterpret_cast<SoftmaxDenominator*>(
        static_cast<char*>(args.workspace.data) + part.offset + list_bytes(args, part));
    return {reinterpret_cast<float*>(denominators + integer_least_multiple(part.partial_rows, 2)),
            denominators};
}

inline FmhaFwdResults results_of(const FmhaFwdArgs& args) {
    const fmha_output type = args.output_type == args.type         ? fmha_output::input_type
                             : args.output_type == data_type::bf16 ? fmha_output::bf16
                                                                   : fmha_output::fp32;
    return {args.o, type, args.scales.o, args.lse};
}

inline FmhaFwdOrder order_of(const FmhaFwdArgs& args, const FmhaFwdPart& part) {
    const FmhaShape& shape = args.shape;
    runtime::device_info device{};
    static_cast<void>(runtime::get_device_info(&device)); // The launch reports a missing device.
    constexpr index_t cached_bytes = 24 << 20;
    const index_t packed = part.packed_heads;
    FmhaFwdOrder order{.packed_heads = packed,
                       .splits = part.splits,
                       .list = list_of(args, part),
                       .least_queries = part.least_queries,
                       .most_queries = part.most_queries,
                       .is_second = part.is_listed && part.offset > 0,
                       .cached_keys = cached_bytes / ((shape.head_dim + shape.head_dim_v) *
                                                      size_of(key_type_of(args))),
                       .chiplets = device.chiplets};
    if (part.is_listed) return order;
    const long_index_t rows = long_index_t{min(shape.seqlen_q, part.most_queries)} * packed;
    order.tiles = order.group(shape.batch * (shape.heads / packed) * part.splits,
                              shape.group_size() / packed * part.splits, shape.seqlen_k,
                              static_cast<index_t>(blocks_of(rows, part.tile_q)));
    return order;
}

/// Of an order that has tiles. It exists only if the sequences are alike.
inline FmhaFwdEvenOrder even_order_of(const FmhaFwdArgs& args, const FmhaFwdOrder& order) {
    const FmhaShape& shape = args.shape;
    if (order.list.exists() || order.splits > 1 || args.queries.vary() || args.keys.vary() ||
        args.cache.batch_index != nullptr || !args.cache.has_slot(shape.batch - 1) ||
        shape.seqlen_q < order.least_queries || shape.seqlen_q > order.most_queries)
        return {};
    return {order.tiles, shape};
}

/// The items that a part may have.
inline index_t most_items(const FmhaFwdPart& part, const FmhaFwdOrder& order) {
    return part.is_listed ? part.limits.most_items : order.size();
}

template <class Variant>
FmhaFwdParams<Variant> make_fwd_params(const FmhaFwdArgs& args, const FmhaFwdPart& part) {
    return {.shape = args.shape,
            .order = order_of(args, part),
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
            .partials = partials_of(args, part),
            .variant = variant_of<Variant>(args)};
}

/// Joins the splits of the keys, if there may be any. Parts without lists share their partial rows.
template <class Element>
status combine_splits(const FmhaFwdArgs& args, const FmhaFwdParts& parts, target arch,
                      runtime::stream_t stream) {
    const FmhaShape& shape = args.shape;
    FmhaCombineParams params{shape, args.queries, args.splits, {}, results_of(args)};
    const bool is_listed = parts.parts[0].is_listed;
    index_t sources = 0;
    long_index_t partial_rows = 0;
    for (index_t i = 0; i < (is_listed ? parts.count : 1); ++i) {
        const FmhaFwdPart& part = parts.parts[i];
        if (part.partial_rows == 0) continue;
        params.sources[sources++] = {list_of(args, part), partials_of(args, part)};
        partial_rows = max(partial_rows, part.partial_rows);
    }
    long_index_t blocks = long_index_t{shape.batch} * shape.heads * shape.seqlen_q;
    if (sources == 0 || blocks == 0) return {};
    // A decode's few rows end soonest with a thread for each column. A prefill's many are cheapest
    // with a warp for each.
    const bool is_prefill = shape.seqlen_q > 16;
    if (is_listed)
        blocks = min<long_index_t>(min(blocks, blocks_of(partial_rows, 2)),
                                   (is_prefill ? 32 : 16) / sources *
                                       runtime::current_device().compute_units);
    const index_t warp_size = traits_of(arch).warp_size;
    const index_t threads =
        is_prefill ? warp_size : integer_least_multiple(shape.head_dim_v, warp_size);
    return make_kernel<512, 1>(FmhaCombineKernel<Element>{},
                               dim3(static_cast<index_t>(blocks), sources), dim3(threads), 0,
                               params)
        .enqueue(stream);
}

/// An `FmhaFwdInstance::launch_parts`.
template <target Target, class Element>
status launch_fwd_parts(const FmhaFwdArgs& args, const FmhaFwdParts& parts,
                        runtime::stream_t stream) {
    const auto& [first, second] = parts.parts;
    const FmhaListParams params{args.shape,
                                args.mask,
                                args.queries,
                                args.keys,
                                args.cache,
                                {first, second},
                                {list_of(args, first), list_of(args, second)}};
    if (first.is_listed)
        CK_TILE_RETURN_IF_FAILED(make_kernel(FmhaListKernel<Target>{}, parts.count,
                                             ragged_threads(args.shape.batch), 0, params)
                                     .enqueue(stream));
    for (index_t i = 0; i < parts.count; ++i)
        CK_TILE_RETURN_IF_FAILED(parts.launches[i](args, parts.parts[i], stream));
    CK_TILE_RETURN_IF_FAILED(combine_splits<Element>(args, parts, Target, stream));
    return poison_unserved_outputs<Target>(args, stream, {params.lists[0], params.lists[1]});
}

/// An `FmhaFwdInstance::launch_part` for a kernel that gives each block one item.
template <class Variant, class Kernel, index_t BlocksPerComputeUnit>
status launch_fwd_part(const FmhaFwdArgs& args, const FmhaFwdPart& part, runtime::stream_t stream) {
    const auto params = make_fwd_params<Variant>(args, part);
    const index_t blocks = most_items(part, params.order);
    if (blocks == 0) return {};
    const auto launch = [&](const auto&... arguments) {
        return make_kernel<BlocksPerComputeUnit>(Kernel{}, blocks, Kernel::kBlockSize, 0,
                                                 arguments...)
            .enqueue(stream);
    };
    if constexpr (requires { requires Kernel::kTakesEvenOrder; })
        return launch(params, even_order_of(args, params.order));
    else
        return launch(params);
}

/// An `FmhaFwdInstance::launch` made of its `launch_part`.
template <target Target, class Element, auto LaunchPart, index_t TileQ, index_t TileK,
          bool PacksHeads, index_t PackingKeys>
status launch_fwd(const FmhaFwdArgs& args, runtime::stream_t stream) {
    return launch_fwd_parts<Target, Element>(
        args, {1, {whole_call(args, TileQ, TileK, PacksHeads, PackingKeys)}, {LaunchPart}}, stream);
}

} // namespace ck_tile::detail::fmha
