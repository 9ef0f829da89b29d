// The lengths of each tensor of an attention call, as it lies in memory.
#pragma once

#include "ck_tile/core/container/number.hpp"
#include "ck_tile/ops/fmha/api/arguments.hpp"

namespace ck_tile::detail::fmha {

struct extents {
    long_index_t batch, heads, rows, columns;

    bool empty() const { return batch == 0 || heads == 0 || rows == 0 || columns == 0; }
};

inline extents extents_of(const FmhaLengths& lengths, index_t batch, index_t heads, index_t longest,
                          index_t columns) {
    if (lengths.cu_seqlens != nullptr)
        return {batch > 0 ? 1 : 0, heads, lengths.total_rows, columns};
    return {batch, heads, longest, columns};
}

inline extents query_extents(const FmhaFwdArgs& args, index_t columns) {
    const FmhaShape& shape = args.shape;
    return extents_of(args.queries, shape.batch, shape.heads, shape.seqlen_q, columns);
}

inline extents key_extents(const FmhaShape& shape, const FmhaLengths& keys,
                           const FmhaKvCache& cache, index_t columns) {
    if (cache.paged()) return {cache.entries, shape.heads_k, cache.page_size, columns};
    return extents_of(keys, cache.entries > 0 ? cache.entries : shape.batch, shape.heads_k,
                      shape.seqlen_k, columns);
}

inline extents key_extents(const FmhaFwdArgs& args, index_t columns) {
    return key_extents(args.shape, args.keys, args.cache, columns);
}

/// Whether V is the first columns of K, whose extents are `size`. The stride of a dimension of
/// length 1 does not matter.
template <class Args>
bool v_is_in_k(const Args& args, extents size) {
    const FmhaStrides &k = args.k.strides, &v = args.v.strides;
    return args.v.data == args.k.data && args.shape.head_dim_v <= size.columns &&
           (v.batch == k.batch || size.batch <= 1) && (v.head == k.head || size.heads <= 1) &&
           (v.row == k.row || size.rows <= 1) && v.column == k.column;
}

inline bool v_is_in_k(const FmhaFwdArgs& args) {
    const extents size = key_extents(args, args.shape.head_dim);
    return size.empty() || v_is_in_k(args, size);
}

/// The columns of V that an append writes: none if they are K's.
inline index_t appended_value_columns(const FmhaAppendKvArgs& args) {
    const extents size = key_extents(args.shape, {}, args.cache, args.shape.head_dim);
    return !size.empty() && v_is_in_k(args, size) ? 0 : args.shape.head_dim_v;
}

inline extents score_extents(const FmhaShape& shape) {
    return {shape.batch, shape.heads, shape.seqlen_q, shape.seqlen_k};
}

/// The lists of blocks that differ: one for each block of queries.
inline extents list_extents(const FmhaFwdArgs& args) {
    const FmhaBlockLists& lists = args.blocks;
    if (!lists.enabled()) return {};
    const FmhaStrides &counts = lists.count_strides, &indices = lists.index_strides;
    const FmhaShape& shape = args.shape;
    return {counts.batch != 0 || indices.batch != 0 ? shape.batch : min(shape.batch, 1),
            counts.head != 0 || indices.head != 0 ? shape.heads : 1,
            (shape.seqlen_q - 1LL + lists.block_q) / lists.block_q, 1};
}
inline extents index_extents(const FmhaFwdArgs& args) {
    extents size = list_extents(args);
    size.columns = args.blocks.capacity;
    return size;
}

inline bool is_fp8(data_type type) {
    return type == data_type::fp8_fnuz || type == data_type::fp8_ocp;
}

/// The type of K and V.
template <class Args>
data_type key_type_of(const Args& args) {
    return args.cache_type.value_or(args.type);
}

inline data_type bias_type_of(const FmhaFwdArgs& args) {
    return is_fp8(args.type) ? data_type::fp32 : args.type;
}

} // namespace ck_tile::detail::fmha
