// Ends a call whose lengths, slots, pages or lists lie in device memory, in either pass.
#pragma once

#include "ck_tile/host/launch.hpp"
#include "ck_tile/ops/fmha/api/arguments.hpp"
#include "ck_tile/ops/fmha/poison.hpp"

namespace ck_tile::detail::fmha {

inline PoisonedTensor poisoned(const FmhaOutput& tensor, PoisonedTensor::Form form, index_t columns,
                               data_type type) {
    return {tensor, form, columns, size_of(type),
            static_cast<std::uint8_t>(type == data_type::fp8_fnuz ? 0x80 : 0xff)};
}

template <target Target, class... Results>
status poison_unserved(const FmhaFwdArgs& args, runtime::stream_t stream,
                       const array<ragged_work, 4>& lists, const Results&... results) {
    const bool is_indirect =
        args.cache.paged() || args.cache.batch_index != nullptr || args.blocks.enabled();
    if (args.shape.batch == 0 || (!args.queries.vary() && !args.keys.vary() && !is_indirect))
        return {};
    using Kernel = FmhaPoisonKernel<Target>;
    FmhaPoisonParams params{args.shape, args.mask,    args.queries, args.keys,
                            args.cache, {results...}, lists};
    if (args.blocks.enabled()) params.blocks = *static_cast<const FmhaBlockTables*>(args.variant);
    const index_t threads =
        args.cache.paged() || args.blocks.enabled() ? Kernel::kBlockSize : get_warp_size<Target>();
    return make_kernel(Kernel{}, args.shape.batch, threads, 0, params).enqueue(stream);
}

template <target Target>
status poison_unserved_outputs(const FmhaFwdArgs& args, runtime::stream_t stream,
                               const array<ragged_work, 4>& lists = {}) {
    using enum PoisonedTensor::Form;
    const FmhaOutput lse{args.lse.data, {args.lse.batch_stride, args.lse.head_stride, 1}};
    return poison_unserved<Target>(
        args, stream, lists,
        poisoned(args.o, like_queries, args.shape.head_dim_v, args.output_type),
        poisoned(lse, like_queries, 1, data_type::fp32));
}

template <target Target>
status poison_unserved_gradients(const FmhaBwdArgs& args, runtime::stream_t stream,
                                 const array<ragged_work, 4>& lists) {
    using enum PoisonedTensor::Form;
    const FmhaShape& shape = args.forward.shape;
    const data_type type = args.forward.type;
    return poison_unserved<Target>(args.forward, stream, lists,
                                   poisoned(args.d_q, like_queries, shape.head_dim, type),
                                   poisoned(args.d_k, like_keys, shape.head_dim, type),
                                   poisoned(args.d_v, like_keys, shape.head_dim_v, type),
                                   poisoned(args.d_bias, like_scores, 0, type));
}

} // namespace ck_tile::detail::fmha
