// What the writers of the report share.
#pragma once

#include <llvm/Support/JSON.h>

namespace ck_emu {

/// JSON is UTF-8, and a kernel's or a file's name need not be.
inline std::string as_utf8(std::string_view text) {
    return llvm::json::isUTF8(text) ? std::string(text) : llvm::json::fixUTF8(text);
}

} // namespace ck_emu
