// Finds the items of a persistent forward block, and queues them for all its warps.
#pragma once

#include "ck_tile/core/pipeline/work/item_queue.hpp"
#include "ck_tile/core/pipeline/work/paired_work.hpp"
#include "ck_tile/ops/fmha/forward/work.hpp"

namespace ck_tile {

/// What the dealer works out about an item. Nothing hides a consumer's own scalar instructions.
struct FmhaFwdNotes {
    FmhaBlocks unmasked;    ///< The item's blocks that need no mask, if any.
    FmhaBlocks finite_keys; ///< The others may hold NaN.
};

/// Every thread of the block makes one. All lanes of one warp deal.
template <class Params, class Work, index_t TileQ, index_t TileK>
class FmhaFwdDealer {
    struct Item : Work::Item {
        FmhaFwdNotes notes;
    };

public:
    static constexpr index_t lds_bytes = item_queue<Item>::lds_bytes;

    struct DealtWork : Work {
        index_t round; ///< The block's items are counted from 0.
    };

    /// `shares` serves a call without a list. `reading_warps` will each call `for_each`.
    CK_TILE_DEVICE FmhaFwdDealer(const Params& params, const paired_work& shares, char* lds,
                                 index_t reading_warps)
        : params_(params), shares_(shares), items_(lds, reading_warps) {}

    /// For a warp that does nothing else. Finding an item takes longer than a short one lasts, so
    /// where their order is fixed, each lane finds one.
    CK_TILE_DEVICE void deal_all() const {
        const index_t lanes =
            params_.order.list.exists() || Work::mask_type::has_holes ? 1 : get_warp_size();
        CK_TILE_NO_UNROLL
        for (index_t round = 0;;) {
            const Item item = find(round + (get_lane_id() & (lanes - 1)));
            // A lane that came late to `push` could miss the phase that it waits for.
            items_.rejoin_lanes();
            CK_TILE_NO_UNROLL
            for (index_t lane = 0; lane < lanes; ++lane, ++round) {
                items_.push(round, item, lane);
                const index_t steps = warp_shuffle(item.blocks.size(), lane);
                if (steps == 0) return;
                // A block that took several long items ahead might end long after the others.
                if (steps > 4) items_.wait_until_popped(round);
            }
        }
    }

    /// Calls `visit(work)` for each item, and returns their number. One of the readers may be the
    /// warp that `deals`, an item ahead of the one that it visits.
    template <class Visit>
    CK_TILE_DEVICE index_t for_each(Visit visit, bool deals = false) const {
        CK_TILE_NO_UNROLL
        for (index_t round = deals ? -1 : 0;; ++round) {
            if (deals) items_.push(round + 1, find(round + 1));
            if (round < 0) continue;
            // In other forms of this loop, ptxas 13.0 keeps some consumers' output twice.
            items_.pop(round);
            const DealtWork work = work_of(round);
            if (work.row0 < 0) return round;
            visit(work);
            items_.rejoin_lanes();
        }
    }

    /// These read the item that is being visited, or the one before, from LDS again. That spares
    /// the registers which would keep it.
    CK_TILE_DEVICE DealtWork work_of(index_t round) const {
        return {Work(params_, items_[round]), round};
    }
    CK_TILE_DEVICE FmhaFwdNotes notes_on(const DealtWork& work) const {
        return items_[work.round].notes;
    }

private:
    /// The item of a round, or after the last one with a negative `row0` and no blocks. An item
    /// without rows is past the list's last, or in a launch that has a block for each item.
    CK_TILE_DEVICE Item find(index_t round) const {
        const ragged_work& list = params_.order.list;
        const index_t position = list.exists() ? list.take(round, get_block_id(), get_grid_size())
                                               : shares_.take(round, get_block_id());
        const Work work = Work::template locate<true>(params_, max(position, 0));
        Item item{
            work,
            {work.mask.template unmasked_blocks<TileK>(work.row0, TileQ), work.mask.seen_keys()}};
        // An item that sees no key takes a block all the same: one past the last, which is hidden.
        if (item.blocks.size() <= 0) {
            const index_t past = integer_divide_ceil(item.slice.keys.length, TileK);
            item.blocks = {past, past + 1};
        }
        auto& [unmasked, finite_keys] = item.notes;
        unmasked.end = min(unmasked.end, item.blocks.end);
        // Past the end of a tensor that is not paged, the copy engine gives zeros.
        if (!params_.keys.vary() && !params_.cache.paged() &&
            finite_keys.end == params_.shape.seqlen_k)
            finite_keys.end += 2 * TileK;
        if (position < 0 || !work.has_rows()) item.row0 = -1, item.blocks = {};
        return item;
    }

    const Params& params_;
    const paired_work& shares_;
    item_queue<Item> items_;
};

} // namespace ck_tile
