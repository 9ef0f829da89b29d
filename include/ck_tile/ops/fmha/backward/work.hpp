// Which block of a backward kernel takes which tile.
#pragma once

#include "ck_tile/core/arch/entry.hpp"
#include "ck_tile/core/pipeline/work/ragged_work.hpp"
#include "ck_tile/core/pipeline/work/tile_order.hpp"
#include "ck_tile/ops/fmha/parameters.hpp"

namespace ck_tile {

/// The tiles of the queries or of the keys. In a `tile_index`, `m` counts through the `matrices` of
/// each sequence in turn, and `n` through the `slices` of each tile. A tile may lie past the end of
/// its sequence, and then has no work.
struct FmhaBwdWork {
    index_t sequences = 0, matrices = 0; ///< A matrix is a head, or the heads that a block sums.
    FmhaLengths lengths{};
    index_t longest = 0;
    index_t tile_rows = 1, slices = 1;
    /// Matrices go in groups, whose tiles run together and share their data in L2. A group has at
    /// least so many tiles, and a multiple of so many matrices. Each chiplet then keeps to its own.
    index_t group_tiles = 1, chiplets = 1;
    /// Where sequences lie end to end, it leaves out the tiles that they do not have.
    ragged_work list{};

    /// The rest follows from the above, by `finish`.
    grouped_order order{};
    index_t size = 0; ///< No lengths make more positions than this.

    constexpr void finish() {
        order = order_of(sequences * matrices, longest);
        size = order.size();
        if (list.exists()) size = static_cast<index_t>(min<long_index_t>(size, most_listed()));
    }
    /// The positions that a list needs, unless sequences overlap.
    [[nodiscard]] constexpr long_index_t most_listed() const {
        return (lengths.total_rows + long_index_t{sequences} * (tile_rows - 1)) / tile_rows *
               slices * matrices;
    }

    CK_TILE_HOST_DEVICE constexpr index_t tiles_in(std::uint32_t length) const {
        return static_cast<index_t>((length + tile_rows - 1) / tile_rows) * slices;
    }

    /// A group begins with its first tiles, which under a causal mask are the keys that take
    /// longest. All lanes of a warp call this together.
    CK_TILE_DEVICE tile_index operator[](index_t position) const { return at<false>(position); }
    /// The same from the last tiles, which are the queries that take longest.
    CK_TILE_DEVICE tile_index from_last(index_t position) const { return at<true>(position); }
    /// Whether a tile, and so all after it, lies past the end of the list.
    CK_TILE_DEVICE bool is_past_list(const tile_index& tile) const {
        return tile.n == order.tiles_n;
    }

private:
    CK_TILE_HOST_DEVICE constexpr grouped_order order_of(index_t rows, index_t length) const {
        const index_t tiles = tiles_in(length);
        if (group_tiles * chiplets == 1) return {rows, tiles, 1};
        const index_t group = integer_divide_ceil(group_tiles, max(tiles, 1));
        return {rows, tiles, min(integer_least_multiple(group, chiplets), rows)};
    }

    template <bool FromLast>
    CK_TILE_DEVICE tile_index at(index_t position) const {
        grouped_order tiles = order;
        index_t first = 0;
        if (list.exists()) {
            const ragged_item item = list[position];
            if (item.sequence < 0) return {0, order.tiles_n, 0};
            tiles =
                order_of(matrices, warp_uniform(lengths.sequence(item.sequence, longest).length));
            first = item.sequence * matrices;
            position = item.number;
        }
        // The order is mirrored so that a group that is not full comes first. At the end it would
        // have too few short tiles to level what its long ones leave.
        const tile_index tile = tiles[tiles.size() - 1 - position];
        return {first + tiles.tiles_m - 1 - tile.m, FromLast ? tile.n : tiles.tiles_n - 1 - tile.n,
                0};
    }
};

/// The work of each kernel of a pass that has tiles.
enum fmha_bwd_stage { fmha_bwd_prepare, fmha_bwd_keys, fmha_bwd_gather, fmha_bwd_queries };
struct FmhaBwdStages {
    static constexpr index_t count = 4;

    FmhaBwdWork work[count];
    /// A tile's time follows the rows on the other side.
    FmhaLengths queries, keys;
    index_t seqlen_q, seqlen_k;
};

/// Launch a block of `ragged_threads(sequences)` for each stage. It writes that stage's list, if
/// the stage has one.
template <target Target>
struct FmhaBwdListKernel {
    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = ragged_most_threads, kLdsBytes = ragged_work::lds_bytes;

    CK_TILE_DEVICE void operator()(const FmhaBwdStages& argument) const {
        const FmhaBwdStages& stages = first_argument_in_place(argument);
        const FmhaBwdWork& work = stages.work[get_block_id()];
        if (!work.list.exists()) return;
        const bool holds_keys = get_block_id() == fmha_bwd_keys;
        work.list.build(
            {.most_items = work.size},
            [&](index_t batch) {
                const index_t rows = work.lengths.sequence(batch, work.longest).length;
                const FmhaSequence other = holds_keys
                                               ? stages.queries.sequence(batch, stages.seqlen_q)
                                               : stages.keys.sequence(batch, stages.seqlen_k);
                return ragged_size{.tiles = work.tiles_in(rows) * work.matrices,
                                   .steps = integer_divide_ceil(other.length, 16)};
            },
            get_block_lds<kLdsBytes>());
    }
};

} // namespace ck_tile
