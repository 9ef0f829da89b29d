// The reads and writes of words that may serve as flags. What a read tells is costly to work out
// and seldom needed, so a launch only notes their order.
#pragma once

#include "engine/check/lane_pattern.hpp"
#include "engine/check/memory_order.hpp"

#include <atomic>
#include <deque>
#include <set>
#include <span>
#include <tuple>

namespace ck_emu::engine {

class Instruction;

/// What all threads know of the flags in one allocation.
struct Flags {
    bool are_written = false;           ///< Until they are, a read tells nothing.
    std::atomic<bool> have_news = true; ///< They were written after the last read.
    u64 last_read = 0;                  ///< Its number.
    /// The workgroup, wave, instruction and place of the reads since the last write. To repeat one
    /// tells nothing, so a wave that polls takes no room.
    std::set<std::tuple<u64, unsigned, const Instruction*, u64, const LanePattern*>> known_reads;
};

/// One thread's uses of flags. Their patterns must last as long as it does.
class FlagLog {
public:
    struct Write {
        const Flags* flags;
        u64 address;
        const LanePattern* pattern;
        u64 reads_before;
        Release release;
    };

    /// `reads` counts those of all threads.
    FlagLog(Arena& memory, u64& reads) : read_count_(reads), reads_(&memory), writes_(&memory) {}

    /// Given the instruction's `previous` write by this wave, a loop that writes one place takes no
    /// more room than one write.
    Write& write(Flags& flags, const Wave& wave, u64 address, const LanePattern& pattern,
                 Write* previous);
    /// What the current instruction is told, or null if that is certainly nothing new. No other
    /// thread may use these flags, or read any, meanwhile.
    const LazyClock* read(Flags& flags, const Wave& wave, u64 address, const LanePattern& pattern,
                          bool also_writes);

    /// Gives all reads of a launch their clocks, once it has ended.
    static void resolve(std::span<FlagLog* const> logs);

private:
    struct Read {
        u64 address;
        const LanePattern* pattern;
        u64 number; ///< From 1.
        LazyClock told;
    };

    u64& read_count_;
    std::pmr::deque<Read> reads_;
    std::pmr::deque<Write> writes_;
};

} // namespace ck_emu::engine
