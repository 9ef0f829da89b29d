#include "loader/code_object.hpp"

#include "loader/bundle.hpp"
#include "loader/source_lines.hpp"

#include <algorithm>
#include <elf.h>

namespace ck_emu {
namespace {

constexpr std::uint64_t page = 4096;
constexpr std::uint64_t largest_image_bytes = std::uint64_t{4} << 30;
constexpr unsigned metadata_note = 32; // NT_AMDGPU_METADATA
enum Relocation { none = 0, abs32_lo = 1, abs32_hi = 2, abs64 = 3, relative64 = 13 };

template <typename T>
std::vector<T> table(Bytes bytes) {
    std::vector<T> rows(bytes.size() / sizeof(T));
    std::copy_n(bytes.begin(), rows.size() * sizeof(T), reinterpret_cast<char*>(rows.data()));
    return rows;
}

} // namespace

CodeObject::CodeObject(Bytes image, const Chip& chip) : elf_(extract_elf(image, chip)) {
    load_segments();
    const auto header = read<Elf64_Ehdr>(elf_, 0, "the ELF header");
    const auto sections = table<Elf64_Shdr>(Bytes(elf_).substr(header.e_shoff));
    const auto contents = [&](std::size_t index) {
        if (index >= sections.size()) throw CorruptImage("a section links to one that is missing");
        return slice(elf_, sections[index].sh_offset, sections[index].sh_size, "a section");
    };
    bool has_notes = false;
    for (std::size_t i = 0; i < sections.size(); ++i) {
        const Elf64_Shdr& section = sections[i];
        if ((section.sh_flags & SHF_ALLOC) == 0) continue;
        if (section.sh_type == SHT_DYNSYM) read_symbols(contents(i), contents(section.sh_link));
        if (section.sh_type == SHT_RELA) relocate(contents(i), contents(section.sh_link));
        if (section.sh_type == SHT_NOTE) read_notes(contents(i));
        has_notes |= section.sh_type == SHT_NOTE;
    }
    if (!has_notes) throw CorruptImage("it has no metadata note");
    for (Kernel& kernel : kernels_) resolve(kernel, chip.arch);
}

void CodeObject::load_segments() {
    const auto header = read<Elf64_Ehdr>(elf_, 0, "the ELF header");
    auto segments = table<Elf64_Phdr>(
        slice(elf_, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr), "the segment table"));
    std::erase_if(segments, [](const Elf64_Phdr& segment) { return segment.p_type != PT_LOAD; });
    for (const Elf64_Phdr& segment : segments) {
        if (segment.p_filesz > segment.p_memsz || segment.p_vaddr > largest_image_bytes ||
            segment.p_memsz > largest_image_bytes - segment.p_vaddr)
            throw CorruptImage("a segment has an impossible size, or ends beyond 4 GiB");
        size_ = std::max(size_, round_up(segment.p_vaddr + segment.p_memsz, page));
    }
    if (size_ == 0) throw CorruptImage("it has no segment to load");
    // calloc leaves the pages of a large zero-filled variable untouched.
    storage_.reset(std::calloc(size_ + page, 1));
    if (!storage_) throw std::bad_alloc();
    base_ = round_up(address_of(storage_.get()), page);

    for (const Elf64_Phdr& segment : segments) {
        const std::uint64_t address = base_ + segment.p_vaddr;
        const Bytes contents = slice(elf_, segment.p_offset, segment.p_filesz, "a segment");
        std::ranges::copy(contents, reinterpret_cast<char*>(address));
        if ((segment.p_flags & PF_X) == 0) continue;
        code_ = {code_.begin == 0 ? address : std::min(code_.begin, address),
                 std::max(code_.end, address + segment.p_filesz)};
    }
}

void CodeObject::read_symbols(Bytes symbols, Bytes names) {
    for (const Elf64_Sym& symbol : table<Elf64_Sym>(symbols)) {
        if (ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT || symbol.st_shndx == SHN_UNDEF) continue;
        const std::size_t end = names.find('\0', symbol.st_name);
        const Bytes name = slice(names, symbol.st_name, end - symbol.st_name, "a symbol's name");
        slice(loaded(), symbol.st_value, symbol.st_size, "a symbol");
        objects_[std::string(name)] = {base_ + symbol.st_value,
                                       base_ + symbol.st_value + symbol.st_size};
    }
}

void CodeObject::relocate(Bytes relocations, Bytes symbols) {
    for (const Elf64_Rela& relocation : table<Elf64_Rela>(relocations)) {
        const unsigned type = ELF64_R_TYPE(relocation.r_info);
        if (type == none) continue;
        if (type != abs32_lo && type != abs32_hi && type != abs64 && type != relative64)
            throw CorruptImage("it has a relocation of unknown type " + std::to_string(type));
        std::uint64_t value = base_ + relocation.r_addend;
        if (type != relative64) {
            const auto symbol = read<Elf64_Sym>(
                symbols, ELF64_R_SYM(relocation.r_info) * sizeof(Elf64_Sym), "a relocation");
            if (symbol.st_shndx == SHN_UNDEF)
                throw CorruptImage("it refers to a symbol that it does not define");
            value += symbol.st_value;
        }
        if (type == abs32_hi) value >>= 32;
        const std::size_t size = type == abs32_lo || type == abs32_hi ? 4 : 8;
        slice(loaded(), relocation.r_offset, size, "a relocation");
        std::memcpy(reinterpret_cast<void*>(base_ + relocation.r_offset), &value, size);
    }
}

void CodeObject::read_notes(Bytes notes) {
    for (std::uint64_t position = 0; position < notes.size();) {
        const auto note = read<Elf64_Nhdr>(notes, position, "a note");
        position += sizeof note + round_up(note.n_namesz, 4);
        if (note.n_type == metadata_note)
            for (Kernel& kernel : parse_metadata(slice(notes, position, note.n_descsz, "a note")))
                kernels_.push_back(std::move(kernel));
        position += round_up(note.n_descsz, 4);
    }
}

void CodeObject::resolve(Kernel& kernel, Arch arch) const {
    const std::optional<Range> symbol = find_object(kernel.descriptor_symbol);
    if (!symbol) throw CorruptImage("kernel " + kernel.name + " has no descriptor");
    kernel.descriptor = symbol->begin;
    const auto descriptor = read<Descriptor>(loaded(), symbol->begin - base_, "a descriptor");
    const std::uint64_t entry = kernel.descriptor + descriptor.entry_offset;
    if (entry < code_.begin || entry >= code_.end || entry % 4 != 0)
        throw CorruptImage("kernel " + kernel.name + " starts outside the code");
    // The hardware goes by the descriptor; hand-written kernels often leave the metadata stale.
    kernel.lds_bytes = descriptor.lds_bytes;
    kernel.scratch_bytes = descriptor.scratch_bytes;
    if (kernel.lds_bytes > lds_capacity(arch) || kernel.scratch_bytes > (1U << 20))
        throw CorruptImage("kernel " + kernel.name + " asks for more LDS or scratch than there is");
}

std::optional<Range> CodeObject::find_object(const std::string& name) const {
    const auto found = objects_.find(name);
    if (found == objects_.end()) return std::nullopt;
    return found->second;
}

std::vector<std::string> CodeObject::source_lines(std::span<const std::uint64_t> pcs) const {
    return find_source_lines(elf_, base_, pcs);
}

} // namespace ck_emu
