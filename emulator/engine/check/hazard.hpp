// Wait states that the hardware leaves to the program.
#pragma once

#include "engine/isa/instruction.hpp"

namespace ck_emu::engine {

/// The last instructions of a wave. No hazard reaches back more than 20 wait states, so whether an
/// instruction is safe depends on the 21 that end with it, and each such path is examined once.
class Path {
public:
    void extend(const Wave& wave, const Instruction& instruction) {
        hash_ = (hash_ << 3) + instruction.tag; // Older instructions are shifted out.
        if (instruction.safe_paths[0].load(std::memory_order_relaxed) != hash_ &&
            instruction.safe_paths[1].load(std::memory_order_relaxed) != hash_) [[unlikely]]
            examine(wave, instruction);
        recent_[length_++ % recent_.size()] = &instruction;
    }

private:
    void examine(const Wave& wave, const Instruction& instruction) const;

    u64 hash_ = 0;
    u64 length_ = 0;
    std::array<const Instruction*, 32> recent_{};
};

} // namespace ck_emu::engine
