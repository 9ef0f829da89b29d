// The record of a launch's accesses to global memory, which global_race.hpp examines at its end.
#pragma once

#include "engine/check/arena.hpp"
#include "engine/check/lds_race.hpp"
#include "engine/check/memory_order.hpp"

#include <deque>
#include <map>
#include <mutex>
#include <unordered_map>

namespace ck_emu::engine {

/// Where the lanes of an instruction access memory, relative to the first of them.
struct LanePattern {
    u64 lanes;
    u64 bytes;
    std::array<i32, max_lanes> offsets; ///< 0 for the other lanes.
    /// Once the pattern is kept, the lanes that do not go on where the one before them ended.
    u64 run_starts = lanes;

    bool operator==(const LanePattern& other) const {
        return lanes == other.lanes && bytes == other.bytes && offsets == other.offsets;
    }

    /// Calls `visit(begin, end)` for the bytes. Neighbouring lanes that adjoin make one run.
    template <class F>
    void for_each_run(u64 address, F&& visit) const {
        const u64 size = bytes, followers = lanes & ~run_starts;
        for_each_lane(run_starts, [&](unsigned lane) {
            const u64 at = address + offsets[lane];
            visit(at, at + size * (1 + std::countr_one(followers >> lane >> 1)));
        });
    }
};

/// `count` executions of one instruction by one wave, at equal steps. A loop over a matrix
/// therefore leaves one of these for each of its instructions, however long it runs.
struct GlobalAccess {
    /// "Atomic" is any access of device scope. On gfx90a, gfx10 and gfx11 an atomic store is the
    /// same instruction as a plain one, so a store of up to 8 bytes is a `narrow_write` there.
    enum Kind : u8 { plain_read, atomic_read, plain_write, narrow_write, atomic_write };
    static constexpr unsigned kinds = 5;

    u64 address, address_step;
    u64 number, number_step; ///< As in Progress.
    u64 count;
    u64 workgroup;
    const LanePattern* pattern;
    const Instruction* instruction;
    const Knowledge* knowledge;
    u8 wave;
    Kind kind;
    Touch touch;

    bool writes() const { return kind >= plain_write; }
};

constexpr bool is_atomic(GlobalAccess::Kind kind) {
    return kind == GlobalAccess::atomic_read || kind == GlobalAccess::atomic_write;
}

/// The words of one allocation that may serve as flags, with what their writers released.
class Flags {
public:
    explicit Flags(Arena& memory) : unread_(&memory) {}

    /// Returns a number for the write. Given that of the instruction's `previous` write by this
    /// wave, a loop that writes one place takes no more room than one write.
    u64 write(u64 address, const LanePattern& pattern, Release release, u64 previous);
    VectorClock read(u64 address, const LanePattern& pattern);

private:
    struct Write {
        u64 address;
        const LanePattern* pattern;
        Release release;
    };
    std::pmr::deque<Write> unread_; ///< They enter `words_` only once something reads a flag here.
    u64 first_unread_ = 1;
    std::unordered_map<u64, VectorClock> words_;
};

/// What the logs of a launch share.
struct SharedLog {
    /// Held while an instruction accesses a flag, so that a value and its release go together.
    std::mutex mutex;
    Arena memory;
    std::map<u64, Flags> flags; ///< By the first address of their allocation.
    /// How many more bytes the records of reads may take. Every record of a write adds to it.
    std::atomic<i64> room_for_reads = i64{64} << 20;
};

/// The accesses of the workgroups that one Workgroup object has run.
class GlobalLog {
public:
    struct Allocation {
        explicit Allocation(Arena& memory) : accesses(&memory) {}
        Range range;
        Flags* flags = nullptr;
        std::pmr::deque<GlobalAccess> accesses; ///< Workgroup after workgroup.
        unsigned kinds = 0;                     ///< A bit for each Kind among them.
        bool lacks_reads = false;               ///< There was no room for some.
    };

    explicit GlobalLog(Dispatch& dispatch);

    /// The current instruction is about to access `bytes` at `at[lane]`, for each of `lanes`.
    void access(const Wave& wave, Touch touch, u8* const* at, u64 lanes, unsigned bytes);
    /// The same for a single place.
    void access(const Wave& wave, Touch touch, u64 address, unsigned bytes);
    /// Calls `effect`, which carries out the accesses of the current instruction.
    template <class F>
    void perform(const Wave& wave, F&& effect) {
        if (flag_uses_.empty()) return effect();
        const std::scoped_lock lock(shared_.mutex);
        effect();
        use_flags(wave);
    }

    /// By their first address.
    const std::map<u64, Allocation>& allocations() const { return allocations_; }

private:
    /// The last execution of an instruction by a wave.
    struct Latest {
        Allocation* allocation = nullptr;
        GlobalAccess* access = nullptr;
        u64 flag_write = 0;
    };
    struct FlagUse {
        Flags* flags;
        Latest* latest;
        u64 address;
        Touch touch;
        const LanePattern* written; ///< Null if the access sets no flag.
        const LanePattern* read;    ///< Null if it reads none.
    };

    Latest& latest(const Wave& wave, u64 address);
    void record(const Wave& wave, Touch touch, Latest& last, u64 address,
                const LanePattern& pattern);
    void append(const Wave& wave, Touch touch, GlobalAccess::Kind kind, Latest& last, u64 address,
                const LanePattern& pattern);
    /// A copy that lasts as long as the log. Equal patterns mostly get the same one.
    const LanePattern& keep(const LanePattern& pattern, i64& bytes_taken);
    void use_flags(const Wave& wave);

    Dispatch& dispatch_;
    SharedLog& shared_;
    const bool enabled_;
    Arena memory_; ///< Of the records and their patterns.
    std::map<u64, Allocation> allocations_;
    struct KeptPattern {
        u32 hash;
        const LanePattern* pattern;
    };
    std::array<KeptPattern, 1024> recent_patterns_{};         ///< By the top bits of their hash.
    std::vector<std::shared_ptr<const Knowledge>> knowledge_; ///< What the records point to.
    std::vector<std::vector<Latest>> latest_; ///< For each wave, by the instruction's place.
    std::unordered_map<const Instruction*, std::size_t> places_;
    std::array<std::pair<const Instruction*, std::size_t>, 256> recent_places_{}; ///< By address.
    std::vector<FlagUse> flag_uses_;     ///< Of the current instruction.
    std::deque<LanePattern> flags_read_; ///< The patterns that those read.
};

} // namespace ck_emu::engine
