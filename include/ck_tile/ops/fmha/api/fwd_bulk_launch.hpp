// Launches the producer and consumer forward kernel.
#pragma once

#include "ck_tile/host/tile_source.hpp"
#include "ck_tile/ops/fmha/api/fwd_launch.hpp"
#include "ck_tile/ops/fmha/forward/producer_consumer.hpp"

namespace ck_tile::detail::fmha {

inline status accepts_bulk_fwd(const FmhaFwdArgs& args) {
    if (key_extents(args, 1).empty() || args.q.strides.row == 0 || args.k.strides.row == 0 ||
        args.v.strides.row == 0 ||
        (args.cache.paged() && (args.k.strides.batch == 0 || args.v.strides.batch == 0)))
        return {status_code::unsupported,
                "the copy engine needs keys, and rows and pages that lie apart"};
    if (whole_call(args, 0, 0, false).partial_rows > 0x7fffffff)
        return {status_code::unsupported, "splits times the rows of o must be under 2^31"};
    return {};
}

/// K or V, with its batches, slots or pages as the inner matrices. With `finds_pages`, the kernel
/// reads the table itself.
template <class Loader, class T>
status make_key_source(typename Loader::source& source, const FmhaInput& tensor, index_t columns,
                       const FmhaFwdArgs& args, [[maybe_unused]] bool finds_pages = false) {
    const matrix_batch<const T> by_head = matrices_of<T>(tensor, key_extents(args, columns));
    const matrix_batch<const T> pool{by_head.data,        by_head.rows,        by_head.columns,
                                     by_head.row_stride,  by_head.outer_count, by_head.outer_stride,
                                     by_head.inner_count, by_head.inner_stride};
    if constexpr (is_paged<typename Loader::source>)
        if (args.cache.paged() && !finds_pages)
            return make_tile_source<Loader>(
                source, paged_rows<const T>{pool, args.cache.page_table, args.shape.seqlen_k,
                                            args.cache.page_table_stride});
    return make_tile_source<Loader>(source, pool);
}

template <class Problem, class Kernel>
status launch_bulk_fwd_part(const FmhaFwdArgs& args, const FmhaFwdPart& part,
                            runtime::stream_t stream) {
    using Stages = typename Kernel::Stages;
    using T = typename Problem::element_type;
    using Output = typename Kernel::Output::Stored;
    const index_t d = args.shape.head_dim, d_v = args.shape.head_dim_v;
    typename Stages::Arguments arguments{
        .params = make_fwd_params<typename Problem::variant_type>(args, part)};
    CK_TILE_RETURN_IF_FAILED(make_tile_source<typename Stages::QueryLoader>(
        arguments.q, matrices_of<T>(args.q, query_extents(args, d))));
    const bool finds_pages = args.cache.page_size % part.tile_k == 0;
    CK_TILE_RETURN_IF_FAILED((
        make_key_source<typename Stages::KeyLoader, T>(arguments.k, args.k, d, args, finds_pages)));
    CK_TILE_RETURN_IF_FAILED((make_key_source<typename Stages::ValueLoader, T>(
        arguments.v, args.v, d_v, args, finds_pages)));
    if (args.output_type == data_type_of<Output>)
        CK_TILE_RETURN_IF_FAILED(make_tile_source<typename Kernel::Output::Epilogue::Storer>(
            arguments.o, matrices_of<Output>(args.o, query_extents(args, d_v))));

    // Most tiles cost the same behind a narrow window, and the cache needs to keep only its keys.
    grouped_order& order = arguments.params.order.tiles;
    const index_t window = args.mask.left + args.mask.right;
    const bool is_level = !part.is_listed && args.mask.left >= 0 && args.mask.right >= 0 &&
                          window <= args.shape.seqlen_k / 2;
    if (is_level)
        order = arguments.params.order.group(
            order.tiles_m, args.shape.group_size() / part.packed_heads * part.splits,
            min(window + 2 * part.tile_q, args.shape.seqlen_k), order.tiles_n);

    // Without a list, lengths in device memory or a variant's holes leave an item's cost unknown.
    index_t blocks = most_items(part, arguments.params.order);
    if (blocks == 0) return {};
    if (part.is_listed || (!args.queries.vary() && !args.keys.vary() &&
                           !has_regions<typename Problem::variant_type>)) {
        blocks = min(blocks, runtime::current_device().compute_units);
        order.group_rows += (order.tiles_m - order.group_rows) % 2;
    }
    arguments.work = {order, blocks, !is_level};
    return make_kernel<1>(Kernel{}, blocks, Kernel::kBlockSize, 0, arguments).enqueue(stream);
}

} // namespace ck_tile::detail::fmha
