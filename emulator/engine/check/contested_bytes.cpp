#include "engine/check/contested_bytes.hpp"

#include <cstdlib>
#include <span>
#include <utility>

namespace ck_emu::engine {
namespace {

BitWords zeros(u64 count) {
    BitWords words(static_cast<u64*>(std::calloc(count, sizeof(u64))), std::free);
    if (words == nullptr) throw std::bad_alloc();
    return words;
}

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

/// A bit for each element of an allocation, where an element is as wide as the narrowest access.
/// It is smaller than a ByteSet, and so more of it stays in the CPU's caches.
class ElementSet {
public:
    ElementSet(Range range, unsigned shift)
        : begin_(range.begin), shift_(shift),
          words_(zeros(((range.end + line_bytes - range.begin) >> shift) / 64 + 1)) {}

    /// Whether the set has an element that a record touches, even in part.
    bool meets(const GlobalAccess& access) {
        u64 met = 0;
        for_each_word(access, [&](u64 word, u64 bits) { met |= word & bits; });
        return met != 0;
    }
    /// Adds those elements. Returns whether one was there already.
    bool add(const GlobalAccess& access) {
        u64 met = 0;
        for_each_word(access, [&](auto& word, auto bits) {
            met |= word & bits;
            word |= bits;
        });
        return met != 0;
    }

private:
    /// Calls `visit(word, bits)` for the elements that a record touches.
    template <class F>
    [[gnu::always_inline]] void for_each_word(const GlobalAccess& access, F&& visit) {
        const unsigned shift = shift_;
        u64* const words = words_.get();
        const bool is_scattered = has_an_element_a_lane(access);
        for (u64 i = 0, count = access.count; i < count; ++i) {
            const u64 start = access.address_of(i) - begin_;
            if (is_scattered) {
                for_each_element(start >> shift, *access.pattern, visit);
                continue;
            }
            access.pattern->for_each_run(start, [&](u64 at, u64 end) {
                const u64 first = at >> shift, last = (end - 1) >> shift;
                u64 word = first / 64, bits = ~u64{0} << first % 64;
                for (; word < last / 64; ++word, bits = ~u64{0}) visit(words[word], bits);
                visit(words[word], bits & (~u64{0} >> ~last % 64));
            });
        }
    }

    /// Takes the words as halves, whose places and bits can be worked out for many lanes at once.
    template <class F>
    [[gnu::always_inline]] void for_each_element(u64 first, const LanePattern& pattern, F&& visit) {
        u32* const halves = reinterpret_cast<u32*>(words_.get()) + first / 32;
        const std::span<const i32> offsets = pattern.offsets();
        const auto element = [from = offsets.data(), shift = shift_,
                              rest = static_cast<i32>(first % 32)](std::size_t i) {
            return (from[i] >> shift) + rest;
        };
        std::array<i32, max_lanes> places;
        Row bits;
        generate(places, offsets.size(), [&](std::size_t i) { return element(i) >> 5; });
        generate(bits, offsets.size(), [&](std::size_t i) { return 1U << (element(i) & 31); });
        if (pattern.lanes != low_bits(offsets.size()))
            return for_each_lane(pattern.lanes,
                                 [&](unsigned i) { visit(halves[places[i]], bits[i]); });
        for (std::size_t lane = 0; lane < offsets.size(); lane += 8)
            for (std::size_t i = 0; i < 8; ++i) visit(halves[places[lane + i]], bits[lane + i]);
    }

    /// Whether each lane is on exactly one element, and they do not begin with a run.
    bool has_an_element_a_lane(const GlobalAccess& access) const {
        const std::span<const i32> offsets = access.pattern->offsets();
        const i32 bytes = access.pattern->bytes;
        if (offsets.empty() || bytes != 1 << shift_ || offsets[3] == 3 * bytes) return false;
        auto places = static_cast<u32>((access.address - begin_) | access.address_step);
        for (const i32 offset : offsets) places |= offset;
        return (places & (bytes - 1)) == 0;
    }

    u64 begin_;
    unsigned shift_;
    BitWords words_;
};

/// True only if nothing else touches what a plain store writes, and nothing reads what an atomic
/// does. That takes one look at each access, and holds for most allocations that a launch writes.
bool are_writes_alone(ElementSet written, AccessSummary summary, const Accesses& accesses) {
    if (summary.has(GlobalAccess::atomic_write))
        for (const GlobalAccess* access : accesses)
            if (access->kind == GlobalAccess::atomic_write) written.add(*access);
    for (const GlobalAccess* access : accesses)
        if (access->writes() && !is_atomic(access->kind) && written.add(*access)) return false;
    return !summary.has_reads() || std::ranges::none_of(accesses, [&](const GlobalAccess* access) {
        return !access->writes() && written.meets(*access);
    });
}

/// True only if no two workgroups touch one byte.
bool are_workgroups_apart(ElementSet touched, const Accesses& accesses) {
    for (auto rest = std::span(accesses); !rest.empty();) {
        const auto of_workgroup = take_workgroup(rest);
        for (const GlobalAccess* access : of_workgroup)
            if (touched.meets(*access)) return false;
        for (const GlobalAccess* access : of_workgroup) touched.add(*access);
    }
    return true;
}

} // namespace

// A scalar load may run to the end of a line.
ByteSet::ByteSet(Range range)
    : first_line_(range.begin / line_bytes),
      words_(zeros(range.end / line_bytes - first_line_ + 2)) {}

void ByteSet::add(const GlobalAccess& access) {
    for_each_line(access, [&](u64 line, u64 bytes, u64) { of(line) |= bytes; });
}

std::optional<ByteSet> find_contested_bytes(Range range, AccessSummary summary,
                                            const Accesses& all) {
    const Accesses fewer = summary.has_reads() ? without_covered_reads(all) : Accesses{};
    const Accesses& accesses = summary.has_reads() ? fewer : all;
    const auto is_plain = [](const GlobalAccess* access) { return !is_atomic(access->kind); };
    const unsigned shift = std::countr_zero(summary.widths);
    if (std::ranges::none_of(accesses, is_plain) ||
        are_writes_alone({range, shift}, summary, accesses) ||
        are_workgroups_apart({range, shift}, accesses))
        return std::nullopt;

    ByteSet written(range);
    for (const GlobalAccess* access : accesses)
        if (access->writes()) written.add(*access);
    ByteSet earlier(range), shared(range);
    bool any = false;
    for (auto rest = std::span(accesses); !rest.empty();) {
        const auto of_workgroup = take_workgroup(rest);
        for (const GlobalAccess* access : of_workgroup)
            for_each_line(*access, [&](u64 line, u64 bytes, u64) {
                bytes &= earlier.of(line) & written.of(line);
                if (bytes == 0) return;
                shared.of(line) |= bytes;
                any = true;
            });
        for (const GlobalAccess* access : of_workgroup) earlier.add(*access);
    }
    if (!any) return std::nullopt;

    std::optional<ByteSet> contested;
    for (const GlobalAccess* access : accesses)
        if (!is_atomic(access->kind))
            for_each_line(*access, [&](u64 line, u64 bytes, u64) {
                bytes &= shared.of(line);
                if (bytes == 0) return;
                if (!contested) contested.emplace(range);
                contested->of(line) |= bytes;
            });
    return contested;
}

} // namespace ck_emu::engine
