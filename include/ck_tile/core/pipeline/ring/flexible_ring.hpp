// The ring that the copy engine fills, where the launch chooses its stages and its cluster.
#pragma once

#include "ck_tile/core/arch/nvidia/held_lds.hpp"
#include "ck_tile/core/container/tuple.hpp"
#include "ck_tile/core/pipeline/source/flexible_bulk_loader.hpp"

namespace ck_tile {

/// How a `flexible_ring` divides its LDS.
struct ring_stages {
    index_t count;
    index_t first_bytes, bytes; ///< Of a stage's first tile, and of both. Multiples of 1024.
};

/// Stages of two tiles, from `flexible_bulk_loader`s, within `Bytes`. Each loader has a warp that
/// calls `produce`, as one could not keep up with small tiles. Other warps `acquire` and `release`.
template <index_t Bytes, class First, class Second>
class flexible_ring {
    struct position {
        index_t stage = 0, offset = 0, parity = 0;
        CK_TILE_DEVICE void advance(const ring_stages& stages) {
            const bool wraps = stage + 1 == stages.count;
            stage = wraps ? 0 : stage + 1;
            offset = wraps ? 0 : offset + stages.bytes;
            parity ^= wraps ? 1 : 0;
        }
    };

public:
    static constexpr index_t most_stages = 32, lds_bytes = Bytes + 1024;

    /// As many stages as fit, for tiles of these lengths. A tile's view reaches past its length,
    /// and a reader must ignore what it finds there.
    static constexpr ring_stages stages_for(index_t first_length, index_t second_length) {
        const index_t first = integer_least_multiple(First::bytes_of(first_length), 1024),
                      both = first + integer_least_multiple(Second::bytes_of(second_length), 1024);
        return {min(Bytes / both, +most_stages), first, both};
    }

    /// All threads of the cluster's `blocks` construct it together, and a barrier of the block
    /// follows. A stage is free when `consumer_warps` of each block have released it.
    CK_TILE_DEVICE flexible_ring(char* lds, const ring_stages& stages, index_t blocks,
                                 index_t consumer_warps)
        : lds_(held_lds(lds)), landed_(reinterpret_cast<phase_barrier*>(lds_ + Bytes)),
          free_(landed_ + most_stages), stages_(stages), blocks_(blocks) {
        // The lanes of one warp would take turns.
        CK_TILE_NO_UNROLL
        for (index_t stage = get_uniform_warp_id(); stage < stages.count;
             stage += get_block_size() / 32)
            if (elect_lane()) {
                landed_[stage].initialize(2);
                free_[stage].initialize(consumer_warps * blocks);
            }
        publish_lds_writes();
        if (blocks > 1) await_cluster_start();
    }

    /// Waits for a free stage, starts the copy of its tile `Which`, and moves the loader on. All
    /// lanes of a warp call this, which keeps the ring's state in scalar registers.
    template <index_t Which>
    CK_TILE_DEVICE void produce(std::conditional_t<Which == 0, First, Second>& loader) {
        free_[next_.stage].sleep(next_.parity ^ 1);
        if (elect_lane()) {
            landed_[next_.stage].arrive_expecting(loader.bytes());
            loader.request(lds_ + next_.offset + Which * stages_.first_bytes, landed_[next_.stage]);
        }
        loader.advance();
        next_.advance(stages_);
    }
    /// A producer's last call. Other blocks still signal this one, so it must outlive them.
    CK_TILE_DEVICE void close() {
        if (blocks_ == 1) return;
        CK_TILE_NO_UNROLL
        for (index_t stage = 0; stage < stages_.count; ++stage, next_.advance(stages_))
            free_[next_.stage].wait(next_.parity ^ 1);
    }

    /// The oldest stage not yet acquired. A warp may hold several.
    CK_TILE_DEVICE auto acquire() {
        char* const stage = lds_ + next_.offset;
        landed_[next_.stage].wait(next_.parity);
        next_.advance(stages_);
        return make_tuple(First::dense::view(stage),
                          Second::dense::view(stage + stages_.first_bytes));
    }
    /// Gives back the oldest stage that this warp holds.
    CK_TILE_DEVICE void release() {
        warp_sync_lds();
        if (get_lane_id() < blocks_) free_[releasing_.stage].arrive_in_block(get_lane_id());
        releasing_.advance(stages_);
    }

private:
    char* lds_;
    phase_barrier *landed_, *free_;
    ring_stages stages_;
    index_t blocks_;
    position next_, releasing_;
};

} // namespace ck_tile
