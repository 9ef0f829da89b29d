// A `bulk_ring` whose stages also have a few words that the copy engine cannot fetch.
#pragma once

#include "ck_tile/core/arch/nvidia/copy_arrival.hpp"
#include "ck_tile/core/pipeline/ring/bulk_ring.hpp"

namespace ck_tile {

/// Each stage has `SideBytes` more, which the producer's lanes fill by direct loads. They lie after
/// the barriers, and so need no slot of a whole KiB. Consumers use `await`, `front` and `pop`.
template <index_t Stages, index_t SideBytes, class... Loaders>
class side_load_ring : public bulk_ring<Stages, Loaders...> {
    using ring = bulk_ring<Stages, Loaders...>;
    static constexpr index_t barrier_bytes = 2 * Stages * sizeof(phase_barrier);

public:
    static constexpr index_t lds_bytes =
        Stages * ring::stage_bytes +
        integer_least_multiple(barrier_bytes + Stages * SideBytes, 1024);

    using ring::ring;

    /// Each of the producer's lanes arrives for its side loads, and one more for the copy engine.
    CK_TILE_DEVICE void initialize(index_t consumer_warps) { ring::initialize(consumer_warps, 33); }

    /// All lanes of a warp call this. `request(lds)` starts the side loads.
    template <class Request>
    CK_TILE_DEVICE void produce_by_warp(Request request, Loaders&... loaders) {
        const index_t stage = this->filling_.stage;
        ring::produce_by_warp(loaders...);
        request(side_of(stage));
        detail::arrive_after_lane_copies(this->landed_[stage]);
    }
    /// The side loads of `front()`.
    CK_TILE_DEVICE const char* front_side() const { return side_of(this->reading_.stage); }

private:
    CK_TILE_DEVICE char* side_of(index_t stage) const {
        return reinterpret_cast<char*>(this->landed_) + barrier_bytes + stage * SideBytes;
    }
};

} // namespace ck_tile
