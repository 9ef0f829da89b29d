#include "loader/bundle.hpp"

#include <llvm/ADT/ArrayRef.h>
#include <llvm/Support/Compression.h>
#include <llvm/Support/Error.h>
#include <llvm/Support/MD5.h>

#include <elf.h>
#include <fstream>

namespace ck_emu {
namespace {

constexpr Bytes bundle_magic = "__CLANG_OFFLOAD_BUNDLE__";
constexpr Bytes compressed_magic = "CCOB";
constexpr std::uint64_t largest_unpacked_bytes = std::uint64_t{4} << 30;

/// A processor that code is compiled for, with its EF_AMDGPU_MACH number.
struct Processor {
    std::string_view name;
    unsigned machine;
};

/// Those whose code a chip runs, in the order of preference: its own, then its family's generic
/// one.
std::vector<Processor> processors_for(const Chip& chip) {
    std::vector<Processor> processors = {{chip.name, chip.machine}};
    if (chip.arch == Arch::gfx942 || chip.arch == Arch::gfx950)
        processors.push_back({"gfx9-4-generic", 0x5f});
    for (const Chip& other : chips)
        if (other.arch == chip.arch && other.name.ends_with("-generic"))
            processors.push_back({other.name, other.machine});
    return processors;
}

[[noreturn]] void wrong_target(const Chip& chip, std::string_view present) {
    throw WrongTarget("it holds no code for " + std::string(chip.name) + ", only for " +
                      std::string(present));
}

std::string decompress(Bytes image) {
    const char* const what = "the compressed bundle";
    const unsigned version = read<std::uint16_t>(image, 4, what);
    const unsigned method = read<std::uint16_t>(image, 6, what);
    if (version < 2 || version > 3 || method > 1)
        throw CorruptImage("the compressed bundle has an unknown version or method");
    const std::size_t width = version == 2 ? 4 : 8;
    const auto size_field = [&](std::size_t offset) -> std::uint64_t {
        return version == 2 ? read<std::uint32_t>(image, offset, what)
                            : read<std::uint64_t>(image, offset, what);
    };
    const std::size_t header_bytes = 16 + 2 * width;
    const Bytes packed = slice(image, header_bytes, size_field(8) - header_bytes, what);
    std::size_t size = size_field(8 + width);
    if (size > largest_unpacked_bytes)
        throw CorruptImage("the compressed bundle claims to unpack to more than 4 GiB");

    // Left uninitialised, so that a false size costs no memory.
    const auto unpacked = std::make_unique_for_overwrite<std::uint8_t[]>(size);
    const llvm::ArrayRef input(reinterpret_cast<const std::uint8_t*>(packed.data()), packed.size());
    if (llvm::Error error = method == 0
                                ? llvm::compression::zlib::decompress(input, unpacked.get(), size)
                                : llvm::compression::zstd::decompress(input, unpacked.get(), size))
        throw CorruptImage("the compressed bundle: " + llvm::toString(std::move(error)));
    if (llvm::MD5::hash({unpacked.get(), size}).low() !=
        read<std::uint64_t>(image, header_bytes - 8, what))
        throw CorruptImage("the compressed bundle fails its checksum");
    return {reinterpret_cast<const char*>(unpacked.get()), size};
}

Bytes unbundle(Bytes bundle, const Chip& chip) {
    const char* const what = "the bundle's index";
    struct Entry {
        std::uint64_t offset, size, id_size;
    };
    const std::vector<Processor> processors = processors_for(chip);
    auto best = processors.end();
    Bytes chosen;
    std::string present;
    std::uint64_t position = bundle_magic.size() + 8;
    for (auto left = read<std::uint64_t>(bundle, bundle_magic.size(), what); left > 0; --left) {
        const auto entry = read<Entry>(bundle, position, what);
        const Bytes id = slice(bundle, position + sizeof entry, entry.id_size, what);
        position += sizeof entry + entry.id_size;
        if (id.starts_with("host")) continue;
        // As in "hipv4-amdgcn-amd-amdhsa--gfx942:sramecc+:xnack-".
        if (!id.starts_with("hip") || id.size() > 256)
            throw CorruptImage("the bundle has an entry that is not HIP code");
        const std::size_t dash = id.find("-gfx");
        const Bytes target = dash == Bytes::npos ? id : id.substr(dash + 1);
        present.append(present.empty() ? "" : ", ").append(target);
        if (target.find("xnack+") != Bytes::npos || target.find("sramecc-") != Bytes::npos)
            continue;
        for (auto processor = processors.begin(); processor < best; ++processor) {
            if (processor->name != target.substr(0, target.find(':'))) continue;
            best = processor;
            chosen = slice(bundle, entry.offset, entry.size, "the bundle's code object");
        }
    }
    if (best == processors.end()) wrong_target(chip, present.empty() ? "the host" : present);
    return chosen;
}

std::string checked_elf(Bytes image, const Chip& chip) {
    if (!image.starts_with(ELFMAG)) throw CorruptImage("it is neither a bundle nor an ELF file");
    const auto header = read<Elf64_Ehdr>(image, 0, "the ELF header");
    if (header.e_machine != EM_AMDGPU || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_type != ET_DYN)
        throw CorruptImage("it is not a linked AMDGPU code object");
    const unsigned machine = header.e_flags & 0xff;
    if (std::ranges::count(processors_for(chip), machine, &Processor::machine) == 0) {
        const Chip* const present = std::ranges::find(chips, machine, &Chip::machine);
        wrong_target(chip, present != std::end(chips) ? present->name : "another processor");
    }
    // The linker writes the section table last, so the file ends with it.
    const Bytes table =
        slice(image, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr), "the section table");
    return {image.begin(), table.end()};
}

} // namespace

std::string extract_elf(Bytes image, const Chip& chip) {
    std::string unpacked;
    if (image.starts_with(compressed_magic)) {
        unpacked = decompress(image);
        image = unpacked;
    }
    return checked_elf(image.starts_with(bundle_magic) ? unbundle(image, chip) : image, chip);
}

Bytes readable_from(const void* start) {
    const std::uint64_t address = address_of(start);
    std::uint64_t end = address;
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) {
        char* rest = nullptr; // A line starts "first-last rwxp".
        const std::uint64_t first = std::strtoull(line.c_str(), &rest, 16);
        const std::uint64_t last = std::strtoull(rest + 1, &rest, 16);
        if (first <= end && end < last && rest[1] == 'r') end = last;
    }
    return {static_cast<const char*>(start), end - address};
}

} // namespace ck_emu
