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

    CK_TILE_DEVICE void prime(index_t steps, detail::loader_of<Entries>&... loaders) {
        start(steps);
        if constexpr (restages_late) {
            (loaders.request(), ...);
            restage(0, loaders...);
            block_sync_lds();
        } else {
            CK_TILE_UNROLL
            for (index_t i = 0; i < stages * parts - 1; ++i)
                request(i % parts, i / parts, i < parts ? ordinal::first : ordinal::second,
                        loaders...);
            block_sync_lds_direct_load<in_flight(parts - 1, 0)>();
        }
        fall_behind<no_wait>(loaders...);
    }

    /// With `prime_ahead`, this takes the place of `prime` where the `first` loader is to stay a
    /// tile ahead of the others. It only requests the first tiles.
    template <class First, class... Rest>
    CK_TILE_DEVICE void request_ahead(First& first, Rest&... rest) const {
        static_assert(fills_late, "ck_tile: only a ring that reads while multiplying has a stage "
                                  "to spare for request_ahead");
        if constexpr (is_staged) {
            first.request();
            (rest.request(), ...);
            schedule_barrier();
        } else {
            index_t end = 0;
            first.request(next_slot<First>(end, stages - 1));
            (rest.request(next_slot<Rest>(end, 0)), ...);
            first.advance();
            first.request(lds_);
        }
        schedule_barrier();
    }
    /// Gives `prepare` the views of the first tiles, which no wave overwrites until all are done.
    template <class Prepare, class First, class... Rest>
    CK_TILE_DEVICE void prime_ahead(Prepare prepare, index_t steps, First& first, Rest&... rest) {
        start(steps);
        index_t end = 0;
        char* const spare = next_slot<First>(end, stages - 1);
        if constexpr (is_staged) {
            first.deliver(spare);
            first.advance();
            first.request();
            (rest.deliver(next_slot<Rest>(end, 0)), ...);
            schedule_barrier();
            block_sync_lds();
        } else {
            block_sync_lds_direct_load<min(+First::load_count, +detail::max_vmcnt)>();
        }
        set_warp_priority<1>(); // The partner may be in its first vector phase already.
        end = slots * slot_bytes<First>;
        prepare(tuple<decltype(First::view(spare)), decltype(Rest::view(spare))...>{
            First::view(spare), Rest::view(next_slot<Rest>(end, 0))...});
        set_warp_priority<0>();
        if constexpr (is_staged) {
            first.deliver(lds_);
            request_next(first, rest...);
        } else {
            // Any earlier, and the compiler's wait for a load of `prepare` would drain these.
            first.advance_unclipped();
            (rest.advance_unclipped(), ...);
            CK_TILE_UNROLL
            for (index_t i = 1; i < stages - 1; ++i) {
                if (steps_ <= stages) [[unlikely]]
                    clip_if_needed(first, rest...);
                request(0, i, ordinal::later, first, rest...);
            }
        }
        fall_behind<in_flight(0, 0)>(first, rest...);
    }

    CK_TILE_DEVICE auto acquire([[maybe_unused]] detail::loader_of<Entries>&... loaders) {
        if constexpr (!fills_late)
            if (nears_end()) [[unlikely]]
                (loaders.clip(), ...);
        return views();
    }
    /// Past the end this reads nothing.
    template <index_t Part = 0>
    CK_TILE_DEVICE void fill(detail::loader_of<Entries>&... loaders) {
        constexpr index_t freed = (Part + parts - 1) % parts;
        if constexpr (fills_late)
            refill<true>(loaders...);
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
    /// This wave's last `matrix_phase`, which lasts until `leave`. `next_step()` moves on to the
    /// next step that any wave has, and says whether there is one.
    template <class Multiply, class NextStep>
    CK_TILE_DEVICE void last_matrix_phase(Multiply multiply, NextStep next_step) {
        static_assert(fills_late, "ck_tile: last_matrix_phase needs reads_while_multiplying");
        others_go_on_ = next_step();
        if (meets_to_multiply()) begin_phase<0>();
        multiply().pin();
        set_warp_priority<0>();
        // From here on the wave waits for all its loads, as a count would include its stores.
        if constexpr (!is_staged) s_waitcnt<0>();
    }
    /// Calls `finish` and `store`, a phase each, while the wave loads for those that have more
    /// steps. It does not wait for their last phase, so the LDS is not free afterwards.
    template <class Finish, class Store, class NextStep>
    CK_TILE_DEVICE void leave(Finish finish, Store store, NextStep next_step,
                              detail::loader_of<Entries>&... loaders) {
        if (others_go_on_) {
            end_phase();
            refill<false>(loaders...);
        }
        finish();
        if (others_go_on_) sit_out(next_step);
        store();
        while (others_go_on_) {
            end_phase();
            refill<false>(loaders...);
            sit_out(next_step);
        }
        if constexpr (!is_staged) s_waitcnt<0>();
    }
    CK_TILE_DEVICE void release() {
        stage_ = ahead<1>();
        --steps_;
    }
    /// Whether this wave is among the first four.
    CK_TILE_DEVICE bool leads() const { return half_ == 0; }
    CK_TILE_DEVICE bool has_steps() const { return steps_ > 0; }
    /// After this the waves are in step again, and the LDS is free for other uses.
    CK_TILE_DEVICE void drain() const {
        if (half_ == 0) block_barrier();
        block_sync_lds_direct_load();
    }

private:
    CK_TILE_DEVICE void start(index_t steps) {
        steps_ = steps;
        stage_ = 0;
    }
    /// Holds the second four waves for a phase, with at most `InFlight` direct loads outstanding.
    template <index_t InFlight>
    CK_TILE_DEVICE void fall_behind([[maybe_unused]] detail::loader_of<Entries>&... loaders) const {
        if (half_ == 0) return;
        block_sync_lds_direct_load<InFlight>();
        // The first four waves would need these tiles before this half's first `fill`, so it
        // stays a step ahead of them.
        if constexpr (restages_late) restage(1, loaders...);
    }
    /// Requests run up to `stages` steps ahead.
    CK_TILE_DEVICE bool nears_end() const { return steps_ <= stages + 1; }
    /// The second four waves have the last step's tiles as soon as the first four do.
    CK_TILE_DEVICE bool meets_to_multiply() const { return others_go_on_ || half_ == 0; }
    /// Goes on to the matrix phase of a step that this wave has no part in.
    template <class NextStep>
    CK_TILE_DEVICE void sit_out(NextStep next_step) {
        release();
        others_go_on_ = next_step();
        if (meets_to_multiply()) block_sync_lds();
        if constexpr (!is_staged) s_waitcnt<0>();
    }
    /// A late `fill`. `Counts` is whether later waits count on its requests, which end with the
    /// last step's.
    template <bool Counts>
    CK_TILE_DEVICE void refill(detail::loader_of<Entries>&... loaders) const {
        if constexpr (is_staged) {
            restage(ahead<1>() ^ half_, loaders...);
        } else {
            if (nears_end()) [[unlikely]] {
                if constexpr (Counts) {
                    s_waitcnt<0>();
                    // The requests no longer part the last product from the use of its result.
                    wait_for_matrix_results<32, half_t>();
                }
                if (steps_ >= stages) clip_if_needed(loaders...);
            }
            // Joined to the test above, this one would put copies into every step.
            if (warp_uniform(steps_) >= stages) [[likely]]
                request(0, ahead<stages - 1>(), ordinal::later, loaders...);
        }
    }
    /// Most walks end with a whole tile, which `advance` does not clip.
    CK_TILE_DEVICE static void clip_if_needed(detail::loader_of<Entries>&... loaders) {
        const auto clip = [](auto& loader) {
            if constexpr (requires { loader.advance(0); })
                loader.advance(0);
            else
                loader.clip();
        };
        (clip(loaders), ...);
    }
    template <index_t Part>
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
        if constexpr (fills_late) set_warp_priority<1>();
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
    /// Which of a loader's requests this is. The later ones are clipped before.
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
        request_next(loaders...);
    }
    CK_TILE_DEVICE static void request_next(detail::loader_of<Entries>&... loaders) {
        (loaders.advance(), ...);
        (loaders.request(), ...);
        // Without this, the compiler sinks the loads to where their data is needed.
        schedule_barrier();
    }

    char* lds_;
    index_t stage_ = 0, steps_ = 0;
    index_t half_ = get_warp_id() / 4; ///< 1 in the waves that run behind.
    bool others_go_on_ = false;
};

} // namespace ck_tile
