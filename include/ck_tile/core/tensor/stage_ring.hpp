// A ring of LDS stages, each holding one tile from every loader. It owns the waits and barriers, so
// one loop serves every load method:
//
//   ring.prime(a, b);
//   for (each step) {
//       const auto [a_tile, b_tile] = ring.acquire(a, b);
//       ring.fill(a, b);
//       ... use the tiles ...
//       ring.release();
//   }
//   ring.drain();
//
// `schedule_barrier()` after `fill` keeps the compiler from sinking staged loads to the loop's end.
// All threads of the block make every call, and the loop runs to the loaders' end.
#pragma once

#include "ck_tile/core/container/tuple.hpp"
#include "ck_tile/core/tensor/tile_loader.hpp"

namespace ck_tile {
namespace detail {

/// Where each loader's tile lies in each stage.
template <index_t Stages, class... Loaders>
class ring_storage {
    // Swizzles that hardware applies look at address bits up to 1 KiB.
    template <class Loader>
    static constexpr index_t slot_bytes = integer_least_multiple(+Loader::lds_bytes, 1024);

public:
    static constexpr index_t stages = Stages;
    static constexpr index_t stage_bytes = (slot_bytes<Loaders> + ...);

    CK_TILE_DEVICE explicit ring_storage(char* lds) : lds_(lds) {}

    /// Calls `function(loader, lds)` with each loader's place in a stage.
    template <class Function>
    CK_TILE_DEVICE void for_each(index_t stage, Function function, Loaders&... loaders) const {
        char* lds = lds_ + stage * stage_bytes;
        ((function(loaders, lds), lds += slot_bytes<Loaders>), ...);
    }

    /// The tuple of a stage's tiles.
    CK_TILE_DEVICE auto views(index_t stage) const {
        char* lds = lds_ + stage * stage_bytes;
        return tuple<decltype(Loaders::view(lds))...>{
            Loaders::view((lds += slot_bytes<Loaders>)-slot_bytes<Loaders>)...};
    }

    CK_TILE_DEVICE static index_t after(index_t stage) {
        if constexpr (is_power_of_two(Stages)) return (stage + 1) & (Stages - 1);
        return stage + 1 == Stages ? 0 : stage + 1;
    }

private:
    char* lds_;
};

/// One tile waits in registers while, with two stages, another waits in LDS.
template <index_t Stages, class... Loaders>
class register_ring : public ring_storage<Stages, Loaders...> {
    using storage = ring_storage<Stages, Loaders...>;
    static_assert(Stages == 1 || Stages == 2, "ck_tile: register staging uses one or two stages");

public:
    static constexpr index_t lds_bytes = Stages * storage::stage_bytes;
    using storage::storage;

    CK_TILE_DEVICE void prime(Loaders&... loaders) {
        (loaders.request(), ...);
        if constexpr (Stages == 2) {
            deliver(current_, loaders...);
            (loaders.advance(), ...);
            (loaders.request(), ...);
        }
    }
    CK_TILE_DEVICE auto acquire(Loaders&... loaders) {
        if constexpr (Stages == 1) deliver(current_, loaders...);
        // Moving on branches; here it does not split the loop's body.
        (loaders.advance(), ...);
        block_sync_lds();
        return this->views(current_);
    }
    /// What `acquire` last returned. Pointers that cross a loop's end lose their address space.
    CK_TILE_DEVICE auto acquired() const { return this->views(current_); }
    CK_TILE_DEVICE void fill(Loaders&... loaders) {
        if constexpr (Stages == 2) deliver(storage::after(current_), loaders...);
        (loaders.request(), ...);
    }
    CK_TILE_DEVICE void release() {
        if constexpr (Stages == 1) block_sync_lds();
        current_ = storage::after(current_);
    }
    /// After this the LDS is free for other uses.
    CK_TILE_DEVICE void drain() {
        if constexpr (Stages == 2) block_sync_lds();
    }

private:
    CK_TILE_DEVICE void deliver(index_t stage, Loaders&... loaders) {
        this->for_each(stage, [](auto& loader, char* lds) { loader.deliver(lds); }, loaders...);
    }

    index_t current_ = 0;
};

/// All stages but one are in flight. With three or more, the load counter never drains.
template <index_t Stages, class... Loaders>
class direct_ring : public ring_storage<Stages, Loaders...> {
    using storage = ring_storage<Stages, Loaders...>;
    static_assert(Stages >= 2, "ck_tile: direct loads need at least two stages");

public:
    static constexpr index_t lds_bytes = Stages * storage::stage_bytes;
    using storage::storage;

    CK_TILE_DEVICE void prime(Loaders&... loaders) {
        CK_TILE_UNROLL
        for (index_t stage = 0; stage < Stages - 1; ++stage) {
            if (stage > 0) (loaders.advance(), ...);
            request(stage, loaders...);
        }
        current_ = 0;
        free_ = Stages - 1;
    }
    /// Its barrier also shows that every warp has finished with the previous stage.
    CK_TILE_DEVICE auto acquire(Loaders&... loaders) {
        (loaders.advance(), ...);
        block_sync_lds_direct_load<min((Stages - 2) * (Loaders::load_count + ...), +max_vmcnt)>();
        return this->views(current_);
    }
    CK_TILE_DEVICE auto acquired() const { return this->views(current_); }
    /// Past the end this writes zeros and reads nothing, which keeps the counts even.
    CK_TILE_DEVICE void fill(Loaders&... loaders) { request(free_, loaders...); }
    CK_TILE_DEVICE void release() {
        free_ = current_;
        current_ = storage::after(current_);
    }
    CK_TILE_DEVICE void drain() { block_sync_lds_direct_load(); }

private:
    CK_TILE_DEVICE void request(index_t stage, Loaders&... loaders) {
        this->for_each(stage, [](auto& loader, char* lds) { loader.request(lds); }, loaders...);
    }

    index_t current_ = 0, free_ = 0;
};

} // namespace detail

/// Among a `bulk_ring`'s loaders: room for a tile like `Loader`'s that is not copied. Warps write
/// it, between `claim` and `publish`.
template <class Loader>
struct written_tile {
    static constexpr loader_config config = Loader::config;
    static constexpr index_t lds_bytes = Loader::lds_bytes;

    CK_TILE_DEVICE static auto view(char* lds) { return Loader::view(lds); }
    CK_TILE_DEVICE void request(char* /*lds*/, phase_barrier& /*landed*/) const {}
    CK_TILE_DEVICE void advance(index_t /*tiles*/) {}
};

namespace detail {

template <class Loader>
inline constexpr index_t copied_bytes = Loader::lds_bytes;
template <class Loader>
inline constexpr index_t copied_bytes<written_tile<Loader>> = 0;

} // namespace detail

/// Each stage has a barrier for "landed" and one for "free", so warps never meet. Besides the
/// common loop it serves kernels in which one thread calls `produce` and other warps `acquire` and
/// `release`; those call `initialize` and then synchronise the block, or the cluster.
template <index_t Stages, class... Loaders>
class bulk_ring : public detail::ring_storage<Stages, Loaders...> {
    using storage = detail::ring_storage<Stages, Loaders...>;
    static constexpr index_t cluster_size = [] {
        index_t most = 1;
        ((most = max(most, +Loaders::config.multicast)), ...);
        return most;
    }();

    struct position {
        index_t stage = 0, parity = 0;
        CK_TILE_DEVICE void advance() {
            stage = storage::after(stage);
            parity ^= stage == 0 ? 1 : 0;
        }
    };

public:
    static constexpr index_t lds_bytes = Stages * storage::stage_bytes + 1024;

    CK_TILE_DEVICE explicit bulk_ring(char* lds)
        : storage(lds),
          landed_(reinterpret_cast<phase_barrier*>(lds + Stages * storage::stage_bytes)) {}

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
    /// The same for consumers whose lanes read the stage themselves, and so each arrive: race
    /// checkers follow no other order. `initialize` then counts threads, not warps.
    CK_TILE_DEVICE void release_by_lane() {
        static_assert(cluster_size == 1, "ck_tile: with multicast, one lane releases for its warp");
        landed_[Stages + releasing_].arrive();
        releasing_ = storage::after(releasing_);
    }

    /// The common loop, as at the top of this file.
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

    CK_TILE_DEVICE void prime(Loaders&... loaders) {
        static_assert(Stages >= 2, "ck_tile: the common loop needs at least two stages");
        if (!is_initialized_) initialize(get_block_size() / get_warp_size());
        is_initialized_ = true;
        block_sync_lds();
        for (index_t stage = 0; stage < Stages - 1; ++stage) fill(loaders...);
    }
    CK_TILE_DEVICE auto acquire(Loaders&... /*loaders*/) { return acquire(); }
    CK_TILE_DEVICE void fill(Loaders&... loaders) {
        if (get_thread_id() == 0 && !(loaders.is_exhausted() && ...)) produce(loaders...);
        warp_sync_lds();
    }
    /// The barriers in the last KiB stay in use.
    CK_TILE_DEVICE void drain() { block_sync_lds(); }

private:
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
            this->for_each(
                filling_.stage, [&](auto& loader, char* lds) { loader.request(lds, landed); },
                loaders...);
        }
        (loaders.advance(tiles), ...);
        filling_.advance();
    }

    phase_barrier* landed_; ///< Followed by the "free" barriers.
    position filling_, reading_;
    index_t releasing_ = 0;
    bool is_initialized_ = false;
};

/// The ring for the loaders' method.
template <index_t Stages, class First, class... Rest>
    requires((Rest::method == First::method) && ...)
using stage_ring =
    std::conditional_t<First::method == load_method::bulk, bulk_ring<Stages, First, Rest...>,
                       std::conditional_t<First::method == load_method::direct,
                                          detail::direct_ring<Stages, First, Rest...>,
                                          detail::register_ring<Stages, First, Rest...>>>;

} // namespace ck_tile
