#include "loader/source_lines.hpp"

#include <llvm/DebugInfo/DWARF/DWARFContext.h>

namespace ck_emu {

std::string find_source_line(Bytes elf, std::uint64_t address) {
    auto object = llvm::object::ObjectFile::createELFObjectFile(llvm::MemoryBufferRef(elf, ""));
    if (!object) {
        llvm::consumeError(object.takeError());
        return {};
    }
    const auto dwarf =
        llvm::DWARFContext::create(**object, llvm::DWARFContext::ProcessDebugRelocations::Ignore,
                                   nullptr, "", llvm::consumeError, llvm::consumeError);
    const llvm::DIInliningInfo frames = dwarf->getInliningInfoForAddress(
        {address}, {llvm::DILineInfoSpecifier::FileLineInfoKind::AbsoluteFilePath});
    std::string text;
    for (unsigned i = 0; i < frames.getNumberOfFrames(); ++i) {
        const llvm::DILineInfo& frame = frames.getFrame(i);
        if (frame.Line == 0) continue;
        text.append(text.empty() ? "" : ", inlined at ").append(frame.FileName);
        text.append(":").append(std::to_string(frame.Line));
    }
    return text;
}

} // namespace ck_emu
