// What all workgroups of a launch share: the kernel descriptor, the arguments and the findings.
#pragma once

#include "engine/check/global_log.hpp"
#include "engine/engine.hpp"
#include "engine/types.hpp"

#include <atomic>
#include <mutex>

namespace ck_emu::engine {

class Instruction;
class Wave;

class Dispatch {
public:
    Dispatch(const Launch& launch, const Options& options, Host& host);

    /// Why the kernel cannot start, if it cannot.
    std::optional<std::string> obstacle() const;
    /// Gives a wave the registers with which the hardware would start it.
    void start(Wave& wave) const;
    /// The address of the first instruction that a wave executes.
    u64 entry() const;
    /// The counters that follow from the descriptor alone.
    Counters resources() const;
    /// The block that holds an address, be it the runtime's or the engine's own.
    std::optional<Range> find_allocation(u64 address) const;
    /// Whether the address is in the arguments or the dispatch packet.
    bool is_argument(u64 address) const {
        return address - address_of(packet()) < constants_.size() * sizeof(Line);
    }
    /// The place in the grid of the workgroup with this number, x counting fastest.
    std::array<u32, 3> workgroup_id(u64 number) const;

    /// The text and source line of an instruction, for a message.
    std::string describe(const Instruction& instruction) const;
    /// Whether a finding of this kind at this place is checked for, and new.
    bool wants(FindingKind kind, u64 pc);
    void record(FindingKind kind, const std::string& message, std::array<u32, 3> workgroup,
                unsigned wave, const Instruction* instruction);
    /// Tells all workers to stop. True for the first caller.
    bool halt(Result::Status reason);
    Result::Status status() const { return status_.load(std::memory_order_relaxed); }
    std::vector<Finding> take_findings() { return std::move(findings_); }

    const Launch& launch;
    const Options& options;
    Host& host;
    Program::Code& code;
    const Arch arch;
    const Descriptor descriptor;
    const unsigned work_items, waves;
    const u32 lds_bytes;
    const u32 scratch_bytes; ///< For each lane.
    SharedLog shared_log;

private:
    struct alignas(64) Line {
        std::array<u8, 64> bytes;
    };
    u8* packet() const { return constants_.front().bytes.data(); }
    u8* kernarg() const { return packet() + sizeof(Line); }
    unsigned vector_registers_allocated() const;
    bool is_known(FindingKind kind, u64 pc) const;
    void set_scalar_registers(Wave& wave) const;

    /// The dispatch packet, then the arguments, padded as the compiler's wide loads assume.
    mutable std::vector<Line> constants_;
    std::atomic<Result::Status> status_ = Result::Status::completed;
    std::mutex mutex_;
    std::vector<Finding> findings_;
};

} // namespace ck_emu::engine
