// Source lines from a code object's DWARF.
#pragma once

#include "loader/bytes.hpp"

namespace ck_emu {

/// "file:line", followed by each place it was inlined at; empty without debug information.
/// `address` is relative to the code object. Reads the DWARF afresh: only findings need it.
std::string find_source_line(Bytes elf, std::uint64_t address);

} // namespace ck_emu
