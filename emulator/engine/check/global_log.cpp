#include "engine/check/global_log.hpp"

#include "engine/machine/workgroup.hpp"

#include <limits>
#include <ranges>
#include <utility>

namespace ck_emu::engine {
namespace {

/// A read of a flag gives as much, since the records that follow it cannot extend earlier ones.
constexpr i64 room_from_a_write = 1024;

GlobalAccess::Kind kind_of(const Wave& wave, Touch touch, u64 bytes) {
    const bool atomic = wave.current->traits.device_scope;
    if (touch == Touch::read) return atomic ? GlobalAccess::atomic_read : GlobalAccess::plain_read;
    if (atomic) return GlobalAccess::atomic_write;
    return touch == Touch::write && bytes <= 8 && !stores_have_a_scope(wave.arch)
               ? GlobalAccess::narrow_write
               : GlobalAccess::plain_write;
}

/// Sums of floats are data, and so is what a compare-and-swap loop updates in many places at once.
/// Following their releases would cost more than running them.
bool may_set_a_flag(const Instruction& instruction, const LanePattern& pattern) {
    return !instruction.traits.float_atomic &&
           (!instruction.traits.compare_and_swap || pattern.is_one_place());
}

/// Adds an execution to a record, if it is the next of its steps.
bool extend(GlobalAccess& access, u64 address, u64 number) {
    if (access.count == std::numeric_limits<decltype(access.count)>::max()) return false;
    if (access.count == 1) {
        access.address_step = address - access.address;
        access.number_step = number - access.number;
    }
    if (address != access.address_of(access.count)) return false;
    // Of accesses to one place, only the last can be the one that a release fails to cover.
    if (access.address_step == 0) {
        access.number = number;
        return true;
    }
    if (number != access.number_of(access.count)) return false;
    ++access.count;
    return true;
}

} // namespace

ThreadLog::ThreadLog(SharedLog& shared) : flags(memory, shared.flag_reads), shared_(shared) {}

[[gnu::flatten]] const LanePattern& ThreadLog::keep(const LanePattern& pattern, i64& bytes_taken) {
    const u64 hash = pattern.hash();
    const std::size_t slot = hash % recent_patterns_.size();
    const u16 tag = hash >> 48 | 1;
    const LanePattern*& recent = recent_patterns_[slot];
    if (std::exchange(recent_tags_[slot], tag) != tag || *recent != pattern) {
        recent = &pattern.copy_to(memory);
        bytes_taken += pattern.size();
    }
    return *recent;
}

bool ThreadLog::has_room_for_reads() const {
    return shared_.room_for_reads.load(std::memory_order_relaxed) + own_room_ > 0;
}

void ThreadLog::add_room(i64 bytes) {
    own_room_ += bytes;
    if (std::abs(own_room_) < 256 * room_from_a_write) return;
    shared_.room_for_reads.fetch_add(std::exchange(own_room_, 0), std::memory_order_relaxed);
}

GlobalLog::GlobalLog(Dispatch& dispatch, ThreadLog& thread)
    : dispatch_(dispatch), shared_(dispatch.shared_log), thread_(thread),
      enabled_(dispatch.options.checks.global_race) {}

GlobalLog::Allocation& GlobalLog::allocation(Range range) {
    Allocation& allocation = allocations_.try_emplace(range.begin, thread_.memory).first->second;
    if (allocation.flags == nullptr) {
        allocation.range = range;
        const std::scoped_lock lock(shared_.mutex);
        allocation.flags = &shared_.flags[range.begin];
    }
    return allocation;
}

std::size_t GlobalLog::place_of(const Instruction* instruction) {
    const auto [entry, is_new] = places_.try_emplace(instruction, instructions_.size());
    if (is_new) instructions_.push_back(instruction);
    latest_.resize(instructions_.size() * dispatch_.waves);
    return entry->second;
}

GlobalLog::Latest& GlobalLog::latest(const Wave& wave, Range range) {
    u16& likely = likely_places_[wave.current->pc / 4 % likely_places_.size()];
    std::size_t place = likely;
    if (instructions_[place] != wave.current) likely = place = place_of(wave.current);
    Latest& last = latest_[place * dispatch_.waves + wave.index];
    if (last.begin != range.begin) last = {range.begin, &allocation(range)};
    return last;
}

[[gnu::flatten]] void GlobalLog::access(const Wave& wave, Touch touch, Range range, u64 address,
                                        const LanePattern& pattern) {
    if (!enabled_) return;
    Latest& last = latest(wave, range);
    last.allocation->summary.edges |= address - range.begin;
    const bool is_alike = last.pattern != nullptr && *last.pattern == pattern;
    const bool is_kept = (is_alike && last.workgroup == wave.group.number &&
                          last.access->knowledge == wave.group.memory_order.knowledge(wave) &&
                          extend(*last.access, address, wave.in_flight.issued())) ||
                         append(wave, touch, last, address, pattern, is_alike);
    const Traits traits = wave.current->traits;
    const bool sets = touch != Touch::read &&
                      kind_of(wave, touch, pattern.bytes) >= GlobalAccess::narrow_write &&
                      may_set_a_flag(*wave.current, pattern);
    const bool reads = traits.device_scope && (touch == Touch::read || traits.returns_old_value);
    if (sets || reads)
        note_flag_use(last, address, touch, sets, reads, is_kept ? nullptr : &pattern);
}

void GlobalLog::note_flag_use(Latest& last, u64 address, Touch touch, bool sets, bool reads,
                              const LanePattern* unkept) {
    flag_uses_.emplace_back(last.allocation->flags, &last, address, touch, sets, reads,
                            unkept == nullptr,
                            unkept == nullptr ? last.pattern : &unkept->copy_to(unkept_));
}

bool GlobalLog::append(const Wave& wave, Touch touch, Latest& last, u64 address,
                       const LanePattern& pattern, bool is_alike) {
    if (touch == Touch::read && !thread_.has_room_for_reads()) {
        last.allocation->lacks_reads = true;
        return false;
    }
    i64 size = sizeof(GlobalAccess);
    const GlobalAccess::Kind kind = kind_of(wave, touch, pattern.bytes);
    if (!is_alike) {
        last.pattern = &thread_.keep(pattern, size);
        last.allocation->summary.add({1U << kind, pattern.bytes | pattern.offset_bits()});
    }
    thread_.add_room(touch == Touch::read ? -size : room_from_a_write);
    last.workgroup = wave.group.number;
    // It is made in place, since to copy a fresh record the CPU must wait for all earlier stores.
    last.access = &last.allocation->accesses.emplace_back(
        address, 0, wave.in_flight.issued(), wave.group.number, last.pattern, wave.current,
        wave.group.memory_order.knowledge(wave), 1, 0, wave.index, kind, touch);
    return true;
}

GlobalLog::FlagLock::FlagLock(GlobalLog& log) {
    if (log.shared_.threads.size() == 1) return;
    own_ = std::unique_lock(log.thread_.mutex);
    // The order of two writes does not matter, nor that of reads before the first write.
    if (std::ranges::all_of(log.flag_uses_, [](const FlagUse& use) {
            return use.flags->are_written ? !use.reads : !use.sets;
        }))
        return;
    own_.unlock();
    all_ = log.shared_.threads;
    for (const auto& thread : all_) thread->mutex.lock();
}

GlobalLog::FlagLock::~FlagLock() {
    for (const auto& thread : all_ | std::views::reverse) thread->mutex.unlock();
}

void GlobalLog::use_flags(const Wave& wave) {
    MemoryOrder& order = wave.group.memory_order;
    // An atomic that leaves memory as it was tells nobody anything.
    const bool only_polled =
        flag_uses_[0].touch == Touch::atomic && wave.last_change != wave.executed;
    for (const FlagUse& use : flag_uses_) {
        const bool writes = use.sets && !only_polled;
        if (use.reads && use.flags->are_written) {
            i64 size = 0;
            const LanePattern& kept = use.is_kept ? *use.pattern : thread_.keep(*use.pattern, size);
            if (const LazyClock* told =
                    thread_.flags.read(*use.flags, wave, use.address, kept, writes)) {
                order.observe(wave, *told);
                thread_.add_room(room_from_a_write - size);
            }
        }
        if (!writes) continue;
        if (!use.flags->are_written) use.flags->are_written = true;
        FlagLog::Write*& write = use.latest->flag_write;
        write = &thread_.flags.write(*use.flags, wave, use.address, *use.pattern, write);
    }
    flag_uses_.clear();
    unkept_.release();
}

} // namespace ck_emu::engine
