// Device memory, and the table of every block that a kernel may touch.
#pragma once

#include "engine/engine.hpp"

#include <map>

namespace ck_emu {

/// Fresh memory is filled with this byte: a NaN in f64, f32, f16, bf16 and OCP fp8.
inline constexpr int fresh_byte = 0xff;

class Memory {
public:
    enum class Kind {
        device,
        managed,
        pinned,     ///< From hipHostMalloc.
        registered, ///< The program's own memory, after hipHostRegister.
        internal    ///< Code objects, __managed__ variables, the hostcall buffer.
    };
    struct Block {
        Range range;
        Kind kind = Kind::device;
        unsigned flags = 0;
        bool free_is_queued = false;

        std::uint64_t size() const { return range.end - range.begin; }
    };

    explicit Memory(std::uint64_t capacity) : capacity_(capacity) {}

    /// Fresh memory that costs only the pages written. Throws hipErrorOutOfMemory.
    void* allocate(std::size_t size, Kind kind, unsigned flags = 0);
    /// Makes memory that someone else owns accessible; false if any of it already is.
    bool add(const Block& block);
    /// Forgets the block that starts at `address`, and frees it if allocate() made it.
    void release(std::uint64_t address);
    /// Notes that the block at `address` will be released later, so that no call frees it again.
    void queue_free(std::uint64_t address) { blocks_.at(address).free_is_queued = true; }
    /// Releases all but the internal blocks.
    void reset();
    /// memset that leaves large runs of zeros or fresh bytes unbacked.
    void fill(void* start, int byte, std::size_t size);

    const Block* find(std::uint64_t address) const;
    const Block* find(const void* pointer) const { return find(address_of(pointer)); }
    /// The block that holds all `size` bytes; otherwise throws an Error that names their `role`.
    const Block& holding(const void* start, std::uint64_t size, const std::string& role) const;
    std::uint64_t capacity() const { return capacity_; }
    std::uint64_t available() const { return capacity_ - used_; }

private:
    std::map<std::uint64_t, Block> blocks_; ///< By first address.
    std::uint64_t capacity_;
    std::uint64_t used_ = 0;
};

} // namespace ck_emu
