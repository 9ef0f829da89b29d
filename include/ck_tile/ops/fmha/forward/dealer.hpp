// Finds the items of a persistent forward block, and queues them for all its warps.
#pragma once

#include "ck_tile/core/pipeline/work/item_queue.hpp"
#include "ck_tile/core/pipeline/work/paired_work.hpp"
#include "ck_tile/ops/fmha/forward/work.hpp"

namespace ck_tile {

/// Every thread of the block makes one. All lanes of one warp deal.
template <class Params, class Work, index_t TileK>
class FmhaFwdDealer {
    using Item = typename Work::Item;

public:
    static constexpr index_t lds_bytes = item_queue<Item>::lds_bytes;

    /// `shares` serves a call without a list. `reading_warps` will each call `for_each`.
    CK_TILE_DEVICE FmhaFwdDealer(const Params& params, const paired_work& shares, char* lds,
                                 index_t reading_warps)
        : params_(params), shares_(shares), items_(lds, reading_warps) {}

    /// For a warp that does nothing else.
    CK_TILE_DEVICE void deal_all() const {
        CK_TILE_NO_UNROLL
        for (index_t round = 0;; ++round) {
            const index_t steps = deal(round);
            if (steps == 0) return;
            // A block that took several long items ahead might end long after the others.
            if (steps > 4) items_.wait_until_popped(round);
        }
    }

    /// Calls `visit(work)` for each item. One of the readers may be the warp that `deals`, an item
    /// ahead of the one that it visits.
    template <class Visit>
    CK_TILE_DEVICE void for_each(Visit visit, bool deals = false) const {
        const auto visit_item = [&](const Item& item) {
            if (item.row0 < 0) return false;
            visit(Work(params_, item));
            return true;
        };
        CK_TILE_NO_UNROLL
        for (index_t round = deals ? -1 : 0;; ++round) {
            if (deals) deal(round + 1);
            if (round >= 0 && !items_.pop(round, visit_item)) return;
        }
    }

private:
    /// Queues an item and returns its steps, or queues the end and returns 0. An item without rows
    /// is past the list's last, or in a launch that has a block for each item.
    CK_TILE_DEVICE index_t deal(index_t round) const {
        const ragged_work& list = params_.order.list;
        const index_t position = list.exists() ? list.take(round, get_block_id(), get_grid_size())
                                               : shares_.take(round, get_block_id());
        Item item{.row0 = -1};
        if (position >= 0) {
            const Work work = Work::locate(params_, position);
            if (work.has_rows()) item = static_cast<const Item&>(work);
        }
        // An item that sees no key takes a block all the same: one past the last, which is hidden.
        if (item.row0 >= 0 && item.blocks.size() <= 0) {
            const index_t past = integer_divide_ceil(item.slice.keys.length, TileK);
            item.blocks = {past, past + 1};
        }
        items_.push(round, item);
        return item.blocks.size();
    }

    const Params& params_;
    const paired_work& shares_;
    item_queue<Item> items_;
};

} // namespace ck_tile
