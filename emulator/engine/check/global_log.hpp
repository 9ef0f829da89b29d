// The record of a launch's accesses to global memory, which global_race.hpp examines at its end.
#pragma once

#include "engine/check/flags.hpp"
#include "engine/check/lds_race.hpp"

#include <deque>
#include <map>
#include <mutex>
#include <unordered_map>

namespace ck_emu::engine {

/// `count` executions of one instruction by one wave, at equal steps. A loop over a matrix
/// therefore leaves one of these for each of its instructions, however long it runs.
struct GlobalAccess {
    /// "Atomic" is any access of device scope. On gfx90a, gfx10 and gfx11 an atomic store is the
    /// same instruction as a plain one, so a store of up to 8 bytes is a `narrow_write` there.
    enum Kind : u8 { plain_read, atomic_read, plain_write, narrow_write, atomic_write };
    static constexpr unsigned kinds = 5;

    u64 address, address_step;
    u64 number; ///< As in Progress.
    u64 workgroup;
    const LanePattern* pattern;
    const Instruction* instruction;
    const Knowledge* knowledge;
    u32 count;
    u16 number_step;
    u8 wave;
    Kind kind : 4;
    Touch touch : 4;

    u64 address_of(u64 execution) const { return address + execution * address_step; }
    u64 number_of(u64 execution) const { return number + execution * number_step; }
    bool writes() const { return kind >= plain_write; }
};

constexpr bool is_atomic(GlobalAccess::Kind kind) {
    return kind == GlobalAccess::atomic_read || kind == GlobalAccess::atomic_write;
}

/// What is among some records.
struct AccessSummary {
    unsigned kinds = 0; ///< A bit for each Kind.
    u32 edges = 0;      ///< The bits of their lanes' sizes, and of their offsets in the allocation.

    void add(AccessSummary other) {
        kinds |= other.kinds;
        edges |= other.edges;
    }
    bool has(GlobalAccess::Kind kind) const { return bit(kinds, kind); }
    bool has_reads() const {
        return has(GlobalAccess::plain_read) || has(GlobalAccess::atomic_read);
    }
    bool has_writes() const { return kinds >> GlobalAccess::plain_write != 0; }
};

struct SharedLog;

/// What the logs of one host thread share.
class alignas(64) ThreadLog {
public:
    explicit ThreadLog(SharedLog& shared);

    /// A copy that lasts as long as the log. Equal patterns mostly get the same one.
    const LanePattern& keep(const LanePattern& pattern, i64& bytes_taken);
    bool has_room_for_reads() const;
    /// Adds to that room, or takes from it.
    void add_room(i64 bytes);

    /// Held while an instruction accesses a flag, so that a value and its release go together. A
    /// thread takes those of all threads where its order against them matters.
    std::mutex mutex;
    Arena memory;
    FlagLog flags;

private:
    SharedLog& shared_;
    i64 own_room_ = 0; ///< Not yet added to the shared count, which is slow to change.
    /// By their hash. A tag has more of its bits, or is 0 where there is no pattern yet.
    std::array<const LanePattern*, 1024> recent_patterns_;
    std::array<u16, 1024> recent_tags_{};
};

/// What the logs of a launch share.
struct SharedLog {
    std::mutex mutex;           ///< Guards the entries of `flags`, but not what they hold.
    std::map<u64, Flags> flags; ///< By the first address of their allocation.
    u64 flag_reads = 0;
    /// How many more bytes the records of reads may take.
    std::atomic<i64> room_for_reads = i64{64} << 20;
    std::vector<std::unique_ptr<ThreadLog>> threads;
};

/// The accesses of the workgroups that one Workgroup object has run.
class GlobalLog {
public:
    struct Allocation {
        explicit Allocation(Arena& memory) : accesses(&memory) {}
        Range range;
        Flags* flags = nullptr;
        std::pmr::deque<GlobalAccess> accesses; ///< Workgroup after workgroup.
        AccessSummary summary;
        bool lacks_reads = false; ///< There was no room for some.
    };

    GlobalLog(Dispatch& dispatch, ThreadLog& thread);

    /// The current instruction is about to make an access to the allocation `range`.
    void access(const Wave& wave, Touch touch, Range range, u64 address,
                const LanePattern& pattern);
    /// Calls `effect`, which carries out the accesses of the current instruction.
    template <class F>
    void perform(const Wave& wave, F&& effect) {
        if (flag_uses_.empty()) return effect();
        const FlagLock lock(*this);
        effect();
        use_flags(wave);
    }

    /// By their first address.
    const std::pmr::map<u64, Allocation>& allocations() const { return allocations_; }

private:
    /// The last record of an instruction by a wave. That has often left the CPU's cache, so this
    /// repeats what decides whether to look at it.
    struct Latest {
        u64 begin = 0; ///< Of the allocation.
        Allocation* allocation = nullptr;
        GlobalAccess* access = nullptr;
        const LanePattern* pattern = nullptr;
        u64 workgroup = 0;
        FlagLog::Write* flag_write = nullptr;
    };
    struct FlagUse {
        Flags* flags;
        Latest* latest;
        u64 address;
        Touch touch;
        bool sets, reads;
        bool is_kept; ///< False if there was no room to record a read.
        const LanePattern* pattern;
    };

    /// Holds the mutexes that the current instruction's uses of flags need.
    class FlagLock {
    public:
        explicit FlagLock(GlobalLog& log);
        FlagLock(const FlagLock&) = delete;
        FlagLock& operator=(const FlagLock&) = delete;
        ~FlagLock();

    private:
        std::unique_lock<std::mutex> own_;
        std::span<const std::unique_ptr<ThreadLog>> all_;
    };

    [[gnu::noinline]] std::size_t place_of(const Instruction* instruction);
    Latest& latest(const Wave& wave, Range range);
    [[gnu::noinline]] Allocation& allocation(Range range);
    /// `is_alike` says that `last` has this pattern. Returns false if there is no room.
    bool append(const Wave& wave, Touch touch, Latest& last, u64 address,
                const LanePattern& pattern, bool is_alike);
    [[gnu::noinline]] void note_flag_use(Latest& last, u64 address, Touch touch, bool sets,
                                         bool reads, const LanePattern* unkept);
    void use_flags(const Wave& wave);

    Dispatch& dispatch_;
    SharedLog& shared_;
    ThreadLog& thread_;
    const bool enabled_;
    std::pmr::map<u64, Allocation> allocations_{&thread_.memory};
    /// Instructions get places as they first run. Place 0 has none.
    std::pmr::unordered_map<const Instruction*, std::size_t> places_{&thread_.memory};
    std::pmr::vector<const Instruction*> instructions_{1, nullptr, &thread_.memory};
    std::array<u16, 2048> likely_places_{};      ///< By address.
    std::vector<Latest> latest_;                 ///< For each place, one for each wave.
    std::vector<FlagUse> flag_uses_;             ///< Of the current instruction.
    std::pmr::monotonic_buffer_resource unkept_; ///< For the patterns of those that are not kept.
};

} // namespace ck_emu::engine
