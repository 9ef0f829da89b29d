// Joins the lanes' async copies to a barrier that the copy engine also signals.
#pragma once

#include "ck_tile/core/arch/nvidia/bulk_copy.hpp"

namespace ck_tile::detail {

/// Arrives at `barrier` when this lane's async copies so far have landed.
CK_TILE_DEVICE void arrive_after_lane_copies([[maybe_unused]] phase_barrier& barrier) {
#if defined(__CUDA_ARCH__)
    asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(barrier.address())
                 : "memory");
#endif
}

} // namespace ck_tile::detail
