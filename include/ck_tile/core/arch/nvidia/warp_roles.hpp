// What sm_90a offers to kernels whose warps play different roles, or whose blocks form clusters.
#pragma once

#include "ck_tile/core/arch/lane_exchange.hpp"
#include "ck_tile/core/arch/thread.hpp"

namespace ck_tile {

/// One of the hardware barriers 1 to 15, which completes when `threads` have arrived or waited.
struct group_barrier {
    index_t id;
    index_t threads;

    CK_TILE_DEVICE void arrive() const {
#if defined(__CUDA_ARCH__)
        asm volatile("bar.arrive %0, %1;" ::"r"(id), "r"(threads) : "memory");
#endif
    }
    CK_TILE_DEVICE void arrive_and_wait() const {
#if defined(__CUDA_ARCH__)
        asm volatile("bar.sync %0, %1;" ::"r"(id), "r"(threads) : "memory");
#endif
    }
    /// `arrive_and_wait` that also tells whether `condition` holds in any of the threads.
    CK_TILE_DEVICE bool any(bool condition) const {
#if defined(__CUDA_ARCH__)
        std::uint32_t found = condition ? 1 : 0;
        asm volatile("{ .reg .pred p; setp.ne.u32 p, %0, 0;\n"
                     "bar.red.or.pred p, %1, %2, p; selp.u32 %0, 1, 0, p; }"
                     : "+r"(found)
                     : "r"(id), "r"(threads)
                     : "memory");
        // Without a vote, ptxas would take a branch on the result for divergent.
        return warp_any(found != 0);
#else
        return condition;
#endif
    }
};

/// All four warps of a warpgroup shrink to `Count` registers a lane.
template <index_t Count>
CK_TILE_DEVICE void give_up_registers() {
#if defined(__CUDA_ARCH__)
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Count));
#endif
}

/// All four warps of a warpgroup grow to `Count` registers a lane, once others have given them up.
template <index_t Count>
CK_TILE_DEVICE void claim_registers() {
#if defined(__CUDA_ARCH__)
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Count));
#endif
}

/// True in one lane of a warp whose lanes are all active. Code under it stays on the scalar path.
CK_TILE_DEVICE bool elect_lane() {
#if defined(__CUDA_ARCH__)
    std::uint32_t elected = 0;
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p; }"
                 : "=r"(elected));
    return elected != 0;
#else
    return get_lane_id() == 0;
#endif
}

/// This block's number within its cluster.
CK_TILE_DEVICE index_t get_cluster_rank() {
    index_t rank = 0;
#if defined(__CUDA_ARCH__)
    asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
#endif
    return rank;
}

/// The number of this block's cluster.
CK_TILE_DEVICE index_t get_cluster_id() {
    index_t id = 0;
#if defined(__CUDA_ARCH__)
    asm("mov.u32 %0, %%clusterid.x;" : "=r"(id));
#endif
    return id;
}

/// A `cluster_barrier` that publishes only the initialisation of `phase_barrier`s, and is quicker.
CK_TILE_DEVICE void await_cluster_start() {
#if defined(__CUDA_ARCH__)
    asm volatile("barrier.cluster.arrive.relaxed;\nbarrier.cluster.wait;" ::: "memory");
#endif
}

/// A barrier for all threads of the cluster.
CK_TILE_DEVICE void cluster_barrier() {
#if defined(__CUDA_ARCH__)
    asm volatile("barrier.cluster.arrive;\nbarrier.cluster.wait;" ::: "memory");
#endif
}

} // namespace ck_tile
