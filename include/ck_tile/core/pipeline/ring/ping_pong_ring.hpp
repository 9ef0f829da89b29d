// A ring for eight waves on CDNA, two to a SIMD. The second four run a phase behind the first, so
// one wave of a SIMD multiplies while its partner reads LDS, requests tiles and does vector work:
//
//   first four     read     | multiply | read     | multiply ...
//   second four             | read     | multiply | read     ...
//
//   ring.prime(steps, a, b);
//   do {
//       const auto [a_tile, b_tile] = ring.acquire(a, b);
//       ... read the tiles into registers ...
//       ring.fill(a, b);
//       ring.matrix_phase([&] { return product.mma(...); });
//       ring.release();
//   } while (ring.has_steps());
//   ring.drain();
#pragma once

#include "ck_tile/core/pipeline/ring/storage.hpp"

namespace ck_tile {

struct ping_pong_config {
    index_t stages = 2;
    /// Whether matrix phases read LDS too. A slot is then refilled later, which takes a stage more.
    bool reads_while_multiplying = false;
};

/// Among a `ping_pong_ring`'s loaders, this gives each step a second part, which ends with
/// `fill<1>` and `matrix_phase<1>`. This loader's tile is read only there, and the others' only
/// before. Slots are refilled part by part, so with two stages a whole step of loads is always in
/// flight.
template <class Loader>
struct second_part;

namespace detail {

template <class Entry>
struct ping_pong_entry {
    using loader = Entry;
    static constexpr index_t part = 0;
};
template <class Loader>
struct ping_pong_entry<second_part<Loader>> {
    using loader = Loader;
    static constexpr index_t part = 1;
};
template <class Entry>
using loader_of = typename ping_pong_entry<Entry>::loader;

} // namespace detail

/// `Config` is a `ping_pong_config`. Only the last step's tiles may reach past a loader's end.
template <auto Config, class... Entries>
class ping_pong_ring {
    static constexpr index_t stages = Config.stages;
    static constexpr index_t parts = 1 + (detail::ping_pong_entry<Entries>::part | ...);
    /// A slot is refilled this many parts after it was read, when both halves have finished with
    /// it.
    static constexpr index_t lag = Config.reads_while_multiplying ? 2 : 1;
    static_assert(((detail::loader_of<Entries>::method == load_method::direct &&
                    detail::loader_of<Entries>::config.warps == 8) &&
                   ...) &&
                      stages >= 2 && stages * parts > lag,
                  "ck_tile: a ping_pong_ring takes direct loads by eight warps, and two stages, or "
                  "three if it reads while multiplying");
    template <class Entry>
    static constexpr index_t slot_bytes = detail::slot_bytes<detail::loader_of<Entry>>;

public:
    static constexpr index_t lds_bytes = stages * (slot_bytes<Entries> + ...);

    CK_TILE_DEVICE explicit ping_pong_ring(char* lds) : lds_(lds) {}

    /// Before `prime`, this sets the first loader a tile ahead of the others. The view of that tile
    /// holds from `prime` until the first `fill`.
    template <class Loader>
    CK_TILE_DEVICE auto run_ahead(Loader& first) const {
        static_assert(lag == 2 && parts == 1,
                      "ck_tile: only a ring of one part that reads while multiplying has a stage "
                      "to spare for run_ahead");
        char* const slot = lds_ + (stages - 1) * slot_bytes<Loader>;
        first.request(slot);
        first.advance();
        return Loader::view(slot);
    }

    CK_TILE_DEVICE void prime(index_t steps, detail::loader_of<Entries>&... loaders) {
        prime_and([](const auto& /*views*/) {}, steps, loaders...);
    }
    /// `prime`, which gives the first step's views to `prepare` while all waves are still in step.
    template <class Prepare>
    CK_TILE_DEVICE void prime_and(Prepare prepare, index_t steps,
                                  detail::loader_of<Entries>&... loaders) {
        steps_ = steps;
        stage_ = 0;
        is_behind_ = get_warp_id() >= 4;
        CK_TILE_UNROLL
        for (index_t i = 0; i < stages * parts - lag; ++i)
            request(i % parts, i / parts, i >= parts, loaders...);
        block_sync_lds_direct_load<in_flight(parts - 1)>();
        prepare(views());
        if (is_behind_) block_barrier();
    }
    CK_TILE_DEVICE auto acquire(detail::loader_of<Entries>&... loaders) {
        if (steps_ <= stages + 1) [[unlikely]] // Requests run up to `stages` steps ahead.
            (loaders.clip(), ...);
        return views();
    }
    /// Past the end this writes zeros and reads nothing, which keeps the counts even.
    template <index_t Part = 0>
    CK_TILE_DEVICE void fill(detail::loader_of<Entries>&... loaders) {
        constexpr index_t freed = (Part + 2 * parts - lag) % parts;
        request(freed, ahead<stages - (freed + lag) / parts>(), false, loaders...);
    }
    /// Calls `multiply` at raised priority, while the other four waves are between such phases.
    /// It returns the `pending` of its last product.
    template <index_t Part = 0, class Multiply>
    CK_TILE_DEVICE void matrix_phase(Multiply multiply) const {
        static_assert(Part >= 0 && Part < parts, "ck_tile: the ring's steps have no such part");
        block_sync_lds_direct_load<in_flight(Part)>();
        schedule_barrier();
        set_warp_priority<1>();
        multiply().pin();
        set_warp_priority<0>();
        schedule_barrier();
        if constexpr (Config.reads_while_multiplying)
            block_sync_lds();
        else
            block_barrier();
        schedule_barrier();
    }
    CK_TILE_DEVICE void release() {
        stage_ = ahead<1>();
        --steps_;
    }
    CK_TILE_DEVICE bool has_steps() const { return steps_ > 0; }
    /// After this the waves are in step again, and the LDS is free for other uses.
    CK_TILE_DEVICE void drain() const {
        if (!is_behind_) block_barrier();
        block_sync_lds_direct_load();
    }

private:
    CK_TILE_DEVICE auto views() const {
        index_t end = 0;
        return tuple<decltype(detail::loader_of<Entries>::view(lds_))...>{
            detail::loader_of<Entries>::view(next_slot<Entries>(end, stage_))...};
    }
    /// The loads that need not have landed when the part after `part` begins.
    CK_TILE_HOST_DEVICE static constexpr index_t in_flight(index_t part) {
        index_t loads = 0;
        for (index_t back = 0; back < stages * parts - lag - 1; ++back)
            loads += (((detail::ping_pong_entry<Entries>::part + lag + back) % parts == part
                           ? detail::loader_of<Entries>::load_count
                           : 0) +
                      ...);
        return min(loads, +detail::max_vmcnt);
    }
    template <index_t Count>
    CK_TILE_DEVICE index_t ahead() const {
        if constexpr (Count % stages == 0) return stage_;
        if constexpr (stages == 2) return stage_ ^ 1;
        const std::uint32_t sum = stage_ + Count;
        return is_power_of_two(stages) ? sum % stages : min(sum, sum - stages);
    }
    /// Each loader's stages lie together, so that neighbouring loaders with tiles of one size share
    /// address registers within the 64 KiB that an LDS instruction's immediate can reach.
    template <class Entry>
    CK_TILE_DEVICE char* next_slot(index_t& end, index_t stage) const {
        end += stages * slot_bytes<Entry>;
        return lds_ + (end - stages * slot_bytes<Entry>)+stage * slot_bytes<Entry>;
    }
    CK_TILE_DEVICE void request(index_t part, index_t stage, bool clips,
                                detail::loader_of<Entries>&... loaders) const {
        index_t end = 0;
        const auto request_one = [&](auto& loader, index_t its_part, char* slot) {
            if (its_part != part) return;
            if (clips) loader.clip();
            loader.request(slot);
            loader.advance_unclipped();
        };
        (request_one(loaders, detail::ping_pong_entry<Entries>::part,
                     next_slot<Entries>(end, stage)),
         ...);
    }

    char* lds_;
    index_t stage_ = 0, steps_ = 0;
    bool is_behind_ = false;
};

} // namespace ck_tile
