#include "engine/check/global_log.hpp"

#include "engine/machine/workgroup.hpp"

namespace ck_emu::engine {
namespace {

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
           (!instruction.traits.compare_and_swap ||
            std::ranges::all_of(pattern.offsets, [](i32 offset) { return offset == 0; }));
}

/// Adds an execution to a record, if it is the next of its steps.
bool extend(GlobalAccess& access, u64 address, u64 number) {
    if (access.count == 1) {
        access.address_step = address - access.address;
        access.number_step = number - access.number;
    }
    if (address != access.address + access.count * access.address_step) return false;
    // Of accesses to one place, only the last can be the one that a release fails to cover.
    if (access.address_step == 0) {
        access.number = number;
        return true;
    }
    if (number != access.number + access.count * access.number_step) return false;
    ++access.count;
    return true;
}

template <class F>
void for_each_word(u64 address, const LanePattern& pattern, F&& visit) {
    pattern.for_each_run(address, [&](u64 begin, u64 end) {
        for (u64 word = begin / 4; word < divide_up(end, 4); ++word) visit(word);
    });
}

} // namespace

u64 Flags::write(u64 address, const LanePattern& pattern, Release release, u64 previous) {
    if (previous - first_unread_ < unread_.size()) {
        Write& old = unread_[previous - first_unread_];
        if (old.address == address && old.pattern == &pattern &&
            old.release.workgroup == release.workgroup && old.release.wave == release.wave) {
            old.release = std::move(release);
            return previous;
        }
    }
    unread_.push_back({address, &pattern, std::move(release)});
    return first_unread_ + unread_.size() - 1;
}

VectorClock Flags::read(u64 address, const LanePattern& pattern) {
    for (const Write& write : unread_) {
        const VectorClock clock = write.release.clock();
        for_each_word(write.address, *write.pattern, [&](u64 word) { words_[word].join(clock); });
    }
    first_unread_ += unread_.size();
    unread_.clear();
    VectorClock sum;
    if (words_.empty()) return sum;
    for_each_word(address, pattern, [&](u64 word) {
        if (const auto found = words_.find(word); found != words_.end()) sum.join(found->second);
    });
    return sum;
}

GlobalLog::GlobalLog(Dispatch& dispatch)
    : dispatch_(dispatch), shared_(dispatch.shared_log),
      enabled_(dispatch.options.checks.global_race), latest_(dispatch.waves) {}

GlobalLog::Latest& GlobalLog::latest(const Wave& wave, u64 address) {
    auto& [instruction, place] = recent_places_[wave.current->pc / 4 % recent_places_.size()];
    if (instruction != wave.current) {
        instruction = wave.current;
        place = places_.try_emplace(instruction, places_.size()).first->second;
    }
    std::vector<Latest>& of_wave = latest_[wave.index];
    if (place >= of_wave.size()) of_wave.resize(place + 1);
    Latest& last = of_wave[place];
    if (last.allocation != nullptr && address >= last.allocation->range.begin &&
        address < last.allocation->range.end)
        return last;
    const Range range = wave.group.allocation(address);
    Allocation& allocation = allocations_.try_emplace(range.begin, memory_).first->second;
    if (allocation.flags == nullptr) {
        allocation.range = range;
        const std::scoped_lock lock(shared_.mutex);
        allocation.flags = &shared_.flags.try_emplace(range.begin, shared_.memory).first->second;
    }
    return last = {&allocation};
}

void GlobalLog::access(const Wave& wave, Touch touch, u8* const* at, u64 lanes, unsigned bytes) {
    if (!enabled_) return;
    // Lanes in another allocation than the first, or too far for an offset, take another round.
    while (lanes != 0) {
        const u64 address = address_of(at[std::countr_zero(lanes)]);
        Latest& last = latest(wave, address);
        constexpr u64 reach = 0x7fffffff;
        const u64 lowest = address - std::min(address - last.allocation->range.begin, reach),
                  highest = std::min(last.allocation->range.end - 1, address + reach);
        LanePattern pattern{lanes, bytes, {}};
        u64 outside = 0; // Its sign says whether any distance to an end is negative.
        const auto add = [&](unsigned lane) {
            const u64 place = address_of(at[lane]);
            pattern.offsets[lane] = static_cast<i32>(place - address);
            return (place - lowest) | (highest - place);
        };
        if (const unsigned count = wave.lanes; lanes == wave.all_lanes) {
#pragma omp simd reduction(| : outside)
            for (unsigned lane = 0; lane < count; ++lane) outside |= add(lane);
        } else {
            for_each_lane(lanes, [&](unsigned lane) { outside |= add(lane); });
        }
        if (bit(outside, 63))
            for_each_lane(lanes, [&](unsigned lane) {
                if (address_of(at[lane]) - lowest <= highest - lowest) return;
                pattern.lanes &= ~(u64{1} << lane);
                pattern.offsets[lane] = 0;
            });
        pattern.run_starts = pattern.lanes;
        record(wave, touch, last, address, pattern);
        lanes &= ~pattern.lanes;
    }
}

void GlobalLog::access(const Wave& wave, Touch touch, u64 address, unsigned bytes) {
    if (enabled_ && !dispatch_.is_argument(address))
        record(wave, touch, latest(wave, address), address, {1, bytes, {}});
}

void GlobalLog::record(const Wave& wave, Touch touch, Latest& last, u64 address,
                       const LanePattern& pattern) {
    MemoryOrder& order = wave.group.memory_order;
    const GlobalAccess::Kind kind = kind_of(wave, touch, pattern.bytes);
    GlobalAccess* const open = last.access;
    if (open == nullptr || open->workgroup != wave.group.number ||
        open->knowledge != order.knowledge(wave).get() || *open->pattern != pattern ||
        !extend(*open, address, wave.in_flight.issued()))
        append(wave, touch, kind, last, address, pattern);
    const Traits traits = wave.current->traits;
    const bool sets = kind >= GlobalAccess::narrow_write && may_set_a_flag(*wave.current, pattern);
    const bool reads = traits.device_scope && (touch == Touch::read || traits.returns_old_value);
    if (sets || reads)
        flag_uses_.push_back({last.allocation->flags, &last, address, touch,
                              sets ? last.access->pattern : nullptr,
                              reads ? &flags_read_.emplace_back(pattern) : nullptr});
}

const LanePattern& GlobalLog::keep(const LanePattern& pattern, i64& bytes_taken) {
    constexpr u32 multiplier = 0x9e3779b1;
    auto hash = static_cast<u32>(scramble(pattern.lanes) + pattern.bytes);
#pragma omp simd reduction(+ : hash)
    for (u32 lane = 0; lane < max_lanes; ++lane) {
        const u32 product = static_cast<u32>(pattern.offsets[lane]) * ((2 * lane + 1) * multiplier);
        hash += product ^ product >> 15;
    }
    KeptPattern& recent = recent_patterns_[hash * multiplier >> 22];
    if (recent.pattern != nullptr && recent.hash == hash && *recent.pattern == pattern)
        return *recent.pattern;

    auto* kept = std::pmr::polymorphic_allocator<>(&memory_).new_object<LanePattern>(pattern);
    u64 adjoining = 0;
#pragma omp simd reduction(| : adjoining)
    for (u64 lane = 1; lane < max_lanes; ++lane)
        adjoining |= u64{i64{pattern.offsets[lane]} - pattern.offsets[lane - 1] ==
                         static_cast<i64>(pattern.bytes)}
                     << lane;
    kept->run_starts = pattern.lanes & ~(adjoining & pattern.lanes << 1);
    bytes_taken += sizeof(LanePattern);
    recent = {hash, kept};
    return *kept;
}

void GlobalLog::append(const Wave& wave, Touch touch, GlobalAccess::Kind kind, Latest& last,
                       u64 address, const LanePattern& pattern) {
    std::atomic<i64>& room = shared_.room_for_reads;
    if (touch == Touch::read && room.load(std::memory_order_relaxed) <= 0) {
        last.allocation->lacks_reads = true;
        return;
    }
    const LanePattern* kept = last.access != nullptr ? last.access->pattern : nullptr;
    i64 size = sizeof(GlobalAccess);
    if (kept == nullptr || *kept != pattern) kept = &keep(pattern, size);
    const std::shared_ptr<const Knowledge>& knowledge = wave.group.memory_order.knowledge(wave);
    if (knowledge_.empty() || knowledge_.back() != knowledge) knowledge_.push_back(knowledge);
    room.fetch_add(touch == Touch::read ? -size : room_from_a_write, std::memory_order_relaxed);
    last.allocation->kinds |= 1U << kind;
    last.access =
        &last.allocation->accesses.emplace_back(GlobalAccess{.address = address,
                                                             .address_step = 0,
                                                             .number = wave.in_flight.issued(),
                                                             .number_step = 0,
                                                             .count = 1,
                                                             .workgroup = wave.group.number,
                                                             .pattern = kept,
                                                             .instruction = wave.current,
                                                             .knowledge = knowledge.get(),
                                                             .wave = static_cast<u8>(wave.index),
                                                             .kind = kind,
                                                             .touch = touch});
}

void GlobalLog::use_flags(const Wave& wave) {
    MemoryOrder& order = wave.group.memory_order;
    // An atomic that leaves memory as it was tells nobody anything.
    const bool only_polled =
        flag_uses_[0].touch == Touch::atomic && wave.last_change != wave.executed;
    VectorClock observed;
    for (const FlagUse& use : flag_uses_) {
        if (use.read != nullptr) observed.join(use.flags->read(use.address, *use.read));
        if (use.written != nullptr && !only_polled)
            use.latest->flag_write = use.flags->write(use.address, *use.written,
                                                      order.release(wave), use.latest->flag_write);
    }
    flag_uses_.clear();
    flags_read_.clear();
    if (observed != VectorClock{}) order.observe(wave, std::move(observed));
}

} // namespace ck_emu::engine
