// Source lines from a code object's DWARF.
#pragma once

#include "loader/bytes.hpp"

#include <span>
#include <vector>

namespace ck_emu {

/// For each address, "file:line" followed by each place it was inlined at; empty without debug
/// information. The code object is loaded at `base`. Each call reads the DWARF afresh.
std::vector<std::string> find_source_lines(Bytes elf, std::uint64_t base,
                                           std::span<const std::uint64_t> addresses);

} // namespace ck_emu
