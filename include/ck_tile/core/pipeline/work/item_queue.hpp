// Hands items of work from one warp of a persistent block to its others, on sm_90a. Finding an item
// takes loads and divisions, which then delay neither the copies nor the products.
#pragma once

#include "ck_tile/core/arch/nvidia/bulk_copy.hpp"
#include "ck_tile/core/arch/nvidia/warp_roles.hpp"
#include "ck_tile/core/arch/sync.hpp"

namespace ck_tile {

/// Every thread of the block makes one. All lanes of a warp make each call together.
template <class Item>
class item_queue {
    struct slot {
        alignas(16) Item item;
        phase_barrier written, read;
    };

public:
    static constexpr index_t lds_bytes = 2 * sizeof(slot);

    /// `reading_warps` will each `pop` every item. A barrier of the block must follow.
    CK_TILE_DEVICE item_queue(char* lds, index_t reading_warps)
        : slots_(reinterpret_cast<slot*>(lds)) {
        if (get_thread_id() < 2) {
            slots_[get_thread_id()].written.initialize(1);
            // Every lane arrives, because race checkers follow no other order.
            slots_[get_thread_id()].read.initialize(32 * reading_warps);
        }
    }

    /// Items are numbered from 0. This waits until all have popped item `number - 2`.
    CK_TILE_DEVICE void push(std::uint32_t number, const Item& item) const {
        wait_until_popped(number - 2);
        if (get_lane_id() == 0) {
            slots_[number % 2].item = item;
            slots_[number % 2].written.arrive();
        }
    }

    /// For the warp that pushes, before it pushes item `number + 2`.
    CK_TILE_DEVICE void wait_until_popped(std::uint32_t number) const {
        slots_[number % 2].read.sleep(number / 2 % 2);
    }

    /// Returns what `visit(item)` does: whether to go on.
    template <class Visit>
    CK_TILE_DEVICE bool pop(std::uint32_t number, Visit visit) const {
        slot& at = slots_[number % 2];
        at.written.sleep(number / 2 % 2);
        const Item item = at.item;
        at.read.arrive();
        if (!visit(warp_uniform(item))) return false;
        warp_sync_lds(); // See `for_each_step`.
        return true;
    }

private:
    slot* slots_;
};

/// Calls `visit(step)` for `first`, `next(first)` and so on, below `end`. The lanes of the warp
/// meet after each step, which lets nvcc keep the loop's state in scalar registers.
template <class Next, class Visit>
CK_TILE_DEVICE void for_each_step(index_t first, index_t end, Next next, Visit visit) {
    CK_TILE_NO_UNROLL
    for (index_t step = first; step < end; step = next(step)) {
        visit(step);
        warp_sync_lds();
    }
}

} // namespace ck_tile
