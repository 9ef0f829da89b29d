// Rows whose LSE is too large to carry their normaliser: under a mask of the lowest finite value,
// or with huge scores. `FmhaBwdNormalisersKernel` gives each a reference near its largest score,
// which is subtracted exactly before the exponential is taken.
#pragma once

#include "ck_tile/core/arch/memory.hpp"
#include "ck_tile/ops/fmha/backward/parameters.hpp"
#include "ck_tile/ops/fmha/block/unseen_keys.hpp"

namespace ck_tile {

/// The huge rows of one slice. A record of the workspace has `RecordRows` rows.
template <index_t RecordRows>
class FmhaHugeRows {
public:
    CK_TILE_DEVICE FmhaHugeRows(const FmhaBwdParameters& call, const FmhaSlice<>& slice)
        : call_(call),
          has_any_(load_constant(&call.workspace.huge_rows[call.number_of(slice)].end) > 0) {}

    CK_TILE_DEVICE bool exist() const { return has_any_; }

    /// If the tile from `row0` on has references, this calls `use` with those of all the slice's
    /// rows.
    template <class Use>
    CK_TILE_DEVICE void with_references(const FmhaSlice<>& slice, index_t row0, Use use) const {
        const FmhaBlocks rows = warp_uniform(call_.workspace.huge_rows[call_.number_of(slice)]);
        if (covers(rows, row0, 1)) use(call_.workspace.references_of(slice, RecordRows));
    }

private:
    const FmhaBwdParameters& call_;
    bool has_any_;
};

} // namespace ck_tile
