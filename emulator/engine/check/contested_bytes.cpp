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

/// A bit for each element of an allocation, where an element is as wide as the narrowest access.
/// It is smaller than a ByteSet, and so more of it stays in the CPU's caches.
class ElementSet {
public:
    ElementSet(Range range, unsigned shift)
        : begin_(range.begin), shift_(shift),
          words_(zeros(((range.end + line_bytes - range.begin) >> shift) / 64 + 1)) {}

    /// Calls `visit(word, bits)` for the elements that a record touches, even in part.
    template <class F>
    void for_each_word(const GlobalAccess& access, F&& visit) {
        const u64 shift = shift_;
        u64* const words = words_.get();
        const LanePattern& pattern = *access.pattern;
        const bool is_scattered = has_an_element_a_lane(access);
        for (u64 i = 0, count = access.count; i < count; ++i) {
            const u64 start = access.address + i * access.address_step - begin_;
            if (is_scattered) {
                // Prefetches let the CPU overlap more cache misses than loads do.
                for (const i32 offset : pattern.offsets)
                    __builtin_prefetch(words + ((start + offset) >> shift) / 64);
                for_each_lane(pattern.lanes, [&](unsigned lane) {
                    const u64 element = (start + pattern.offsets[lane]) >> shift;
                    visit(words[element / 64], u64{1} << element % 64);
                });
                continue;
            }
            pattern.for_each_run(start, [&](u64 at, u64 end) {
                const u64 first = at >> shift, last = (end - 1) >> shift;
                u64 word = first / 64, bits = ~u64{0} << first % 64;
                for (; word < last / 64; ++word, bits = ~u64{0}) visit(words[word], bits);
                visit(words[word], bits & (~u64{0} >> ~last % 64));
            });
        }
    }

private:
    /// Whether the lanes lie apart, each on exactly one element.
    bool has_an_element_a_lane(const GlobalAccess& access) const {
        const LanePattern& pattern = *access.pattern;
        if (pattern.run_starts != pattern.lanes || pattern.bytes != u64{1} << shift_) return false;
        auto places = static_cast<u32>((access.address - begin_) | access.address_step);
        for (const i32 offset : pattern.offsets) places |= offset;
        return (places & (pattern.bytes - 1)) == 0;
    }

    u64 begin_, shift_;
    BitWords words_;
};

/// True only if no two workgroups touch one byte, as in most allocations that a launch writes.
bool are_apart(Range range, const Accesses& accesses) {
    u64 widths = 0, met = 0;
    bool has_reads = false;
    for (const GlobalAccess* access : accesses) {
        widths |= access->pattern->bytes;
        has_reads |= !access->writes();
    }
    ElementSet touched(range, std::countr_zero(widths));
    for (auto rest = std::span(accesses); !rest.empty() && met == 0;) {
        const auto of_workgroup = take_workgroup(rest);
        // A workgroup that reads what it writes meets itself, so it is looked up before it is
        // added.
        if (has_reads)
            for (const GlobalAccess* access : of_workgroup)
                touched.for_each_word(*access, [&](u64 word, u64 bits) { met |= word & bits; });
        const u64 counted = has_reads ? 0 : ~u64{0};
        for (const GlobalAccess* access : of_workgroup)
            touched.for_each_word(*access, [&](u64& word, u64 bits) {
                met |= word & bits & counted;
                word |= bits;
            });
    }
    return met == 0;
}

} // namespace

// A scalar load may run to the end of a line.
ByteSet::ByteSet(Range range)
    : first_line_(range.begin / line_bytes),
      words_(zeros(range.end / line_bytes - first_line_ + 2)) {}

void ByteSet::add(const GlobalAccess& access) {
    for_each_line(access, [&](u64 line, u64 bytes, u64) { of(line) |= bytes; });
}

std::optional<ByteSet> find_contested_bytes(Range range, const Accesses& accesses) {
    if (are_apart(range, accesses)) return std::nullopt;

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
