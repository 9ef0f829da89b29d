// The rule that what an attention call writes shares no memory with its other arguments.
#pragma once

#include "ck_tile/host/overlap.hpp"
#include "ck_tile/host/status.hpp"
#include "ck_tile/ops/fmha/api/extents.hpp"

namespace ck_tile::detail::fmha {

struct named_region {
    const char* name;
    memory_region region;
};
using named_regions = std::initializer_list<named_region>;

template <class Tensor>
memory_region region_of(const Tensor& tensor, extents size, data_type type) {
    const FmhaStrides& strides = tensor.strides;
    return {tensor.data,
            size_of(type),
            {{size.batch, strides.batch},
             {size.heads, strides.head},
             {size.rows, strides.row},
             {size.columns, strides.column}}};
}

template <class Float>
memory_region region_of(const FmhaRowValues<Float>& values, extents size) {
    return region_of(FmhaInput{values.data, {values.batch_stride, values.head_stride, 1}}, size,
                     data_type::fp32);
}

inline memory_region region_of(const FmhaHeadValues& values, index_t batch, index_t heads) {
    return {values.data, 4, {{batch, values.batch_stride}, {heads, values.head_stride}}};
}

inline memory_region array_of(const void* data, long_index_t count, index_t element_bytes = 4) {
    return {data, element_bytes, {{count, 1}}};
}

/// The rows of the page table that are known to exist, or the `listed_rows` of a flat list.
inline memory_region page_table_of(const FmhaKvCache& cache, const FmhaShape& shape,
                                   index_t listed_rows) {
    if (!cache.paged()) return {};
    if (listed_rows > 0) return array_of(cache.page_table, listed_rows);
    const index_t rows = cache.page_table_rows > 0 ? cache.page_table_rows : shape.batch;
    const long_index_t pages = (shape.seqlen_k - 1LL + cache.page_size) / cache.page_size;
    return {cache.page_table, 4, {{rows, cache.page_table_stride}, {pages, 1}}};
}

/// Whether each element of one is the same element of the other.
inline bool coincide(const memory_region& a, const memory_region& b) {
    bool same = a.data == b.data && a.element_bytes == b.element_bytes;
    for (int i = 0; i < 4; ++i) {
        const auto &x = a.dimensions[i], &y = b.dimensions[i];
        same &= x.length == y.length && (x.length == 1 || x.stride == y.stride);
    }
    return same;
}

inline status check_apart(const named_region& output, const named_region* other,
                          const named_region* end) {
    if (output.region.data == nullptr) return {};
    // Most tensors of a call are absent, and those are not worth a function call.
    for (; other != end; ++other)
        CK_TILE_REQUIRE(!other->region.data || !share_memory(output.region, other->region),
                        "%s overlaps %s; what a call writes must have memory of its own",
                        output.name, other->name);
    return {};
}

/// The `outputs` against each other and against the `inputs`.
inline status check_apart(named_regions outputs, named_regions inputs) {
    for (const named_region& output : outputs) {
        CK_TILE_RETURN_IF_FAILED(check_apart(output, outputs.begin(), &output));
        CK_TILE_RETURN_IF_FAILED(check_apart(output, inputs.begin(), inputs.end()));
    }
    return {};
}

/// The `outputs` against all that both passes read, Q apart.
inline status check_apart(named_regions outputs, const FmhaFwdArgs& args) {
    const FmhaShape& shape = args.shape;
    const index_t batch = shape.batch;
    return check_apart(
        outputs,
        {{"k", region_of(args.k, key_extents(args, shape.head_dim), key_type_of(args))},
         {"v", region_of(args.v, key_extents(args, shape.head_dim_v), key_type_of(args))},
         {"scores.bias", region_of(args.scores.bias, score_extents(shape), bias_type_of(args))},
         {"scores.alibi_slopes", region_of(args.scores.alibi_slopes, batch, shape.heads)},
         {"scores.sinks", array_of(args.scores.sinks, shape.heads)},
         {"dropout.seed_pointer", array_of(args.dropout.seed_pointer, 1, 8)},
         {"dropout.offset_pointer", array_of(args.dropout.offset_pointer, 1, 8)},
         {"queries.cu_seqlens", array_of(args.queries.cu_seqlens, batch + 1LL)},
         {"queries.used", array_of(args.queries.used, batch)},
         {"keys.cu_seqlens", array_of(args.keys.cu_seqlens, batch + 1LL)},
         {"keys.used", array_of(args.keys.used, batch)},
         {"cache.batch_index", array_of(args.cache.batch_index, batch)},
         {"cache.page_table", page_table_of(args.cache, shape, args.keys.total_rows)},
         {"blocks.counts", region_of(FmhaInput{args.blocks.counts, args.blocks.count_strides},
                                     list_extents(args), data_type::int32)},
         {"blocks.indices", region_of(FmhaInput{args.blocks.indices, args.blocks.index_strides},
                                      index_extents(args), data_type::int32)},
         {"scales.q", region_of(args.scales.q, batch, shape.heads)},
         {"scales.k", region_of(args.scales.k, batch, shape.heads_k)},
         {"scales.v", region_of(args.scales.v, batch, shape.heads_k)},
         {"scales.o", region_of(args.scales.o, batch, shape.heads)}});
}

/// A call uses the first `workspace_bytes` of its workspace.
inline status check_overlaps(const FmhaFwdArgs& args, std::size_t workspace_bytes = 0) {
    const FmhaShape& shape = args.shape;
    const named_region q{"q", region_of(args.q, query_extents(args, shape.head_dim), args.type)};
    const named_region o{
        "o", region_of(args.o, query_extents(args, shape.head_dim_v), args.output_type)};
    const named_region lse{"lse", region_of(args.lse, query_extents(args, 1))};
    const named_region workspace{"workspace", array_of(args.workspace.data, workspace_bytes, 1)};
    CK_TILE_RETURN_IF_FAILED(check_apart({o, lse, workspace}, args));
    CK_TILE_RETURN_IF_FAILED(check_apart({lse, workspace}, {q}));
    // A row of O is written only by the block that has read that row of Q.
    memory_region in_place = o.region;
    if (shape.head_dim_v < shape.head_dim && !repeats_elements(q.region))
        in_place.dimensions[3].length = shape.head_dim;
    CK_TILE_REQUIRE(!share_memory(o.region, q.region) || coincide(in_place, q.region),
                    "o overlaps q; it may take q's place only with the same address, strides and "
                    "element size, and no more columns");
    return {};
}

inline status check_overlaps(const FmhaBwdArgs& args, std::size_t workspace_bytes = 0) {
    const FmhaFwdArgs& forward = args.forward;
    const FmhaShape& shape = forward.shape;
    const data_type type = forward.type;
    const extents like_q = query_extents(forward, shape.head_dim);
    const extents like_o = query_extents(forward, shape.head_dim_v);
    const named_region q{"forward.q", region_of(forward.q, like_q, type)};
    const named_region o{"forward.o", region_of(forward.o, like_o, type)};
    CK_TILE_REQUIRE(!share_memory(o.region, q.region),
                    "forward.o overlaps forward.q; the backward pass needs them both");
    const named_regions outputs{
        {"d_q", region_of(args.d_q, like_q, type)},
        {"d_k", region_of(args.d_k, key_extents(forward, shape.head_dim), type)},
        {"d_v", region_of(args.d_v, key_extents(forward, shape.head_dim_v), type)},
        {"d_bias", region_of(args.d_bias, score_extents(shape), type)},
        {"d_sinks", array_of(args.d_sinks, shape.heads)},
        {"workspace", array_of(args.workspace.data, workspace_bytes, 1)}};
    CK_TILE_RETURN_IF_FAILED(check_apart(outputs, forward));
    return check_apart(outputs, {q,
                                 o,
                                 {"forward.lse", region_of(forward.lse, query_extents(forward, 1))},
                                 {"d_o", region_of(args.d_o, like_o, type)},
                                 {"d_lse", region_of(args.d_lse, query_extents(forward, 1))}});
}

inline status check_overlaps(const FmhaAppendKvArgs& args) {
    const FmhaShape& shape = args.shape;
    const data_type type = args.type;
    const auto kept = [&](const FmhaOutput& tensor, index_t columns) {
        return region_of(tensor, key_extents(shape, {}, args.cache, columns), key_type_of(args));
    };
    const auto fresh = [&](const FmhaInput& tensor, index_t columns) {
        return region_of(tensor, {shape.batch, shape.heads_k, args.new_rows, columns}, type);
    };
    const auto angles = [&](const void* table) {
        return region_of(FmhaInput{table, {.row = args.rotary.row_stride}},
                         {1, 1, args.rotary.positions, args.rotary.dim / 2}, type);
    };
    const extents like_q{shape.batch, shape.heads, shape.seqlen_q, shape.head_dim};
    const named_region rotated_q{"rotated_q", region_of(args.rotated_q, like_q, type)};
    const memory_region q = region_of(args.q, like_q, type);
    const index_t d_v = appended_value_columns(args);
    return check_apart({{"k", kept(args.k, shape.head_dim)}, {"v", kept(args.v, d_v)}, rotated_q},
                       {{"new_k", fresh(args.new_k, shape.head_dim)},
                        {"new_v", fresh(args.new_v, d_v)},
                        {"q", coincide(q, rotated_q.region) ? memory_region{} : q},
                        {"used", array_of(args.used, shape.batch)},
                        {"cache.batch_index", array_of(args.cache.batch_index, shape.batch)},
                        {"cache.page_table", page_table_of(args.cache, shape, args.total_rows)},
                        {"cu_seqlens", array_of(args.cu_seqlens, shape.batch + 1LL)},
                        {"k_scales", region_of(args.k_scales, shape.batch, shape.heads_k)},
                        {"v_scales", region_of(args.v_scales, shape.batch, shape.heads_k)},
                        {"rotary.cos", angles(args.rotary.cos)},
                        {"rotary.sin", angles(args.rotary.sin)}});
}

} // namespace ck_tile::detail::fmha
