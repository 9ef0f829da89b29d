// A wave's memory operations between their issue and the wait that covers them.
#pragma once

#include "engine/isa/instruction.hpp"

namespace ck_emu::engine {

/// Operations of an ordered queue complete in issue order, so a wait for n covers all but the last
/// n. Those of the others are covered only by a wait for zero. Only RDNA counts stores apart.
enum class Queue : u8 { memory, stores, lds, unordered_memory, scalar };
inline constexpr std::array all_queues = {Queue::memory, Queue::stores, Queue::lds,
                                          Queue::unordered_memory, Queue::scalar};

struct Transfer {
    enum class Kind : u8 {
        to_registers, ///< `data` holds `count` rows, or for scalar registers `count` words.
        to_lds,       ///< `data` holds the image of LDS from `lds_address`, `stride` for each lane.
        lds_write     ///< Already in LDS. `data` holds `count` rows of addresses.
    };
    Kind kind;
    bool from_global;
    bool marked; ///< Its LDS bytes are marked as in flight.
    const Instruction* instruction;
    u64 lanes;
    u64 issued_at;         ///< The wave's matrix cycles.
    u64 interval;          ///< Of a load to LDS: which barriers it was issued between.
    unsigned first, count; ///< Registers, numbered as in a Use.
    u32 bits;              ///< The part of each register that it writes.
    u32 lds_address, stride, lane_bytes;
    std::array<Row, 4> data;

    /// Calls `visit(address, bytes)` for the LDS that the operation writes.
    template <class F>
    void for_each_lds_run(F&& visit) const {
        if (kind == Kind::lds_write) {
            for (unsigned row = 0; row < count; ++row)
                for_each_lane(lanes, [&](unsigned lane) { visit(data[row][lane], lane_bytes); });
        } else if (kind == Kind::to_lds && lanes == ~u64{0} && stride == lane_bytes) {
            visit(lds_address, max_lanes * stride);
        } else if (kind == Kind::to_lds) {
            for_each_lane(lanes,
                          [&](unsigned lane) { visit(lds_address + lane * stride, lane_bytes); });
        }
    }
};

class InFlight {
public:
    explicit InFlight(Wave& wave) : wave_(wave) {}

    /// A transfer of the current instruction and active lanes, to fill in and issue.
    Transfer& prepare(Transfer::Kind kind);
    /// A transfer to `count` vector registers.
    Transfer& prepare_load(unsigned first_register, unsigned count);
    /// Null stands for an operation that only takes a place in the count, such as a store.
    void issue(Queue queue, Transfer* transfer);
    void wait(Queue queue, unsigned remaining) {
        if (remaining != 0 && queue >= Queue::unordered_memory) return;
        Ring& ring = rings_[static_cast<unsigned>(queue)];
        while (ring.size > remaining) retire_oldest(ring, true);
    }
    /// Completes everything, as the wave ends.
    void drain();

    /// Operations are numbered from 0 in the order of their issue. This is the next number.
    u64 issued() const { return issued_; }
    /// The number below which all operations of the queue are complete.
    u64 complete_below(Queue queue) const {
        const Ring& ring = rings_[static_cast<unsigned>(queue)];
        return ring.size == 0 ? issued_ : ring.numbers[ring.head];
    }

    /// Reports a register that the instruction uses while a load to it is in flight.
    void check(const Instruction& instruction) const {
        if (awaited_total_ == 0) return;
        for (const Use use : instruction.uses()) {
            // A wider load must wait for recent changes to the counts, so the usual uses avoid it.
            u64 any = awaited_[use.first] | awaited_[use.first + use.count - 1];
            if (use.count > 2) {
                any = load<u64>(&awaited_[use.first]) << (use.count < 8 ? 64 - 8 * use.count : 0);
                for (unsigned i = 8; i < use.count; ++i) any |= awaited_[use.first + i];
            }
            if (any != 0) [[unlikely]]
                diagnose(instruction, use);
        }
    }

    template <class F>
    void for_each(F&& visit) const {
        for (const Ring& ring : rings_)
            for (unsigned i = 0; i < ring.size; ++i)
                if (Transfer* transfer = ring.at(i)) visit(*transfer);
    }

private:
    /// No counter goes past 63: the hardware holds back the next operation instead.
    struct Ring {
        std::array<Transfer*, 64> entries;
        std::array<u64, 64> numbers;
        unsigned head = 0, size = 0;
        Transfer* at(unsigned i) const { return entries[(head + i) % entries.size()]; }
    };

    void count_awaited(const Transfer& transfer, int change);
    void land(const Transfer& transfer);
    void retire_oldest(Ring& ring, bool by_wait);
    void diagnose(const Instruction& instruction, Use use) const;

    Wave& wave_;
    u64 issued_ = 0;
    unsigned awaited_total_ = 0;
    /// For each register, the loads to it in flight; padded for `check`.
    std::array<u8, sreg::count + vector_registers + 8> awaited_{};
    std::array<Ring, all_queues.size()> rings_;
};

} // namespace ck_emu::engine
