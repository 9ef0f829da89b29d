// Gives a block's four warpgroups three roles: one drives the copy engine, one computes tiles from
// what it brings, and two multiply by those.
#pragma once

#include "ck_tile/core/pipeline/ring/bulk_ring.hpp"

namespace ck_tile {

/// The writer fills two places in LDS in turn for the two readers. It has `WriterRegisters`
/// for each lane, each reader `ReaderRegisters`, and the producer the rest. This uses hardware
/// barriers 1 to 4.
template <index_t WriterRegisters, index_t ReaderRegisters>
struct warpgroup_relay {
    static constexpr index_t block_size = 512;

    /// All threads call this once, having initialised their `rings`. The readers, which come first,
    /// call `read(warpgroup)`, the writer `write()`, and each of the producer's warps
    /// `produce(warp)`.
    template <class Produce, class Write, class Read, class... Rings>
    CK_TILE_DEVICE static void run(Produce produce, Write write, Read read,
                                   const Rings&... /*rings*/) {
        if constexpr (((Rings::cluster_size > 1) || ...))
            cluster_barrier();
        else
            block_barrier();
        const index_t warp = get_uniform_warp_id();
        if (warp < 8) {
            claim_registers<ReaderRegisters>();
            release();
            read(warp / 4);
        } else if (warp < 12) {
            claim_registers<WriterRegisters>();
            write();
        } else {
            give_up_registers<512 - WriterRegisters - 2 * ReaderRegisters>();
            produce(warp - 12);
        }
    }

    /// The writer waits until the readers have released all that it handed over.
    CK_TILE_DEVICE static void await_readers() { group_barrier{1, 384}.arrive_and_wait(); }
    /// Must follow the writes to a place that the readers' products will read.
    CK_TILE_DEVICE static void finish_writing() { publish_lds_writes(); }
    /// The writer gives the readers one place, and may then fill the other.
    CK_TILE_DEVICE static void hand_over() {
        await_readers();
        group_barrier{2, 384}.arrive();
    }

    /// One of the producer's warps tells the writer that it has finished.
    CK_TILE_DEVICE static void retire_producer() { group_barrier{4, 160}.arrive(); }
    CK_TILE_DEVICE static void await_producer() { group_barrier{4, 160}.arrive_and_wait(); }

    /// The writer's products may then read what its own warps have written to LDS.
    CK_TILE_DEVICE static void publish_to_writer() {
        publish_lds_writes();
        group_barrier{3, 128}.arrive_and_wait();
    }

    /// The readers use a place between these two. The writer then sees what they wrote meanwhile.
    CK_TILE_DEVICE static void acquire() { group_barrier{2, 384}.arrive_and_wait(); }
    CK_TILE_DEVICE static void release() { group_barrier{1, 384}.arrive(); }
};

} // namespace ck_tile
