#include "engine/check/global_race.hpp"

#include "engine/check/contested_bytes.hpp"
#include "engine/machine/dispatch.hpp"

#include <tuple>
#include <utility>

namespace ck_emu::engine {
namespace {

using Kind = GlobalAccess::Kind;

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

/// One execution of an instruction, as far as it touches one line.
struct Visit {
    const GlobalAccess* access;
    u64 number, elements;

    /// Whether the same wave made this visit before it made `other`.
    bool precedes_in_wave(const Visit& other) const {
        return access->workgroup == other.access->workgroup && access->wave == other.access->wave &&
               number <= other.number;
    }

    bool is_known_to(const LazyClock* clock) const {
        const Progress* progress = value_of(clock).find(access->workgroup, access->wave);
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
                                     : is_known_to(known.inner) &&
                                           (known.outer == known.inner || is_known_to(known.outer));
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
    RaceSearch(Range range, const ElementSet& contested, Races& races)
        : range_(range), contested_(contested), races_(races) {}

    void run(const Accesses& all) {
        std::vector<std::pair<u64, const GlobalAccess*>> accesses; // With what they know.
        for (const GlobalAccess* access : all)
            if (contested_.meets(*access))
                accesses.emplace_back(value_of(access->knowledge->observed).weight(), access);
        std::ranges::sort(accesses, [](const auto& left, const auto& right) {
            const auto rank = [](const GlobalAccess* access) {
                return std::tuple(access->workgroup, access->wave, access->number, access->address);
            };
            return left.first != right.first ? left.first < right.first
                                             : rank(left.second) < rank(right.second);
        });
        for (const auto& [weight, access] : accesses)
            if (access->instruction->traits.compare_and_swap && is_atomic(access->kind))
                contested_.for_each_line(*access, [&](u64 line, u64 elements, u64) {
                    if (contested_.of(line) != 0) swapped_[{line, access->workgroup}] |= elements;
                });
        for (const auto& [weight, access] : accesses)
            contested_.for_each_line(*access, [&](u64 line, u64 elements, u64 number) {
                elements &= contested_.of(line);
                // The compiler starts a compare-and-swap loop with a plain load.
                if (access->kind == Kind::plain_read && elements != 0)
                    if (const auto found = swapped_.find({line, access->workgroup});
                        found != swapped_.end()) {
                        add(line, Kind::atomic_read, {access, number, elements & found->second});
                        elements &= ~found->second;
                    }
                add(line, access->kind, {access, number, elements});
            });
    }

private:
    using Visits = std::pmr::vector<Visit>;

    void add(u64 line, Kind kind, const Visit& visit) {
        if (visit.elements == 0) return;
        auto& by_kind = lines_.try_emplace(line, GlobalAccess::kinds).first->second;
        for (unsigned other = 0; other < GlobalAccess::kinds; ++other)
            if (!by_kind[other].empty() && conflict(kind, Kind(other)))
                compare(line, by_kind[other], visit);
        Visits& same = by_kind[kind];
        if (!same.empty() && same.back().precedes_in_wave(visit) &&
            (same.back().elements & ~visit.elements) == 0)
            same.pop_back();
        same.push_back(visit);
    }

    void compare(u64 line, Visits& visits, const Visit& later) {
        // What comes after a store is compared with it, and no longer with what came before it.
        const bool replaces = later.access->writes() && !is_atomic(later.access->kind);
        for (Visit& earlier : visits) {
            const u64 common = earlier.elements & later.elements;
            if (common == 0) continue;
            const bool foreign = earlier.access->workgroup != later.access->workgroup;
            if (foreign && !earlier.happens_before(*later.access)) {
                keep({earlier, later, contested_.offset_of(line, common),
                      range_.end - range_.begin});
                if (!replaces) return;
            }
            if (replaces && (foreign || earlier.precedes_in_wave(later)))
                earlier.elements &= ~common;
        }
        if (replaces) std::erase_if(visits, [](const Visit& visit) { return visit.elements == 0; });
    }

    void keep(const Race& race) {
        Race& kept = races_.try_emplace(race.later.access->instruction->pc, race).first->second;
        if (race.rank() < kept.rank()) kept = race;
    }

    Range range_;
    const ElementSet& contested_;
    Races& races_;
    Arena memory_;
    std::pmr::unordered_map<u64, std::pmr::vector<Visits>> lines_{&memory_}; ///< Then by kind.
    std::map<std::pair<u64, u64>, u64> swapped_; ///< Elements, by line and workgroup.
};

const char* cause(const Race& race) {
    const GlobalAccess &earlier = *race.earlier.access, &later = *race.later.access;
    const LazyClock* observed = later.knowledge->observed;
    if (race.earlier.is_known_to(observed))
        return "this wave's caches were not invalidated after the flag was read: an acquire is "
               "missing";
    for (const GlobalAccess* access : {&earlier, &later})
        if (access->touch == Touch::atomic && !is_atomic(access->kind))
            return "an atomic's scope is narrower than the device";
    if (value_of(observed).find(earlier.workgroup, earlier.wave) != nullptr)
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

void resolve_flags(const SharedLog& shared) {
    std::vector<FlagLog*> logs(shared.threads.size());
    std::ranges::transform(shared.threads, logs.begin(),
                           [](const auto& log) { return &log->flags; });
    FlagLog::resolve(logs);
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
    Accesses accesses;
    bool complete = true, are_clocks_known = false;
    for (const auto& [address, parts] : allocations) {
        AccessSummary summary;
        for (const auto* part : parts) summary.add(part->summary);
        complete &= !summary.has_writes() ||
                    std::ranges::none_of(parts, &GlobalLog::Allocation::lacks_reads);
        if (!any_conflict(summary.kinds)) continue;
        accesses.clear();
        for (const auto* part : parts)
            for (const GlobalAccess& access : part->accesses) accesses.push_back(&access);
        const std::optional<ElementSet> contested =
            find_contested_bytes(parts[0]->range, summary, accesses);
        if (!contested) continue;
        if (!std::exchange(are_clocks_known, true)) resolve_flags(dispatch.shared_log);
        RaceSearch(parts[0]->range, *contested, races).run(accesses);
    }
    for (const auto& [pc, race] : races) report(dispatch, race);
    return complete;
}

} // namespace ck_emu::engine
