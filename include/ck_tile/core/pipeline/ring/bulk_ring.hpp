// The ring that the copy engine fills.
#pragma once

#include "ck_tile/core/pipeline/ring/storage.hpp"

namespace ck_tile {

/// Among a `bulk_ring`'s loaders: room for a tile like `Loader`'s that is not copied. Warps write
/// it, between `claim` and `publish`.
template <class Loader>
struct written_tile {
    static constexpr loader_config config = Loader::config;
    static constexpr load_method method = load_method::bulk;
    static constexpr index_t lds_bytes = Loader::lds_bytes;

    CK_TILE_DEVICE static auto view(char* lds) { return Loader::view(lds); }
    CK_TILE_DEVICE void request(char* /*lds*/, phase_barrier& /*landed*/) const {}
    CK_TILE_DEVICE void advance(index_t /*tiles*/) {}
};

namespace detail {

template <class Loader>
inline constexpr index_t copied_bytes = Loader::method == load_method::bulk ? Loader::lds_bytes : 0;
template <class Loader>
inline constexpr index_t copied_bytes<written_tile<Loader>> = 0;

} // namespace detail

/// Each stage has a barrier for "landed" and one for "free", so warps never meet. Besides the
/// common loop it serves kernels in which one thread calls `produce` and other warps `acquire` and
/// `release`; those call `initialize` and then synchronise the block, or the cluster.
template <index_t Stages, class... Loaders>
class bulk_ring : public detail::ring_storage<Stages, Loaders...> {
    using storage = detail::ring_storage<Stages, Loaders...>;

    struct position {
        index_t stage = 0, parity = 0;
        CK_TILE_DEVICE void advance() {
            stage = storage::after(stage);
            parity ^= stage == 0 ? 1 : 0;
        }
    };

public:
    static constexpr index_t cluster_size = [] {
        index_t most = 1;
        ((most = max(most, +Loaders::config.multicast)), ...);
        return most;
    }();
    static constexpr index_t lds_bytes = Stages * storage::stage_bytes + 1024;

    CK_TILE_DEVICE explicit bulk_ring(char* lds)
        : bulk_ring(lds, lds + Stages * storage::stage_bytes) {}
    /// With its barriers elsewhere, in 16 bytes a stage, it needs a KiB less at `lds`.
    CK_TILE_DEVICE bulk_ring(char* lds, char* barriers)
        : storage(lds), landed_(reinterpret_cast<phase_barrier*>(barriers)) {}

    /// A stage is free after `consumer_warps` releases, and has landed after `producers` arrivals.
    CK_TILE_DEVICE void initialize(index_t consumer_warps, index_t producers = 1) {
        if (get_thread_id() < Stages) {
            landed_[get_thread_id()].initialize(producers);
            landed_[Stages + get_thread_id()].initialize(consumer_warps * cluster_size);
        }
        publish_lds_writes();
    }

    /// Waits for a free stage, starts the copies into it, and moves the loaders on by `tiles`.
    CK_TILE_DEVICE void produce(Loaders&... loaders, index_t tiles = 1) {
        produce_if([] { return true; }, tiles, loaders...);
    }
    /// The same by all lanes of a warp, which keeps the ring's state in scalar registers.
    CK_TILE_DEVICE void produce_by_warp(Loaders&... loaders) {
        produce_if([] { return elect_lane(); }, 1, loaders...);
    }

    /// Warps may each write their part of a stage between these two. Each counts among the
    /// `producers`, as `produce` does.
    CK_TILE_DEVICE auto claim() {
        landed_[Stages + filling_.stage].wait(filling_.parity ^ 1);
        return this->views(filling_.stage);
    }
    CK_TILE_DEVICE void publish() {
        publish_lds_writes();
        warp_sync_lds();
        if (elect_lane()) landed_[filling_.stage].arrive();
        filling_.advance();
    }

    /// The same for a part that this warp has filled with `async_load_tile`.
    CK_TILE_DEVICE void publish_copies() {
        s_waitcnt<0>();
        publish();
    }

    /// The producer waits until every stage has been given back.
    CK_TILE_DEVICE void wait_until_free() {
        for (index_t stage = 0; stage < Stages; ++stage, filling_.advance())
            landed_[Stages + filling_.stage].wait(filling_.parity ^ 1);
    }

    /// The oldest stage not yet acquired. A warp may hold several.
    CK_TILE_DEVICE auto acquire() {
        const index_t stage = reading_.stage;
        landed_[stage].wait(reading_.parity);
        reading_.advance();
        return this->views(stage);
    }
    /// Gives back the oldest stage that this warp holds.
    CK_TILE_DEVICE void release() {
        give_back(releasing_);
        releasing_ = storage::after(releasing_);
    }

    /// Instead of `acquire` and `release`, for a warp that holds one stage at a time: `await` the
    /// oldest stage, use it as `front`, and `pop` it. `await<1>` waits for the next ahead of time.
    template <index_t Ahead = 0>
    CK_TILE_DEVICE void await() const {
        static_assert(Ahead >= 0 && Ahead < Stages, "ck_tile: the ring has no such stage");
        position at = reading_;
        for (index_t i = 0; i < Ahead; ++i) at.advance();
        landed_[at.stage].wait(at.parity);
    }
    CK_TILE_DEVICE auto front() const { return this->views(reading_.stage); }
    CK_TILE_DEVICE void pop() {
        give_back(reading_.stage);
        reading_.advance();
    }

    /// The calls of `stage_ring`, in which all warps take part.
    CK_TILE_DEVICE void prime(Loaders&... loaders) {
        static_assert(Stages >= 2, "ck_tile: the common loop needs at least two stages");
        if (!is_initialized_) initialize(get_block_size() / get_warp_size());
        is_initialized_ = true;
        block_sync_lds();
        for (index_t stage = 0; stage < Stages - 1; ++stage) fill(loaders...);
    }
    CK_TILE_DEVICE static void await_other_loads() {}
    CK_TILE_DEVICE auto acquire(Loaders&... /*loaders*/) { return acquire(); }
    CK_TILE_DEVICE void fill(Loaders&... loaders) {
        bool is_exhausted = true;
        for_own(0, [&](auto& loader, char*) { is_exhausted &= loader.is_exhausted(); }, loaders...);
        if (get_thread_id() == 0 && !is_exhausted) produce(loaders...);
        warp_sync_lds();
    }
    /// The barriers in the last KiB stay in use.
    CK_TILE_DEVICE void drain() { block_sync_lds(); }

protected:
    CK_TILE_DEVICE void release_by_lane() {
        landed_[Stages + releasing_].arrive();
        releasing_ = storage::after(releasing_);
    }

    phase_barrier* landed_; ///< Followed by the "free" barriers.
    position filling_, reading_;

private:
    /// A `stage_ring` of mixed methods serves the other loaders itself.
    template <class Function>
    CK_TILE_DEVICE void for_own(index_t stage, Function function, Loaders&... loaders) const {
        this->for_each(
            stage,
            [&]<class Loader>(Loader& loader, [[maybe_unused]] char* lds) {
                if constexpr (Loader::method == load_method::bulk) function(loader, lds);
            },
            loaders...);
    }

    CK_TILE_DEVICE void give_back(index_t stage) {
        warp_sync_lds();
        phase_barrier& free = landed_[Stages + stage];
        if constexpr (cluster_size == 1) {
            if (elect_lane()) free.arrive();
        } else {
            if (get_lane_id() < cluster_size) free.arrive_in_block(get_lane_id());
        }
    }

    template <class Issues>
    CK_TILE_DEVICE void produce_if(Issues issues, index_t tiles, Loaders&... loaders) {
        landed_[Stages + filling_.stage].sleep(filling_.parity ^ 1);
        if (issues()) {
            phase_barrier& landed = landed_[filling_.stage];
            landed.arrive_expecting((detail::copied_bytes<Loaders> + ...));
            for_own(
                filling_.stage, [&](auto& loader, char* lds) { loader.request(lds, landed); },
                loaders...);
        }
        for_own(0, [&](auto& loader, char*) { loader.advance(tiles); }, loaders...);
        filling_.advance();
    }

    index_t releasing_ = 0;
    bool is_initialized_ = false;
};

/// A `bulk_ring` for consumers whose lanes read a stage themselves, and not only through wgmma.
/// Every lane takes part in `release`, because race checkers follow no other order.
template <index_t Stages, class... Loaders>
struct lane_read_ring : bulk_ring<Stages, Loaders...> {
    using ring = bulk_ring<Stages, Loaders...>;
    static_assert(ring::cluster_size == 1,
                  "ck_tile: with multicast, one lane releases for its warp");
    using ring::ring;

    CK_TILE_DEVICE void initialize(index_t consumer_warps) {
        ring::initialize(32 * consumer_warps);
    }
    CK_TILE_DEVICE void release() { this->release_by_lane(); }
};

} // namespace ck_tile
