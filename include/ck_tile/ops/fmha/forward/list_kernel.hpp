// The kernel that lists the work of a forward call from the lengths in device memory.
#pragma once

#include "ck_tile/core/arch/entry.hpp"
#include "ck_tile/ops/fmha/forward/part.hpp"
#include "ck_tile/ops/fmha/forward/work.hpp"

namespace ck_tile {

struct FmhaListParams {
    FmhaShape shape;
    FmhaMask mask;
    FmhaLengths queries, keys;
    FmhaKvCache cache;
    FmhaFwdPart parts[2];
    ragged_work lists[2];
};

/// Launch a block of `ragged_threads(batch)` for each part.
template <target Target>
struct FmhaListKernel {
    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = ragged_most_threads, kLdsBytes = ragged_work::lds_bytes;
    static constexpr bool kWaitsOnDevice = true;

    CK_TILE_DEVICE void operator()(const FmhaListParams& argument) const {
        const FmhaListParams& params = first_argument_in_place(argument);
        let_next_kernel_start();
        const FmhaFwdPart& part = params.parts[get_block_id()];
        params.lists[get_block_id()].build(
            part.limits, [&](index_t batch) { return size_of_sequence(params, part, batch); },
            get_block_lds<kLdsBytes>());
    }

private:
    CK_TILE_DEVICE static ragged_size size_of_sequence(const FmhaListParams& params,
                                                       const FmhaFwdPart& part, index_t batch) {
        const auto slice =
            FmhaSlice<>::locate(params.shape, params.queries, params.keys, batch, 0, params.cache);
        const index_t queries = slice.queries.length;
        if (queries < part.least_queries || queries > part.most_queries) return {};

        // The first or the last tile sees about as many keys as any.
        const FmhaStandardVariant variant;
        const BlockMask mask(params.mask, slice, variant);
        const index_t in_tile = min(integer_divide_ceil(part.tile_q, part.packed_heads), queries);
        const index_t keys = max(mask.template key_blocks<1>(0, in_tile).size(),
                                 mask.template key_blocks<1>(queries - in_tile, in_tile).size());
        const index_t most = part.most_splits(queries, keys);
        return {.tiles = integer_divide_ceil(queries * part.packed_heads, part.tile_q) *
                         (params.shape.heads / part.packed_heads),
                .steps = integer_divide_ceil(keys, part.tile_k),
                .least_pieces = part.rule == fmha_split_rule::by_batch ? 1 : most,
                .most_pieces = most,
                .results = static_cast<index_t>(
                    min<long_index_t>(long_index_t{queries} * params.shape.heads, 0x7fffffff))};
    }
};

} // namespace ck_tile
