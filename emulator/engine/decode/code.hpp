// The decoded instructions of a code object, by address.
#pragma once

#include "engine/decode/disassembler.hpp"
#include "engine/isa/instruction.hpp"

#include <atomic>
#include <mutex>

namespace ck_emu {

class Program::Code {
public:
    Code(const Chip& chip, Range range);

    const Chip& chip() const { return chip_; }
    Arch arch() const { return chip_.arch; }

    /// The instruction at `pc`, or null if that is no place for one.
    const engine::Instruction* at(std::uint64_t pc) {
        if (pc < range_.begin || pc + 4 > range_.end || pc % 4 != 0) return nullptr;
        if (const engine::Instruction* known = slot(pc).load(std::memory_order_acquire))
            return known;
        return decode_block(pc);
    }

    /// The instruction at `pc` as LLVM prints it.
    std::string text(std::uint64_t pc);

private:
    using Slot = std::atomic<const engine::Instruction*>;
    Slot& slot(std::uint64_t pc) { return slots_[(pc - range_.begin) / 4]; }
    const engine::Instruction* decode_block(std::uint64_t pc);
    engine::Disassembler::Line disassemble(std::uint64_t pc,
                                           const engine::Disassembler::Guard& guard);

    const Chip& chip_;
    Range range_;
    std::vector<Slot> slots_;
    std::mutex mutex_;
    std::optional<engine::Disassembler> disassembler_;
    std::vector<engine::Decoded> instructions_;
};

} // namespace ck_emu
