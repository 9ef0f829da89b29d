#include "engine/check/arena.hpp"

#include "engine/spares.hpp"

#include <sys/mman.h>

namespace ck_emu::engine {
namespace {

constexpr std::size_t block_bytes = 256 << 10;

Spares& spare_blocks() {
    static auto& spares = *new Spares((64 << 20) / block_bytes);
    return spares;
}

void* take_block() {
    if (void* const spare = spare_blocks().take()) return spare;
    void* const block = mmap(nullptr, block_bytes, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (block == MAP_FAILED) throw std::bad_alloc();
    return block;
}

} // namespace

Arena::~Arena() {
    for (void* const block : blocks_)
        if (!spare_blocks().keep(block)) munmap(block, block_bytes);
}

void* Arena::allocate_elsewhere(std::size_t bytes, std::size_t alignment) {
    if (bytes > block_bytes / 4) return large_.allocate(bytes, alignment);
    next_ = blocks_.emplace_back(take_block());
    left_ = block_bytes;
    return do_allocate(bytes, alignment);
}

} // namespace ck_emu::engine
