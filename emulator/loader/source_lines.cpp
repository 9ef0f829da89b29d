#include "loader/source_lines.hpp"

#include <llvm/DebugInfo/DWARF/DWARFContext.h>

namespace ck_emu {

std::vector<std::string> find_source_lines(Bytes elf, std::uint64_t base,
                                           std::span<const std::uint64_t> addresses) {
    std::vector<std::string> texts(addresses.size());
    auto object = llvm::object::ObjectFile::createELFObjectFile(llvm::MemoryBufferRef(elf, ""));
    if (!object) {
        llvm::consumeError(object.takeError());
        return texts;
    }
    const auto dwarf =
        llvm::DWARFContext::create(**object, llvm::DWARFContext::ProcessDebugRelocations::Ignore,
                                   nullptr, "", llvm::consumeError, llvm::consumeError);
    for (std::size_t n = 0; n < addresses.size(); ++n) {
        const llvm::DIInliningInfo frames = dwarf->getInliningInfoForAddress(
            {addresses[n] - base}, {llvm::DILineInfoSpecifier::FileLineInfoKind::AbsoluteFilePath});
        std::string& text = texts[n];
        for (unsigned i = 0; i < frames.getNumberOfFrames(); ++i) {
            const llvm::DILineInfo& frame = frames.getFrame(i);
            if (frame.Line == 0) continue;
            text.append(text.empty() ? "" : ", inlined at ").append(frame.FileName);
            text.append(":").append(std::to_string(frame.Line));
        }
    }
    return texts;
}

} // namespace ck_emu
