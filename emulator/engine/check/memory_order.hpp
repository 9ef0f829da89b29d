// The releases and acquires of one workgroup, as LLVM's AMDGPU memory model spells them in waits,
// barriers and cache controls.
#pragma once

#include "engine/check/arena.hpp"
#include "engine/check/vector_clock.hpp"
#include "engine/engine.hpp"
#include "engine/machine/wave.hpp"

#include <deque>
#include <optional>

namespace ck_emu::engine {

class Dispatch;

/// A plain store stays in its die's L2 until a write-back.
constexpr bool has_several_l2_caches(Arch arch) { return is_cdna(arch) && arch != Arch::gfx90a; }
/// Whether the instruction says if a store is atomic across the device.
constexpr bool stores_have_a_scope(Arch arch) {
    return has_several_l2_caches(arch) || arch == Arch::gfx1201;
}

/// What a wave knows of other workgroups.
struct Knowledge {
    /// From the flags that it has read. This orders its accesses of device scope.
    const LazyClock* observed = nullptr;
    /// What it had observed when its compute unit's cache was last invalidated, and when those
    /// between that and the device's were. A plain access is ordered only by what is in both.
    const LazyClock *inner = nullptr, *outer = nullptr;

    bool operator==(const Knowledge&) const = default;
};

/// What a write tells the wave that reads its value. Most are never read, so the clock is put
/// together only on demand.
struct Release {
    const LazyClock* observed;
    std::shared_ptr<const std::vector<Progress>> waves; ///< Null if it knows of no other wave.
    u64 workgroup, reads, writes, number;
    u8 wave, wave_count;
    bool writes_are_visible;

    VectorClock clock() const;
};

class MemoryOrder {
public:
    MemoryOrder(const Dispatch& dispatch, Arena& memory);

    void begin_workgroup();
    /// A wave signals the barrier, or ends.
    void arrive(const Wave& wave);
    void pass_barrier();
    void invalidate(const Wave& wave, bool inner, bool outer);
    /// Starts to write the L2's dirty lines back, on targets that have several L2 caches.
    void write_back(const Wave& wave);

    /// The current instruction reads a flag. What that tells counts from the wait for it.
    void observe(const Wave& wave, const LazyClock& clock);
    /// Fills in what the current instruction tells by writing a flag.
    void release(const Wave& wave, Release& told);
    /// It lasts as long as the arena, and stays the same object until the wave may know more.
    const Knowledge* knowledge(const Wave& wave) { return settle(wave).knowledge; }

private:
    static const Knowledge nothing;

    struct FlagRead {
        u64 number;
        bool is_scalar;
        const LazyClock* clock;
    };
    struct State {
        const Knowledge* knowledge = &nothing;
        bool has_news = false; ///< It has learnt something that it has not brought to a barrier.
        std::vector<FlagRead> flags_in_flight;
        std::optional<u64> write_back_in_flight;
        /// For each wave, the `visible` that this wave's write-backs will give, and have given.
        std::vector<u64> writing_back, written_back;
        /// The workgroup's progress with those write-backs; null until a release needs it.
        std::shared_ptr<const std::vector<Progress>> waves;
    };

    /// Takes in the flag reads and the write-back that waits have covered.
    State& settle(const Wave& wave) {
        State& state = states_[wave.index];
        if (!state.flags_in_flight.empty() || state.write_back_in_flight) take_in(wave, state);
        return state;
    }
    [[gnu::noinline]] void take_in(const Wave& wave, State& state);
    const LazyClock* join(const LazyClock* left, const LazyClock* right);
    Knowledge join(const Knowledge& left, const Knowledge& right);
    /// Returns whether `knowledge` is not what the state had.
    bool replace(State& state, const Knowledge& knowledge);
    /// The workgroup's progress as a wave knows it; null if it knows of no other wave.
    const std::shared_ptr<const std::vector<Progress>>& progress_known_to(State& state);

    const bool enabled_;
    /// The waves share one compute unit, whose cache takes their accesses in order.
    const bool one_cache_;
    const bool needs_write_back_;
    std::pmr::deque<LazyClock> joins_; ///< In the arena.
    std::vector<State> states_;
    /// What the waves have brought to the next barrier, and to the last one.
    std::vector<Progress> arriving_, passed_;
    /// A copy of `passed_`; null until a release needs it.
    std::shared_ptr<const std::vector<Progress>> shared_passed_;
    Knowledge arriving_knowledge_;
    bool passed_a_barrier_ = false;
};

} // namespace ck_emu::engine
