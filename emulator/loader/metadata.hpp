// What a code object's NT_AMDGPU_METADATA note says about its kernels.
#pragma once

#include "loader/bytes.hpp"

#include <vector>

namespace ck_emu {

struct KernelArgument {
    std::string kind; ///< "by_value", "global_buffer", "hidden_block_count_x", ...
    std::uint32_t offset = 0;
    std::uint32_t size = 0;

    bool hidden() const { return kind.starts_with("hidden_"); }
};

struct Kernel {
    std::string name;          ///< As the linker spells it.
    std::string readable_name; ///< Demangled.
    std::string descriptor_symbol;
    std::vector<KernelArgument> arguments;
    std::uint32_t kernarg_bytes = 0;
    std::uint32_t registers = 0; ///< VGPRs and AGPRs together.
    std::uint32_t agprs = 0;
    std::uint32_t max_block_size = 0;
    // Once loaded: the descriptor's address, and two of its fields.
    std::uint64_t descriptor = 0;
    std::uint32_t lds_bytes = 0;
    std::uint32_t scratch_bytes = 0;

    std::uint32_t vgprs() const { return registers - agprs; }
};

/// Reads the note's MessagePack document. Throws CorruptImage.
std::vector<Kernel> parse_metadata(Bytes note);

} // namespace ck_emu
