// Hands items of work from one warp of a persistent block to its others, on sm_90a. Finding an item
// takes loads and divisions, which then delay neither the copies nor the products.
#pragma once

#include "ck_tile/core/arch/nvidia/bulk_copy.hpp"
#include "ck_tile/core/arch/nvidia/warp_roles.hpp"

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

    /// Waits until all have popped the item before the last.
    CK_TILE_DEVICE void push(const Item& item) {
        slot& at = slots_[pushed_ % 2];
        at.read.sleep((pushed_ / 2 + 1) % 2);
        if (get_lane_id() == 0) {
            at.item = item;
            at.written.arrive();
        }
        ++pushed_;
    }

    /// Waits until all have popped the last item that was pushed.
    CK_TILE_DEVICE void wait_until_empty() const {
        if (pushed_ > 0) slots_[(pushed_ - 1) % 2].read.sleep((pushed_ - 1) / 2 % 2);
    }

    CK_TILE_DEVICE Item pop() {
        slot& at = slots_[popped_ % 2];
        at.written.sleep(popped_ / 2 % 2);
        const Item item = at.item;
        at.read.arrive();
        ++popped_;
        return warp_uniform(item);
    }

    /// What this warp has pushed and not yet popped.
    CK_TILE_DEVICE index_t pending() const { return static_cast<index_t>(pushed_ - popped_); }

private:
    slot* slots_;
    std::uint32_t pushed_ = 0, popped_ = 0;
};

} // namespace ck_tile
