// What all kernels of a backward pass are given, and how their blocks divide the work.
#pragma once

#include "ck_tile/core/arch/math.hpp"
#include "ck_tile/ops/fmha/block/mask.hpp"

namespace ck_tile::detail::fmha {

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
    FmhaOperandSizes* sizes = nullptr; ///< Only where operands are prescaled.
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

/// The order in which blocks take the tiles of each strand, a strand being one head of one
/// sequence. A section's strands run side by side, so that its long tiles all start early while its
/// data stays in L2.
struct FmhaBwdOrder {
    index_t strands = 0;
    index_t tiles = 0;
    index_t section = 1; ///< Strands.

    struct Item {
        index_t strand, tile;
    };

    CK_TILE_HOST_DEVICE constexpr index_t size() const { return strands * tiles; }
    CK_TILE_DEVICE Item operator[](std::uint32_t number) const {
        const std::uint32_t first = number / (section * tiles) * section;
        const std::uint32_t rest = number - first * tiles;
        const std::uint32_t width = min<index_t>(section, strands - first);
        return {static_cast<index_t>(first + rest % width), static_cast<index_t>(rest / width)};
    }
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
    float rescale; ///< Of `dropout`.
    /// Query heads that one block sums dK and dV over. If that is less than a group, `d_k` and
    /// `d_v` are in the workspace, and have a head for each such sum.
    index_t heads_per_block;

    CK_TILE_DEVICE FmhaSlice<> slice(index_t batch, index_t head) const {
        return FmhaSlice<>::locate(shape, queries, keys, batch, head);
    }
    /// The place of a slice among the workspace's summaries.
    CK_TILE_DEVICE index_t number_of(const FmhaSlice<>& slice) const {
        return slice.batch * shape.heads + slice.head;
    }
    /// The first slice of a strand of blocks that hold keys.
    CK_TILE_DEVICE FmhaSlice<> key_slice(std::uint32_t strand) const {
        const std::uint32_t first = strand * heads_per_block;
        return slice(static_cast<index_t>(first / shape.heads),
                     static_cast<index_t>(first % shape.heads));
    }
    CK_TILE_DEVICE float lse_gradient(const FmhaSlice<>& slice, index_t row) const {
        return d_lse.data != nullptr ? *slice.row_value(d_lse, row) : 0;
    }
    /// In a row of `head` that has this LSE.
    CK_TILE_DEVICE float sink_probability(index_t head, float row_lse) const {
        if (scores.sinks == nullptr || row_lse == -numeric<float>::infinity()) return 0;
        return fast_exp2((scores.sinks[head] - row_lse) * log2e_v<>);
    }
    /// The factors on the finished sums of dV, and of dQ and dK.
    CK_TILE_DEVICE float d_v_factor() const { return rescale; }
    CK_TILE_DEVICE float d_k_factor() const { return rescale * scores.scale; }
};

} // namespace ck_tile::detail::fmha
