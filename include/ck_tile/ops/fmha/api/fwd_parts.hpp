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

/// The keys that the middle query of the longest sequence sees.
inline long_index_t middle_keys(const FmhaShape& shape, const FmhaMask& mask) {
    const long_index_t keys = shape.seqlen_k;
    const long_index_t middle = mask.diagonal(shape.seqlen_q, shape.seqlen_k) + shape.seqlen_q / 2;
    const long_index_t first = mask.left < 0 ? 0 : max<long_index_t>(middle - mask.left, 0);
    const long_index_t end = mask.right < 0 ? keys : min(middle + mask.right + 1, keys);
    return max<long_index_t>(end - first, 0);
}

/// The heads in one matrix, for a kernel with these members of `FmhaFwdInstance`. Dropout draws for
/// groups of queries of one head.
inline index_t packed_heads_of(const FmhaFwdArgs& args, index_t tile_q, bool packs_heads,
                               index_t packing_keys) {
    const FmhaShape& shape = args.shape;
    const long_index_t group = shape.group_size(), rows = shape.seqlen_q * group;
    if (!packs_heads || group == 1 || args.dropout.enabled() || rows > most_seqlen) return 1;
    // Any sequence may be short where lengths vary, and a deterministic call must not ask.
    if (args.queries.vary() || args.deterministic) return shape.group_size();
    // A single head's rows are cheaper to move, so packing must save a twentieth of the time.
    constexpr index_t start_and_end = 128;
    const long_index_t keys = middle_keys(shape, args.mask) + start_and_end;
    const long_index_t packed = integer_divide_ceil(rows, tile_q) * (keys + packing_keys);
    const long_index_t apart = group * integer_divide_ceil(shape.seqlen_q, tile_q) * keys;
    const bool saves = 20 * static_cast<double>(packed) <= 19 * static_cast<double>(apart);
    return saves ? shape.group_size() : 1;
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
