// Joins the lanes' async copies to a barrier that the copy engine also signals.
#pragma once

#include "ck_tile/core/arch/nvidia/bulk_copy.hpp"

namespace ck_tile::detail {

/// The current phase of `barrier` does not end before this lane's async copies so far have landed.
/// This counts as no arrival, so it must come before the last one.
CK_TILE_DEVICE void hold_for_lane_copies([[maybe_unused]] phase_barrier& barrier) {
#if defined(__CUDA_ARCH__)
    asm volatile("cp.async.mbarrier.arrive.shared::cta.b64 [%0];" ::"r"(barrier.address())
                 : "memory");
#endif
}

} // namespace ck_tile::detail
