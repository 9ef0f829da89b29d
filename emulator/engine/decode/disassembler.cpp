#include "engine/decode/disassembler.hpp"

#include <llvm-c/Disassembler.h>
#include <llvm-c/Target.h>

#include <mutex>
#include <stdexcept>

namespace ck_emu::engine {

Disassembler::Disassembler(Arch arch) {
    static std::once_flag registered;
    std::call_once(registered, [] {
        LLVMInitializeAMDGPUTargetInfo();
        LLVMInitializeAMDGPUTargetMC();
        LLVMInitializeAMDGPUDisassembler();
    });
    const std::string cpu(name(arch));
    context_ = LLVMCreateDisasmCPUFeatures("amdgcn-amd-amdhsa", cpu.c_str(),
                                           is_cdna(arch) ? "" : "+wavefrontsize32", nullptr, 0,
                                           nullptr, nullptr);
    if (context_ == nullptr) throw std::runtime_error("LLVM has no disassembler for " + cpu);
}

Disassembler::~Disassembler() { LLVMDisasmDispose(context_); }

Disassembler::Line Disassembler::first(Range code) const {
    std::array<char, 512> buffer{};
    const std::size_t bytes =
        LLVMDisasmInstruction(context_, reinterpret_cast<std::uint8_t*>(code.begin),
                              code.end - code.begin, code.begin, buffer.data(), buffer.size());
    std::string text(buffer.data());
    text.erase(0, text.find_first_not_of(" \t"));
    text.erase(text.find_last_not_of(" \t") + 1);
    return {text, static_cast<unsigned>(bytes)};
}

} // namespace ck_emu::engine
