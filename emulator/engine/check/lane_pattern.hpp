// The shape of one access to global memory.
#pragma once

#include "engine/types.hpp"

#include <memory>
#include <memory_resource>
#include <span>

namespace ck_emu::engine {

/// Where the lanes of an instruction access one allocation, relative to the first of them.
class LanePattern {
public:
    /// No offset is larger, which leaves some room for sums in 32 bits.
    static constexpr u64 reach = 0x7fff0000;

    /// `offsets` has one for each lane of the wave, with 0 for the other lanes, and is not copied.
    /// With none, the lanes are the first ones, and each goes on where the one before it ended.
    LanePattern(u64 lanes, u32 bytes, std::span<const i32> offsets)
        : lanes(lanes), bytes(bytes), count_(offsets.size()), offsets_(offsets.data()) {}

    std::span<const i32> offsets() const { return {offsets_, count_}; }
    bool operator==(const LanePattern& other) const {
        return lanes == other.lanes && bytes == other.bytes && count_ == other.count_ &&
               (count_ == 0 || (offsets_[count_ - 1] == other.offsets_[count_ - 1] &&
                                std::memcmp(offsets_, other.offsets_, count_ * sizeof(i32)) == 0));
    }
    /// Of a sample of the lanes, as most patterns that differ do so everywhere.
    u64 hash() const {
        constexpr u64 multiplier = 0x9e3779b97f4a7c15;
        u64 sum = (lanes * multiplier + bytes) * multiplier;
        if (count_ != 0)
            for (const u32 lane : {2U, count_ / 2, count_ - 2})
                sum = (sum + load<u64>(offsets_ + lane)) * multiplier;
        return scramble(sum);
    }
    /// A copy, with its offsets, that lasts as long as `memory`.
    const LanePattern& copy_to(std::pmr::memory_resource& memory) const {
        auto* const copy = static_cast<LanePattern*>(memory.allocate(size(), alignof(LanePattern)));
        auto* const to = reinterpret_cast<i32*>(copy + 1);
        if (const i32* const from = offsets_; count_ != 0)
            generate(to, count_, [&](std::size_t i) { return from[i]; });
        return *std::construct_at(copy, lanes, bytes, std::span(to, count_));
    }
    /// The bytes that such a copy takes.
    std::size_t size() const { return sizeof(LanePattern) + count_ * sizeof(i32); }
    /// The bits that are set in any offset.
    u32 offset_bits() const {
        u32 bits = 0;
        for (std::size_t half = 0; half < count_; half += 32)
            for (std::size_t i = 0; i < 32; ++i) bits |= offsets_[half + i];
        return bits;
    }
    bool is_one_place() const { return count_ == 0 ? lanes == 1 : offset_bits() == 0; }

    /// The lanes that do not go on where the one before them ended. Not thread-safe.
    u64 run_starts() const {
        if (run_starts_ == 0) run_starts_ = count_ == 0 ? 1 : find_run_starts();
        return run_starts_;
    }
    /// Calls `visit(begin, end)` for the bytes. Neighbouring lanes that adjoin make one run.
    template <class F>
    void for_each_run(u64 address, F&& visit) const {
        const u64 size = bytes, starts = run_starts(), followers = lanes & ~starts;
        for_each_lane(starts, [&](unsigned lane) {
            const u64 at = address + (lane == 0 ? 0 : offsets_[lane]);
            visit(at, at + size * (1 + std::countr_one(followers >> lane >> 1)));
        });
    }

    u64 lanes;
    u32 bytes;

private:
    u64 find_run_starts() const;

    u32 count_;
    const i32* offsets_;
    mutable u64 run_starts_ = 0; ///< Until it is needed.
};

} // namespace ck_emu::engine
