// Checks of a kernel author's promises, which defining CK_TILE_CHECKS turns on. Without it they
// leave no code.
#pragma once

#include "ck_tile/core/arch/thread.hpp"

#include <cstdio>

namespace ck_tile::detail {

#if defined(CK_TILE_CHECKS)
inline constexpr bool checks_promises = true;
#else
inline constexpr bool checks_promises = false;
#endif

/// Prints one line for the warp, whose format has up to three `%lld`, and stops the kernel. It is
/// not inlined, as `printf` is long, and is a template so that only checked programs have it.
template <class Number = long long>
__attribute__((device, noinline)) void
stop_kernel(const char* format, std::type_identity_t<Number> first,
            std::type_identity_t<Number> second, std::type_identity_t<Number> third = 0) {
    if (amd_wave_read_first_lane(get_lane_id()) == get_lane_id())
        printf(format, first, second, third);
    trap();
}

/// The block must have the `Warps` warps that share a tile, and the calling warp all its lanes.
template <index_t Warps>
CK_TILE_DEVICE void check_block_has_warps() {
    if constexpr (checks_promises) {
        constexpr index_t lanes = get_warp_size<compiling_target>();
        if (get_block_size() < Warps * lanes)
            stop_kernel("ck_tile: a tile spans %lld threads, but the block has %lld\n",
                        Warps * lanes, get_block_size());
        if ((get_thread_id() | (lanes - 1)) >= get_block_size())
            stop_kernel(
                "ck_tile: a tile needs whole warps of %lld threads, but the block has %lld\n",
                lanes, get_block_size());
    }
}

} // namespace ck_tile::detail
