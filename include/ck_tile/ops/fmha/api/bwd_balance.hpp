// How the backward pass cuts and orders its work, so that the compute units end together.
#pragma once

#include "ck_tile/ops/fmha/api/choose.hpp"

namespace ck_tile::detail::fmha {

/// Of sequences that lie end to end, the host knows only the longest and the sum. This is the mean
/// length of the others.
inline index_t length_of_others(const FmhaLengths& lengths, index_t batch, index_t longest) {
    if (lengths.cu_seqlens == nullptr || batch < 2) return longest;
    return min(max(lengths.total_rows - longest, 0) / (batch - 1), longest);
}

/// The work of one query head, in the rows that its tiles of keys step through.
struct KeyTileCosts {
    double tiles = 0, rows = 0, longest = 0;

    /// Adds `count` sequences of these lengths. A few of their tiles stand for all.
    void add(double count, index_t queries, index_t keys, const FmhaMask& mask, index_t tile_k) {
        const long_index_t own = blocks_of(keys, tile_k), samples = min<long_index_t>(own, 8);
        const long_index_t diagonal = mask.diagonal(queries, keys);
        for (long_index_t i = 0; i < samples && count > 0; ++i) {
            const long_index_t key0 = (own - 1) * i / max<long_index_t>(samples - 1, 1) * tile_k;
            const long_index_t first = mask.right < 0 ? 0 : key0 - diagonal - mask.right;
            const long_index_t end = mask.left < 0 ? queries : key0 + tile_k - diagonal + mask.left;
            const auto seen = static_cast<double>(max<long_index_t>(
                min<long_index_t>(end, queries) - max<long_index_t>(first, 0), 0));
            rows += count * seen * static_cast<double>(own) / static_cast<double>(samples);
            longest = max(longest, seen);
        }
        tiles += count * static_cast<double>(own);
    }

    static KeyTileCosts of(const FmhaFwdArgs& args, index_t tile_k) {
        const FmhaShape& shape = args.shape;
        KeyTileCosts costs;
        costs.add(min(shape.batch, 1), shape.seqlen_q, shape.seqlen_k, args.mask, tile_k);
        costs.add(max(shape.batch - 1, 0),
                  length_of_others(args.queries, shape.batch, shape.seqlen_q),
                  length_of_others(args.keys, shape.batch, shape.seqlen_k), args.mask, tile_k);
        return costs;
    }
};

/// The query heads that one block sums dK and dV over. Fewer than a group make shorter items, which
/// spread more evenly over the `resident` blocks, but their parts must then be added up.
inline index_t choose_heads_per_block(const FmhaBwdArgs& args, index_t tile_k, index_t slices,
                                      index_t resident, bool uses_copy_engine) {
    const FmhaShape& shape = args.forward.shape;
    const index_t group = shape.group_size();
    if (group <= 1) return 1;
    if (args.deterministic) {
        // The parts are rounded, so their number must not depend on the rest of the batch.
        constexpr index_t fewest_sums = 8;
        index_t heads = min(max(shape.heads / fewest_sums, 1), group);
        while (group % heads != 0) --heads;
        return heads;
    }
    // In rows of steps: an item's start and end, its part of the sum, and that kernel's launch.
    constexpr double item_cost = 192, part_cost = 128, launch_cost = 128;
    const KeyTileCosts costs = KeyTileCosts::of(args.forward, tile_k);
    if (costs.tiles == 0) return group;
    const double mean = costs.rows / costs.tiles;
    const bool are_alike = mean > 0.75 * costs.longest;
    // The factor for this matches times on an H100. The likely cause is that, under a causal mask,
    // a matrix's tiles move on to its next head at different times, and share less of the L2 cache.
    const bool drifts = uses_copy_engine && args.forward.mask.enabled() && !are_alike;
    const auto time = [&](index_t heads) {
        const double row_cost = heads * (drifts && heads > 2 ? 1.2 : 1);
        const index_t sums = shape.heads / heads;
        const double share = costs.tiles * slices * sums / resident;
        // Items that are alike leave the last round partly empty. Short ones would fill it.
        const double rounds = are_alike ? __builtin_ceil(share) : share;
        return max(rounds * (row_cost * mean + item_cost), row_cost * costs.longest + item_cost) +
               (heads < group ? share * part_cost + launch_cost : 0);
    };
    index_t best = group;
    double best_time = time(group);
    for (index_t heads = group / 2; heads > 0; --heads)
        if (group % heads == 0 && time(heads) < best_time) best_time = time(best = heads);
    return best;
}

} // namespace ck_tile::detail::fmha
