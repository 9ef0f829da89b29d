// A workgroup: its waves, their order, its barrier and its LDS.
#pragma once

#include "engine/check/lds_race.hpp"
#include "engine/machine/dispatch.hpp"
#include "engine/machine/wave.hpp"

#include <map>

namespace ck_emu::engine {

/// Keeps the most recently used transfers, which are still in the cache, at hand.
class TransferPool {
public:
    Transfer& take() {
        if (free_.empty()) return *owned_.emplace_back(std::make_unique<Transfer>());
        Transfer* transfer = free_.back();
        free_.pop_back();
        return *transfer;
    }
    void give_back(Transfer& transfer) { free_.push_back(&transfer); }

private:
    std::vector<std::unique_ptr<Transfer>> owned_;
    std::vector<Transfer*> free_;
};

/// SplitMix64, so that a seed gives the same order with every standard library.
struct Random {
    u64 state = 0;
    u64 below(u64 bound) { return scramble(state += 0x9e3779b97f4a7c15) % bound; }
};

/// One object runs many workgroups of a launch in turn, and sums their counters.
class Workgroup {
public:
    Workgroup(Dispatch& dispatch, ThreadLog& log);

    /// Begins the workgroup with this number, x counting fastest.
    void start(u64 number);
    /// Runs until all waves have ended (true) or all are waiting on memory that someone else must
    /// write (false).
    bool run();

    void signal_barrier(Wave& wave);
    void wait_at_barrier(Wave& wave);
    void end(Wave& wave);

    /// The allocation that holds `address`; empty if there is none.
    Range allocation(u64 address) {
        for (const Range& range : allocations_)
            if (address - range.begin < range.end - range.begin) return range;
        const Range found = dispatch.find_allocation(address).value_or(Range{});
        return allocations_[evicted_++ % allocations_.size()] = found;
    }

    /// The wave instructions of all the workgroups so far, and of the one that executed most.
    u64 instructions() const;
    u64 busiest() const { return std::max(busiest_, instructions() - instructions_at_start_); }

    /// A wave that `run` left waiting.
    const Wave& waiting_wave() const;

    Dispatch& dispatch;
    u64 number = 0;
    std::array<u32, 3> id{};
    std::vector<u8> lds;
    std::vector<std::unique_ptr<Wave>> waves;
    LdsRaces races;
    MemoryOrder memory_order;
    GlobalLog global_log;
    TransferPool transfers;
    std::unique_ptr<Listener> listener;
    Counters counters;
    /// How many global loads had each count of matrix cycles before their wait.
    std::map<u64, u64> load_cover;
    /// Instructions executed since a wave last did more than poll.
    u64 idle_instructions = 0;

private:
    void arrange_waves();
    u64 turn_length(const Wave& wave);
    bool take_turn(Wave& wave);
    void release_barrier_if_full();

    std::vector<unsigned> order_;
    Random random_;
    unsigned live_ = 0, arrived_ = 0;
    u64 barriers_ = 0, busiest_ = 0, instructions_at_start_ = 0;
    std::array<Range, 8> allocations_{};
    unsigned evicted_ = 0;
};

} // namespace ck_emu::engine
