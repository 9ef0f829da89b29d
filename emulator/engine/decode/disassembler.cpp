#include "engine/decode/disassembler.hpp"

#include <llvm-c/Disassembler.h>
#include <llvm-c/Target.h>
#include <llvm/Support/CrashRecoveryContext.h>

#include <mutex>
#include <stdexcept>

namespace ck_emu::engine {

Disassembler::Disassembler(const Chip& chip) {
    static std::once_flag registered;
    std::call_once(registered, [] {
        LLVMInitializeAMDGPUTargetInfo();
        LLVMInitializeAMDGPUTargetMC();
        LLVMInitializeAMDGPUDisassembler();
    });
    // Without true16, LLVM prints some 16-bit instructions as if they used the low halves.
    const char* features = is_cdna(chip.arch)           ? ""
                           : chip.arch == Arch::gfx1030 ? "+wavefrontsize32"
                                                        : "+wavefrontsize32,+real-true16";
    const std::string cpu(chip.name);
    context_ = LLVMCreateDisasmCPUFeatures("amdgcn-amd-amdhsa", cpu.c_str(), features, nullptr, 0,
                                           nullptr, nullptr);
    if (context_ == nullptr) throw std::runtime_error("LLVM has no disassembler for " + cpu);
}

Disassembler::~Disassembler() { LLVMDisasmDispose(context_); }

Disassembler::Guard::Guard() { llvm::CrashRecoveryContext::Enable(); }
Disassembler::Guard::~Guard() { llvm::CrashRecoveryContext::Disable(); }

Disassembler::Line Disassembler::first(Range code, const Guard&) const {
    std::array<char, 512> buffer{};
    std::size_t bytes = 0;
    llvm::CrashRecoveryContext().RunSafely([&] {
        bytes =
            LLVMDisasmInstruction(context_, reinterpret_cast<std::uint8_t*>(code.begin),
                                  code.end - code.begin, code.begin, buffer.data(), buffer.size());
    });
    std::string text(buffer.data());
    text.erase(0, text.find_first_not_of(" \t"));
    text.erase(text.find_last_not_of(" \t") + 1);
    return {text, static_cast<unsigned>(bytes)};
}

} // namespace ck_emu::engine
