// The operators of _attention.py. Their tensors are [batch, rows, heads, columns], or [rows, heads,
// columns] where sequences lie end to end.
#include "attention_kernels.hpp"
#include "call.hpp"
#include "ck_tile/ops/fmha/api/calls.hpp"
#include "fmha/append_kv.hpp"
#include "prebuilt.hpp"

#include <algorithm>

namespace ck_tile::python {
namespace {

using prebuilt::instances;

FmhaStrides strides_of(const Tensor& x) { return {x.strides[-4], x.strides[-2], x.strides[-3]}; }
FmhaInput input_of(const Tensor& x) { return {x.data, strides_of(x)}; }
FmhaOutput output_of(const Tensor& x) { return {x.data, strides_of(x)}; }

/// Of a tensor like the LSE: [batch, heads, rows] or [heads, rows].
template <class Float>
FmhaRowValues<Float> values_of(const Tensor& x) {
    return {x.as<Float>(), x.strides[-3], x.strides[-2]};
}

Dimensions lse_shape(const Tensor& q) {
    if (q.rank() == 3) return {q.shape[1], q.shape[0]};
    return {q.shape[0], q.shape[2], q.shape[1]};
}

const std::int32_t* integers(Call& call, Name field, long_index_t count) {
    if (!call.has(field)) return nullptr;
    return call.input(field, {count}, torch("int32"_name)).as<std::int32_t>();
}

/// Views a tensor that is [batch, heads, rows, columns], if `heads_first`, as all others are here.
Tensor by_rows(Tensor x, bool heads_first) {
    if (!heads_first) return x;
    x.require_rank(4, "[batch, heads, rows, columns]");
    std::swap(x.shape.values[1], x.shape.values[2]);
    std::swap(x.strides.values[1], x.strides.values[2]);
    return x;
}

/// A tensor like Q. It is copied if that spares it the slow unaligned kernel, or a refusal.
Tensor streamed(Call& call, Name field, bool heads_first = false) {
    Tensor x = call.input(field);
    if (x.data != nullptr) {
        const long_index_t bytes = size_of(x.type());
        auto offsets = reinterpret_cast<std::uintptr_t>(x.data);
        for (int i = 0; i < x.rank() - 1; ++i)
            if (x.shape[i] > 1) offsets |= x.strides[i] * bytes;
        const bool can_align = offsets % 16 != 0 && x.shape[-1] * bytes % 16 == 0;
        if (can_align || x.strides[heads_first ? -2 : -3] * bytes >= 1 << 23) x = call.copy(x);
    }
    return by_rows(std::move(x), heads_first);
}

/// Reads the arguments that all the operators share. K has `entries` along its first dimension,
/// or one for each sequence if that is negative. A cache may be fp8 beside a 16-bit Q.
FmhaFwdArgs describe(Call& call, const Tensor& q, const Tensor& k, const Tensor& v,
                     const Tensor& out, const Tensor& lse, long_index_t entries,
                     bool is_cache = false) {
    const Tensor starts = call.input("cu_seqlens_q"_name);
    q.require_rank(starts ? 3 : 4,
                   starts ? "[rows, heads, columns]" : "[batch, rows, heads, columns]");
    const index_t batch = starts ? std::max(starts.size(0), 1) - 1 : q.size(0), heads = q.size(-2);
    starts.require({batch + 1}, torch("int32"_name));
    const Dimensions keys = k.shape.with(0, entries < 0 ? batch : entries);
    const data_type type = q.type();
    const bool is_quantised = is_cache && size_of(type) == 2 && size_of(k.type()) == 1;
    k.require(keys.with(-1, q.shape[-1]), is_quantised ? k.dtype : q.dtype);
    v.require(keys.with(-1, v.shape[-1]), k.dtype);
    out.require(q.shape.with(-1, v.shape[-1]),
                size_of(type) == 1 ? torch("bfloat16"_name) : q.dtype);
    const nb::object fp32 = torch("float32"_name);
    lse.require(lse_shape(q), fp32);

    const Tensor slopes = call.tensor("alibi_slopes"_name);
    slopes.require(slopes.rank() == 2 ? Dimensions{batch, heads} : Dimensions{heads}, fp32);
    const auto side = [&](Name field) {
        return static_cast<index_t>(
            std::clamp<long_index_t>(call.value<long_index_t>(field), -1, 0x7fffffff));
    };
    return {.type = type,
            .output_type = out.type(),
            .cache_type = k.type(),
            .shape = {batch, heads, k.size(-2),
                      starts ? call.value<index_t>("max_seqlen_q"_name) : q.size(1), k.size(-3),
                      q.size(-1), v.size(-1)},
            .q = input_of(q),
            .k = input_of(k),
            .v = input_of(v),
            .o = output_of(out),
            .lse = values_of<float>(lse),
            .mask = {side("left"_name), side("right"_name)},
            .scores = {.scale = call.value<float>("scale"_name),
                       .soft_cap = call.value<float>("softcap"_name),
                       .alibi_slopes = {slopes.as<float>(), slopes.strides[-2], slopes.strides[-1]},
                       .sinks = call.input("sinks"_name, {heads}, fp32).as<float>()},
            .queries = {starts.as<std::int32_t>(), starts ? q.size(0) : 0},
            .deterministic = call.value<bool>("deterministic"_name)};
}

FmhaDropout read_dropout(Call& call) {
    if (!call.has("dropout_state"_name)) return {};
    const Tensor state = call.input("dropout_state"_name, {2}, torch("int64"_name));
    return {.probability = call.value<float>("dropout_p"_name),
            .seed_pointer = state.as<std::uint64_t>(),
            .offset_pointer = state.as<std::uint64_t>() + 1};
}

// ---- Keys that start past their tensor's first row

/// How many rows apart the sequences of a tensor are, or -1 if they are not whole rows apart.
long_index_t rows_apart(const Tensor& x) {
    const long_index_t rows = x.shape[1], stride = x.strides[1];
    if (x.data == nullptr || x.shape[0] == 1 || rows == 1) return rows;
    const bool is_whole = stride > 0 && x.strides[0] % stride == 0 && x.strides[0] >= rows * stride;
    return is_whole ? x.strides[0] / stride : -1;
}

/// Lets the rows of a tensor run on through its batches. The stride of a single row is arbitrary.
template <class View>
void join_sequences(View& view, index_t batch, index_t rows) {
    if (rows == 1 && batch > 1) view.strides.row = view.strides.batch;
}

/// Starts each sequence's keys at its entry of `starts`. The batches of K and V become one run of
/// rows, in which the sequences lie end to end with gaps, so the usual kernels serve the call.
void skip_keys(Call& call, FmhaFwdArgs& args, const Tensor& k, const std::int32_t* starts) {
    const index_t entries = k.size(0), rows = k.size(1);
    const long long total_rows = entries > 0 ? (entries - 1) * rows_apart(k) + rows : 0;
    if (total_rows > 0x7fffffff)
        raise(PyExc_ValueError, "%s spans %lld rows; with left padding it must span under 2^31",
              k.name, total_rows);
    KeyRanges ranges{.shape = args.shape,
                     .first = starts,
                     .ends = args.keys,
                     .slots = {entries, args.cache.batch_index},
                     .rows_apart = static_cast<index_t>(rows_apart(k)),
                     .total_rows = static_cast<index_t>(total_rows)};
    ranges.results = static_cast<std::int32_t*>(call.workspace(ranges.result_bytes()).data);
    check(locate_keys(ranges, call.stream()));
    join_sequences(args.k, entries, rows);
    join_sequences(args.v, entries, rows);
    args.keys = ranges.keys();
    args.cache = {};
    if (!ranges.has_spacers()) return;
    join_sequences(args.q, args.shape.batch, args.shape.seqlen_q);
    join_sequences(args.o, args.shape.batch, args.shape.seqlen_q);
    args.queries = ranges.queries();
    args.shape.batch = ranges.sequences();
}

// ---- Training and prefill

FmhaBlockLists read_block_lists(Call& call, const FmhaShape& shape) {
    if (!call.has("kv_num_blocks"_name) && !call.has("kv_indices"_name)) return {};
    const Tensor counts = call.input("kv_num_blocks"_name), indices = call.input("kv_indices"_name);
    const auto block_q = call.value<index_t>("block_q"_name);
    if (!counts || !indices || block_q <= 0)
        raise(PyExc_ValueError, "kv_num_blocks goes with kv_indices and a positive block_q");
    const long_index_t lists = (shape.seqlen_q - 1LL + block_q) / block_q;
    const auto size = [](const Tensor& x, int i, index_t full) {
        return x.shape[i] == 1 ? 1 : full;
    };
    const auto strides = [](const Tensor& x) {
        const auto stride = [&](int i) { return x.shape[i] == 1 ? 0 : x.strides[i]; };
        return FmhaStrides{stride(0), stride(1), stride(2)};
    };
    const nb::object int32 = torch("int32"_name);
    counts.require({size(counts, 0, shape.batch), size(counts, 1, shape.heads), lists}, int32);
    indices.require(
        {size(indices, 0, shape.batch), size(indices, 1, shape.heads), lists, indices.shape[-1]},
        int32);
    if (counts.data == nullptr) return {}; // There are no queries.
    return {counts.as<std::int32_t>(),
            strides(counts),
            indices.as<std::int32_t>(),
            strides(indices),
            indices.size(3),
            block_q,
            call.value<index_t>("block_k"_name)};
}

/// `will_differentiate` asks for keys that lie as their gradients will.
FmhaFwdArgs describe_attention(Call& call, const Tensor& q, const Tensor& out, const Tensor& lse,
                               bool heads_first, bool will_differentiate) {
    Tensor k = streamed(call, "k"_name, heads_first), v = streamed(call, "v"_name, heads_first);
    const Tensor starts = call.input("cu_seqlens_k"_name), first = call.input("key_starts"_name);
    k.require_rank(starts ? 3 : 4,
                   starts ? "[rows, heads, columns]" : "[batch, rows, heads, columns]");
    if (first) {
        if (starts || heads_first)
            raise(PyExc_ValueError,
                  "key_starts cannot be combined with cu_seqlens_k or heads_first");
        const bool agree = rows_apart(k) >= 0 && rows_apart(k) == rows_apart(v);
        const bool stay = agree && !will_differentiate;
        if (!stay && rows_apart(k) != k.shape[1]) k = call.copy(k);
        if (!stay && rows_apart(v) != v.shape[1]) v = call.copy(v);
    }
    FmhaFwdArgs args = describe(call, q, k, v, out, lse, starts ? k.shape[0] : -1);
    FmhaShape& shape = args.shape;
    starts.require({shape.batch + 1}, torch("int32"_name));
    if (starts) {
        shape.seqlen_k = call.value<index_t>("max_seqlen_k"_name);
        args.keys = {starts.as<std::int32_t>(), k.size(0)};
    }
    args.queries.used = integers(call, "query_ends"_name, shape.batch);
    args.keys.used = integers(call, "key_ends"_name, shape.batch);
    if (call.value<bool>("top_left"_name)) args.mask.corner = fmha_corner::top_left;
    args.dropout = read_dropout(call);
    args.blocks = read_block_lists(call, shape);

    if (const Tensor bias = call.input("bias"_name)) {
        const auto size = [&](int i, index_t full) { return bias.shape[i] == 1 ? 1 : full; };
        const auto stride = [&](int i) { return bias.shape[i] == 1 ? 0 : bias.strides[i]; };
        bias.require(
            {size(0, shape.batch), size(1, shape.heads), size(2, shape.seqlen_q), shape.seqlen_k},
            size_of(args.type) == 1 ? torch("float32"_name) : q.dtype);
        args.scores.bias = {bias.data, {stride(0), stride(1), stride(2)}};
    }
    first.require({shape.batch}, torch("int32"_name));
    if (first.data != nullptr) skip_keys(call, args, k, first.as<std::int32_t>());
    return args;
}

/// Chooses the kernels and gives them their workspace. After this the call will not be refused.
FmhaFwdPlan prepare(Call& call, const FmhaFwdArgs& args) {
    FmhaFwdPlan plan = fmha_fwd_plan(args, instances<FmhaFwdInstance>());
    check(plan.outcome);
    plan.args.workspace = call.workspace(plan.workspace_bytes);
    return plan;
}

void attend(Call& call, const FmhaFwdPlan& plan) {
    // This goes first. Attention then overwrites any row that disordered `cu_seqlens` put both
    // outside the sequences and in one.
    check(fill_unused_rows(plan.args, call.stream()));
    check(fmha_run(plan, call.stream()));
}

void attention(Call& call) {
    const bool heads_first = call.value<bool>("heads_first"_name);
    const Tensor q = streamed(call, "q"_name, heads_first);
    const Tensor out = by_rows(call.output(0), heads_first), lse = call.output(1);
    attend(call, prepare(call, describe_attention(call, q, out, lse, heads_first, false)));
}

void attention_backward(Call& call) {
    const bool heads_first = call.value<bool>("heads_first"_name);
    const auto gradient = [&](int i) { return output_of(by_rows(call.output(i), heads_first)); };
    const Tensor q = streamed(call, "q"_name, heads_first);
    const Tensor out = streamed(call, "out"_name, heads_first);
    const Tensor d_out = streamed(call, "d_out"_name, heads_first);
    d_out.require(out.shape, out.dtype);
    FmhaBwdArgs args{
        .forward = describe_attention(call, q, out, call.input("lse"_name), heads_first, true),
        .d_o = input_of(d_out),
        .d_lse =
            values_of<const float>(call.input("d_lse"_name, lse_shape(q), torch("float32"_name))),
        .d_q = gradient(0),
        .d_k = gradient(1),
        .d_v = gradient(2),
        .deterministic =
            call.value<bool>("deterministic"_name) ||
            call_method(torch("_C"_name), "_get_deterministic_algorithms"_name).ptr() == Py_True};
    std::size_t optional = 3;
    if (call.value<bool>("wants_d_bias"_name)) {
        const Tensor d_bias = call.output(optional++);
        args.d_bias = {d_bias.data, {d_bias.strides[0], d_bias.strides[1], d_bias.strides[2]}};
    }
    args.d_sinks = call.output(optional).as<float>();

    FmhaBwdPlan plan = fmha_bwd_plan(args, instances<FmhaBwdInstance>());
    check(plan.outcome);
    plan.args.workspace = call.workspace(plan.workspace_bytes);
    check(fill_unused_rows(args, call.stream()));
    check(fmha_run(plan, call.stream()));
}

void dropout_mask(Call& call) {
    const FmhaDropout dropout = read_dropout(call);
    const Tensor kept = call.output(0);
    const FmhaShape shape{kept.size(0), kept.size(1), kept.size(1), kept.size(2), kept.size(3)};
    check(write_dropout_mask(dropout, shape, kept.as<bool>(), call.stream()));
}

// ---- A KV cache

FmhaKvCache read_cache(Call& call, const Tensor& k, const Tensor& pages, index_t batch) {
    const std::int32_t* const slots = integers(call, "cache_batch_idx"_name, batch);
    if (slots == nullptr && pages.data == nullptr) return {};
    FmhaKvCache cache{k.size(0), slots};
    if (!pages) return cache;
    const index_t rows = slots != nullptr ? pages.size(0) : batch;
    pages.require({rows, pages.shape[-1]}, torch("int32"_name));
    cache.page_table = pages.as<std::int32_t>();
    cache.page_table_stride = rows > 1 ? pages.strides[0] : pages.shape[1];
    cache.page_size = k.size(1);
    cache.page_table_rows = slots != nullptr ? rows : 0;
    return cache;
}

/// One scale for all of K or V, or one for each of their heads.
FmhaHeadValues read_descale(Call& call, Name field, index_t heads) {
    if (!call.has(field)) return {};
    const Tensor scales = call.tensor(field);
    const bool is_shared = scales.rank() == 0 || scales.shape == Dimensions{1};
    scales.require(is_shared ? scales.shape : Dimensions{heads}, torch("float32"_name));
    return {scales.as<float>(), 0, is_shared ? 0 : scales.strides[0]};
}

/// Makes `args` reach its cache through a flat list of rows.
void read_row_list(Call& call, FmhaFwdArgs& args, const Tensor& k) {
    const Tensor rows = call.input("kv_indices"_name);
    rows.require({rows.shape[-1]}, torch("int32"_name));
    if (k.shape[1] != 1)
        raise(PyExc_ValueError, "with kv_indices, %s must be [rows, 1, heads, columns]", k.name);
    if (rows.data == nullptr) raise(PyExc_ValueError, "kv_indices must not be empty");
    args.cache = {.entries = k.size(0), .page_table = rows.as<std::int32_t>(), .page_size = 1};
    args.keys.cu_seqlens = integers(call, "kv_indptr"_name, args.shape.batch + 1LL);
    args.keys.total_rows = rows.size(0);
}

/// The append before the attention call `args`, which then reads the rotated queries.
FmhaAppendKvArgs describe_append(Call& call, FmhaFwdArgs& args, const Tensor& q) {
    const FmhaShape& shape = args.shape;
    const Tensor k = call.input("k"_name), v = call.input("v"_name);
    k.require({shape.batch, k.shape[1], shape.heads_k, shape.head_dim}, q.dtype);
    v.require(k.shape.with(-1, shape.head_dim_v), q.dtype);
    FmhaAppendKvArgs append{.type = args.type,
                            .cache_type = args.cache_type,
                            .shape = shape,
                            .new_rows = k.size(1),
                            .new_k = input_of(k),
                            .new_v = input_of(v),
                            .k = {const_cast<void*>(args.k.data), args.k.strides},
                            .v = {const_cast<void*>(args.v.data), args.v.strides},
                            .used = args.keys.used,
                            .cache = args.cache,
                            .queries_advance = args.mask.enabled(),
                            .cu_seqlens = args.keys.cu_seqlens,
                            .total_rows = args.keys.total_rows};
    if (args.cache_type != args.type)
        append.k_scales = args.scales.k, append.v_scales = args.scales.v;
    if (args.keys.used != nullptr) args.keys.appended = append.new_rows;
    Tensor cos = call.input("rotary_cos"_name), sin = call.input("rotary_sin"_name);
    if (!cos) return append;
    cos.require({cos.shape[0], cos.shape[-1]}, q.dtype);
    sin.require(cos.shape, q.dtype);
    if (sin.strides != cos.strides) cos = call.copy(cos), sin = call.copy(sin);
    append.rotary = {2 * std::min(cos.size(1), 1 << 29),
                     call.value<bool>("rotary_interleaved"_name),
                     cos.data,
                     sin.data,
                     cos.size(0),
                     cos.strides[0]};
    append.q = args.q;
    const Tensor rotated = call.adopt(
        q.name, call_method(q.object, "new_empty"_name, attribute(q.object, "shape"_name)));
    append.rotated_q = output_of(rotated);
    args.q = input_of(rotated);
    return append;
}

template <bool Appends>
void attend_to_cache(Call& call) {
    Tensor q = streamed(call, "q"_name);
    Tensor k = call.tensor("k_cache"_name), v = call.tensor("v_cache"_name);
    const Tensor first = call.input("cache_leftpad"_name), pages = call.input("block_table"_name);
    const bool has_slots = call.has("cache_batch_idx"_name);
    const bool has_list = call.has("kv_indices"_name);
    if (has_list != call.has("kv_indptr"_name) || (has_list && (pages || has_slots || first)))
        raise(PyExc_ValueError, "kv_indices goes with kv_indptr, and without block_table, "
                                "cache_batch_idx and cache_leftpad");
    k.require_rank(4, "[slots or pages, rows, heads, columns]");
    if (first && (pages || q.rank() != 4))
        raise(PyExc_NotImplementedError, "cache_leftpad cannot be combined with block_table");
    const bool rows_agree = !first || (rows_apart(k) >= 0 && rows_apart(k) == rows_apart(v));
    if (!k.has_dense_rows() || !v.has_dense_rows() || !rows_agree) {
        if (Appends)
            raise(
                PyExc_ValueError,
                "k_cache and v_cache are written in place, so their last dimension must be dense. "
                "With cache_leftpad, their slots must also be equally many whole rows apart");
        k = call.copy(k), v = call.copy(v);
    }
    if (first && has_slots && rows_apart(q) != q.shape[1]) q = call.copy(q);

    const Tensor out = call.output(0), lse = call.output(1);
    FmhaFwdArgs args =
        describe(call, q, k, v, out, lse, has_slots || pages || has_list ? k.shape[0] : -1, true);
    FmhaShape& shape = args.shape;
    args.cache = read_cache(call, k, pages, shape.batch);
    if (has_list) read_row_list(call, args, k);
    if (pages || has_list) {
        const long_index_t stated = call.value<long_index_t>("max_seqlen_k"_name);
        const long_index_t capacity =
            has_list ? std::min(args.keys.total_rows, 1 << 28)
                     : std::min<long_index_t>(pages.shape[-1] * k.shape[1], 1 << 30);
        shape.seqlen_k = static_cast<index_t>(stated < 0 ? capacity : std::min(stated, capacity));
    }
    args.keys.used = integers(call, "cache_seqlens"_name, shape.batch);
    args.scales.k = read_descale(call, "k_descale"_name, shape.heads_k);
    args.scales.v = read_descale(call, "v_descale"_name, shape.heads_k);
    if (size_of(k.type()) != 1 && (args.scales.k.data != nullptr || args.scales.v.data != nullptr))
        raise(PyExc_ValueError, "k_descale and v_descale are for an fp8 cache, but k_cache is %S",
              k.dtype.ptr());
    args.splits = call.value<index_t>("num_splits"_name);

    FmhaAppendKvArgs append;
    if (Appends) append = describe_append(call, args, q);
    first.require({shape.batch}, torch("int32"_name));
    if (first.data != nullptr) {
        FmhaHeadValues& slopes = args.scores.alibi_slopes;
        if (has_slots && slopes.batch_stride != 0) { // Each spacer gets slopes too.
            const nb::object given = call.tensor("alibi_slopes"_name).object;
            const Tensor doubled =
                call.adopt("alibi_slopes", call_method(given, "repeat_interleave"_name, 2, 0));
            slopes = {doubled.as<float>(), doubled.strides[0], doubled.strides[1]};
        }
        skip_keys(call, args, k, first.as<std::int32_t>());
    }
    const FmhaFwdPlan plan = prepare(call, args);
    if (Appends) check(instances<prebuilt::AppendKvInstance>()[0].launch(append, call.stream()));
    attend(call, plan);
}

const Binding bindings[] = {{"attention", attention},
                            {"attention_backward", attention_backward},
                            {"dropout_mask", dropout_mask},
                            {"cached_attention", attend_to_cache<false>},
                            {"append_and_attend", attend_to_cache<true>}};

} // namespace
} // namespace ck_tile::python
