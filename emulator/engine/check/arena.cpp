#include "engine/check/arena.hpp"

#include <mutex>

namespace ck_emu::engine {
namespace {

constexpr std::size_t block_bytes = sizeof(Arena::Block::element_type);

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
    const std::scoped_lock lock(spare.mutex);
    if (spare.blocks.empty()) return std::make_unique_for_overwrite<Arena::Block::element_type>();
    Arena::Block block = std::move(spare.blocks.back());
    spare.blocks.pop_back();
    return block;
}

} // namespace

Arena::~Arena() {
    SpareBlocks& spare = spare_blocks();
    const std::scoped_lock lock(spare.mutex);
    for (Block& block : blocks_)
        if (spare.blocks.size() < (64 << 20) / block_bytes)
            spare.blocks.push_back(std::move(block));
}

void* Arena::do_allocate(std::size_t bytes, std::size_t alignment) {
    if (bytes > block_bytes / 4) return large_.allocate(bytes, alignment);
    while (std::align(alignment, bytes, next_, left_) == nullptr) {
        next_ = blocks_.emplace_back(take_block()).get();
        left_ = block_bytes;
    }
    void* const place = next_;
    next_ = static_cast<std::byte*>(next_) + bytes;
    left_ -= bytes;
    return place;
}

} // namespace ck_emu::engine
