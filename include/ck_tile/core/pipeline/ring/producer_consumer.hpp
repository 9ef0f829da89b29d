// Gives a block's warps two roles around `bulk_ring`s: one thread drives the copy engine, and the
// first warps use what it brings.
#pragma once

#include "ck_tile/core/pipeline/ring/bulk_ring.hpp"

namespace ck_tile {

/// With `ConsumerRegisters` for each lane of a consumer, the producer's warpgroup keeps only
/// `ProducerRegisters`. With 0, no registers move and the producer has a single warp.
template <index_t ConsumerWarps, index_t ConsumerRegisters = 0, index_t ProducerRegisters = 40>
struct producer_consumer {
    static constexpr bool moves_registers = ConsumerRegisters > 0;
    static constexpr index_t block_size = 32 * (ConsumerWarps + (moves_registers ? 4 : 1));

    /// Before `run`, this brings the sources' descriptions into the copy engine's cache.
    template <class... Sources>
    CK_TILE_DEVICE static void prefetch_sources(const Sources&... sources) {
        if (get_thread_id() == 32 * ConsumerWarps) (prefetch(sources.map), ...);
    }

    /// All consumers call this to change tiles that they have acquired. Each runs `write()`, and
    /// then sees what the others wrote.
    template <class Write>
    CK_TILE_DEVICE static void modify(Write write) {
        write();
        publish_lds_writes();
        group_barrier{1, 32 * ConsumerWarps}.arrive_and_wait();
    }

    /// All threads call this once. It readies the rings, then calls `produce()` in one thread and
    /// `consume()`, or `consume(warp)`, in the consumers. `ByWarp` gives `produce` a whole warp.
    template <bool ByWarp = false, class Produce, class Consume, class... Rings>
    CK_TILE_DEVICE static void run(Produce produce, Consume consume, Rings&... rings) {
        constexpr bool is_cluster = ((Rings::cluster_size > 1) || ...);
        const index_t warp = get_uniform_warp_id();
        (rings.initialize(ConsumerWarps), ...);
        if constexpr (is_cluster)
            cluster_barrier();
        else
            block_barrier();

        if (warp >= ConsumerWarps) {
            if constexpr (moves_registers) give_up_registers<ProducerRegisters>();
            if (warp == ConsumerWarps && (ByWarp || elect_lane())) {
                produce();
                // The other blocks still signal this one's barriers, so it must outlive them.
                if constexpr (is_cluster) (rings.wait_until_free(), ...);
            }
        } else {
            if constexpr (moves_registers) claim_registers<ConsumerRegisters>();
            if constexpr (requires { consume(warp); })
                consume(warp);
            else
                consume();
        }
    }

    /// The same for rings that are initialised already, and a producer of four whole warps. Each
    /// calls `produce(warp)` with its number among them, and consumers call `consume(warpgroup)`.
    template <class Produce, class Consume>
    CK_TILE_DEVICE static void run_warps(Produce produce, Consume consume) {
        static_assert(moves_registers, "ck_tile: four producer warps need ConsumerRegisters");
        block_barrier();
        const index_t warp = get_uniform_warp_id();
        if (warp < ConsumerWarps) {
            claim_registers<ConsumerRegisters>();
            consume(warp / 4);
        } else {
            give_up_registers<ProducerRegisters>();
            produce(warp - ConsumerWarps);
        }
    }
};

/// Gives the matrix unit to the consumers' warpgroups one at a time, in rotation. Each has as many
/// matrix phases as the others. It uses hardware barriers 1 to `Groups`.
template <index_t Groups>
class warpgroup_rotation {
public:
    CK_TILE_DEVICE explicit warpgroup_rotation(index_t group)
        : own_{1 + group, 256}, next_{1 + (group + 1) % Groups, 256} {
        if (group == Groups - 1) next_.arrive();
    }

    /// Calls `multiply`, which starts products, and returns its result.
    template <class Multiply>
    CK_TILE_DEVICE auto matrix_phase(Multiply multiply) const {
        own_.arrive_and_wait();
        const auto started = multiply();
        next_.arrive();
        return started;
    }

private:
    group_barrier own_, next_;
};

/// Whether `condition` holds in any thread of warpgroup `group`, on hardware barrier 8 + `group`.
CK_TILE_DEVICE bool warpgroup_any(index_t group, bool condition) {
    return group_barrier{8 + group, 128}.any(condition);
}

} // namespace ck_tile
