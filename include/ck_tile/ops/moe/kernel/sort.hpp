// Sorts the pairs of a token and a slot by their expert, which gives each pair a row of the two
// grouped products.
#pragma once

#include "ck_tile/core/arch/lane_exchange.hpp"
#include "ck_tile/core/arch/sync.hpp"

namespace ck_tile {

/// The experts that the pairs chose. Pair `token * top + slot` has entry `ids[pair]`.
struct MoeChoices {
    const std::int32_t* ids;
    const float* weights;
    index_t pairs, top;
    index_t experts; ///< That are held here.
    /// Unless null, each of `mapped_experts` ids' number here.
    const std::int32_t* expert_map;
    index_t mapped_experts;

    /// The expert of a pair, or `experts` for one that is skipped.
    CK_TILE_DEVICE index_t expert_of(index_t pair) const {
        auto expert = static_cast<std::uint32_t>(ids[pair]);
        if (expert_map != nullptr)
            expert = expert < static_cast<std::uint32_t>(mapped_experts) ? expert_map[expert] : -1;
        return static_cast<index_t>(min<std::uint32_t>(expert, experts));
    }
};

/// What sorting writes. The pairs that are skipped come last.
struct MoeRows {
    std::int32_t* ends;        ///< Of each expert's rows.
    std::int32_t* tokens;      ///< Of each row.
    float* weights;            ///< Of each row.
    std::int32_t* row_of_pair; ///< -1 if it is skipped.
};

/// Block e places the pairs of expert e, and one more block those that are skipped. Each counts the
/// pairs before its own for itself, so one launch suffices, and no atomic decides the order.
struct MoeSortKernel {
    static constexpr index_t kBlockSize = 1024, kLdsBytes = 2 * sizeof(index_t) * kBlockSize / 32;

    CK_TILE_DEVICE void operator()(const MoeChoices& choices, const MoeRows& rows) const {
        const index_t own = get_block_id();
        counts mine{};
        for (index_t pair = get_thread_id(); pair < choices.pairs; pair += kBlockSize) {
            const index_t expert = choices.expert_of(pair);
            mine.earlier += expert < own ? 1 : 0;
            mine.own += expert == own ? 1 : 0;
        }

        const scanned<counts> in_warp = warp_scan(mine, counts{}, add);
        auto* const of_warps = reinterpret_cast<counts*>(get_block_lds<kLdsBytes>());
        const index_t warp = get_uniform_warp_id(), lane = get_lane_id();
        if (lane == 0) of_warps[warp] = in_warp.total;
        block_sync_lds();
        const scanned<counts> in_block = warp_scan(
            lane < kBlockSize / get_warp_size() ? of_warps[lane] : counts{}, counts{}, add);
        const index_t begin = in_block.total.earlier;
        index_t row = begin + warp_shuffle(in_block.before.own, warp) + in_warp.before.own;

        const bool is_held = own < choices.experts;
        if (is_held && get_thread_id() == 0) rows.ends[own] = begin + in_block.total.own;
        for (index_t pair = get_thread_id(); mine.own > 0; pair += kBlockSize) {
            if (choices.expert_of(pair) != own) continue;
            rows.tokens[row] = pair / choices.top;
            rows.weights[row] = choices.weights[pair];
            rows.row_of_pair[pair] = is_held ? row : -1;
            ++row;
            --mine.own;
        }
    }

private:
    struct counts {
        index_t earlier = 0, own = 0;
    };
    CK_TILE_DEVICE static counts add(counts x, counts y) {
        return {x.earlier + y.earlier, x.own + y.own};
    }
};

} // namespace ck_tile
