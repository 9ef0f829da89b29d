// A code object laid out in memory, relocated and ready to run.
#pragma once

#include "engine/engine.hpp"
#include "loader/metadata.hpp"

#include <cstdlib>
#include <map>

namespace ck_emu {

class CodeObject {
public:
    /// `image` is as for extract_elf(). Throws CorruptImage or WrongTarget.
    CodeObject(Bytes image, const Chip& chip);

    /// All of the loaded segments.
    Range memory() const { return {base_, base_ + size_}; }
    /// The executable ones; empty in a code object that holds only variables.
    Range code() const { return code_; }
    const std::vector<Kernel>& kernels() const { return kernels_; }
    /// A variable or a kernel descriptor.
    std::optional<Range> find_object(const std::string& name) const;
    std::vector<std::string> source_lines(std::span<const std::uint64_t> pcs) const;

private:
    void load_segments();
    void read_symbols(Bytes symbols, Bytes names);
    void relocate(Bytes relocations, Bytes symbols);
    void read_notes(Bytes notes);
    void resolve(Kernel& kernel, Arch arch) const;
    Bytes loaded() const { return {reinterpret_cast<const char*>(base_), size_}; }

    std::string elf_;
    std::unique_ptr<void, void (*)(void*)> storage_{nullptr, std::free};
    std::uint64_t base_ = 0;
    std::uint64_t size_ = 0;
    Range code_;
    std::map<std::string, Range> objects_;
    std::vector<Kernel> kernels_;
};

} // namespace ck_emu
