#include "runtime/memory.hpp"

#include "runtime/error.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <sys/mman.h>
#include <unistd.h>

namespace ck_emu {
namespace {

constexpr std::size_t page = 4096;
constexpr std::size_t alignment = 256; // All that HIP promises.
/// Blocks of this size or more are copy-on-write views of one file of fresh bytes, mapped again and
/// again. It is large enough that the biggest device stays within Linux's 65530 mappings.
constexpr std::size_t tile = std::size_t{8} << 20;
/// Belongs to no block, so that a short overrun cannot land in a neighbour.
constexpr std::size_t gap = page;

constexpr bool is_owned(Memory::Kind kind) { return kind < Memory::Kind::registered; }

char* map(void* at, std::size_t size, int flags, int file = -1) {
    void* const start = mmap(at, size, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE, file, 0);
    require(start != MAP_FAILED, hipErrorOutOfMemory);
    return static_cast<char*>(start);
}

void map_fresh(char* start, std::size_t size) {
    static const int file = [] {
        const int file = memfd_create("ck-emu-fresh", MFD_CLOEXEC);
        require(file >= 0 && ftruncate(file, tile) == 0, hipErrorOutOfMemory);
        munmap(std::memset(map(nullptr, tile, MAP_SHARED, file), fresh_byte, tile), tile);
        return file;
    }();
    for (std::size_t done = 0; done < size; done += tile)
        map(start + done, std::min(tile, size - done), MAP_PRIVATE | MAP_FIXED, file);
}

} // namespace

void* Memory::allocate(std::size_t size, Kind kind, unsigned flags) {
    require(size <= (kind == Kind::device ? available() : capacity_), hipErrorOutOfMemory);
    char* start = nullptr;
    if (size < tile) {
        start = static_cast<char*>(std::aligned_alloc(alignment, round_up(size, alignment) + gap));
        require(start != nullptr, hipErrorOutOfMemory);
        std::memset(start, fresh_byte, size);
    } else {
        start = map(nullptr, size + gap, MAP_PRIVATE | MAP_ANONYMOUS);
        map_fresh(start, size);
    }
    blocks_[address_of(start)] = {{address_of(start), address_of(start) + size}, kind, flags};
    if (kind == Kind::device) used_ += size;
    return start;
}

bool Memory::add(const Block& block) {
    const auto next = blocks_.lower_bound(block.range.begin);
    if (find(block.range.begin) != nullptr ||
        (next != blocks_.end() && next->first < block.range.end))
        return false;
    blocks_[block.range.begin] = block;
    return true;
}

void Memory::release(std::uint64_t address) {
    const auto entry = blocks_.extract(address);
    if (!entry || !is_owned(entry.mapped().kind)) return;
    const std::uint64_t size = entry.mapped().size();
    if (entry.mapped().kind == Kind::device) used_ -= size;
    if (size < tile)
        std::free(reinterpret_cast<void*>(address));
    else
        munmap(reinterpret_cast<void*>(address), size + gap);
}

void Memory::reset() {
    for (auto next = blocks_.begin(); next != blocks_.end();) {
        const Block& block = (next++)->second;
        if (block.kind != Kind::internal) release(block.range.begin);
    }
}

void Memory::fill(void* start, int byte, std::size_t size) {
    const Block* block = find(start);
    if (size < tile || (byte != 0 && byte != fresh_byte) || block == nullptr ||
        !is_owned(block->kind)) {
        std::memset(start, byte, size);
        return;
    }
    const std::size_t head = round_up(address_of(start), page) - address_of(start);
    const std::size_t whole = (size - head) / page * page;
    char* const pages = static_cast<char*>(start) + head;
    std::memset(start, byte, head);
    std::memset(pages + whole, byte, size - head - whole);
    if (byte == 0)
        map(pages, whole, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED);
    else
        map_fresh(pages, whole);
}

const Memory::Block* Memory::find(std::uint64_t address) const {
    auto found = blocks_.upper_bound(address);
    if (found == blocks_.begin()) return nullptr;
    --found;
    return address < found->second.range.end ? &found->second : nullptr;
}

const Memory::Block& Memory::holding(const void* start, std::uint64_t size,
                                     const std::string& role) const {
    const Block* block = find(start);
    if (block == nullptr) throw Error{hipErrorInvalidValue, role + " is not in a live allocation"};
    if (size > block->range.end - address_of(start))
        throw Error{hipErrorInvalidValue, role + " runs past the end of its allocation of " +
                                              std::to_string(block->size()) + " bytes"};
    return *block;
}

} // namespace ck_emu
