// Memory for a launch's records, which is freed all at once.
#pragma once

#include "engine/types.hpp"

#include <memory>
#include <memory_resource>
#include <utility>
#include <vector>

namespace ck_emu::engine {

/// A page fault costs more than writing the page's records. So pages are mapped many at a time, and
/// later launches reuse up to 64 MiB of them.
class Arena final : public std::pmr::memory_resource {
public:
    Arena() = default;
    Arena(const Arena&) = delete;
    Arena& operator=(const Arena&) = delete;
    ~Arena() override;

private:
    void* do_allocate(std::size_t bytes, std::size_t alignment) override {
        if (std::align(alignment, bytes, next_, left_) == nullptr)
            return allocate_elsewhere(bytes, alignment);
        // A store that misses the cache holds up all that follow it.
        prefetch(address_of(next_) + 1024, bytes);
        left_ -= bytes;
        return std::exchange(next_, static_cast<std::byte*>(next_) + bytes);
    }
    [[gnu::noinline]] void* allocate_elsewhere(std::size_t bytes, std::size_t alignment);
    void do_deallocate(void*, std::size_t, std::size_t) override {}
    bool do_is_equal(const memory_resource& other) const noexcept override {
        return this == &other;
    }

    std::vector<void*> blocks_;
    void* next_ = nullptr;
    std::size_t left_ = 0;
    std::pmr::monotonic_buffer_resource large_; ///< For what no block can hold.
};

} // namespace ck_emu::engine
