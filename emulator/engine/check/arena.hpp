// Memory for a launch's records, which is freed all at once.
#pragma once

#include <array>
#include <memory>
#include <memory_resource>
#include <vector>

namespace ck_emu::engine {

/// Later launches reuse up to 64 MiB of it, as fresh pages would cost more than writing the
/// records.
class Arena final : public std::pmr::memory_resource {
public:
    using Block = std::unique_ptr<std::array<std::byte, 32 << 10>>;

    Arena() = default;
    Arena(const Arena&) = delete;
    Arena& operator=(const Arena&) = delete;
    ~Arena() override;

private:
    void* do_allocate(std::size_t bytes, std::size_t alignment) override;
    void do_deallocate(void*, std::size_t, std::size_t) override {}
    bool do_is_equal(const memory_resource& other) const noexcept override {
        return this == &other;
    }

    std::vector<Block> blocks_;
    void* next_ = nullptr;
    std::size_t left_ = 0;
    std::pmr::monotonic_buffer_resource large_; ///< For what no block can hold.
};

} // namespace ck_emu::engine
