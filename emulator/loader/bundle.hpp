// Offload bundles: the containers in which clang puts one code object for each target.
#pragma once

#include "engine/engine.hpp"
#include "loader/bytes.hpp"

namespace ck_emu {

/// The ELF file for `arch` in `image`: a bundle, a compressed bundle or that ELF file itself.
/// `image` may run on past its end. Throws CorruptImage or WrongTarget.
std::string extract_elf(Bytes image, const Chip& chip);

/// From `start` to the end of the readable memory around it. HIP passes images with no length.
Bytes readable_from(const void* start);

} // namespace ck_emu
