// Launches the forward kernel for wide rows that the copy engine feeds.
#pragma once

#include "ck_tile/ops/fmha/api/fwd_bulk_launch.hpp"
#include "ck_tile/ops/fmha/forward/wide_relay.hpp"

namespace ck_tile::detail::fmha {

template <class Problem, class Kernel>
status launch_wide_relay_part(const FmhaFwdArgs& args, const FmhaFwdPart& part,
                              runtime::stream_t stream) {
    using T = typename Problem::element_type;
    typename Kernel::Arguments arguments{
        .params = make_fwd_params<typename Problem::variant_type>(args, part)};
    CK_TILE_RETURN_IF_FAILED((make_key_source<typename Kernel::KeyLoader, T>(
        arguments.k, args.k, args.shape.head_dim, args)));
    if constexpr (!Problem::features.v_in_k)
        CK_TILE_RETURN_IF_FAILED((make_key_source<typename Kernel::ValueLoader, T>(
            arguments.v, args.v, args.shape.head_dim_v, args)));
    const index_t blocks = most_items(part, arguments.params.order) * Kernel::kClusterSize;
    if (blocks == 0) return {};
    return make_kernel(Kernel{}, blocks, Kernel::kBlockSize, 0, arguments).enqueue(stream);
}

} // namespace ck_tile::detail::fmha
