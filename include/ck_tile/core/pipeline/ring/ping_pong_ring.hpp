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

#include "ck_tile/core/numeric/limits.hpp"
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
    /// With direct loads and late fills, the halves meet once in a step: the first four before its
    /// matrix phase, and the second four after the one before. The previous stage is then free, and
    /// the next is full.
    static constexpr bool meets_once = !is_staged && fills_late;
    /// The stages in LDS. With two parts, a staged tile waits in registers for the only one.
    static constexpr index_t slots = is_staged && !fills_late ? 1 : stages;
    template <class Entry>
    static constexpr index_t slot_bytes = detail::slot_bytes<detail::loader_of<Entry>>;

public:
    static constexpr index_t lds_bytes = slots * (slot_bytes<Entries> + ...);
    /// Whether a matrix phase may read the next step's tiles, through `peek`. That takes direct
    /// loads.
    static constexpr bool can_peek = meets_once;

    CK_TILE_DEVICE explicit ping_pong_ring(char* lds) : lds_(lds) {
        if constexpr (fills_late) set_warp_priority<1>(); // Until the first tiles are requested.
    }

    CK_TILE_DEVICE void prime(index_t steps, detail::loader_of<Entries>&... loaders) {
        steps_ = steps;
        stage_ = 0;
        next_ = 1;
        is_past_barriers_ = false;
        if constexpr (restages_late) {
            (loaders.request(), ...);
            restage(0, loaders...);
            block_sync_lds();
        } else {
            CK_TILE_UNROLL
            for (index_t i = 0; i < stages * parts - 1; ++i)
                request(i % parts, i / parts, i < parts ? ordinal::first : ordinal::second,
                        loaders...);
            block_sync_lds_direct_load<meets_once ? 0 : in_flight(parts - 1, 0)>();
        }
        if (leads()) return;
        if constexpr (meets_once) stage_ = stages - 1;
        fall_behind(loaders...);
        if constexpr (meets_once) release();
    }

    // These four take the place of `prime` where the `first` loader is to stay a tile ahead of the
    // others. A wave can do its other preparations between them.

    /// Requests the first tile of each loader.
    template <class First, class... Rest>
    CK_TILE_DEVICE void request_ahead(index_t steps, First& first, Rest&... rest) {
        static_assert(fills_late, "ck_tile: only a ring that reads while multiplying has a stage "
                                  "to spare for request_ahead");
        // The tile that is ahead has a step to itself, and a short walk needs a barrier too.
        steps_ = meets_once ? max(steps, stages - 1) + 1 - half_ : steps + 1;
        stage_ = stages - 1;
        is_ahead_ = true;
        if constexpr (is_staged) {
            first.request();
            (rest.request(), ...);
        } else {
            index_t end = 0;
            first.request(next_slot<First>(end, stage_));
            (rest.request(next_slot<Rest>(end, 0)), ...);
        }
        schedule_barrier();
        if (leads()) set_warp_priority<0>();
    }
    /// With direct loads, the second four waves arrive early for those tiles, as they have time to
    /// spare later. They do not wait for the `Others` loads, or more, that they have made since.
    template <index_t Others>
    CK_TILE_DEVICE static void await_ahead()
        requires(meets_once)
    {
        block_sync_lds_direct_load<min(Others, +detail::max_vmcnt)>();
        set_warp_priority<0>();
    }
    /// Returns the views of the first step, of which all but the first loader's are ready. All
    /// waves may still meet at a barrier of their own.
    template <class First, class... Rest>
    CK_TILE_DEVICE auto prime_ahead(First& first, Rest&... rest) const {
        if constexpr (is_staged) {
            index_t end = 0;
            first.deliver(next_slot<First>(end, stage_));
            first.advance();
            first.request();
            (rest.deliver(next_slot<Rest>(end, 0)), ...);
            schedule_barrier();
            block_sync_lds();
        } else {
            if (leads()) block_sync_lds_direct_load();
            s_waitcnt<0>(); // Or the compiler's wait for the wave's own loads would drain these.
            first.advance_unclipped();
            if (nears_end()) [[unlikely]]
                clip(first);
            first.request(lds_);
            first.advance_unclipped();
            (rest.advance_unclipped(), ...);
            CK_TILE_UNROLL
            for (index_t step = 1; step < stages - 2; ++step) request_early(step, first, rest...);
        }
        return views(0);
    }
    /// Calls `multiply` with the view of the tile that is ahead.
    template <class Multiply, class First, class... Rest>
    CK_TILE_DEVICE void phase_ahead(Multiply multiply, First& first, Rest&... rest) {
        set_warp_priority<2>();
        multiply(views(stage_)[number<0>{}]);
        set_warp_priority<0>();
        if constexpr (is_staged) {
            first.deliver(lds_);
            request_next(first, rest...);
        } else {
            request_early(stages - 2, first, rest...);
        }
        if (!leads()) fall_behind(first, rest...);
        release();
    }

    CK_TILE_DEVICE auto acquire([[maybe_unused]] detail::loader_of<Entries>&... loaders) {
        if constexpr (!fills_late)
            if (nears_end()) [[unlikely]]
                (loaders.clip(), ...);
        return views(stage_);
    }
    /// Past the end this reads nothing.
    template <index_t Part = 0>
    CK_TILE_DEVICE void fill(detail::loader_of<Entries>&... loaders) {
        constexpr index_t freed = (Part + parts - 1) % parts;
        if (restages_late && is_past_barriers_) return;
        if constexpr (fills_late)
            refill(loaders...);
        else
            request(freed, ahead<stages - (freed + 1) / parts>(), ordinal::later, loaders...);
    }
    /// Calls `multiply` at raised priority, while the other four waves are between such phases.
    /// It returns the `pending` of its last product.
    template <index_t Part = 0, class Multiply>
    CK_TILE_DEVICE void matrix_phase(Multiply multiply) {
        begin_phase<Part>();
        multiply().pin();
        set_warp_priority<0>();
        if constexpr (restages_late) {
            is_past_barriers_ = steps_ <= 1;
            if (is_past_barriers_) return;
        }
        end_phase();
    }

    // With `reads_while_multiplying`, the same in pieces, so that the matrix unit changes hands
    // without a gap. Products lie between them.

    CK_TILE_DEVICE void begin_matrix_phase() const {
        static_assert(fills_late, "ck_tile: begin_matrix_phase needs reads_while_multiplying");
        begin_phase<0>();
    }
    CK_TILE_DEVICE auto peek() const
        requires(can_peek)
    {
        return views(next_);
    }
    /// Late in the phase, this keeps the partner's next one from overtaking the rest of it.
    CK_TILE_DEVICE static void hold_turn() { set_warp_priority<3>(); }
    /// For a wave that has another step.
    CK_TILE_DEVICE void end_matrix_phase() const
        requires(meets_once)
    {
        set_warp_priority<0>();
        meet_after_phase();
    }
    /// The same with loads through registers. `finish` has the last few instructions, reads no LDS,
    /// and returns its `pending`. It runs during the other four waves' phase.
    template <class Finish>
    CK_TILE_DEVICE void end_matrix_phase(Finish finish) const
        requires(restages_late)
    {
        set_warp_priority<3>(); // Or `finish` could wait for the whole of the next phase.
        end_phase();
        finish().pin();
        set_warp_priority<0>();
        schedule_barrier();
    }
    /// Ends a wave's last matrix phase. It calls `finish` and `store` where they hold up the other
    /// waves least, and loads for those that have more steps. `next_step()` moves on to the next
    /// step that any wave has, and says whether there is one. The LDS is not free afterwards.
    template <class Finish, class Store, class NextStep>
    CK_TILE_DEVICE void leave(Finish finish, Store store, NextStep next_step,
                              detail::loader_of<Entries>&... loaders) {
        if constexpr (is_staged) set_warp_priority<0>();
        bool is_needed = sit_out(next_step, loaders...);
        if constexpr (!is_staged) set_warp_priority<0>();
        finish();
        if constexpr (!is_staged) store();
        while (is_needed) [[unlikely]] {
            meet_before_phase<0>();
            is_needed = sit_out(next_step, loaders...);
        }
        if constexpr (is_staged) store(); // It takes longer than a phase.
        if constexpr (!is_staged) s_waitcnt<0>();
    }

    CK_TILE_DEVICE void release() {
        stage_ = ahead<1>();
        if constexpr (can_peek) next_ = ahead<1>();
        --steps_;
    }
    /// Whether this wave is among the first four.
    CK_TILE_DEVICE bool leads() const { return half_ == 0; }
    CK_TILE_DEVICE bool has_steps() const { return steps_ + (meets_once ? half_ : 0) > 0; }
    /// After this the waves are in step again, and the LDS is free for other uses.
    CK_TILE_DEVICE void drain() const {
        if (half_ == 0 && !fills_late) block_barrier();
        block_sync_lds_direct_load();
    }

private:
    CK_TILE_DEVICE void request_early(index_t step, detail::loader_of<Entries>&... loaders) const {
        if (nears_end()) [[unlikely]]
            (clip(loaders), ...);
        request(0, step, ordinal::later, loaders...);
    }
    /// Holds the second four waves for a phase.
    CK_TILE_DEVICE void fall_behind([[maybe_unused]] detail::loader_of<Entries>&... loaders) const {
        if constexpr (meets_once) {
            end_phase();
            refill(loaders...);
        } else {
            block_sync_lds();
            if constexpr (restages_late) restage(1, loaders...);
        }
    }
    /// Requests run up to `stages` steps ahead.
    CK_TILE_DEVICE bool nears_end() const { return steps_ <= stages + 1; }

    /// Ends a phase for a wave that is done. Returns whether other waves may need it for another.
    template <class NextStep>
    CK_TILE_DEVICE bool sit_out(NextStep next_step, detail::loader_of<Entries>&... loaders) {
        if (steps_ < (meets_once ? stages - 1 : 2)) [[likely]]
            return false;
        const bool others_go_on = next_step();
        if (others_go_on || (is_staged && leads())) end_phase();
        if (others_go_on) {
            if (!is_staged || steps_ > 1 + half_) refill(loaders...);
            release();
        }
        return others_go_on;
    }
    /// A late `fill`. The second four waves request a step further ahead than the first four, which
    /// would otherwise need those tiles too soon.
    template <class First, class... Rest>
    CK_TILE_DEVICE void refill(First& first, Rest&... rest) const {
        if constexpr (is_staged) {
            restage(ahead<1>() ^ half_, first, rest...);
        } else {
            if (nears_end()) [[unlikely]] {
                if (warp_uniform(steps_) > stages) [[unlikely]]
                    clip(first);
                if (steps_ == stages) [[unlikely]]
                    request_last(after(stages - 1 + half_), first, rest...);
                // Without requests, too little parts the longest instructions from the use of their
                // result. The tests around this are enough for those of 16-bit elements.
                if constexpr (sizeof(typename First::source::element) != 2)
                    wait_for_matrix_results<32, half_t>();
            }
            // Joined to the test above, this one would put copies into every step.
            if (warp_uniform(steps_) > stages) [[likely]]
                request(0, after(stages - 1 + half_), ordinal::later, first, rest...);
        }
    }
    /// The loaders are copies, so that the loop around carries nothing out of here.
    template <class First, class... Rest>
    CK_TILE_DEVICE void request_last(index_t stage, First first, Rest... rest) const {
        index_t end = 0;
        char* const slot = next_slot<First>(end, stage);
        if (!is_ahead_) {
            clip(first);
            first.request(slot);
        }
        (clip(rest), ...);
        (rest.request(next_slot<Rest>(end, stage)), ...);
    }
    /// Most walks end with a whole tile, which `advance` does not clip.
    template <class Loader>
    CK_TILE_DEVICE static void clip(Loader& loader) {
        if constexpr (requires { loader.advance(0); })
            loader.advance(0);
        else
            loader.clip();
    }
    template <index_t Part>
    CK_TILE_DEVICE void begin_phase() const {
        static_assert(Part >= 0 && Part < parts, "ck_tile: the ring's steps have no such part");
        if constexpr (!fills_late) {
            // Raised after the barrier, the priority would hold up the first matrix instruction.
            schedule_barrier();
            s_waitcnt<in_flight(Part, 0), no_wait, 0>();
            set_warp_priority<1>();
            block_barrier();
        } else {
            if constexpr (meets_once) set_warp_priority<2>();
            // Reads stay in flight. The compiler would take the largest count for a real wait.
            meet_before_phase<is_staged ? 0 : detail::max_lgkmcnt - 1>();
        }
        schedule_barrier();
        if constexpr (restages_late) set_warp_priority<2>();
    }
    CK_TILE_DEVICE void end_phase() const {
        schedule_barrier();
        if constexpr (meets_once) {
            await_stage<0>();
            meet_after_phase();
        } else if constexpr (fills_late) {
            block_sync_lds();
        } else {
            block_barrier();
        }
        schedule_barrier();
    }
    CK_TILE_DEVICE void meet_after_phase() const {
        if (meets_as(1)) [[likely]] {
            block_barrier();
            set_warp_priority<1>(); // This vector phase is due before that of the first four waves.
        }
    }
    template <index_t Reads>
    CK_TILE_DEVICE void meet_before_phase() const {
        if constexpr (meets_once) {
            await_stage<Reads>();
            if (meets_as(0)) [[likely]]
                block_barrier();
        } else if (steps_ > half_) [[likely]] { // The second four have the last tiles already.
            block_sync_lds();
        }
    }
    /// Waits for the wave's part of the stage that its next barrier shows to be full. The last
    /// barrier is for all that remain. Each wave then goes on at its own pace.
    template <index_t Reads>
    CK_TILE_DEVICE void await_stage() const {
        if (steps_ == stages - 1) [[unlikely]]
            s_waitcnt<0>();
        s_waitcnt<in_flight(0, 1), no_wait, Reads>();
    }
    /// Whether the wave is of that `half`, and a barrier is still needed, in one comparison.
    CK_TILE_DEVICE bool meets_as(index_t half) const {
        return steps_ >= warp_uniform(half_ == half ? stages - 1 : numeric<index_t>::max());
    }
    CK_TILE_DEVICE auto views(index_t stage) const {
        index_t end = 0;
        return tuple<decltype(detail::loader_of<Entries>::view(lds_))...>{
            detail::loader_of<Entries>::view(next_slot<Entries>(end, stage))...};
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
        return after(Count);
    }
    /// The stage that is `count` ahead, which is at most `stages`.
    CK_TILE_DEVICE index_t after(index_t count) const {
        const std::uint32_t sum = stage_ + count;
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
    index_t stage_ = 0;
    index_t next_ = 0;  ///< For `peek`, which has little time to compute it.
    index_t steps_ = 0; ///< One fewer in the second four waves, if the halves meet once.
    bool is_ahead_ = false;
    bool is_past_barriers_ = false;    ///< Other waves may then be reading either stage.
    index_t half_ = get_warp_id() / 4; ///< 1 in the waves that run behind.
};

} // namespace ck_tile
