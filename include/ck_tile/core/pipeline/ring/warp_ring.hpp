// A ring that one warp has to itself, so that it waits for no other:
//
//   ring.prime(a, b);
//   for (each step) {
//       const auto [a_tile, b_tile] = ring.next(a, b);
//       ... use the tiles ...
//   }
//   ring.drain();
//
// All lanes make every call. The loop may take any number of steps, or none.
#pragma once

#include "ck_tile/core/pipeline/ring/storage.hpp"

namespace ck_tile {

/// Direct loads fill all `Stages` while the warp waits. With loads through registers there is one
/// stage, and the next tiles wait in registers.
template <index_t Stages, class... Loaders>
class warp_ring : detail::ring_storage<Stages, Loaders...> {
    using storage = detail::ring_storage<Stages, Loaders...>;
    static constexpr bool is_direct = ((Loaders::method == load_method::direct) && ...);
    static_assert(((Loaders::config.warps == 1) && ...) &&
                      (is_direct ||
                       (Stages == 1 && ((Loaders::method == load_method::registers) && ...))),
                  "ck_tile: a warp_ring takes loaders of one warp: all direct, or with one stage "
                  "all through registers");

public:
    static constexpr index_t lds_bytes = Stages * storage::stage_bytes;

    CK_TILE_DEVICE explicit warp_ring(char* lds) : storage(lds) {}

    CK_TILE_DEVICE void prime(Loaders&... loaders) {
        if constexpr (is_direct) {
            CK_TILE_NO_UNROLL
            for (free_ = 0; free_ < Stages - 1; ++free_) request(loaders...);
        } else {
            (loaders.request(), ...);
        }
    }

    /// Refills the stage of the step before, waits for the next one, and returns its views.
    CK_TILE_DEVICE auto next(Loaders&... loaders) {
        await_lanes<no_wait>();
        if constexpr (is_direct) {
            request(loaders...);
            constexpr index_t younger = (Stages - 1) * (Loaders::load_count + ...);
            await_lanes<min(younger, +detail::max_vmcnt)>();
        } else {
            this->for_each(0, [](auto& loader, char* lds) { loader.deliver(lds); }, loaders...);
            (loaders.advance(), ...);
            (loaders.request(), ...);
            await_lanes<no_wait>();
        }
        free_ = storage::after(free_);
        return this->views(free_);
    }

    /// After this the LDS is free for the warp's other uses.
    CK_TILE_DEVICE static void drain() { await_lanes<is_direct ? 0 : no_wait>(); }

private:
    template <index_t Younger>
    CK_TILE_DEVICE static void await_lanes() {
        s_waitcnt<Younger, no_wait, 0>();
        warp_sync_lds();
    }
    CK_TILE_DEVICE void request(Loaders&... loaders) {
        this->for_each(free_, [](auto& loader, char* lds) { loader.request(lds); }, loaders...);
        (loaders.advance(), ...);
    }

    index_t free_ = 0;
};

} // namespace ck_tile
