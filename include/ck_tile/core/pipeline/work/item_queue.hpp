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
    };
    struct storage {
        slot slots[4];
        phase_barrier written[2], popped[2];
    };

public:
    static constexpr index_t lds_bytes = sizeof(storage);

    /// `reading_warps` will each `pop` every item. A barrier of the block must follow.
    CK_TILE_DEVICE item_queue(char* lds, index_t reading_warps)
        : lds_(reinterpret_cast<storage*>(lds)) {
        if (get_thread_id() < 2) {
            lds_->written[get_thread_id()].initialize(1);
            // Every lane arrives, because race checkers follow no other order.
            lds_->popped[get_thread_id()].initialize(32 * reading_warps);
        }
    }

    /// Items are numbered from 0. This waits until all have popped item `number - 2`, and then
    /// takes the `item` of `lane`. The warp's lanes call it together.
    CK_TILE_DEVICE void push(std::uint32_t number, const Item& item, index_t lane = 0) const {
        wait_until_popped(number - 2);
        if (get_lane_id() == lane) {
            lds_->slots[number % 4].item = item;
            lds_->written[number % 2].arrive();
        }
    }

    /// For the warp that pushes, before it pushes item `number + 2`.
    CK_TILE_DEVICE void wait_until_popped(std::uint32_t number) const {
        lds_->popped[number % 2].sleep(number / 2 % 2);
    }

    /// Waits for an item.
    CK_TILE_DEVICE void pop(std::uint32_t number) const {
        lds_->written[number % 2].sleep(number / 2 % 2);
        lds_->popped[number % 2].arrive();
    }
    /// After the work on an item, for the reason that `for_each_step` gives.
    CK_TILE_DEVICE static void rejoin_lanes() { warp_sync_lds(); }

    /// The item that this warp popped last, or the one before. What is read only where it is needed
    /// takes no register until then.
    CK_TILE_DEVICE const Item& operator[](std::uint32_t number) const {
        return lds_->slots[number % 4].item;
    }

private:
    storage* lds_;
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
