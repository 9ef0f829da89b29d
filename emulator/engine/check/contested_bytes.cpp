#include "engine/check/contested_bytes.hpp"

#include <cstdlib>

namespace ck_emu::engine {

// A scalar load may run to the end of a line, and `add` touches the word after its last.
ByteSet::ByteSet(Range range)
    : first_line_(range.begin / line_bytes),
      words_(static_cast<u64*>(std::calloc(range.end / line_bytes - first_line_ + 3, sizeof(u64))),
             std::free) {
    if (words_ == nullptr) throw std::bad_alloc();
}

bool ByteSet::add(const GlobalAccess& access) {
    const LanePattern& pattern = *access.pattern;
    u64 members = 0;
    if (pattern.run_starts != pattern.lanes || pattern.bytes > 16) {
        for_each_line(access, [&](u64 line, u64 bytes, u64) {
            members |= of(line) & bytes;
            of(line) |= bytes;
        });
        return members != 0;
    }
    // Scattered lanes are many, so each takes one unaligned word and no test for the end of a line.
    u8* const bits = reinterpret_cast<u8*>(words_.get());
    const auto of_lane = static_cast<u32>(low_bits(pattern.bytes));
    for (u64 i = 0; i < access.count; ++i) {
        const u64 first = access.address + i * access.address_step - first_line_ * line_bytes;
        for_each_lane(pattern.lanes, [&](unsigned lane) {
            const u64 at = first + pattern.offsets[lane];
            const u32 old = load<u32>(bits + at / 8), bytes = of_lane << at % 8;
            store(bits + at / 8, old | bytes);
            members |= old & bytes;
        });
    }
    return members != 0;
}

std::optional<ByteSet> find_contested_bytes(Range range, const Accesses& accesses) {
    ByteSet written(range);
    bool touched_again = false;
    for (const GlobalAccess* access : accesses)
        touched_again |= !access->writes() || written.add(*access);
    if (!touched_again) return std::nullopt;

    ByteSet earlier(range), shared(range);
    bool any = false;
    for (auto first = accesses.begin(); first != accesses.end();) {
        const auto last = std::find_if(first, accesses.end(), [&](const GlobalAccess* access) {
            return access->workgroup != (*first)->workgroup;
        });
        for (const GlobalAccess* access : std::span(first, last))
            for_each_line(*access, [&](u64 line, u64 bytes, u64) {
                bytes &= earlier.of(line) & written.of(line);
                if (bytes == 0) return;
                shared.of(line) |= bytes;
                any = true;
            });
        for (const GlobalAccess* access : std::span(first, last)) earlier.add(*access);
        first = last;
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
