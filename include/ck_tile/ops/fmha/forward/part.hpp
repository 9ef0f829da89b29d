// The sequences of a forward call that one kernel takes, and how their keys are split. Plain C++.
#pragma once

#include "ck_tile/core/pipeline/work/ragged_list.hpp"

namespace ck_tile {

enum class fmha_split_rule {
    fixed,       ///< Every sequence has the part's `splits`.
    by_batch,    ///< Those that would outlast the rest of the batch are split.
    by_sequence, ///< By a sequence's own lengths, so that its bits do not depend on the others.
};

struct FmhaFwdPart {
    index_t tile_q = 0, tile_k = 0;
    index_t packed_heads = 1; ///< Heads in one matrix.
    /// It takes the sequences that have so many queries.
    index_t least_queries = 1, most_queries = 0x7fffffff;
    fmha_split_rule rule = fmha_split_rule::fixed;
    index_t splits = 1;
    /// Whether its work is listed on the device, within `limits`. Otherwise the rule is `fixed`.
    bool is_listed = false;
    ragged_limits limits{};
    long_index_t partial_rows = 0; ///< The room for the results of split keys.
    std::size_t offset = 0;        ///< In the workspace: of its list, and then of those results.

    /// `by_sequence` splits no sequence of more queries, which bounds the workspace.
    static constexpr index_t decoding_queries = 4;

    /// The most splits of a sequence in which a tile sees `keys`.
    CK_TILE_HOST_DEVICE constexpr index_t most_splits(index_t queries, index_t keys) const {
        if (rule == fmha_split_rule::fixed) return splits;
        if (rule == fmha_split_rule::by_sequence)
            return queries <= decoding_queries ? min(max(keys / 512, 1), 32) : 1;
        // A split must read more than it writes, and have a step of its own.
        const index_t rows = min(min(queries, tile_q) * packed_heads, tile_q);
        return min(max(integer_divide_ceil(keys, max(4 * rows, +tile_k)), 1), 255);
    }
};

} // namespace ck_tile
