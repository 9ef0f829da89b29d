// Rows whose LSE is too large to carry their normaliser: under a mask of the lowest finite value,
// or with huge scores. `FmhaBwdNormalisersKernel` gives each a reference near its largest score,
// which is subtracted exactly before the exponential is taken.
#pragma once

#include "ck_tile/core/arch/memory.hpp"
#include "ck_tile/core/tensor/elementwise.hpp"
#include "ck_tile/ops/fmha/backward/parameters.hpp"
#include "ck_tile/ops/fmha/block/unseen_keys.hpp"

namespace ck_tile::detail::fmha {

/// A record of the workspace has `RecordRows` rows.
template <index_t RecordRows>
class HugeRows {
public:
    CK_TILE_DEVICE HugeRows(const FmhaBwdParameters& call, const FmhaSlice<>& slice)
        : has_any_(load_constant(&range(call, slice).end) > 0) {}

    CK_TILE_DEVICE bool exist() const { return has_any_; }

    /// If any exist: for a tile of scores whose dimension `QueryDim` runs along the rows from
    /// `row0`.
    template <index_t QueryDim, register_tile Tile>
    CK_TILE_DEVICE void subtract_references(Tile& scores, const FmhaBwdParameters& call,
                                            const FmhaSlice<>& slice, index_t row0) const {
        // Without `opaque`, the loop around would hold these addresses in registers.
        FmhaSlice<> same = slice;
        same.head = opaque(slice.head);
        const FmhaBlocks rows = warp_uniform(range(call, same));
        if (!covers(rows, row0, 1)) return;
        using Rows = static_distributed_tensor<
            float, reduced_distribution<typename Tile::distribution, 1 - QueryDim>>;
        const float* const stored = call.workspace.references_of(same, RecordRows);
        const index_t first = row0 + Rows::distribution::calculate_index()[0];
        Rows references;
        for_each_element(references, [&](float& reference, const auto& at) {
            // A block that holds queries may reach past the last record.
            reference =
                stored[QueryDim == 0 ? min(first + at[0], slice.rows() - 1) : first + at[0]];
        });
        tile_elementwise_inout([](float& s, float reference) { s = opaque(s - reference); }, scores,
                               broadcast_tile<1 - QueryDim>(references, scores));
    }

private:
    CK_TILE_DEVICE static const FmhaBlocks& range(const FmhaBwdParameters& call,
                                                  const FmhaSlice<>& slice) {
        return call.workspace.huge_rows[call.number_of(slice)];
    }

    bool has_any_;
};

} // namespace ck_tile::detail::fmha
