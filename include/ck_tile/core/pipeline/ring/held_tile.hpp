// A tile that stays in LDS for all the steps of a `stage_ring` beside it.
#pragma once

#include "ck_tile/core/pipeline/source/tile_loader.hpp"

namespace ck_tile {

/// All threads construct it, before the ring's `prime`. This starts loading the loader's current
/// tile, by a lanes' method. The tile may be read after the ring's first `acquire`.
template <class Loader>
class held_tile {
public:
    CK_TILE_DEVICE held_tile(Loader loader, char* lds) : lds_(lds) {
        if constexpr (Loader::method == load_method::direct) {
            loader.request(lds);
        } else {
            loader.request();
            loader.deliver(lds);
        }
    }
    CK_TILE_DEVICE auto view() const { return Loader::view(lds_); }
    /// Waits for the tile now, so that it can be changed before the ring starts.
    CK_TILE_DEVICE auto acquire() const {
        block_sync_lds_direct_load();
        return view();
    }

private:
    char* lds_;
};

} // namespace ck_tile
