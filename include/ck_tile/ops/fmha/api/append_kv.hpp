// The call that grows a KV cache.
#pragma once

#include "ck_tile/host/launch.hpp"
#include "ck_tile/ops/fmha/api/choose.hpp"
#include "ck_tile/ops/fmha/cache/append_kv.hpp"

namespace ck_tile {
namespace detail::fmha {

inline bool appends_in_vectors(FmhaAppendKvArgs& args) {
    const FmhaShape& shape = args.shape;
    const index_t d = shape.head_dim, d_v = appended_value_columns(args),
                  pairs = args.rotary.dim / 2;
    const auto fits_as = [&](data_type type, auto& tensor, extents size) {
        return size.empty() ||
               (tensor.strides.column == 1 && normalise_strides(tensor, size, type));
    };
    const auto fits = [&](auto&& tensor, extents size) { return fits_as(args.type, tensor, size); };
    const extents queries{shape.batch, shape.heads, args.q.data ? shape.seqlen_q : 0, d};
    const extents angles{1, 1, args.rotary.positions, pairs};
    return fits(args.new_k, {shape.batch, shape.heads_k, args.new_rows, d}) &&
           fits(args.new_v, {shape.batch, shape.heads_k, args.new_rows, d_v}) &&
           fits_as(key_type_of(args), args.k, key_extents(shape, {}, args.cache, d)) &&
           fits_as(key_type_of(args), args.v, key_extents(shape, {}, args.cache, d_v)) &&
           fits(args.q, queries) && fits(args.rotated_q, queries) &&
           fits(FmhaInput{args.rotary.cos, {.row = args.rotary.row_stride}}, angles) &&
           fits(FmhaInput{args.rotary.sin, {.row = args.rotary.row_stride}}, angles);
}

template <class Kernel>
status launch_append(const FmhaAppendKvArgs& args, runtime::stream_t stream) {
    const FmhaShape& shape = args.shape;
    const index_t value_rows = appended_value_columns(args) > 0 ? args.new_rows : 0;
    const append_parameters parameters{.keys = {args.new_k, args.k, shape.heads_k, args.new_rows,
                                                shape.head_dim, true, true, args.k_scales},
                                       .values = {args.new_v, args.v, shape.heads_k, value_rows,
                                                  shape.head_dim_v, true, true, args.v_scales},
                                       .queries = {args.q, args.rotated_q, shape.heads,
                                                   args.q.data ? shape.seqlen_q : 0, shape.head_dim,
                                                   false, args.queries_advance},
                                       .used = args.used,
                                       .capacity = shape.seqlen_k,
                                       .cache = args.cache,
                                       .rotary = args.rotary,
                                       .list = {args.cu_seqlens, args.total_rows},
                                       .quantises = key_type_of(args) != args.type};
    const index_t blocks = shape.batch * Kernel::blocks_per_sequence(parameters);
    if (blocks == 0) return {};
    return make_kernel(Kernel{}, blocks, Kernel::kBlockSize, 0, parameters).enqueue(stream);
}

template <class T>
status append_as(FmhaAppendKvArgs args, runtime::stream_t stream) {
    if (appends_in_vectors(args))
        return launch_append<append_kernel<T, 16 / sizeof(T)>>(args, stream);
    return launch_append<append_kernel<T, 1>>(args, stream);
}

} // namespace detail::fmha

/// Enqueues the append on `stream`. A template only so that its kernels are compiled when it is
/// used.
template <class Delay = void>
status fmha_append_kv(const FmhaAppendKvArgs& args, runtime::stream_t stream = nullptr) {
    CK_TILE_RETURN_IF_FAILED(fmha_validate(args));
    runtime::device_info device{};
    static_cast<void>(runtime::get_device_info(&device)); // The launch reports a missing device.
    CK_TILE_RETURN_IF_FAILED(detail::fmha::check_cache_format(args, device));
    const auto as = [&](auto element) {
        return detail::fmha::append_as<decltype(element)>(args, stream);
    };
    switch (args.type) {
    case data_type::fp32: return as(float{});
    case data_type::fp16: return as(half_t{});
    case data_type::bf16: return as(bf16_t{});
    default: return as(std::uint8_t{});
    }
}

} // namespace ck_tile
