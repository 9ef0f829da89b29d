// Finds LDS bytes that two waves touch between the same two barriers, or that are used while a
// write to them is in flight.
#pragma once

#include "engine/machine/in_flight.hpp"

namespace ck_emu::engine {

class Dispatch;

enum class Touch : u8 { read, write, atomic };

/// Every byte has a stamp for its reader and one for its writer. Each interval between barriers
/// takes fresh stamps, one for each wave and one for "several", so older ones need no clearing.
/// Intervals are counted by arrivals, so waves may meet at different barrier instructions.
class LdsRaces {
public:
    explicit LdsRaces(const Dispatch& dispatch);

    void begin_interval();
    /// An access of `bytes` at `address[lane]`, which is in range, for each of `lanes`.
    void access(const Wave& wave, Touch touch, const Row& address, u64 lanes, unsigned bytes);
    /// A load to LDS owns its bytes from its issue until `complete`. It reads `from[lane]`.
    void begin_load(const Wave& wave, Transfer& transfer, const u8* const* from);
    /// A write that its wave has not waited for is not ordered by the barrier just passed.
    void mark_unfinished_writes(const Wave& wave);
    void complete(const Wave& wave, const Transfer& transfer);

private:
    static constexpr u8 in_flight = 0xff;
    static constexpr u64 shared_load = u64{1} << 63;

    template <unsigned bytes>
    void plain_access(const Wave& wave, Touch touch, const Row& address, u64 lanes);
    void atomic_access(const Wave& wave, u32 address, unsigned bytes);
    void begin_contended_load(const Wave& wave, const Transfer& transfer, const u8* const* from);
    void forget_sources(u32 address, unsigned bytes);
    /// Whether the wave's own load has put there what other waves' loads put there again.
    bool holds_copy(const Wave& wave, u32 at) const;
    void mark(Transfer& transfer);
    void diagnose(const Wave& wave, Touch touch, u32 address, unsigned bytes);
    void diagnose_in_flight(const Wave& wave, Touch touch, u32 address);
    void judge_in_flight(const Wave& wave, Touch touch, u32 at, const Wave& owner,
                         const Transfer& transfer);
    u8 stamp(const Wave& wave) const;
    u8 several() const { return first_stamp_ + waves_; }
    bool is_foreign(u8 found, u8 own) const { return found >= first_stamp_ && found != own; }

    bool enabled_;
    unsigned waves_;
    u8 first_stamp_ = 1;
    u64 intervals_ = 0;
    u64 overlapping_loads_ = 0; ///< Waves that have had two loads in flight to one byte.
    std::vector<u8> readers_, writers_;
    /// Where the interval's writes were atomic, its first stamp; one more for a compare-and-swap.
    std::vector<u8> atomics_;
    /// For each word that a load wrote last, the low bits of its global address; else 0. Waves that
    /// load the same word to the same place do not race. Empty until the first load.
    std::vector<u32> sources_;
    /// For each such word, a bit for each wave whose load of it is complete, and `shared_load`.
    /// Empty until two waves do that.
    std::vector<u64> holders_;
};

} // namespace ck_emu::engine
