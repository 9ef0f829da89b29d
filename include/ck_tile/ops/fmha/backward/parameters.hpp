// What all kernels of a backward pass are given.
#pragma once

#include "ck_tile/core/arch/math.hpp"
#include "ck_tile/core/pipeline/source/bulk_loader.hpp"
#include "ck_tile/ops/fmha/backward/work.hpp"
#include "ck_tile/ops/fmha/block/mask.hpp"

namespace ck_tile {

/// The largest norm of any row of one head's operands, and its largest shift.
struct FmhaOperandSizes {
    float q, k, v, d_o, shift;
};

/// The workspace has a record for each tile of queries of each head, in three arrays, and a summary
/// of each head of each sequence, in two more.
struct FmhaBwdWorkspace {
    float* row_terms = nullptr;  ///< The rows' `SoftmaxRowTerms`: all offsets, then all shifts.
    float* references = nullptr; ///< What is subtracted from a row's scores, within `huge_rows`.
    float* d_q_sums = nullptr;   ///< In fp32. Null if dQ has a kernel of its own.
    FmhaBlocks* huge_rows = nullptr;   ///< Whole tiles of rows, outside which no LSE is huge.
    FmhaOperandSizes* sizes = nullptr; ///< Null unless operands are prescaled.
    long_index_t tiles_per_head = 0;
    index_t tiles_per_sequence = 0; ///< 0 where the sequences lie end to end.

    /// Sequences that lie end to end each get a spare tile, so that no two share one.
    CK_TILE_DEVICE long_index_t first_tile(const FmhaSlice<>& slice, index_t tile_q) const {
        return slice.head * tiles_per_head + slice.queries.first_row / tile_q +
               long_index_t{slice.batch} * max(tiles_per_sequence, 1);
    }
    CK_TILE_DEVICE float& offset(const FmhaSlice<>& slice, index_t tile_q, index_t row) const {
        return row_terms[(first_tile(slice, tile_q) + row / tile_q) * 2 * tile_q + row % tile_q];
    }
    CK_TILE_DEVICE float& shift(const FmhaSlice<>& slice, index_t tile_q, index_t row) const {
        return (&offset(slice, tile_q, row))[tile_q];
    }
    CK_TILE_DEVICE float* references_of(const FmhaSlice<>& slice, index_t tile_q) const {
        return references + first_tile(slice, tile_q) * tile_q;
    }
};

/// The operands, as the copy engine reads them.
struct FmhaBwdSources {
    bulk_source q, k, v, d_o;
};

/// The members are those of `FmhaBwdArgs`.
struct FmhaBwdParameters {
    FmhaShape shape;
    FmhaInput q, k, v, o, d_o;
    FmhaRowValues<const float> lse, d_lse;
    FmhaOutput d_q, d_k, d_v, d_bias;
    float* d_sinks;
    FmhaMask mask;
    FmhaScores scores;
    FmhaDropout dropout;
    FmhaLengths queries, keys;
    FmhaBwdWorkspace workspace;
    float rescale; ///< `dropout.rescale()`, computed once.
    /// Query heads that one block sums dK and dV over. If that is less than a group, `d_k` and
    /// `d_v` are in the workspace, and have a head for each such sum.
    index_t heads_per_block;

    CK_TILE_DEVICE FmhaSlice<> slice(index_t batch, index_t head) const {
        return FmhaSlice<>::locate(shape, queries, keys, batch, head);
    }
    /// Slices are numbered through the heads of each sequence in turn.
    CK_TILE_DEVICE FmhaSlice<> slice(index_t number) const {
        return slice(number / shape.heads, number % shape.heads);
    }
    CK_TILE_DEVICE index_t number_of(const FmhaSlice<>& slice) const {
        return slice.batch * shape.heads + slice.head;
    }
    /// Persistent blocks count the items that they take here, behind the last slice's `huge_rows`.
    CK_TILE_DEVICE index_t* taken_items() const {
        return &workspace.huge_rows[shape.batch * shape.heads].first;
    }
    /// A block that holds keys sums over `heads_per_block` slices. This is the first of sum
    /// `number`.
    CK_TILE_DEVICE FmhaSlice<> key_slice(std::uint32_t number) const {
        const std::uint32_t first = number * heads_per_block;
        return slice(static_cast<index_t>(first / shape.heads),
                     static_cast<index_t>(first % shape.heads));
    }
    /// The head of `d_k` and `d_v` for the sum whose query heads end before `end`.
    CK_TILE_DEVICE index_t head_of_sum(index_t end) const { return end / heads_per_block - 1; }
    CK_TILE_DEVICE float lse_gradient(const FmhaSlice<>& slice, index_t row) const {
        return d_lse.data != nullptr ? *slice.row_value(d_lse, row) : 0;
    }
    /// The sink's probability in a row of `head` that has this LSE.
    CK_TILE_DEVICE float sink_probability(index_t head, float row_lse) const {
        if (scores.sinks == nullptr || row_lse == -numeric<float>::infinity()) return 0;
        return fast_exp2((scores.sinks[head] - row_lse) * log2e_v<>);
    }
    /// With the seed and the offset read once, for a block that goes through several heads.
    template <class Problem>
    CK_TILE_DEVICE FmhaDropout loaded_dropout() const {
        if constexpr (!Problem::features.dropout) return {};
        return {dropout.probability, warp_uniform(dropout.load_seed()),
                warp_uniform(dropout.load_offset())};
    }
    /// The factors on the finished sums of dV, and of dQ and dK.
    CK_TILE_DEVICE float d_v_factor() const { return rescale; }
    CK_TILE_DEVICE float d_k_factor() const { return rescale * scores.scale; }
};

} // namespace ck_tile
