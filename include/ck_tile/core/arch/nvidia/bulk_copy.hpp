// sm_90a's copy engine (TMA) and the barriers in LDS on which its copies complete.
#pragma once

#include "ck_tile/core/arch/memory.hpp"

namespace ck_tile {

/// The copy engine's description of a tensor, built on the host. It must stay in the kernel's
/// arguments: pass it on by reference.
struct alignas(64) tensor_map {
    std::uint64_t words[16];
};

/// A barrier in LDS that passes through phases. A phase ends when the set number of threads have
/// arrived and all announced bytes have landed.
class phase_barrier {
public:
    /// One thread calls this; a block-wide barrier must follow.
    CK_TILE_DEVICE void initialize([[maybe_unused]] index_t arrivals) {
#if defined(__CUDA_ARCH__)
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;\n"
                     "fence.mbarrier_init.release.cluster;" ::"r"(address()),
                     "r"(arrivals)
                     : "memory");
#endif
    }

    CK_TILE_DEVICE void arrive() {
#if defined(__CUDA_ARCH__)
        asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address()) : "memory");
#endif
    }

    /// Arrives at this barrier's twin in block `rank` of the cluster.
    CK_TILE_DEVICE void arrive_in_block([[maybe_unused]] index_t rank) {
#if defined(__CUDA_ARCH__)
        asm volatile("{ .reg .b32 twin; mapa.shared::cluster.u32 twin, %0, %1;\n"
                     "mbarrier.arrive.shared::cluster.b64 _, [twin]; }" ::"r"(address()),
                     "r"(rank)
                     : "memory");
#endif
    }

    /// Arrives, and announces `bytes` of copies.
    CK_TILE_DEVICE void arrive_expecting([[maybe_unused]] index_t bytes) {
#if defined(__CUDA_ARCH__)
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address()),
                     "r"(bytes)
                     : "memory");
#endif
    }

    /// Waits for the end of the phase of this `parity`. At first, parity 1 counts as ended.
    CK_TILE_DEVICE void wait([[maybe_unused]] index_t parity) {
#if defined(__CUDA_ARCH__)
        asm volatile("{ .reg .pred ended;\n"
                     "again: mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1;\n"
                     "@!ended bra again; }" ::"r"(address()),
                     "r"(parity)
                     : "memory");
#endif
    }

    /// The same for a wait that is usually long: the warp sleeps instead of taking issue slots.
    CK_TILE_DEVICE void sleep([[maybe_unused]] index_t parity) {
#if defined(__CUDA_ARCH__)
        asm volatile("{ .reg .pred ended;\n"
                     "again: mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1, 100000;\n"
                     "@!ended bra again; }" ::"r"(address()),
                     "r"(parity)
                     : "memory");
#endif
    }

    CK_TILE_DEVICE std::uint32_t address() const { return detail::lds_address(&state_); }

private:
    std::uint64_t state_;
};

namespace detail {

/// Copies the box at `at` (column, row, inner, outer) to LDS; what lies outside the tensor reads as
/// zero. A nonzero `blocks` mask delivers it to the same place in those blocks of the cluster.
/// L2 drops these lines before any others.
CK_TILE_DEVICE void bulk_load_once([[maybe_unused]] void* lds,
                                   [[maybe_unused]] const tensor_map& map,
                                   [[maybe_unused]] const index_t (&at)[4],
                                   [[maybe_unused]] phase_barrier& landed,
                                   [[maybe_unused]] std::uint16_t blocks) {
#if defined(__CUDA_ARCH__)
    std::uint64_t policy = 0;
    asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
    if (blocks == 0)
        asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     ".L2::cache_hint [%0], [%1, {%2,%3,%4,%5}], [%6], %7;" ::"r"(lds_address(lds)),
                     "l"(&map), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]),
                     "r"(landed.address()), "l"(policy)
                     : "memory");
    else
        asm volatile(
            "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
            ".multicast::cluster.L2::cache_hint [%0], [%1, {%2,%3,%4,%5}], [%6], %7, %8;" ::"r"(
                lds_address(lds)),
            "l"(&map), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(landed.address()),
            "h"(blocks), "l"(policy)
            : "memory");
#endif
}

/// The same without that hint, unless it is `EvictFirst` and for this block alone.
template <bool EvictFirst>
CK_TILE_DEVICE void bulk_load([[maybe_unused]] void* lds, [[maybe_unused]] const tensor_map& map,
                              [[maybe_unused]] const index_t (&at)[4],
                              [[maybe_unused]] phase_barrier& landed,
                              [[maybe_unused]] std::uint16_t blocks = 0) {
#if defined(__CUDA_ARCH__)
    if (EvictFirst && blocks == 0)
        bulk_load_once(lds, map, at, landed, 0);
    else if (blocks == 0)
        asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     " [%0], [%1, {%2,%3,%4,%5}], [%6];" ::"r"(lds_address(lds)),
                     "l"(&map), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]),
                     "r"(landed.address())
                     : "memory");
    else
        asm volatile(
            "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
            ".multicast::cluster [%0], [%1, {%2,%3,%4,%5}], [%6], %7;" ::"r"(lds_address(lds)),
            "l"(&map), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(landed.address()),
            "h"(blocks)
            : "memory");
#endif
}

/// Copies a box from LDS to the tensor, or adds it; what lies outside the tensor is dropped.
template <bool Adds>
CK_TILE_DEVICE void bulk_store([[maybe_unused]] const tensor_map& map,
                               [[maybe_unused]] const index_t (&at)[4],
                               [[maybe_unused]] const void* lds) {
#if defined(__CUDA_ARCH__)
    if constexpr (Adds)
        asm volatile("cp.reduce.async.bulk.tensor.4d.global.shared::cta.add.bulk_group"
                     " [%1, {%2,%3,%4,%5}], [%0];" ::"r"(lds_address(lds)),
                     "l"(&map), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3])
                     : "memory");
    else
        asm volatile("cp.async.bulk.tensor.4d.global.shared::cta.bulk_group"
                     " [%1, {%2,%3,%4,%5}], [%0];" ::"r"(lds_address(lds)),
                     "l"(&map), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3])
                     : "memory");
#endif
}

/// Copies `bytes`, a multiple of 16, that are contiguous and aligned to 16 at both ends.
template <bool EvictFirst = false>
CK_TILE_DEVICE void bulk_load_run([[maybe_unused]] void* lds, [[maybe_unused]] const void* from,
                                  [[maybe_unused]] index_t bytes,
                                  [[maybe_unused]] phase_barrier& landed) {
#if defined(__CUDA_ARCH__)
    if constexpr (EvictFirst)
        asm volatile("{ .reg .b64 policy; createpolicy.fractional.L2::evict_first.b64 policy;\n"
                     "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
                     ".L2::cache_hint [%0], [%1], %2, [%3], policy; }" ::"r"(lds_address(lds)),
                     "l"(__cvta_generic_to_global(from)), "r"(bytes), "r"(landed.address())
                     : "memory");
    else
        asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
                     " [%0], [%1], %2, [%3];" ::"r"(lds_address(lds)),
                     "l"(__cvta_generic_to_global(from)), "r"(bytes), "r"(landed.address())
                     : "memory");
#endif
}

/// Adds such a run of floats to global memory.
CK_TILE_DEVICE void bulk_add_run([[maybe_unused]] float* to, [[maybe_unused]] const void* lds,
                                 [[maybe_unused]] index_t bytes) {
#if defined(__CUDA_ARCH__)
    asm volatile("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [%1], [%0], %2;" ::"r"(
                     lds_address(lds)),
                 "l"(__cvta_generic_to_global(to)), "r"(bytes)
                 : "memory");
#endif
}

CK_TILE_DEVICE void commit_bulk_stores() {
#if defined(__CUDA_ARCH__)
    asm volatile("cp.async.bulk.commit_group;" ::: "memory");
#endif
}

} // namespace detail

/// Waits until all but this thread's latest `Younger` bulk stores have read their LDS.
template <index_t Younger = 0>
CK_TILE_DEVICE void wait_bulk_store_reads() {
#if defined(__CUDA_ARCH__)
    asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(Younger) : "memory");
#endif
}

/// Brings the description into the copy engine's cache ahead of its first use.
CK_TILE_DEVICE void prefetch([[maybe_unused]] const tensor_map& map) {
#if defined(__CUDA_ARCH__)
    asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
#endif
}

} // namespace ck_tile
