#include "engine/machine/workgroup.hpp"

#include <algorithm>
#include <numeric>

namespace ck_emu::engine {
namespace {

/// A wave gives way after this many instructions, in case it is spinning on another's store.
constexpr u64 turn_instructions = 20'000;
/// In seeded order turns are also of random length, so that waves interleave between barriers.
constexpr u64 longest_seeded_turn = 400;
constexpr u64 lockstep_turn = 4;
/// A lockstep turn is too short to show a spin-wait, so a wave is watched for this long.
constexpr u64 lockstep_watch = 400;

} // namespace

Workgroup::Workgroup(Dispatch& dispatch, ThreadLog& log)
    : dispatch(dispatch), lds(dispatch.lds_bytes), races(dispatch),
      memory_order(dispatch, log.memory), global_log(dispatch, log), order_(dispatch.waves) {
    for (unsigned i = 0; i < dispatch.waves; ++i) waves.push_back(std::make_unique<Wave>(*this, i));
}

void Workgroup::start(u64 number) {
    this->number = number;
    id = dispatch.workgroup_id(number);
    random_.state = scramble(dispatch.options.seed) ^ scramble(number + 1);
    std::ranges::fill(lds, 0xff); // A NaN in every format that has one with all bits set.
    races.begin_interval();
    memory_order.begin_workgroup();
    listener = dispatch.host.listen(number);
    live_ = dispatch.waves;
    arrived_ = 0;
    barriers_ = idle_instructions = 0;
    busiest_ = busiest();
    instructions_at_start_ = instructions();
    for (const auto& wave : waves) dispatch.start(*wave);
}

u64 Workgroup::instructions() const {
    return std::accumulate(counters.instructions.begin(), counters.instructions.end(), u64{0});
}

void Workgroup::arrange_waves() {
    const Options& options = dispatch.options;
    const unsigned count = order_.size();
    for (unsigned i = 0; i < count; ++i)
        order_[i] = options.wave_order == Order::reverse ? count - 1 - i : i;
    if (options.wave_order == Order::seeded)
        for (unsigned i = count; i > 1; --i) std::swap(order_[i - 1], order_[random_.below(i)]);
    if (options.wave_behind) {
        const auto at = std::ranges::find(order_, *options.wave_behind % count);
        std::rotate(at, at + 1, order_.end());
    }
    if (options.wave_ahead) {
        const auto at = std::ranges::find(order_, *options.wave_ahead % count);
        std::rotate(order_.begin(), at, at + 1);
    }
}

u64 Workgroup::turn_length(const Wave& wave) {
    const Options& options = dispatch.options;
    if (options.wave_ahead && wave.index == *options.wave_ahead % waves.size())
        return turn_instructions;
    if (options.wave_order == Order::seeded) return 1 + random_.below(longest_seeded_turn);
    return options.wave_order == Order::lockstep ? lockstep_turn : turn_instructions;
}

/// Returns whether the wave did more than poll.
bool Workgroup::take_turn(Wave& wave) {
    const Options& options = dispatch.options;
    const bool lockstep = options.wave_order == Order::lockstep;
    const u64 before = wave.executed;
    if (!lockstep || wave.progressed) {
        wave.polled = wave.progressed = false;
        wave.watched_from = before;
    }
    wave.run(std::min(turn_length(wave), std::max<u64>(options.instruction_limit - before, 1)));
    if (wave.executed > options.instruction_limit)
        wave.stop(FindingKind::deadlock, "the wave has not ended after " +
                                             std::to_string(options.instruction_limit) +
                                             " instructions, the limit");
    const bool idle = wave.state == Wave::State::ready && wave.polled && !wave.progressed &&
                      (!lockstep || wave.executed - wave.watched_from >= lockstep_watch);
    idle_instructions = idle ? idle_instructions + wave.executed - before : 0;
    return !idle;
}

bool Workgroup::run() {
    const Options& options = dispatch.options;
    const auto is = [&](const std::optional<unsigned>& chosen, unsigned index) {
        return chosen && *chosen % waves.size() == index;
    };
    while (live_ > 0) {
        if (dispatch.status() != Result::Status::completed) throw Stop{};
        arrange_waves();
        const u64 barriers_before = barriers_;
        bool any_ready = false, any_worked = false, others_can_go_on = false;
        for (const unsigned index : order_) {
            Wave& wave = *waves[index];
            if (wave.state != Wave::State::ready) continue;
            any_ready = true;
            if (is(options.wave_behind, index) && others_can_go_on) continue;
            const bool worked = take_turn(wave);
            const bool can_go_on = worked && wave.state == Wave::State::ready;
            any_worked |= worked;
            others_can_go_on |= can_go_on;
            // After a barrier the order starts again from its first wave.
            if (barriers_ != barriers_before || (can_go_on && is(options.wave_ahead, index))) break;
        }
        if (!any_ready)
            waiting_wave().stop(FindingKind::deadlock,
                                "every wave waits at a barrier that not all have signalled");
        if (!any_worked) return false;
    }
    if (listener) listener->ends();
    return true;
}

const Wave& Workgroup::waiting_wave() const {
    return **std::ranges::min_element(waves, {}, [](const auto& wave) { return wave->state; });
}

void Workgroup::signal_barrier(Wave& wave) {
    wave.awaited_barrier = barriers_ + 1;
    memory_order.arrive(wave);
    ++arrived_;
    release_barrier_if_full();
}

void Workgroup::wait_at_barrier(Wave& wave) {
    if (wave.awaited_barrier == 0) wave.awaited_barrier = barriers_ + 1; // It never signalled.
    if (wave.awaited_barrier > barriers_)
        wave.state = Wave::State::at_barrier;
    else
        wave.awaited_barrier = 0;
    wave.progressed = true;
    wave.yield();
}

void Workgroup::end(Wave& wave) {
    memory_order.arrive(wave);
    wave.in_flight.drain();
    wave.state = Wave::State::ended;
    wave.yield();
    counters.matrix_cycles += wave.matrix_cycles;
    if (wave.awaited_barrier > barriers_) --arrived_;
    --live_;
    release_barrier_if_full();
}

void Workgroup::release_barrier_if_full() {
    if (arrived_ == 0 || arrived_ < live_) return;
    arrived_ = 0;
    ++barriers_;
    races.begin_interval();
    memory_order.pass_barrier();
    for (const auto& wave : waves) {
        races.mark_unfinished_writes(*wave);
        if (wave->state != Wave::State::at_barrier) continue;
        wave->state = Wave::State::ready;
        wave->awaited_barrier = 0;
    }
}

} // namespace ck_emu::engine
