// Machine code to text, through LLVM.
#pragma once

#include "engine/engine.hpp"

namespace ck_emu::engine {

class Disassembler {
public:
    explicit Disassembler(Arch arch);
    ~Disassembler();
    Disassembler(const Disassembler&) = delete;
    Disassembler& operator=(const Disassembler&) = delete;

    struct Line {
        std::string text;
        unsigned bytes = 0; ///< Zero if the code is no instruction.
    };
    /// The first instruction of `code`.
    Line first(Range code) const;

private:
    void* context_;
};

} // namespace ck_emu::engine
