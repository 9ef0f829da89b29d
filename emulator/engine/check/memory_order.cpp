#include "engine/check/memory_order.hpp"

#include "engine/machine/workgroup.hpp"

namespace ck_emu::engine {
namespace {

/// In the descriptor's `rsrc1` on RDNA: the waves spread over a workgroup processor's two units.
constexpr unsigned workgroup_processor_mode = 29;

u64 complete_reads(const Wave& wave) {
    return std::min(wave.in_flight.complete_below(Queue::memory),
                    wave.in_flight.complete_below(Queue::unordered_memory));
}

u64 complete_writes(const Wave& wave) {
    return is_cdna(wave.arch) ? complete_reads(wave) : wave.in_flight.complete_below(Queue::stores);
}

} // namespace

VectorClock Release::clock() const {
    std::vector<Progress> all = waves ? *waves : std::vector<Progress>(wave_count);
    all[wave] = {reads, writes, writes_are_visible ? writes : all[wave].visible, {number + 1}};
    VectorClock result = observed;
    result.join({workgroup, std::move(all)});
    return result;
}

MemoryOrder::MemoryOrder(const Dispatch& dispatch)
    : enabled_(dispatch.options.checks.global_race),
      one_cache_(is_cdna(dispatch.arch) ||
                 !bit(dispatch.descriptor.rsrc1, workgroup_processor_mode)),
      needs_write_back_(has_several_l2_caches(dispatch.arch)), states_(dispatch.waves) {}

void MemoryOrder::begin_workgroup() {
    for (State& state : states_) {
        if (state.knowledge != nothing_) state.knowledge = nothing_;
        state = {.knowledge = std::move(state.knowledge)};
    }
    arriving_.assign(states_.size(), {});
    passed_ = arriving_;
    arriving_knowledge_ = {};
    passed_a_barrier_ = false;
}

void MemoryOrder::learn(State& state, const Knowledge& more) {
    Knowledge sum = *state.knowledge;
    sum.observed.join(more.observed);
    sum.inner.join(more.inner);
    sum.outer.join(more.outer);
    if (sum != *state.knowledge)
        state.knowledge = std::make_shared<const Knowledge>(std::move(sum));
}

void MemoryOrder::take_in(const Wave& wave, State& state) {
    std::erase_if(state.flags_in_flight, [&](const FlagRead& flag) {
        if (flag.number >=
            (flag.is_scalar ? wave.in_flight.complete_below(Queue::scalar) : complete_reads(wave)))
            return false;
        learn(state, {flag.clock, {}, {}});
        return true;
    });
    if (state.write_back_in_flight && *state.write_back_in_flight < complete_writes(wave)) {
        state.write_back_in_flight.reset();
        state.written_back = state.writing_back;
        state.waves = nullptr;
    }
}

MemoryOrder::State& MemoryOrder::settle(const Wave& wave) {
    State& state = states_[wave.index];
    if (!state.flags_in_flight.empty() || state.write_back_in_flight) take_in(wave, state);
    return state;
}

void MemoryOrder::arrive(const Wave& wave) {
    if (!enabled_) return;
    const State& state = settle(wave);
    // Within one compute unit, a release of workgroup scope waits for nothing.
    Progress& own = arriving_[wave.index];
    own.reads = one_cache_ ? wave.in_flight.issued() : complete_reads(wave);
    own.writes = one_cache_ ? wave.in_flight.issued() : complete_writes(wave);
    if (!needs_write_back_) own.visible = own.writes;
    for (std::size_t i = 0; i < state.written_back.size(); ++i)
        arriving_[i].visible = std::max(arriving_[i].visible, state.written_back[i]);
    if (state.knowledge == nothing_) return;
    arriving_knowledge_.observed.join(state.knowledge->observed);
    arriving_knowledge_.outer.join(state.knowledge->outer);
    if (one_cache_) arriving_knowledge_.inner.join(state.knowledge->inner);
}

void MemoryOrder::pass_barrier() {
    if (!enabled_) return;
    passed_ = arriving_;
    passed_a_barrier_ = true;
    for (State& state : states_) {
        state.waves = nullptr;
        if (arriving_knowledge_ != *nothing_) learn(state, arriving_knowledge_);
    }
}

void MemoryOrder::invalidate(const Wave& wave, bool inner, bool outer) {
    State& state = settle(wave);
    if (state.knowledge == nothing_) return;
    const VectorClock& observed = state.knowledge->observed;
    learn(state, {{}, inner ? observed : VectorClock{}, outer ? observed : VectorClock{}});
}

void MemoryOrder::write_back(const Wave& wave) {
    if (!enabled_ || !needs_write_back_) return;
    State& state = settle(wave);
    state.writing_back.resize(passed_.size());
    std::ranges::transform(passed_, state.writing_back.begin(), &Progress::writes);
    // The write-back does not overtake the wave's own stores.
    state.write_back_in_flight = state.writing_back[wave.index] = wave.in_flight.issued();
}

void MemoryOrder::observe(const Wave& wave, VectorClock clock) {
    settle(wave).flags_in_flight.push_back(
        {wave.in_flight.issued(), wave.current->category == Category::salu, std::move(clock)});
}

Release MemoryOrder::release(const Wave& wave) {
    State& state = settle(wave);
    if (state.waves == nullptr && (passed_a_barrier_ || !state.written_back.empty())) {
        std::vector<Progress> waves = passed_;
        for (std::size_t i = 0; i < state.written_back.size(); ++i)
            waves[i].visible = std::max(waves[i].visible, state.written_back[i]);
        state.waves = std::make_shared<const std::vector<Progress>>(std::move(waves));
    }
    return {.observed = state.knowledge->observed,
            .waves = state.waves,
            .workgroup = wave.group.number,
            .reads = complete_reads(wave),
            .writes = complete_writes(wave),
            .number = wave.in_flight.issued(),
            .wave = static_cast<u8>(wave.index),
            .wave_count = static_cast<u8>(states_.size()),
            .writes_are_visible = !needs_write_back_};
}

} // namespace ck_emu::engine
