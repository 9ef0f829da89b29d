// Wait states that the hardware leaves to the program.
#pragma once

#include "engine/isa/instruction.hpp"

namespace ck_emu::engine {

class Dispatch;

/// An instruction uses a register too soon after an `earlier` one.
struct Hazard {
    const Instruction* earlier;
    unsigned number; ///< Of the register, as in a Use.
    const char* relation;
    unsigned distance, needed; ///< In wait states. RDNA has none, and there both are 0.

    std::string message(const Dispatch& dispatch) const;
};

/// The last instructions of a wave. No hazard reaches back more than 20 wait states, so whether an
/// instruction is safe depends on the 21 that end with it, and each such path is examined once.
class Path {
public:
    /// Calls `report(hazard)` if the instruction comes too soon.
    template <class F>
    void extend(Arch arch, const Instruction& instruction, F&& report) {
        hash_ = (hash_ << 3) + instruction.tag; // Older instructions are shifted out.
        if (instruction.safe_paths[0].load(std::memory_order_relaxed) != hash_ &&
            instruction.safe_paths[1].load(std::memory_order_relaxed) != hash_) [[unlikely]]
            if (const std::optional<Hazard> hazard = examine(arch, instruction)) report(*hazard);
        recent_[length_++ % recent_.size()] = &instruction;
    }

    /// Equal for paths that agree as far back as a hazard reaches.
    u64 fingerprint() const;

private:
    const Instruction& earlier(u64 back) const {
        return *recent_[(length_ - back) % recent_.size()];
    }
    std::optional<Hazard> examine(Arch arch, const Instruction& instruction) const;
    unsigned distance_with_stalls(Arch arch, u64 back, const Instruction& instruction) const;

    u64 hash_ = 0;
    u64 length_ = 0;
    std::array<const Instruction*, 32> recent_{};
};

} // namespace ck_emu::engine
