// How the consumers of a `producer_consumer` hand each other tiles through LDS.
#pragma once

#include "ck_tile/core/pipeline/source/tile_loader.hpp"

namespace ck_tile {

/// Each consumer writes its part of a tile of `Bytes`, and all then read the whole. Pass it to
/// `producer_consumer::run` with the rings. It has two buffers, which suffice because a warp that
/// writes one tile has finished reading the one before.
template <index_t Bytes>
class tile_exchange {
public:
    static constexpr index_t cluster_size = 1, lds_bytes = 2 * Bytes,
                             state_bytes = sizeof(phase_barrier);

    /// `state` is in LDS too. It lies apart, so that what follows the buffers stays aligned.
    CK_TILE_DEVICE tile_exchange(char* lds, char* state)
        : lds_(lds), written_(*reinterpret_cast<phase_barrier*>(state)) {}

    CK_TILE_DEVICE void initialize(index_t consumer_warps) {
        if (get_thread_id() == 0) written_.initialize(consumer_warps);
    }
    /// Stores `tile` to `view_of(buffer)`, and returns that view once every consumer has.
    template <class Tile, class ViewOf>
    CK_TILE_DEVICE auto share(const Tile& tile, ViewOf view_of) {
        const index_t parity = count_++ & 1;
        const auto view = view_of(lds_ + parity * Bytes);
        store_tile(view, tile);
        publish_lds_writes();
        warp_sync_lds();
        if (get_lane_id() == 0) written_.arrive();
        written_.wait(parity);
        return view;
    }

private:
    char* lds_;
    phase_barrier& written_;
    index_t count_ = 0;
};

} // namespace ck_tile
