// A walk that leaves out some of a source's tiles, as under a sparse mask.
#pragma once

#include "ck_tile/core/config.hpp"

namespace ck_tile {

/// Makes a loader that stands at tile `first` go on to `steps.next_block(tile)` each time. That
/// must lie further on, also past the last tile. The tiles between are not read.
template <class Loader, class Steps>
class skipping_loader : public Loader {
public:
    CK_TILE_DEVICE skipping_loader(const Loader& loader, const Steps& steps, index_t first)
        : Loader(loader), steps_(steps), tile_(first) {}

    CK_TILE_DEVICE void advance() {
        const index_t next = steps_.next_block(tile_);
        Loader::advance(next - tile_);
        tile_ = next;
    }
    CK_TILE_DEVICE void advance_unclipped() { advance(); }

private:
    Steps steps_;
    index_t tile_;
};

} // namespace ck_tile
