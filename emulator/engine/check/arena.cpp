#include "engine/check/arena.hpp"

#include <sys/mman.h>

#include <mutex>

namespace ck_emu::engine {
namespace {

constexpr std::size_t block_bytes = 256 << 10;

struct SpareBlocks {
    std::mutex mutex;
    std::vector<Arena::Block> blocks;
};
/// Never destroyed, since a launch can still run while the program exits.
SpareBlocks& spare_blocks() {
    static auto& spare = *new SpareBlocks;
    return spare;
}

Arena::Block take_block() {
    SpareBlocks& spare = spare_blocks();
    if (const std::scoped_lock lock(spare.mutex); !spare.blocks.empty()) {
        Arena::Block block = std::move(spare.blocks.back());
        spare.blocks.pop_back();
        return block;
    }
    void* const block = mmap(nullptr, block_bytes, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (block == MAP_FAILED) throw std::bad_alloc();
    return Arena::Block(block);
}

} // namespace

void Arena::Unmap::operator()(void* block) const { munmap(block, block_bytes); }

Arena::~Arena() {
    SpareBlocks& spare = spare_blocks();
    const std::scoped_lock lock(spare.mutex);
    for (Block& block : blocks_)
        if (spare.blocks.size() < (64 << 20) / block_bytes)
            spare.blocks.push_back(std::move(block));
}

void* Arena::allocate_elsewhere(std::size_t bytes, std::size_t alignment) {
    if (bytes > block_bytes / 4) return large_.allocate(bytes, alignment);
    next_ = blocks_.emplace_back(take_block()).get();
    left_ = block_bytes;
    return do_allocate(bytes, alignment);
}

} // namespace ck_emu::engine
