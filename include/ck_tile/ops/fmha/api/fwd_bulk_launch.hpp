// Launches the producer and consumer forward kernel.
#pragma once

#include "ck_tile/host/tile_source.hpp"
#include "ck_tile/ops/fmha/api/fwd_launch.hpp"
#include "ck_tile/ops/fmha/forward/producer_consumer.hpp"

namespace ck_tile::detail::fmha {

inline status accepts_bulk_fwd(const FmhaFwdArgs& args) {
    if (key_extents(args, 1).empty() || args.q.strides.row == 0 || args.k.strides.row == 0 ||
        args.v.strides.row == 0)
        return {status_code::unsupported, "the copy engine needs keys, and row strides above 0"};
    return {};
}

template <target Target, class Problem, FmhaFwdConfig Config>
status launch_bulk_fwd(const FmhaFwdArgs& args, runtime::stream_t stream) {
    using Kernel = FwdProducerConsumer<Target, Problem, Config>;
    using Feed = typename Kernel::Feed;
    using T = typename Problem::element_type;
    using Output = typename Feed::Output;
    const index_t d = args.shape.head_dim, d_v = args.shape.head_dim_v;
    typename Feed::Arguments arguments{
        .params = make_fwd_params<typename Problem::variant_type>(args, Config.tile_q, false)};
    CK_TILE_RETURN_IF_FAILED(make_tile_source<typename Feed::QueryLoader>(
        arguments.q, matrices_of<T>(args.q, query_extents(args, d))));
    CK_TILE_RETURN_IF_FAILED(make_tile_source<typename Feed::KeyLoader>(
        arguments.k, matrices_of<T>(args.k, key_extents(args, d))));
    CK_TILE_RETURN_IF_FAILED(make_tile_source<typename Feed::ValueLoader>(
        arguments.v, matrices_of<T>(args.v, key_extents(args, d_v))));
    if (args.output_type == data_type_of<Output>)
        CK_TILE_RETURN_IF_FAILED(make_tile_source<typename Feed::Epilogue::Storer>(
            arguments.o, matrices_of<Output>(args.o, query_extents(args, d_v))));

    // Lengths in device memory, or a variant's holes, leave the cost of an item unknown.
    FmhaFwdOrder& order = arguments.params.order;
    index_t blocks = order.size();
    if (!args.queries.vary() && !args.keys.vary() && !has_regions<typename Problem::variant_type>) {
        blocks = min(blocks, runtime::current_device().compute_units);
        order.section += (order.matrices - order.section) % 2;
    }
    if (blocks > 0) {
        arguments.tour = {order, blocks};
        CK_TILE_RETURN_IF_FAILED(
            make_kernel<1>(Kernel{}, blocks, Kernel::kBlockSize, 0, arguments).enqueue(stream));
    }
    return poison_unserved_outputs<Target>(args, stream);
}

} // namespace ck_tile::detail::fmha
