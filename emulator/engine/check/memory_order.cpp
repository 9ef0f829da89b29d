#include "engine/check/memory_order.hpp"

#include "engine/machine/workgroup.hpp"

#include <utility>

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
    VectorClock result = value_of(observed);
    result.add(workgroup, std::move(all));
    return result;
}

const Knowledge MemoryOrder::nothing;

MemoryOrder::MemoryOrder(const Dispatch& dispatch, Arena& memory)
    : enabled_(dispatch.options.checks.global_race),
      one_cache_(is_cdna(dispatch.arch) ||
                 !bit(dispatch.descriptor.rsrc1, workgroup_processor_mode)),
      needs_write_back_(has_several_l2_caches(dispatch.arch)), joins_(&memory),
      states_(dispatch.waves), arriving_(dispatch.waves), passed_(dispatch.waves) {}

void MemoryOrder::begin_workgroup() {
    for (State& state : states_) {
        state.knowledge = &nothing;
        state.has_news = false;
        state.flags_in_flight.clear();
        state.write_back_in_flight.reset();
        state.written_back.clear();
        state.waves = nullptr;
    }
    for (Progress& wave : arriving_) wave = {};
    if (passed_a_barrier_) passed_ = arriving_;
    shared_passed_ = nullptr;
    arriving_knowledge_ = {};
    passed_a_barrier_ = false;
}

const LazyClock* MemoryOrder::join(const LazyClock* left, const LazyClock* right) {
    if (left == right || right == nullptr) return left;
    return left == nullptr ? right : &joins_.emplace_back(*left, *right);
}

Knowledge MemoryOrder::join(const Knowledge& left, const Knowledge& right) {
    const LazyClock* const observed = join(left.observed, right.observed);
    // What was observed holds the rest. Without this, a loop of acquires and barriers would make
    // new joins for ever.
    const auto part = [&](const LazyClock* first, const LazyClock* second) {
        return first == observed || second == observed ? observed : join(first, second);
    };
    return {observed, part(left.inner, right.inner), part(left.outer, right.outer)};
}

bool MemoryOrder::replace(State& state, const Knowledge& knowledge) {
    if (knowledge == *state.knowledge) return false;
    state.knowledge = joins_.get_allocator().new_object<Knowledge>(knowledge);
    return true;
}

void MemoryOrder::take_in(const Wave& wave, State& state) {
    std::erase_if(state.flags_in_flight, [&](const FlagRead& flag) {
        if (flag.number >=
            (flag.is_scalar ? wave.in_flight.complete_below(Queue::scalar) : complete_reads(wave)))
            return false;
        const auto [observed, inner, outer] = *state.knowledge;
        state.has_news |= replace(state, {join(observed, flag.clock), inner, outer});
        return true;
    });
    if (state.write_back_in_flight && *state.write_back_in_flight < complete_writes(wave)) {
        state.write_back_in_flight.reset();
        state.written_back = state.writing_back;
        state.waves = nullptr;
    }
}

void MemoryOrder::arrive(const Wave& wave) {
    if (!enabled_) return;
    State& state = settle(wave);
    // Within one compute unit, a release of workgroup scope waits for nothing.
    Progress& own = arriving_[wave.index];
    own.reads = one_cache_ ? wave.in_flight.issued() : complete_reads(wave);
    own.writes = one_cache_ ? wave.in_flight.issued() : complete_writes(wave);
    if (!needs_write_back_) own.visible = own.writes;
    for (std::size_t i = 0; i < state.written_back.size(); ++i)
        arriving_[i].visible = std::max(arriving_[i].visible, state.written_back[i]);
    if (!std::exchange(state.has_news, false)) return;
    const auto [observed, inner, outer] = *state.knowledge;
    arriving_knowledge_ =
        join(arriving_knowledge_, {observed, one_cache_ ? inner : nullptr, outer});
}

void MemoryOrder::pass_barrier() {
    if (!enabled_) return;
    passed_ = arriving_;
    shared_passed_ = nullptr;
    passed_a_barrier_ = true;
    const Knowledge& sum = arriving_knowledge_;
    for (State& state : states_) {
        state.waves = nullptr;
        if (sum == nothing) continue;
        // The sum holds all that a wave has brought, so barriers alone make no new joins.
        if (state.has_news)
            replace(state, join(*state.knowledge, sum));
        else
            replace(state,
                    {sum.observed, one_cache_ ? sum.inner : state.knowledge->inner, sum.outer});
    }
}

void MemoryOrder::invalidate(const Wave& wave, bool inner, bool outer) {
    State& state = settle(wave);
    const Knowledge& known = *state.knowledge;
    state.has_news |= replace(state, {known.observed, inner ? known.observed : known.inner,
                                      outer ? known.observed : known.outer});
}

void MemoryOrder::write_back(const Wave& wave) {
    if (!enabled_ || !needs_write_back_) return;
    State& state = settle(wave);
    state.writing_back.resize(passed_.size());
    std::ranges::transform(passed_, state.writing_back.begin(), &Progress::writes);
    // The write-back does not overtake the wave's own stores.
    state.write_back_in_flight = state.writing_back[wave.index] = wave.in_flight.issued();
}

void MemoryOrder::observe(const Wave& wave, const LazyClock& clock) {
    settle(wave).flags_in_flight.push_back(
        {wave.in_flight.issued(), wave.current->category == Category::salu, &clock});
}

const std::shared_ptr<const std::vector<Progress>>& MemoryOrder::progress_known_to(State& state) {
    if (state.written_back.empty()) {
        if (shared_passed_ == nullptr && passed_a_barrier_)
            shared_passed_ = std::make_shared<const std::vector<Progress>>(passed_);
        return shared_passed_;
    }
    if (state.waves == nullptr) {
        std::vector<Progress> waves = passed_;
        for (std::size_t i = 0; i < waves.size(); ++i)
            waves[i].visible = std::max(waves[i].visible, state.written_back[i]);
        state.waves = std::make_shared<const std::vector<Progress>>(std::move(waves));
    }
    return state.waves;
}

void MemoryOrder::release(const Wave& wave, Release& told) {
    State& state = settle(wave);
    told = {.observed = state.knowledge->observed,
            .waves = progress_known_to(state),
            .workgroup = wave.group.number,
            .reads = complete_reads(wave),
            .writes = complete_writes(wave),
            .number = wave.in_flight.issued(),
            .wave = static_cast<u8>(wave.index),
            .wave_count = static_cast<u8>(states_.size()),
            .writes_are_visible = !needs_write_back_};
}

} // namespace ck_emu::engine
