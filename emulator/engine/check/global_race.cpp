#include "engine/check/global_race.hpp"

#include "engine/machine/dispatch.hpp"

#include <tuple>

namespace ck_emu::engine {
namespace {

using Kind = GlobalAccess::Kind;
using Accesses = std::vector<const GlobalAccess*>;

constexpr bool is_atomic(Kind kind) {
    return kind == Kind::atomic_read || kind == Kind::atomic_write;
}

/// Whether accesses of these kinds to one byte need to be ordered.
constexpr bool conflict(Kind first, Kind second) {
    if (first < Kind::plain_write && second < Kind::plain_write) return false;
    const auto may_be_atomic = [](Kind kind) {
        return is_atomic(kind) || kind == Kind::narrow_write;
    };
    return !(is_atomic(first) && may_be_atomic(second)) &&
           !(is_atomic(second) && may_be_atomic(first));
}

bool any_conflict(unsigned kinds) {
    for (unsigned first = 0; first < GlobalAccess::kinds; ++first)
        for (unsigned second = 0; second <= first; ++second)
            if (bit(kinds, first) && bit(kinds, second) && conflict(Kind(first), Kind(second)))
                return true;
    return false;
}

/// Memory is examined in lines of 64 bytes, so that a set of a line's bytes is one word.
constexpr u64 line_bytes = 64;

/// Calls `visit(line, bytes, number)` for all that a record touches.
template <class F>
void for_each_line(const GlobalAccess& access, F&& visit) {
    for (u64 i = 0; i < access.count; ++i)
        access.pattern->for_each_run(access.address + i * access.address_step, [&](u64 at,
                                                                                   u64 end) {
            while (at < end) {
                const u64 first = at % line_bytes, count = std::min(end - at, line_bytes - first);
                visit(at / line_bytes, low_bits(count) << first,
                      access.number + i * access.number_step);
                at += count;
            }
        });
}

/// The bytes that several workgroups touch, with a write and a plain access among them. Most
/// launches have none. Only written lines take memory.
class ContestedBytes {
public:
    /// Each workgroup's accesses must be next to each other.
    explicit ContestedBytes(const Accesses& accesses) {
        // A read counts only where a write has made the line.
        if (!std::ranges::all_of(accesses, &GlobalAccess::writes))
            for (const GlobalAccess* access : accesses)
                if (access->writes())
                    for_each_line(*access, [&](u64 line, u64, u64) { find(line, true); });
        for (const GlobalAccess* access : accesses)
            for_each_line(*access, [&](u64 line, u64 bytes, u64) { add(*access, line, bytes); });
    }

    bool empty() const { return empty_; }
    u64 of(u64 number) {
        const Line* line = find(number, false);
        return line != nullptr ? line->contested() : 0;
    }

private:
    struct Line {
        u64 workgroup = 0; ///< The latest to touch the line; `earlier` is what those before it did.
        u64 earlier = 0, touched = 0, shared = 0, written = 0, plain = 0;
        u64 contested() const { return shared & written & plain; }
    };
    using Page = std::array<Line, 16>;

    Line* find(u64 line, bool make) {
        const u64 number = line / Page{}.size();
        if (number != page_number_ || (make && page_ == nullptr)) {
            const auto found = make ? pages_.try_emplace(number).first : pages_.find(number);
            page_ = found != pages_.end() ? &found->second : nullptr;
            page_number_ = number;
        }
        return page_ != nullptr ? &(*page_)[line % page_->size()] : nullptr;
    }

    void add(const GlobalAccess& access, u64 number, u64 bytes) {
        Line* line = find(number, access.writes());
        if (line == nullptr) return;
        if (line->workgroup != access.workgroup) line->earlier = line->touched;
        line->workgroup = access.workgroup;
        line->touched |= bytes;
        line->shared |= bytes & line->earlier;
        if (access.writes()) line->written |= bytes;
        if (!is_atomic(access.kind)) line->plain |= bytes;
        empty_ &= line->contested() == 0;
    }

    std::unordered_map<u64, Page> pages_;
    u64 page_number_ = 0;
    Page* page_ = nullptr;
    bool empty_ = true;
};

/// One execution of an instruction, as far as it touches one line.
struct Visit {
    const GlobalAccess* access;
    u64 number, bytes;

    /// Whether the same wave made this visit before it made `other`.
    bool precedes_in_wave(const Visit& other) const {
        return access->workgroup == other.access->workgroup && access->wave == other.access->wave &&
               number <= other.number;
    }

    bool is_known_to(const VectorClock& clock) const {
        const Progress* progress = clock.find(access->workgroup, access->wave);
        if (progress == nullptr) return false;
        if (std::ranges::count(progress->seen, number + 1) != 0) return true;
        const bool returns = !access->writes() || access->instruction->traits.returns_old_value;
        return number < (returns                              ? progress->reads
                         : access->kind == Kind::atomic_write ? progress->writes
                                                              : progress->visible);
    }

    bool happens_before(const GlobalAccess& later) const {
        const Knowledge& known = *later.knowledge;
        return is_atomic(later.kind) ? is_known_to(known.observed)
                                     : is_known_to(known.inner) && is_known_to(known.outer);
    }
};

struct Race {
    Visit earlier, later;
    u64 offset, size; ///< Of the byte in its allocation, and of that allocation.

    auto rank() const {
        return std::tuple(later.access->workgroup, later.access->wave, later.number, offset);
    }
};
/// The first race of each instruction, by its address.
using Races = std::map<u64, Race>;

/// Goes through the accesses to contested bytes in an order that agrees with happens-before.
class RaceSearch {
public:
    RaceSearch(Range range, Races& races) : range_(range), races_(races) {}

    void run(Accesses& accesses, ContestedBytes& contested) {
        std::ranges::sort(accesses, {}, [](const GlobalAccess* access) {
            return std::tuple(access->knowledge->observed.weight(), access->workgroup, access->wave,
                              access->number, access->address);
        });
        for (const GlobalAccess* access : accesses)
            if (access->instruction->traits.compare_and_swap && is_atomic(access->kind))
                for_each_line(*access, [&](u64 line, u64 bytes, u64) {
                    if (contested.of(line) != 0) swapped_[{line, access->workgroup}] |= bytes;
                });
        for (const GlobalAccess* access : accesses)
            for_each_line(*access, [&](u64 line, u64 bytes, u64 number) {
                bytes &= contested.of(line);
                // The compiler starts a compare-and-swap loop with a plain load.
                if (access->kind == Kind::plain_read && bytes != 0)
                    if (const auto found = swapped_.find({line, access->workgroup});
                        found != swapped_.end()) {
                        add(line, Kind::atomic_read, {access, number, bytes & found->second});
                        bytes &= ~found->second;
                    }
                add(line, access->kind, {access, number, bytes});
            });
    }

private:
    void add(u64 line, Kind kind, const Visit& visit) {
        if (visit.bytes == 0) return;
        auto& by_kind = lines_[line];
        for (unsigned other = 0; other < GlobalAccess::kinds; ++other)
            if (conflict(kind, Kind(other))) compare(line, by_kind[other], visit);
        std::vector<Visit>& same = by_kind[kind];
        if (!same.empty() && same.back().precedes_in_wave(visit) &&
            (same.back().bytes & ~visit.bytes) == 0)
            same.pop_back();
        same.push_back(visit);
    }

    void compare(u64 line, std::vector<Visit>& visits, const Visit& later) {
        // What comes after a store is compared with it, and no longer with what came before it.
        const bool replaces = later.access->writes() && !is_atomic(later.access->kind);
        for (Visit& earlier : visits) {
            const u64 common = earlier.bytes & later.bytes;
            if (common == 0) continue;
            const bool foreign = earlier.access->workgroup != later.access->workgroup;
            if (foreign && !earlier.happens_before(*later.access)) {
                keep({earlier, later, line * line_bytes + std::countr_zero(common) - range_.begin,
                      range_.end - range_.begin});
                if (!replaces) return;
            }
            if (replaces && (foreign || earlier.precedes_in_wave(later))) earlier.bytes &= ~common;
        }
        if (replaces) std::erase_if(visits, [](const Visit& visit) { return visit.bytes == 0; });
    }

    void keep(const Race& race) {
        Race& kept = races_.try_emplace(race.later.access->instruction->pc, race).first->second;
        if (race.rank() < kept.rank()) kept = race;
    }

    Range range_;
    Races& races_;
    std::unordered_map<u64, std::array<std::vector<Visit>, GlobalAccess::kinds>> lines_;
    std::map<std::pair<u64, u64>, u64> swapped_; ///< Bytes, by line and workgroup.
};

const char* cause(const Race& race) {
    const GlobalAccess &earlier = *race.earlier.access, &later = *race.later.access;
    const VectorClock& observed = later.knowledge->observed;
    if (race.earlier.is_known_to(observed))
        return "this wave's caches were not invalidated after the flag was read: an acquire is "
               "missing";
    for (const GlobalAccess* access : {&earlier, &later})
        if (access->touch == Touch::atomic && !is_atomic(access->kind))
            return "an atomic's scope is narrower than the device";
    if (observed.find(earlier.workgroup, earlier.wave) != nullptr)
        return "that access was not complete when its workgroup wrote a flag: a release is missing";
    return "no release and acquire order them";
}

void report(Dispatch& dispatch, const Race& race) {
    const GlobalAccess &earlier = *race.earlier.access, &later = *race.later.access;
    if (!dispatch.wants(FindingKind::global_race, later.instruction->pc)) return;
    const auto done = [](const GlobalAccess& access) {
        return std::array{"read", "written", "updated"}[static_cast<unsigned>(access.touch)];
    };
    const auto [x, y, z] = dispatch.workgroup_id(earlier.workgroup);
    dispatch.record(FindingKind::global_race,
                    "byte " + std::to_string(race.offset) + " of an allocation of " +
                        std::to_string(race.size) + " bytes is " + done(later) + " here and " +
                        done(earlier) + " by workgroup (" + std::to_string(x) + ", " +
                        std::to_string(y) + ", " + std::to_string(z) + ") in " +
                        dispatch.describe(*earlier.instruction) + "; " + cause(race),
                    dispatch.workgroup_id(later.workgroup), later.wave, later.instruction);
}

} // namespace

bool find_global_races(Dispatch& dispatch, std::span<const GlobalLog* const> logs) {
    std::map<u64, std::vector<const GlobalLog::Allocation*>> allocations;
    for (const GlobalLog* log : logs)
        for (const auto& [address, part] : log->allocations())
            allocations[address].push_back(&part);
    // The host orders the accesses to this buffer, where the log cannot see it.
    allocations.erase(dispatch.host.hostcall_buffer());

    Races races;
    bool complete = true;
    for (const auto& [address, parts] : allocations) {
        unsigned kinds = 0;
        for (const auto* part : parts) kinds |= part->kinds;
        const bool written = kinds >> Kind::plain_write != 0;
        complete &= !written || std::ranges::none_of(parts, &GlobalLog::Allocation::lacks_reads);
        if (!any_conflict(kinds)) continue;
        Accesses accesses;
        for (const auto* part : parts)
            for (const GlobalAccess& access : part->accesses) accesses.push_back(&access);
        ContestedBytes contested(accesses);
        if (!contested.empty()) RaceSearch(parts[0]->range, races).run(accesses, contested);
    }
    for (const auto& [pc, race] : races) report(dispatch, race);
    return complete;
}

} // namespace ck_emu::engine
