// A ring whose stages are registers, of which a compute unit has several times more than LDS.
#pragma once

#include "ck_tile/core/pipeline/ring/storage.hpp"

namespace ck_tile {

/// The tiles of `Stages` steps are in flight at a time, and pass through two buffers in LDS.
/// Registers cannot be indexed, so the ring owns the loop and unrolls it.
template <index_t Stages, class... Loaders>
class register_ring {
    static_assert(((Loaders::method == load_method::registers) && ...),
                  "ck_tile: a register_ring takes loaders of load_method::registers");
    static constexpr index_t buffer_bytes = (detail::slot_bytes<Loaders> + ...);

    template <class Loader>
    struct queue {
        CK_TILE_DEVICE explicit queue(Loader& from) : loader(from) {}

        CK_TILE_DEVICE void request(index_t stage) {
            loader.request(tiles[stage]);
            loader.advance();
        }
        CK_TILE_DEVICE void before_step(index_t stage, char*& next_slot) {
            if constexpr (!Loader::config.skips_lds) {
                slot = next_slot;
                next_slot += detail::slot_bytes<Loader>;
                Loader::deliver(slot, tiles[stage]);
                request(stage);
            }
        }
        CK_TILE_DEVICE auto tile(index_t stage) const {
            if constexpr (Loader::config.skips_lds)
                return Loader::converted(tiles[stage]);
            else
                return Loader::view(slot);
        }
        CK_TILE_DEVICE void after_step(index_t stage) {
            if constexpr (Loader::config.skips_lds) request(stage);
        }

        Loader& loader;
        typename Loader::staging tiles[Stages];
        char* slot = nullptr;
    };

public:
    static constexpr index_t lds_bytes = 2 * buffer_bytes;

    CK_TILE_DEVICE explicit register_ring(char* lds) : lds_(lds) {}

    /// Calls `body(tiles...)` for each step, with an LDS view from each loader, or a register tile
    /// from one that skips LDS. A branch follows each call. Afterwards the LDS is free.
    template <class Body>
    CK_TILE_DEVICE void for_each_step(index_t steps, Body body, Loaders&... loaders) const {
        run(steps, body, queue<Loaders>(loaders)...);
    }

private:
    template <class Body>
    CK_TILE_DEVICE void run(index_t steps, Body& body, queue<Loaders>&&... queues) const {
        CK_TILE_UNROLL
        for (index_t stage = 0; stage < Stages; ++stage) (queues.request(stage), ...);
        index_t buffer = 0;
        // Loads go on past the end, where they read nothing, so every wait has one count.
        CK_TILE_NO_UNROLL
        for (; steps > 0; steps -= Stages) {
            CK_TILE_UNROLL
            for (index_t stage = 0; stage < Stages; ++stage) {
                char* slot = lds_ + buffer;
                buffer ^= buffer_bytes;
                (queues.before_step(stage, slot), ...);
                block_sync_lds();
                if (stage < steps) body(queues.tile(stage)...);
                (queues.after_step(stage), ...);
            }
        }
        block_sync_lds();
    }

    char* lds_;
};

} // namespace ck_tile
