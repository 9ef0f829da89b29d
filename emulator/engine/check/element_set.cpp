#include "engine/check/element_set.hpp"

#include <cstdlib>

namespace ck_emu::engine {

ElementSet::ElementSet(Range range, AccessSummary summary)
    : begin_(range.begin), shift_(std::countr_zero(summary.edges)), lines_(nullptr, std::free) {
    constexpr u64 overrun = 64; // A scalar load may run past the end.
    const u64 lines = ((range.end + overrun - range.begin) >> shift_) / 64 + 1;
    lines_.reset(static_cast<u64*>(std::calloc(slot(lines), sizeof(u64))));
    if (lines_ == nullptr) throw std::bad_alloc();
}

template <class F>
[[gnu::always_inline]] inline void ElementSet::for_each_word(const GlobalAccess& access,
                                                             F&& visit) const {
    const LanePattern& pattern = *access.pattern;
    const i32* const offsets = pattern.offsets().data();
    const unsigned count = pattern.offsets().size(), shift = shift_;
    u64* const lines = lines_.get();
    if (count == 0 || pattern.bytes != 1U << shift || offsets[3] == 3 << shift)
        return for_each_line(access,
                             [&](u64 line, u64 bits, u64) { visit(lines[slot(line)], bits); });

    // The lanes are scattered, each on one element. In halves of words, their places and bits can
    // be worked out for many lanes at once.
    for (u64 execution = 0; execution < access.count; ++execution) {
        const u64 first = (access.address_of(execution) - begin_) >> shift;
        u32* const halves = reinterpret_cast<u32*>(lines + slot(first / 4096 * 64));
        const auto element = [&](unsigned i) { return (offsets[i] >> shift) + i32(first % 4096); };
        std::array<i32, max_lanes> places;
        Row bits;
        generate(places, count,
                 [&](unsigned i) { return (element(i) >> 5) + 2 * (element(i) >> 12); });
        generate(bits, count, [&](unsigned i) { return 1U << (element(i) & 31); });
        const auto visit_lane = [&](std::size_t i) { visit(halves[places[i]], bits[i]); };
        if (pattern.lanes != low_bits(count))
            for_each_lane(pattern.lanes, visit_lane);
        else
            for (std::size_t lane = 0; lane < count; lane += 8)
                for (std::size_t i = 0; i < 8; ++i) visit_lane(lane + i);
    }
}

bool ElementSet::meets(const GlobalAccess& access) const {
    u64 met = 0;
    for_each_word(access, [&](auto word, auto bits) { met |= word & bits; });
    return met != 0;
}

bool ElementSet::add(const GlobalAccess& access) {
    u64 met = 0;
    for_each_word(access, [&](auto& word, auto bits) {
        met |= word & bits;
        word |= bits;
    });
    return met != 0;
}

} // namespace ck_emu::engine
