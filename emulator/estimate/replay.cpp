#include "estimate/replay.hpp"

#include "estimate/pipes.hpp"

#include <cmath>
#include <limits>

namespace ck_emu::estimate {
namespace {

/// A SIMD has 16 lanes, so each of its ports issues for a wave of 64 once in four cycles.
constexpr double slot = 4;
constexpr double never = std::numeric_limits<double>::infinity();

double next_slot(double time) { return std::ceil(time / slot) * slot; }

/// One of a wave's wait counters. Its operations complete in order.
class WaitCounter {
public:
    void add(Event done) {
        last_ = later(done, last_);
        done_[count_++ % done_.size()] = last_;
    }
    /// When at most `remaining` are in flight.
    Event reaches(unsigned remaining) const {
        return remaining < count_ ? done_[(count_ - 1 - remaining) % done_.size()] : Event{};
    }

private:
    std::array<Event, most_memory_operations + 1> done_;
    Event last_;
    std::uint64_t count_ = 0;
};

struct Workgroup;

struct Wave {
    Workgroup* group = nullptr;
    unsigned simd = 0, priority = 0;
    const Step *next = nullptr, *end = nullptr;
    const Step* next_matrix = nullptr; ///< `end` if there is no more.
    Event ready;                       ///< When it next tries to issue; `never` at a barrier.
    std::uint32_t blamed = 0;          ///< The operation that holds it until then.
    WaitCounter memory, lds;
};

struct Workgroup {
    std::vector<Wave> waves;
    unsigned live = 0, arrived = 0;
};

struct Simd {
    std::vector<Wave*> waves; ///< Of equal priorities, the first is served first.
    double wakes = never;
    double matrix_free = 0;
    Event vector_free;
    /// When each of the other ports last issued.
    double scalar_used = -slot, branch_used = -slot, lds_used = -slot, memory_used = -slot;

    /// The matrix unit's idle cycles from `charged` on go to this operation and cause.
    double charged = 0;
    std::uint32_t blamed = 0;
    Cause cause = Cause::no_wave;
};

class Replayer {
public:
    Replayer(const Trace& trace, const Parameters& parameters, unsigned resident)
        : trace_(trace), parameters_(parameters), nothing_(trace.operations.size()),
          groups_(resident), lds_(parameters), memory_(parameters, trace), stalls_(nothing_ + 1) {
        for (Simd& simd : simds_) simd.blamed = nothing_;
    }

    Replay run() {
        for (Workgroup& group : groups_) start_next(group);
        while (true) {
            Simd& simd = *std::ranges::min_element(simds_, {}, &Simd::wakes);
            if (simd.wakes == never) break;
            now_ = simd.wakes;
            take_turn(simd);
        }
        for (const Simd& simd : simds_) now_ = std::max(now_, simd.matrix_free);
        for (Simd& simd : simds_) charge(simd);
        return {now_, std::move(stalls_)};
    }

private:
    using Kind = Operation::Kind;

    void start_next(Workgroup& group) {
        if (started_ == trace_.sample.size()) return;
        const WorkgroupTrace& recorded = trace_.sample[started_++];
        group.waves.assign(recorded.waves.size(), {});
        group.live = group.waves.size();
        for (std::size_t i = 0; i < group.waves.size(); ++i) {
            Simd* simd =
                std::ranges::min_element(simds_, {}, [](const Simd& s) { return s.waves.size(); });
            Wave& wave = group.waves[i];
            wave.group = &group;
            wave.simd = simd - simds_.data();
            wave.next = recorded.waves[i].data();
            wave.end = wave.next + recorded.waves[i].size();
            find_next_matrix(wave);
            wave.blamed = nothing_;
            simd->waves.push_back(&wave);
            wake(wave, {now_ + parameters_.start_cycles, Cause::no_wave});
        }
    }

    void find_next_matrix(Wave& wave) const {
        wave.next_matrix = std::find_if(wave.next, wave.end, [&](Step step) {
            return trace_.operations[step.operation].kind == Kind::matrix;
        });
    }

    static void hold(Wave& wave, Event until) { wave.ready = {next_slot(until.time), until.cause}; }

    void wake(Wave& wave, Event at) {
        hold(wave, at);
        Simd& simd = simds_[wave.simd];
        simd.wakes = std::min(simd.wakes, wave.ready.time);
    }

    void take_turn(Simd& simd) {
        charge(simd);
        due_.clear();
        for (Wave* wave : simd.waves) {
            if (wave->ready.time > now_) continue;
            const auto place = std::ranges::find_if(
                due_, [&](const Wave* other) { return other->priority < wave->priority; });
            due_.insert(place, wave);
        }
        for (Wave* wave : due_) advance(simd, *wave);
        simd.wakes = never;
        for (const Wave* wave : simd.waves) simd.wakes = std::min(simd.wakes, wave->ready.time);
        choose_blame(simd);
    }

    void advance(Simd& simd, Wave& wave) {
        // A satisfied wait may take no cycles.
        while (wave.ready.time <= now_) {
            if (wave.next == wave.end) return end_when_drained(simd, wave);
            const Step step = *wave.next;
            const Operation& operation = trace_.operations[step.operation];
            wave.blamed = step.operation;
            const Event free = earliest(simd, wave, operation);
            if (free.time > now_) return hold(wave, free);
            ++wave.next;
            issue(simd, wave, operation, step);
            if (parameters_.oldest_first == 0) {
                const auto at = std::ranges::find(simd.waves, &wave);
                std::rotate(at, at + 1, simd.waves.end());
            }
        }
    }

    /// When the operation could issue, as far as is known now.
    Event earliest(const Simd& simd, const Wave& wave, const Operation& operation) const {
        const auto port = [&](double used, Cause cause) { return Event{used + slot, cause}; };
        const auto lds_room = [&] { return wave.lds.reaches(most_lds_operations - 1); };
        switch (operation.kind) {
        case Kind::matrix:
        case Kind::packed: return later(simd.vector_free, {simd.matrix_free, Cause::packed});
        case Kind::vector:
        case Kind::transcendental:
        case Kind::multiply: return simd.vector_free;
        case Kind::scalar: return port(simd.scalar_used, Cause::scalar);
        case Kind::scalar_memory: return later(port(simd.scalar_used, Cause::scalar), lds_room());
        case Kind::branch: return port(simd.branch_used, Cause::branch);
        case Kind::lds: return later(port(simd.lds_used, Cause::lds_issue), lds_room());
        case Kind::load:
        case Kind::store:
        case Kind::atomic:
            return later(port(simd.memory_used, Cause::memory_issue),
                         wave.memory.reaches(most_memory_operations - 1));
        case Kind::wait:
            return later(wave.memory.reaches(operation.memory_count),
                         wave.lds.reaches(operation.lds_count));
        default: return {};
        }
    }

    void issue(Simd& simd, Wave& wave, const Operation& operation, Step step) {
        const Parameters& p = parameters_;
        const auto take = [&](double cycles, Cause cause) {
            hold(wave, {now_ + std::max(cycles, slot), cause});
        };
        const auto take_vector = [&](double cycles, Cause cause) {
            take(cycles, cause);
            simd.vector_free = wave.ready;
        };
        const auto await = [&](const Service& service, WaitCounter& counter) {
            take(service.accepted.time - now_, service.accepted.cause);
            counter.add(service.done);
        };
        switch (operation.kind) {
        case Kind::matrix:
            take(slot, Cause::vector);
            simd.matrix_free = now_ + operation.cycles;
            simd.vector_free = {operation.uses_vector
                                    ? simd.matrix_free
                                    : now_ + std::max(p.matrix_blocks_vector, slot),
                                Cause::vector};
            return find_next_matrix(wave);
        case Kind::vector: return take_vector(slot, Cause::vector);
        case Kind::multiply: return take_vector(p.multiply_cycles, Cause::vector);
        case Kind::transcendental:
            return take_vector(p.transcendental_cycles, Cause::transcendental);
        case Kind::packed:
            return take_vector(slot + std::max(simd.matrix_free + p.packed_delay - now_, 0.0),
                               Cause::packed);
        case Kind::scalar_memory:
            wave.lds.add({now_ + p.scalar_latency, Cause::scalar_memory});
            [[fallthrough]];
        case Kind::scalar: simd.scalar_used = now_; return take(slot, Cause::scalar);
        case Kind::branch: {
            const bool taken =
                wave.next != wave.end &&
                trace_.operations[wave.next->operation].pc != operation.pc + operation.bytes;
            simd.branch_used = now_;
            return take(taken ? p.branch_cycles : slot, Cause::branch);
        }
        case Kind::lds:
            simd.lds_used = now_;
            return await(lds_.request(now_, wave.simd, operation, step), wave.lds);
        case Kind::load:
        case Kind::store:
        case Kind::atomic:
            simd.memory_used = now_;
            if (operation.to_lds) lds_.fill(now_, operation.words_in);
            return await(memory_.request(now_, operation, step), wave.memory);
        case Kind::wait: return hold(wave, {now_ + p.wait_cycles, Cause::scalar});
        case Kind::nop: return take(operation.cycles, Cause::nop);
        case Kind::set_priority:
            wave.priority = operation.priority;
            return take(slot, Cause::scalar);
        case Kind::barrier:
            wave.ready = {never, Cause::barrier};
            ++wave.group->arrived;
            return release_barrier_if_full(*wave.group);
        }
    }

    void release_barrier_if_full(Workgroup& group) {
        if (group.arrived < group.live) return;
        group.arrived = 0;
        for (Wave& wave : group.waves)
            if (wave.ready.time == never)
                wake(wave, {now_ + std::max(parameters_.barrier_cycles, slot), Cause::barrier});
    }

    void end_when_drained(Simd& simd, Wave& wave) {
        const Event drained = later(wave.memory.reaches(0), wave.lds.reaches(0));
        if (drained.time > now_) return hold(wave, drained);
        std::erase(simd.waves, &wave);
        Workgroup& group = *wave.group;
        if (--group.live == 0)
            start_next(group);
        else
            release_barrier_if_full(group);
    }

    /// The wave to blame is the one nearest to a matrix instruction. One at a barrier waits for the
    /// others, so it is blamed only when the SIMD has no other.
    void choose_blame(Simd& simd) const {
        const auto rank = [](const Wave* wave) {
            const bool has_matrix = wave->next_matrix != wave->end;
            return std::tuple(wave->ready.cause == Cause::no_wave, wave->ready.time == never,
                              !has_matrix, has_matrix ? wave->next_matrix - wave->next : 0,
                              wave->ready.time);
        };
        const auto wave = std::ranges::min_element(simd.waves, {}, rank);
        simd.blamed = wave == simd.waves.end() ? nothing_ : (*wave)->blamed;
        simd.cause = wave == simd.waves.end() ? Cause::no_wave : (*wave)->ready.cause;
    }

    void charge(Simd& simd) {
        const double idle = now_ - std::max(simd.charged, simd.matrix_free);
        if (idle > 0) stalls_[simd.blamed][static_cast<unsigned>(simd.cause)] += idle;
        simd.charged = now_;
    }

    const Trace& trace_;
    const Parameters& parameters_;
    const std::uint32_t nothing_; ///< Stands for no operation.
    std::vector<Workgroup> groups_;
    std::size_t started_ = 0;
    std::array<Simd, ComputeUnit::simds> simds_;
    LdsPipe lds_;
    MemoryPipe memory_;
    std::vector<Wave*> due_; ///< The waves that may issue in this turn, the most urgent first.
    std::vector<Stalls> stalls_;
    double now_ = 0;
};

} // namespace

Replay replay(const Trace& trace, const Parameters& parameters, unsigned resident) {
    return Replayer(trace, parameters, resident).run();
}

} // namespace ck_emu::estimate
