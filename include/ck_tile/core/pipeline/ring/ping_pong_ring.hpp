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
    /// Whether matrix phases read LDS too. `fill` then follows `matrix_phase`, and the loaders may
    /// stage their tiles in registers.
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
    static constexpr bool fills_late = Config.reads_while_multiplying;
    template <load_method Method>
    static constexpr bool all_by = ((detail::loader_of<Entries>::method == Method) && ...);
    static constexpr bool is_staged = all_by<load_method::registers>;
    static_assert(((detail::loader_of<Entries>::config.warps == 8) && ...),
                  "ck_tile: a ping_pong_ring takes loads by eight warps");
    static_assert(is_staged ? stages == 2 && parts == (fills_late ? 1 : 2)
                            : all_by<load_method::direct> &&
                                  (fills_late ? parts == 1 && stages >= 3 : stages >= 2),
                  "ck_tile: a ping_pong_ring takes direct loads and at least two stages, or loads "
                  "through registers, two stages and a second_part. If it reads while multiplying "
                  "it has no second_part, and direct loads need at least three stages");
    static constexpr bool restages_late = is_staged && fills_late;
    /// The stages in LDS. With two parts, a staged tile waits in registers for the only one.
    static constexpr index_t slots = is_staged && !fills_late ? 1 : stages;
    template <class Entry>
    static constexpr index_t slot_bytes = detail::slot_bytes<detail::loader_of<Entry>>;

public:
    static constexpr index_t lds_bytes = slots * (slot_bytes<Entries> + ...);

    CK_TILE_DEVICE explicit ping_pong_ring(char* lds) : lds_(lds) {}

    /// Before `prime`, this sets the first loader a tile ahead of the others. The view of that tile
    /// holds while `prime_and` prepares.
    template <class Loader>
    CK_TILE_DEVICE auto run_ahead(Loader& first) const {
        static_assert(fills_late, "ck_tile: only a ring that reads while multiplying has a stage "
                                  "to spare for run_ahead");
        char* const slot = lds_ + (stages - 1) * slot_bytes<Loader>;
        if constexpr (is_staged) {
            first.request();
            first.deliver(slot);
        } else {
            first.request(slot);
        }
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
        half_ = get_warp_id() / 4;
        if constexpr (restages_late) {
            (loaders.request(), ...);
            restage(0, loaders...);
            block_sync_lds();
        } else if constexpr (fills_late) {
            // If `prepare` uses an ordinary load, the compiler's wait for it drains all that has
            // been requested. So the later stages follow this wait, and arrive meanwhile.
            request(0, 0, ordinal::first, loaders...);
            block_sync_lds_direct_load();
            request(0, 1, ordinal::second, loaders...);
        } else {
            CK_TILE_UNROLL
            for (index_t i = 0; i < stages * parts - 1; ++i)
                request(i % parts, i / parts, i < parts ? ordinal::first : ordinal::second,
                        loaders...);
            block_sync_lds_direct_load<in_flight(parts - 1, 0)>();
        }
        prepare(views());
        if constexpr (fills_late) {
            CK_TILE_UNROLL
            for (index_t i = 2; i < stages - 1; ++i) request(0, i, ordinal::second, loaders...);
        }
        if (half_ != 0) {
            block_sync_lds();
            // The first four waves would need these tiles before this half's first `fill`, so it
            // stays a step ahead of them.
            if constexpr (restages_late) restage(1, loaders...);
        }
    }
    CK_TILE_DEVICE auto acquire(detail::loader_of<Entries>&... loaders) {
        if constexpr (!restages_late)
            if (steps_ <= stages + 1) [[unlikely]] // Requests run up to `stages` steps ahead.
                (loaders.clip(), ...);
        return views();
    }
    /// Past the end this writes zeros and reads nothing, which keeps the counts even.
    template <index_t Part = 0>
    CK_TILE_DEVICE void fill(detail::loader_of<Entries>&... loaders) {
        constexpr index_t freed = (Part + parts - 1) % parts;
        if constexpr (restages_late)
            restage(ahead<1>() ^ half_, loaders...);
        else
            request(freed, ahead<stages - (freed + 1) / parts>(), ordinal::later, loaders...);
    }
    /// Calls `multiply` at raised priority, while the other four waves are between such phases.
    /// It returns the `pending` of its last product.
    template <index_t Part = 0, class Multiply>
    CK_TILE_DEVICE void matrix_phase(Multiply multiply) const {
        begin_phase<Part>();
        multiply().pin();
        set_warp_priority<0>();
        end_phase();
    }
    /// The same in three pieces, so that the matrix unit changes hands without a gap. `start` reads
    /// the first operands, and `finish` has the last few instructions and reads no LDS. One of them
    /// runs during the other four waves' phase.
    template <class Start, class Multiply, class Finish>
    CK_TILE_DEVICE void matrix_phase(Start start, Multiply multiply, Finish finish) const {
        // Two stages leave no time to read one early.
        if constexpr (restages_late) {
            begin_phase<0>();
            start();
            multiply().pin();
            set_warp_priority<2>(); // Or `finish` could wait for the whole of the next phase.
            end_phase();
            finish().pin();
            set_warp_priority<0>();
            schedule_barrier();
        } else {
            start();
            begin_phase<0>();
            multiply().pin();
            finish().pin();
            set_warp_priority<0>();
            end_phase();
        }
    }
    /// This wave's last `matrix_phase`, and all that would follow it. While `next_step()` finds
    /// that others have one more, the wave only loads for them. It does not wait for their last
    /// phase, so the LDS is not free afterwards.
    template <class Multiply, class NextStep>
    CK_TILE_DEVICE void last_matrix_phase(Multiply multiply, NextStep next_step,
                                          detail::loader_of<Entries>&... loaders) {
        static_assert(fills_late, "ck_tile: last_matrix_phase needs reads_while_multiplying");
        begin_phase<0>();
        multiply().pin();
        set_warp_priority<0>();
        while (next_step()) {
            end_phase();
            fill(loaders...);
            release();
            acquire(loaders...);
            begin_phase<0, false>();
        }
        if (half_ == 0) end_phase();
        if constexpr (!is_staged) s_waitcnt<0>();
    }
    CK_TILE_DEVICE void release() {
        stage_ = ahead<1>();
        --steps_;
    }
    CK_TILE_DEVICE bool has_steps() const { return steps_ > 0; }
    /// After this the waves are in step again, and the LDS is free for other uses.
    CK_TILE_DEVICE void drain() const {
        if (half_ == 0) block_barrier();
        block_sync_lds_direct_load();
    }

private:
    template <index_t Part, bool Multiplies = true>
    CK_TILE_DEVICE static void begin_phase() {
        static_assert(Part >= 0 && Part < parts, "ck_tile: the ring's steps have no such part");
        if constexpr (!fills_late) {
            // Raised after the barrier, the priority would hold up the first matrix instruction.
            schedule_barrier();
            s_waitcnt<in_flight(Part, 0), no_wait, 0>();
            set_warp_priority<1>();
            block_barrier();
        } else if constexpr (is_staged) {
            block_sync_lds();
        } else {
            // Reads stay in flight. The compiler would take the largest count for a real wait.
            s_waitcnt_barrier<in_flight(Part, 1), no_wait, detail::max_lgkmcnt - 1>();
        }
        schedule_barrier();
        if constexpr (fills_late && Multiplies) set_warp_priority<1>();
    }
    CK_TILE_DEVICE static void end_phase() {
        schedule_barrier();
        if constexpr (fills_late)
            block_sync_lds();
        else
            block_barrier();
        schedule_barrier();
    }
    CK_TILE_DEVICE auto views() const {
        index_t end = 0;
        return tuple<decltype(detail::loader_of<Entries>::view(lds_))...>{
            detail::loader_of<Entries>::view(next_slot<Entries>(end, stage_))...};
    }
    /// The loads that need not have landed when the part after `part` begins, with `owed` calls
    /// of `fill` still to come.
    CK_TILE_HOST_DEVICE static constexpr index_t in_flight(index_t part, index_t owed) {
        if (is_staged) return no_wait; // The compiler waits for loads into registers.
        index_t loads = 0;
        for (index_t back = 0; back < stages * parts - 2 - owed; ++back)
            loads += (((detail::ping_pong_entry<Entries>::part + 1 + back) % parts == part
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
        end += slots * slot_bytes<Entry>;
        return lds_ + (end - slots * slot_bytes<Entry>)+(slots > 1 ? stage : 0) * slot_bytes<Entry>;
    }
    /// Which of a loader's requests this is. `acquire` clips the later ones.
    enum class ordinal { first, second, later };
    CK_TILE_DEVICE void request(index_t part, index_t stage, ordinal which,
                                detail::loader_of<Entries>&... loaders) const {
        index_t end = 0;
        const auto request_one = [&](auto& loader, index_t its_part, char* slot) {
            if (its_part != part) return;
            if (which == ordinal::second && (!fills_late || steps_ <= stages)) loader.clip();
            if constexpr (is_staged) {
                if (which != ordinal::first) loader.deliver_here(slot);
                loader.request();
            } else {
                loader.request(slot);
            }
            loader.advance_unclipped();
        };
        (request_one(loaders, detail::ping_pong_entry<Entries>::part,
                     next_slot<Entries>(end, stage)),
         ...);
        if constexpr (is_staged) schedule_barrier();
    }
    CK_TILE_DEVICE void restage(index_t stage, detail::loader_of<Entries>&... loaders) const {
        index_t end = 0;
        (loaders.deliver(next_slot<Entries>(end, stage)), ...);
        (loaders.advance(), ...);
        (loaders.request(), ...);
        // Without this, the compiler sinks the loads to where their data is needed.
        schedule_barrier();
    }

    char* lds_;
    index_t stage_ = 0, steps_ = 0;
    index_t half_ = 0; ///< 1 in the waves that run behind.
};

} // namespace ck_tile
