// A ring of LDS stages, each holding one tile from every loader. It owns the waits and barriers, so
// one loop serves every load method, and any mixture of them:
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
// All threads of the block make every call, and the loop runs to the loaders' end.
#pragma once

#include "ck_tile/core/pipeline/ring/bulk_ring.hpp"

namespace ck_tile {
namespace detail {

/// The ring for loads that the lanes issue, with one block barrier a step. Direct loads fill all
/// stages but one at a time, so with three or more the load counter never drains. A staged tile
/// waits in registers while, with two or more stages, another waits in LDS.
template <index_t Stages, class... Loaders>
class lane_ring : public ring_storage<Stages, Loaders...> {
    using storage = ring_storage<Stages, Loaders...>;
    static constexpr load_method staged = load_method::registers, direct = load_method::direct;
    static constexpr bool is_all_staged = ((Loaders::method == staged) && ...);
    static constexpr bool is_all_direct = ((Loaders::method == direct) && ...);
    static constexpr index_t direct_loads = (loads_by<Loaders, direct>() + ...);
    static_assert(!is_all_staged || Stages == 1 || Stages == 2,
                  "ck_tile: register staging uses one or two stages");
    static_assert(is_all_staged || Stages >= 2, "ck_tile: direct loads need at least two stages");

public:
    static constexpr index_t lds_bytes = Stages * storage::stage_bytes;
    using storage::storage;

    /// The loads that `fill` issues into registers, each of which follows an LDS write.
    CK_TILE_HOST_DEVICE static constexpr index_t staged_loads() {
        return (loads_by<Loaders, staged>() + ...);
    }

    CK_TILE_DEVICE void prime(Loaders&... loaders) {
        if constexpr (is_all_direct) current_ = 0;
        (request_staged(loaders), ...);
        free_ = current_;
        CK_TILE_UNROLL
        for (index_t stage = 0; stage < Stages - 1; ++stage, free_ = storage::after(free_)) {
            if (stage > 0) (advance<direct>(loaders), ...);
            request_direct(loaders...);
        }
        if constexpr (Stages > 1) {
            deliver(current_, loaders...);
            (advance<staged>(loaders), ...);
            (request_staged(loaders), ...);
        }
    }
    /// Waits for ordinary loads that followed `prime`. Left to the compiler, that wait would land
    /// in the loop and empty the ring on every step.
    CK_TILE_DEVICE static void await_other_loads() { s_waitcnt<0>(); }
    /// Its barrier also shows that every warp has finished with the previous stage. It does
    /// not wait for the `Others` stores or atomics that a thread has issued after every `fill`
    /// since `await_other_loads`.
    template <index_t Others = 0>
    CK_TILE_DEVICE auto acquire(Loaders&... loaders) {
        constexpr index_t younger = (Stages - 2) * direct_loads + (Stages - 1) * Others;
        if constexpr (Stages == 1) deliver(current_, loaders...);
        // Moving on branches; here it does not split the loop's body.
        (advance<staged>(loaders), ...);
        (advance<direct>(loaders), ...);
        if constexpr (direct_loads > 0)
            block_sync_lds_direct_load<min(younger, +max_vmcnt)>();
        else
            block_sync_lds();
        return this->views(current_);
    }
    /// What `acquire` last returned. Pointers that cross a loop's end lose their address space.
    CK_TILE_DEVICE auto acquired() const { return this->views(current_); }
    /// After `fill`, waits for the next stage and returns its views. Unlike `acquire` it frees no
    /// stage, so reads of the current one stay in flight.
    CK_TILE_DEVICE auto peek() const {
        static_assert(Stages > 1, "ck_tile: a ring of one stage has no next one to peek at");
        s_waitcnt_barrier<(direct_loads > 0 ? min((Stages - 2) * direct_loads, +max_vmcnt)
                                            : no_wait),
                          no_wait, (is_all_direct ? no_wait : 0)>();
        return this->views(storage::after(current_));
    }
    /// Past the end this writes zeros and reads nothing, which keeps the counts even.
    CK_TILE_DEVICE void fill(Loaders&... loaders) {
        // The compiler's wait for a staged tile takes in all direct loads, so those come after it.
        restage(loaders...);
        request_direct(loaders...);
        // Without this, the compiler sinks the loads to where their data is needed.
        schedule_barrier();
    }
    /// `fill` with a function that reads LDS, whose result it returns. The loads may then move
    /// among the instructions of the next product; see `pending::interleave`.
    template <class Read>
    CK_TILE_DEVICE auto fill_around(Read read, Loaders&... loaders) {
        if constexpr (is_all_direct) request_direct(loaders...);
        const auto result = read();
        restage(loaders...);
        if constexpr (!is_all_direct) request_direct(loaders...);
        return result;
    }
    /// These mark a run of matrix instructions, for a warp that shares its SIMD with another
    /// block's. A run goes before the other's vector work, and from `hold_turn` on before a run
    /// that has only begun. So the two settle into turns, and seldom pause together.
    CK_TILE_DEVICE static void begin_turn() {
        schedule_barrier();
        set_warp_priority<1>();
    }
    CK_TILE_DEVICE static void hold_turn() { set_warp_priority<2>(); }
    CK_TILE_DEVICE static void end_turn() {
        set_warp_priority<0>();
        schedule_barrier();
    }
    CK_TILE_DEVICE void release() {
        if constexpr (Stages == 1) block_sync_lds();
        free_ = current_;
        current_ = storage::after(current_);
    }
    /// After this the LDS is free for other uses.
    CK_TILE_DEVICE void drain() {
        if constexpr (direct_loads > 0)
            block_sync_lds_direct_load();
        else if constexpr (Stages > 1)
            block_sync_lds();
    }

private:
    // These are no lambdas, which are inlined so late that clang leaves a staged tile in scratch.
    template <load_method Method, class Loader>
    CK_TILE_DEVICE static void advance(Loader& loader) {
        if constexpr (Loader::method == Method) loader.advance();
    }
    template <class Loader>
    CK_TILE_DEVICE static void request_staged(Loader& loader) {
        if constexpr (Loader::method == staged) loader.request();
    }

    CK_TILE_DEVICE void request_direct(Loaders&... loaders) {
        if constexpr (direct_loads > 0)
            this->for_each(
                free_,
                []<class Loader>(Loader& loader, [[maybe_unused]] char* lds) {
                    if constexpr (Loader::method == direct) loader.request(lds);
                },
                loaders...);
    }
    CK_TILE_DEVICE void deliver(index_t stage, Loaders&... loaders) {
        if constexpr (!is_all_direct)
            this->for_each(
                stage,
                []<class Loader>(Loader& loader, [[maybe_unused]] char* lds) {
                    if constexpr (Loader::method == staged) loader.deliver(lds);
                },
                loaders...);
    }
    CK_TILE_DEVICE void restage(Loaders&... loaders) {
        if constexpr (Stages > 1) deliver(storage::after(current_), loaders...);
        (request_staged(loaders), ...);
    }

    index_t current_ = 0, free_ = 0;
};

/// The copy engine and the lanes fill their own slots of the same stages.
template <index_t Stages, class... Loaders>
class mixed_ring : public lane_ring<Stages, Loaders...> {
    using lanes = lane_ring<Stages, Loaders...>;

public:
    static constexpr index_t lds_bytes = bulk_ring<Stages, Loaders...>::lds_bytes;

    CK_TILE_DEVICE explicit mixed_ring(char* lds) : lanes(lds), engine_(lds) {}

    CK_TILE_DEVICE void prime(Loaders&... loaders) {
        engine_.prime(loaders...);
        lanes::prime(loaders...);
    }
    CK_TILE_DEVICE auto acquire(Loaders&... loaders) {
        engine_.acquire();
        return lanes::acquire(loaders...);
    }
    CK_TILE_DEVICE void fill(Loaders&... loaders) {
        engine_.fill(loaders...);
        lanes::fill(loaders...);
    }
    void fill_around() = delete;
    CK_TILE_DEVICE void release() {
        engine_.release();
        lanes::release();
    }

private:
    bulk_ring<Stages, Loaders...> engine_;
};

} // namespace detail

/// The ring for the loaders' methods.
template <index_t Stages, class... Loaders>
using stage_ring =
    std::conditional_t<((Loaders::method == load_method::bulk) && ...),
                       bulk_ring<Stages, Loaders...>,
                       std::conditional_t<((Loaders::method == load_method::bulk) || ...),
                                          detail::mixed_ring<Stages, Loaders...>,
                                          detail::lane_ring<Stages, Loaders...>>>;

} // namespace ck_tile
