// Cuts a forward call into one or two parts, each for one kernel, and lays out their workspace.
// Plain C++.
#pragma once

#include "ck_tile/ops/fmha/api/instance.hpp"
#include "ck_tile/ops/fmha/api/validate.hpp"
#include "ck_tile/ops/fmha/forward/part.hpp"

namespace ck_tile {

/// The kernels of a call. Where the numbers of queries vary, a second with a smaller tile may take
/// the sequences that have few.
struct FmhaFwdParts {
    index_t count = 0;
    FmhaFwdPart parts[2]{};
    status (*launches[2])(const FmhaFwdArgs&, const FmhaFwdPart&, runtime::stream_t){};
};

/// What a forward call will do.
struct FmhaFwdPlan : operator_plan<FmhaFwdArgs, FmhaFwdInstance> {
    /// None if `instance` takes the whole call, with a grid for the longest sequence.
    FmhaFwdParts parts{};
};

namespace detail::fmha {

/// Of sequences that lie end to end, the host knows only the longest and the sum. This is the mean
/// length of the others.
inline index_t length_of_others(const FmhaLengths& lengths, index_t batch, index_t longest) {
    if (lengths.cu_seqlens == nullptr || batch < 2) return longest;
    return min(max(lengths.total_rows - longest, 0) / (batch - 1), longest);
}

/// The time of one group of heads in all sequences, in keys, with `packed` heads in a matrix. A
/// tile takes the keys of its sequence's middle query, and `more_keys`.
inline double time_in_keys(const FmhaFwdArgs& args, index_t tile_q, long_index_t packed,
                           index_t more_keys) {
    const FmhaShape& shape = args.shape;
    const FmhaMask& mask = args.mask;
    const auto of_sequence = [&](index_t queries, index_t keys) {
        const long_index_t middle = long_index_t{mask.diagonal(queries, keys)} + queries / 2;
        const long_index_t first = mask.left < 0 ? 0 : max<long_index_t>(middle - mask.left, 0);
        const long_index_t end =
            mask.right < 0 ? keys : min<long_index_t>(middle + mask.right + 1, keys);
        const long_index_t tiles =
            shape.group_size() / packed * integer_divide_ceil(queries * packed, tile_q);
        return static_cast<double>(tiles) *
               static_cast<double>(max<long_index_t>(end - first, 0) + more_keys);
    };
    return of_sequence(shape.seqlen_q, shape.seqlen_k) +
           (shape.batch - 1) *
               of_sequence(length_of_others(args.queries, shape.batch, shape.seqlen_q),
                           length_of_others(args.keys, shape.batch, shape.seqlen_k));
}

/// The heads in one matrix, for a kernel with these members of `FmhaFwdInstance`. Dropout draws for
/// groups of queries of one head.
inline index_t packed_heads_of(const FmhaFwdArgs& args, index_t tile_q, bool packs_heads,
                               index_t packing_keys) {
    const FmhaShape& shape = args.shape;
    const long_index_t group = shape.group_size(), rows = shape.seqlen_q * group;
    if (!packs_heads || group == 1 || args.dropout.enabled() || rows > most_seqlen) return 1;
    if (packing_keys > 0) {
        // Only few queries over many keys repay that cost. A deterministic call must not choose by
        // its lengths, so they count as long.
        constexpr index_t start_and_end = 128;
        const bool pays = !args.deterministic &&
                          time_in_keys(args, tile_q, group, start_and_end + packing_keys) <=
                              0.95 * time_in_keys(args, tile_q, 1, start_and_end);
        return pays ? shape.group_size() : 1;
    }
    // A single head's rows are cheaper to move, so packing must save tiles.
    const bool saves = 20 * integer_divide_ceil(rows, tile_q) <=
                       19 * group * integer_divide_ceil(shape.seqlen_q, tile_q);
    return saves || args.queries.vary() || args.deterministic ? shape.group_size() : 1;
}

inline index_t packed_heads_of(const FmhaFwdArgs& args, const FmhaFwdInstance& instance) {
    return packed_heads_of(args, instance.tile_q, instance.packs_heads, instance.packing_keys);
}

/// All of a call, with a grid for its longest sequence and `args.splits` for each.
inline FmhaFwdPart whole_call(const FmhaFwdArgs& args, index_t tile_q, index_t tile_k,
                              bool packs_heads, index_t packing_keys = 0) {
    const extents size = query_extents(args, 1);
    return {.tile_q = tile_q,
            .tile_k = tile_k,
            .packed_heads = packed_heads_of(args, tile_q, packs_heads, packing_keys),
            .splits = args.splits,
            .partial_rows =
                args.splits > 1 ? args.splits * size.batch * size.heads * size.rows : 0};
}

inline std::size_t list_bytes(const FmhaFwdArgs& args, const FmhaFwdPart& part) {
    return part.is_listed ? ragged_list_bytes(args.shape.batch) : 0;
}

/// Where a part's workspace ends. After its list come two floats of each partial row's denominator,
/// and then the rows.
inline std::size_t workspace_end(const FmhaFwdArgs& args, const FmhaFwdPart& part) {
    const std::size_t floats = integer_least_multiple(2 * part.partial_rows, 4) +
                               part.partial_rows * args.shape.head_dim_v;
    return part.offset + list_bytes(args, part) +
           integer_least_multiple(floats * sizeof(float), std::size_t{16});
}

/// Has a part listed on the device by `rule`. False if its numbers could pass 30 bits.
inline bool list_part(FmhaFwdPart& part, const FmhaFwdArgs& args, fmha_split_rule rule,
                      index_t resident_blocks, bool is_memory_bound) {
    const FmhaShape& shape = args.shape;
    part.rule = rule;

    // The most that the part can have, if sequences do not overlap.
    const extents size = query_extents(args, 1);
    const long_index_t longest = min(shape.seqlen_q, part.most_queries);
    const long_index_t sequences =
        min<long_index_t>(shape.batch, size.batch * size.rows / part.least_queries);
    const long_index_t queries = min(size.batch * size.rows, sequences * longest);
    const long_index_t packed = part.packed_heads, matrices = shape.heads / packed;
    const long_index_t tiles =
        matrices * min(sequences * integer_divide_ceil(longest * packed, part.tile_q),
                       (queries * packed + sequences * (part.tile_q - 1)) / part.tile_q);

    const long_index_t splits = part.most_splits(part.least_queries, shape.seqlen_k);
    long_index_t split_tiles = tiles, split_queries = queries;
    if (rule == fmha_split_rule::by_sequence) {
        const long_index_t few = min<long_index_t>(longest, FmhaFwdPart::decoding_queries);
        split_tiles =
            min(tiles, matrices * sequences * integer_divide_ceil(few * packed, part.tile_q));
        split_queries = min(queries, sequences * few);
    }
    long_index_t more_items = split_tiles * (splits - 1);
    part.partial_rows = splits > 1 ? splits * split_queries * shape.heads : 0;
    if (rule == fmha_split_rule::by_batch) {
        // Splits only serve to fill the device. The list cuts less if it would need more room.
        more_items = min<long_index_t>(more_items, 2 * resident_blocks);
        part.partial_rows =
            min(part.partial_rows,
                3 * resident_blocks * min<long_index_t>(longest * packed, part.tile_q));
    }
    part.is_listed = true;
    part.limits = {resident_blocks, static_cast<index_t>(tiles + more_items),
                   static_cast<index_t>(part.partial_rows), is_memory_bound};
    return max(tiles + more_items, part.partial_rows) < 1 << 30;
}

} // namespace detail::fmha
} // namespace ck_tile
