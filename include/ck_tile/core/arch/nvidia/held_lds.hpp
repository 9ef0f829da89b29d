// Keeps the address of a block's LDS in a register.
#pragma once

#include "ck_tile/core/arch/memory.hpp"
#include "ck_tile/core/arch/sync.hpp"

namespace ck_tile {

/// The same `lds`, which is aligned to 1 KiB, for all lanes of a warp. ptxas would otherwise derive
/// it from a slow special register at the start of each pass through a loop.
CK_TILE_DEVICE char* held_lds(char* lds) {
#if defined(__CUDA_ARCH__)
    const std::uint32_t address = __shfl_sync(~0U, opaque(detail::lds_address(lds)), 0);
    return static_cast<char*>(__cvta_shared_to_generic(address & ~1023U));
#else
    return lds;
#endif
}

} // namespace ck_tile
