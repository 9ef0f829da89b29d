#include "engine/check/contested_bytes.hpp"

#include <span>
#include <utility>

namespace ck_emu::engine {
namespace {

/// Removes the first workgroup's accesses from `rest`.
std::span<const GlobalAccess* const> take_workgroup(std::span<const GlobalAccess* const>& rest) {
    std::size_t count = 1;
    while (count < rest.size() && rest[count]->workgroup == rest[0]->workgroup) ++count;
    return std::exchange(rest, rest.subspan(count)).first(count);
}

/// Leaves out each read of just the bytes that its own workgroup writes, as in an update in place.
/// Whatever contests them with the read does so with the write. An atomic is no stand-in for a
/// plain read, unless that starts a compare-and-swap loop.
Accesses without_covered_reads(const Accesses& accesses) {
    const auto covers = [](const GlobalAccess& write, const GlobalAccess& read) {
        return write.count == read.count &&
               (read.count == 1 || write.address_step == read.address_step) &&
               (write.pattern == read.pattern || *write.pattern == *read.pattern);
    };
    Accesses kept, writes;
    for (auto rest = std::span(accesses); !rest.empty();) {
        const auto of_workgroup = take_workgroup(rest);
        writes.clear();
        for (const GlobalAccess* access : of_workgroup)
            if (access->writes() &&
                (!is_atomic(access->kind) || access->instruction->traits.compare_and_swap))
                writes.push_back(access);
        std::ranges::sort(writes, {}, &GlobalAccess::address);
        for (const GlobalAccess* access : of_workgroup) {
            if (!access->writes()) {
                // A few are enough to try, and the others could be very many.
                const auto first =
                    std::ranges::lower_bound(writes, access->address, {}, &GlobalAccess::address);
                if (std::any_of(first, first + std::min<i64>(writes.end() - first, 8),
                                [&](const GlobalAccess* write) {
                                    return write->address == access->address &&
                                           covers(*write, *access);
                                }))
                    continue;
            }
            kept.push_back(access);
        }
    }
    return kept;
}

/// Whether `test` holds for any record. These have left the CPU's cache, so it fetches ahead.
template <class F>
bool any_record(const Accesses& accesses, F&& test) {
    for (std::size_t i = 0; i < accesses.size(); ++i) {
        if (i + 8 < accesses.size()) {
            prefetch(address_of(accesses[i + 8]), 2 * sizeof(GlobalAccess));
            prefetch(address_of(accesses[i + 4]->pattern), sizeof(LanePattern) + sizeof(Row));
        }
        if (test(*accesses[i])) return true;
    }
    return false;
}

/// True only if nothing else touches what a plain store writes, and nothing reads what an atomic
/// does. That takes one look at each access, and holds for most allocations that a launch writes.
bool are_writes_alone(Range range, AccessSummary summary, const Accesses& accesses) {
    ElementSet written(range, summary);
    if (summary.has(GlobalAccess::atomic_write))
        for (const GlobalAccess* access : accesses)
            if (access->kind == GlobalAccess::atomic_write) written.add(*access);
    const auto is_stored_twice = [&](const GlobalAccess& access) {
        return access.writes() && !is_atomic(access.kind) && written.add(access);
    };
    const auto reads_a_write = [&](const GlobalAccess& access) {
        return !access.writes() && written.meets(access);
    };
    return !any_record(accesses, is_stored_twice) &&
           !(summary.has_reads() && any_record(accesses, reads_a_write));
}

/// The elements that several workgroups touch, and that one of them writes.
std::optional<ElementSet> find_shared(Range range, AccessSummary summary,
                                      const Accesses& accesses) {
    ElementSet earlier(range, summary);
    std::optional<ElementSet> written, shared;
    for (auto rest = std::span(accesses); !rest.empty();) {
        const auto of_workgroup = take_workgroup(rest);
        for (const GlobalAccess* access : of_workgroup) {
            if (!earlier.meets(*access)) continue;
            if (!written) {
                written.emplace(range, summary);
                for (const GlobalAccess* write : accesses)
                    if (write->writes()) written->add(*write);
            }
            earlier.for_each_line(*access, [&](u64 line, u64 elements, u64) {
                elements &= earlier.of(line) & written->of(line);
                if (elements == 0) return;
                if (!shared) shared.emplace(range, summary);
                shared->of(line) |= elements;
            });
        }
        for (const GlobalAccess* access : of_workgroup) earlier.add(*access);
    }
    return shared;
}

} // namespace

std::optional<ElementSet> find_contested_bytes(Range range, AccessSummary summary,
                                               const Accesses& all) {
    const Accesses fewer = summary.has_reads() ? without_covered_reads(all) : Accesses{};
    const Accesses& accesses = summary.has_reads() ? fewer : all;
    const auto is_plain = [](const GlobalAccess* access) { return !is_atomic(access->kind); };
    if (std::ranges::none_of(accesses, is_plain) || are_writes_alone(range, summary, accesses))
        return std::nullopt;
    const std::optional<ElementSet> shared = find_shared(range, summary, accesses);
    if (!shared) return std::nullopt;

    std::optional<ElementSet> contested;
    for (const GlobalAccess* access : accesses)
        if (is_plain(access))
            shared->for_each_line(*access, [&](u64 line, u64 elements, u64) {
                elements &= shared->of(line);
                if (elements == 0) return;
                if (!contested) contested.emplace(range, summary);
                contested->of(line) |= elements;
            });
    return contested;
}

} // namespace ck_emu::engine
