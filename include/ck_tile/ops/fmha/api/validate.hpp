// The rules that attention arguments obey, whichever kernel serves them.
#pragma once

#include "ck_tile/host/runtime.hpp"
#include "ck_tile/host/status.hpp"
#include "ck_tile/ops/fmha/api/overlaps.hpp"

namespace ck_tile {

namespace detail::fmha {

inline constexpr index_t most_head_dim = 512;
/// Of Q and K, where V is the first columns of K.
inline constexpr index_t most_shared_head_dim = 576;
inline constexpr index_t most_splits = 128;
/// Leaves room to add a window and a diagonal to a position in 32 bits.
inline constexpr index_t most_seqlen = 1 << 28;
/// Kernels reach a tile by a 64-bit offset, and its up to 256 rows by 32-bit ones.
inline constexpr long_index_t row_bytes_limit = 1 << 23;
/// Blocks are numbered in 32 bits, and the smallest has 16 rows.
inline constexpr long_index_t most_row_blocks = (1LL << 31) - 1;

inline bool is_multiple(const void* address, std::size_t bytes) {
    return reinterpret_cast<std::uintptr_t>(address) % bytes == 0;
}

inline status check_range(const char* name, long long value, long long least, long long most) {
    CK_TILE_REQUIRE(value >= least && value <= most, "%s is %lld; it must be between %lld and %lld",
                    name, value, least, most);
    return {};
}

/// `Tensor` is `FmhaInput` or `FmhaOutput`.
template <class Tensor>
status check_tensor(const char* name, const Tensor& tensor, extents size, data_type type,
                    bool may_be_column_major = false) {
    if (size.empty()) return {};
    const FmhaStrides& strides = tensor.strides;
    CK_TILE_REQUIRE(tensor.data != nullptr, "%s.data is null", name);
    CK_TILE_REQUIRE(is_multiple(tensor.data, size_of(type)),
                    "%s.data must be aligned to its %d-byte elements", name, size_of(type));
    CK_TILE_REQUIRE(strides.batch >= 0 && strides.head >= 0 && strides.row >= 0 &&
                        strides.column >= 0,
                    "%s.strides must not be negative", name);
    CK_TILE_REQUIRE(strides.column == 1 || (may_be_column_major && strides.row == 1),
                    "%s.strides.column is %lld; it must be 1%s", name,
                    static_cast<long long>(strides.column),
                    may_be_column_major ? ", or else strides.row must be" : "");
    const bool by_rows = strides.column == 1;
    const long_index_t pitch = by_rows ? strides.row : strides.column;
    const long_index_t limit = row_bytes_limit / size_of(type);
    CK_TILE_REQUIRE(pitch < limit, "%s.strides.%s is %lld; it must be under %lld elements (8 MiB)",
                    name, by_rows ? "row" : "column", static_cast<long long>(pitch),
                    static_cast<long long>(limit));
    if constexpr (std::is_same_v<Tensor, FmhaOutput>)
        CK_TILE_REQUIRE(!repeats_elements(region_of(tensor, size, type)),
                        "%s is written, so its strides must not make elements overlap", name);
    return {};
}

template <class Float>
status check_rows(const char* name, const FmhaRowValues<Float>& values, extents size) {
    using Tensor = std::conditional_t<std::is_const_v<Float>, FmhaInput, FmhaOutput>;
    return check_tensor(name, Tensor{values.data, {values.batch_stride, values.head_stride, 1}},
                        size, data_type::fp32);
}

inline status check_shape(const FmhaShape& shape) {
    constexpr index_t most = 0x7fffffff;
    CK_TILE_RETURN_IF_FAILED(check_range("shape.batch", shape.batch, 0, most));
    CK_TILE_RETURN_IF_FAILED(check_range("shape.heads", shape.heads, 1, most));
    CK_TILE_REQUIRE(shape.heads_k > 0 && shape.heads % shape.heads_k == 0,
                    "shape.heads_k is %d; it must divide shape.heads (%d)", shape.heads_k,
                    shape.heads);
    CK_TILE_RETURN_IF_FAILED(check_range("shape.seqlen_q", shape.seqlen_q, 0, most_seqlen));
    CK_TILE_RETURN_IF_FAILED(check_range("shape.seqlen_k", shape.seqlen_k, 0, most_seqlen));
    CK_TILE_RETURN_IF_FAILED(
        check_range("shape.head_dim", shape.head_dim, 1, most_shared_head_dim));
    return check_range("shape.head_dim_v", shape.head_dim_v, 1, most_head_dim);
}

inline status check_block_count(const FmhaShape& shape, const char* rows_name, long_index_t rows) {
    const long_index_t heads = long_index_t{shape.batch} * shape.heads;
    CK_TILE_REQUIRE(heads == 0 || (rows + 15) / 16 <= most_row_blocks / heads,
                    "shape.batch * shape.heads * %s / 16 must be under 2^31", rows_name);
    return {};
}

inline status check_lengths(const char* name, const FmhaLengths& lengths) {
    CK_TILE_REQUIRE(lengths.total_rows >= 0, "%s.total_rows must not be negative", name);
    CK_TILE_REQUIRE(lengths.total_rows == 0 || lengths.cu_seqlens != nullptr,
                    "%s.total_rows needs %s.cu_seqlens", name, name);
    CK_TILE_REQUIRE(lengths.appended >= 0 && lengths.appended <= most_seqlen,
                    "%s.appended must be between 0 and %d", name, most_seqlen);
    CK_TILE_REQUIRE(lengths.appended == 0 || lengths.used != nullptr, "%s.appended needs %s.used",
                    name, name);
    return {};
}

/// A cache that is reached through a flat list of rows, which `name` divides among the sequences.
inline status check_row_list(const char* name, const FmhaKvCache& cache) {
    CK_TILE_REQUIRE(cache.paged() && cache.page_size == 1,
                    "%s cannot describe a cache, unless cache.page_table lists its rows and "
                    "cache.page_size is 1",
                    name);
    CK_TILE_REQUIRE(cache.page_table_stride == 0 && cache.batch_index == nullptr,
                    "with %s, cache.page_table is a flat list: it has no cache.page_table_stride "
                    "or cache.batch_index",
                    name);
    return {};
}

inline status check_cache(const FmhaKvCache& cache, const FmhaShape& shape, bool is_list) {
    const bool indirect = cache.paged() || cache.batch_index != nullptr;
    CK_TILE_REQUIRE(
        indirect ? cache.entries > 0 : cache.entries == 0 || cache.entries >= shape.batch,
        "cache.entries is %d; it must be the number of slots or pages in K and V", cache.entries);
    CK_TILE_REQUIRE(cache.page_table_rows >= 0 &&
                        (cache.page_table_rows == 0 || (cache.paged() && cache.batch_index)),
                    "cache.page_table_rows is %d; it must not be negative, and needs "
                    "cache.page_table and cache.batch_index",
                    cache.page_table_rows);
    if (!cache.paged()) {
        CK_TILE_REQUIRE(cache.page_size == 0 && cache.page_table_stride == 0,
                        "cache.page_size and cache.page_table_stride need cache.page_table");
        return {};
    }
    CK_TILE_REQUIRE(cache.page_size > 0, "cache.page_size is %d; it must be positive",
                    cache.page_size);
    const long long pages = (long_index_t{shape.seqlen_k} + cache.page_size - 1) / cache.page_size;
    CK_TILE_REQUIRE(is_list || cache.page_table_stride >= pages,
                    "cache.page_table_stride is %lld, but shape.seqlen_k takes %lld pages",
                    static_cast<long long>(cache.page_table_stride), pages);
    return {};
}

inline status check_type(data_type type) {
    using enum data_type;
    CK_TILE_REQUIRE(type == fp32 || type == fp16 || type == bf16 || is_fp8(type),
                    "type is %s; attention takes fp32, fp16, bf16 and fp8 (e4m3)", name_of(type));
    return {};
}

template <class Args>
status check_cache_type(const Args& args) {
    const data_type stored = key_type_of(args);
    CK_TILE_REQUIRE(
        stored == args.type || (is_fp8(stored) && size_of(args.type) == 2),
        "cache_type is %s; it must be type (%s), or fp8 (e4m3) where that is fp16 or bf16",
        name_of(stored), name_of(args.type));
    return {};
}

/// The type of a family's fp8 caches: that of its instructions, and OCP if it has none.
inline data_type cache_type_of(target family) {
    return traits_of(family).fp8 == fp8_format::fnuz ? data_type::fp8_fnuz : data_type::fp8_ocp;
}

template <class Args>
status check_cache_format(const Args& args, const runtime::device_info& device) {
    if (key_type_of(args) == args.type || device.chip() == nullptr) return {};
    const data_type own = cache_type_of(device.chip()->family);
    if (key_type_of(args) == own) return {};
    return {status_code::unsupported, "cache_type is %s, but an fp8 cache on %s is %s",
            name_of(key_type_of(args)), device.arch, name_of(own)};
}

inline status check_types(const FmhaFwdArgs& args) {
    using enum data_type;
    const data_type in = args.type, out = args.output_type;
    CK_TILE_RETURN_IF_FAILED(check_type(in));
    CK_TILE_REQUIRE(out == in || (is_fp8(in) && (out == bf16 || out == fp32)),
                    "output_type is %s; it must be type (%s), or bf16 or fp32 where that is fp8",
                    name_of(out), name_of(in));
    const FmhaScales& scales = args.scales;
    CK_TILE_RETURN_IF_FAILED(check_cache_type(args));
    CK_TILE_REQUIRE(is_fp8(key_type_of(args)) || (!scales.k.data && !scales.v.data),
                    "scales are for fp8 tensors, but K and V are %s", name_of(in));
    CK_TILE_REQUIRE(is_fp8(in) || !scales.q.data, "scales.q is for fp8, but type is %s",
                    name_of(in));
    CK_TILE_REQUIRE(is_fp8(out) || !scales.o.data, "scales.o is for fp8, but output_type is %s",
                    name_of(out));
    return {};
}

inline status check_scores(const FmhaFwdArgs& args) {
    const auto is_usable = [](float x) { return x == 0 || (x >= 1e-30F && x <= 1e30F); };
    const FmhaScores& scores = args.scores;
    CK_TILE_REQUIRE(is_usable(__builtin_fabsf(scores.scale)),
                    "scores.scale is %g; its size must be from 1e-30 to 1e30, or 0 for the default",
                    scores.scale);
    CK_TILE_REQUIRE(is_usable(scores.soft_cap),
                    "scores.soft_cap is %g; it must be from 1e-30 to 1e30, or 0 for none",
                    scores.soft_cap);
    CK_TILE_REQUIRE(args.mask.left >= -1 && args.mask.right >= -1,
                    "mask.left and mask.right are %d and %d; each must be -1 (open) or more",
                    args.mask.left, args.mask.right);
    CK_TILE_REQUIRE(args.dropout.probability >= 0 && args.dropout.probability < 1,
                    "dropout.probability is %g; it must be at least 0 and under 1",
                    args.dropout.probability);
    if (scores.bias.data == nullptr) return {};
    return check_tensor("scores.bias", scores.bias, score_extents(args.shape), bias_type_of(args));
}

inline status check_blocks(const FmhaFwdArgs& args) {
    const FmhaBlockLists& lists = args.blocks;
    if (!lists.enabled()) {
        CK_TILE_REQUIRE(lists.indices == nullptr, "blocks.indices needs blocks.counts");
        return {};
    }
    const auto is_usable = [](index_t length) {
        return length > 0 && length <= most_seqlen && length % FmhaBlockLists::granule == 0;
    };
    CK_TILE_REQUIRE(is_usable(lists.block_q) && is_usable(lists.block_k),
                    "blocks.block_q and blocks.block_k are %d and %d; each must be a multiple of "
                    "16, from 16 to 2^28",
                    lists.block_q, lists.block_k);
    CK_TILE_RETURN_IF_FAILED(check_range("blocks.capacity", lists.capacity, 0, most_seqlen));
    CK_TILE_REQUIRE(args.variant == nullptr && !args.cache.paged(),
                    "blocks cannot be combined with variant or cache.page_table");
    const extents size = list_extents(args);
    // The words of the tables are numbered in 32 bits, and each has 32 cells.
    const auto cells = [](index_t length, index_t block) {
        return static_cast<double>(length) / FmhaBlockLists::cell_of(block) + 32;
    };
    CK_TILE_REQUIRE(static_cast<double>(size.batch * size.heads) *
                            cells(args.shape.seqlen_q, lists.block_q) *
                            cells(args.shape.seqlen_k, lists.block_k) <
                        0x1p33,
                    "blocks has too many; all its heads together may choose among about 2^33");
    CK_TILE_RETURN_IF_FAILED(check_tensor(
        "blocks.counts", FmhaInput{lists.counts, lists.count_strides}, size, data_type::int32));
    return check_tensor("blocks.indices", FmhaInput{lists.indices, lists.index_strides},
                        index_extents(args), data_type::int32);
}

inline status check_arguments(const FmhaFwdArgs& args) {
    const FmhaShape& shape = args.shape;
    CK_TILE_RETURN_IF_FAILED(check_types(args));
    CK_TILE_RETURN_IF_FAILED(check_shape(shape));
    CK_TILE_RETURN_IF_FAILED(check_range("splits", args.splits, 0, most_splits));
    CK_TILE_RETURN_IF_FAILED(check_block_count(
        shape, args.splits > 1 ? "splits * shape.seqlen_q" : "shape.seqlen_q",
        args.splits > 1 ? (shape.seqlen_q + 15LL) * args.splits : shape.seqlen_q));
    CK_TILE_RETURN_IF_FAILED(check_lengths("queries", args.queries));
    CK_TILE_RETURN_IF_FAILED(check_lengths("keys", args.keys));
    // An unset row count would quietly cut every sequence to nothing.
    CK_TILE_REQUIRE(!args.queries.cu_seqlens || args.queries.total_rows > 0 || !args.q.data ||
                        shape.seqlen_q == 0,
                    "queries.cu_seqlens needs queries.total_rows");
    CK_TILE_REQUIRE(!args.keys.cu_seqlens || args.keys.total_rows > 0 || !args.k.data ||
                        shape.seqlen_k == 0,
                    "keys.cu_seqlens needs keys.total_rows");
    const bool is_list = args.keys.cu_seqlens != nullptr && args.cache.entries != 0;
    if (is_list) CK_TILE_RETURN_IF_FAILED(check_row_list("keys.cu_seqlens", args.cache));
    CK_TILE_RETURN_IF_FAILED(check_cache(args.cache, shape, is_list));
    CK_TILE_RETURN_IF_FAILED(check_scores(args));
    CK_TILE_RETURN_IF_FAILED(check_blocks(args));

    const index_t d = shape.head_dim, d_v = shape.head_dim_v;
    CK_TILE_REQUIRE(d <= most_head_dim || v_is_in_k(args),
                    "shape.head_dim is %d; above %d, v must be the first columns of k, with its "
                    "address and strides",
                    d, most_head_dim);
    CK_TILE_RETURN_IF_FAILED(check_tensor("q", args.q, query_extents(args, d), args.type));
    CK_TILE_RETURN_IF_FAILED(check_tensor("k", args.k, key_extents(args, d), key_type_of(args)));
    CK_TILE_RETURN_IF_FAILED(
        check_tensor("v", args.v, key_extents(args, d_v), key_type_of(args), true));
    CK_TILE_RETURN_IF_FAILED(check_tensor("o", args.o, query_extents(args, d_v), args.output_type));
    if (args.lse.data != nullptr)
        CK_TILE_RETURN_IF_FAILED(check_rows("lse", args.lse, query_extents(args, 1)));
    return {};
}

inline status check_arguments(const FmhaBwdArgs& args) {
    const FmhaFwdArgs& forward = args.forward;
    if (const status outcome = check_arguments(forward); !outcome.ok())
        return {outcome.code(), "in forward: %s", outcome.message()};
    const data_type type = forward.type;
    CK_TILE_REQUIRE(!is_fp8(type),
                    "forward.type is %s; the backward pass takes fp32, fp16 and bf16",
                    name_of(type));
    CK_TILE_REQUIRE(!forward.cache.paged() && forward.cache.batch_index == nullptr,
                    "forward.cache is set, but there is no backward pass through a cache");
    CK_TILE_REQUIRE(key_type_of(forward) == type,
                    "forward.cache_type is fp8, but there is no backward pass through a cache");
    CK_TILE_RETURN_IF_FAILED(
        check_range("forward.shape.head_dim", forward.shape.head_dim, 1, most_head_dim));
    CK_TILE_REQUIRE(forward.v.strides.column == 1,
                    "forward.v.strides.column must be 1 in the backward pass");
    CK_TILE_RETURN_IF_FAILED(
        check_block_count(forward.shape, "shape.seqlen_k", forward.shape.seqlen_k));

    const index_t d = forward.shape.head_dim, d_v = forward.shape.head_dim_v;
    const extents rows = query_extents(forward, 1);
    CK_TILE_RETURN_IF_FAILED(check_rows("forward.lse", forward.lse, rows));
    CK_TILE_RETURN_IF_FAILED(check_tensor("d_o", args.d_o, query_extents(forward, d_v), type));
    CK_TILE_RETURN_IF_FAILED(check_tensor("d_q", args.d_q, query_extents(forward, d), type));
    CK_TILE_RETURN_IF_FAILED(check_tensor("d_k", args.d_k, key_extents(forward, d), type));
    CK_TILE_RETURN_IF_FAILED(check_tensor("d_v", args.d_v, key_extents(forward, d_v), type));
    if (args.d_lse.data != nullptr) CK_TILE_RETURN_IF_FAILED(check_rows("d_lse", args.d_lse, rows));
    CK_TILE_REQUIRE(!args.d_sinks || forward.scores.sinks, "d_sinks needs forward.scores.sinks");
    if (args.d_bias.data != nullptr) {
        CK_TILE_REQUIRE(forward.scores.bias.data != nullptr, "d_bias needs forward.scores.bias");
        CK_TILE_RETURN_IF_FAILED(
            check_tensor("d_bias", args.d_bias, score_extents(forward.shape), type));
    }
    return {};
}

inline status check_arguments(const FmhaAppendKvArgs& args) {
    const FmhaShape& shape = args.shape;
    const data_type type = args.type;
    CK_TILE_RETURN_IF_FAILED(check_type(type));
    CK_TILE_RETURN_IF_FAILED(check_shape(shape));
    CK_TILE_RETURN_IF_FAILED(check_range("new_rows", args.new_rows, 0, shape.seqlen_k));
    const long_index_t rows = shape.heads * (shape.seqlen_q + 2LL * args.new_rows) + 48;
    CK_TILE_REQUIRE(rows <= most_row_blocks && shape.batch * (rows / 16) <= most_row_blocks,
                    "shape.heads * (shape.seqlen_q + 2 * new_rows) must be under 2^31, and so must "
                    "shape.batch / 16 times that");
    CK_TILE_RETURN_IF_FAILED(check_cache_type(args));
    CK_TILE_REQUIRE(key_type_of(args) != type || (!args.k_scales.data && !args.v_scales.data),
                    "k_scales and v_scales are for an fp8 cache_type beside a 16-bit type");
    const bool is_list = args.cu_seqlens != nullptr;
    CK_TILE_REQUIRE(is_list ? args.total_rows > 0 : args.total_rows == 0,
                    "total_rows is %d; it must be positive with cu_seqlens, and otherwise 0",
                    args.total_rows);
    if (is_list) CK_TILE_RETURN_IF_FAILED(check_row_list("cu_seqlens", args.cache));
    CK_TILE_RETURN_IF_FAILED(check_cache(args.cache, shape, is_list));
    CK_TILE_REQUIRE(args.used != nullptr || shape.batch == 0, "used is null");

    const index_t d = shape.head_dim, d_v = appended_value_columns(args);
    CK_TILE_REQUIRE(d_v > 0 || args.new_v.data == nullptr,
                    "new_v must be null where v is the first columns of k, which new_k fills");
    const auto fresh = [&](index_t width) {
        return extents{shape.batch, shape.heads_k, args.new_rows, width};
    };
    const auto kept = [&](index_t width) { return key_extents(shape, {}, args.cache, width); };
    CK_TILE_RETURN_IF_FAILED(check_tensor("new_k", args.new_k, fresh(d), type));
    CK_TILE_RETURN_IF_FAILED(check_tensor("new_v", args.new_v, fresh(d_v), type, true));
    CK_TILE_RETURN_IF_FAILED(check_tensor("k", args.k, kept(d), key_type_of(args)));
    CK_TILE_RETURN_IF_FAILED(check_tensor("v", args.v, kept(d_v), key_type_of(args), true));

    const FmhaRotary& rotary = args.rotary;
    CK_TILE_REQUIRE(rotary.dim >= 0 && rotary.dim <= d && rotary.dim % 2 == 0,
                    "rotary.dim is %d; it must be even and at most shape.head_dim (%d)", rotary.dim,
                    d);
    const bool has_queries = args.q.data != nullptr || args.rotated_q.data != nullptr;
    if (rotary.dim == 0) {
        CK_TILE_REQUIRE(!has_queries && !rotary.cos && !rotary.sin,
                        "q, rotated_q, rotary.cos and rotary.sin need rotary.dim");
        return {};
    }
    CK_TILE_REQUIRE(!is_fp8(type), "rotary.dim must be 0 for fp8: rotate before quantising");
    CK_TILE_REQUIRE(rotary.positions >= shape.seqlen_k,
                    "rotary.positions is %d; it must cover the capacity, shape.seqlen_k (%d)",
                    rotary.positions, shape.seqlen_k);
    const extents table{1, 1, rotary.positions, rotary.dim / 2};
    const FmhaStrides strides{.row = rotary.row_stride};
    CK_TILE_REQUIRE(rotary.row_stride >= rotary.dim / 2,
                    "rotary.row_stride must be at least rotary.dim / 2");
    CK_TILE_RETURN_IF_FAILED(
        check_tensor("rotary.cos", FmhaInput{rotary.cos, strides}, table, type));
    CK_TILE_RETURN_IF_FAILED(
        check_tensor("rotary.sin", FmhaInput{rotary.sin, strides}, table, type));
    if (has_queries) {
        const extents queries{shape.batch, shape.heads, shape.seqlen_q, d};
        CK_TILE_RETURN_IF_FAILED(check_tensor("q", args.q, queries, type));
        CK_TILE_RETURN_IF_FAILED(check_tensor("rotated_q", args.rotated_q, queries, type));
    }
    return {};
}

} // namespace detail::fmha

/// Checks what can be checked without a device. Each call does so itself.
inline status fmha_validate(const FmhaFwdArgs& args) {
    CK_TILE_RETURN_IF_FAILED(detail::fmha::check_arguments(args));
    return detail::fmha::check_overlaps(args);
}
inline status fmha_validate(const FmhaBwdArgs& args) {
    CK_TILE_RETURN_IF_FAILED(detail::fmha::check_arguments(args));
    return detail::fmha::check_overlaps(args);
}
inline status fmha_validate(const FmhaAppendKvArgs& args) {
    CK_TILE_RETURN_IF_FAILED(detail::fmha::check_arguments(args));
    return detail::fmha::check_overlaps(args);
}

} // namespace ck_tile
