#include "engine/check/lane_pattern.hpp"

namespace ck_emu::engine {

u64 LanePattern::find_run_starts() const {
    u64 adjoining = 0;
    for (std::size_t first = 0; first < count_; first += 32) {
        const i32* const half = offsets_ + first;
        const auto adjoins = [&](std::ptrdiff_t i) {
            return u32{static_cast<u32>(half[i]) - half[i - 1] == bytes};
        };
        u32 bits = first == 0 ? 0 : adjoins(0);
        for (u32 i = 1; i < 32; ++i) bits |= adjoins(i) << i;
        adjoining |= u64{bits} << first;
    }
    return lanes & ~(adjoining & lanes << 1);
}

} // namespace ck_emu::engine
