// Machine code to text, through LLVM.
#pragma once

#include "engine/engine.hpp"

namespace ck_emu::engine {

class Disassembler {
public:
    explicit Disassembler(const Chip& chip);
    ~Disassembler();
    Disassembler(const Disassembler&) = delete;
    Disassembler& operator=(const Disassembler&) = delete;

    struct Line {
        std::string text;
        unsigned bytes = 0; ///< Zero if the code is no instruction.
    };
    /// LLVM's disassembler crashes on some invalid operands. While a Guard lives, such code is
    /// simply no instruction.
    class Guard {
    public:
        Guard();
        ~Guard();
        Guard(const Guard&) = delete;
        Guard& operator=(const Guard&) = delete;
    };
    /// The first instruction of `code`.
    Line first(Range code, const Guard&) const;

private:
    void* context_;
};

} // namespace ck_emu::engine
