// Memory that one launch leaves to the next.
#pragma once

#include <mutex>
#include <vector>

namespace ck_emu::engine {

/// Blocks of one size, kept because fresh pages cost more than a small launch. Thread-safe. A
/// launch can still run while the program exits, so these must never be destroyed.
class Spares {
public:
    explicit Spares(std::size_t most) : most_(most) { blocks_.reserve(most); }

    /// Null if there is none.
    void* take() {
        const std::scoped_lock lock(mutex_);
        if (blocks_.empty()) return nullptr;
        void* const block = blocks_.back();
        blocks_.pop_back();
        return block;
    }
    /// False if there are enough already.
    bool keep(void* block) {
        const std::scoped_lock lock(mutex_);
        if (blocks_.size() == most_) return false;
        blocks_.push_back(block);
        return true;
    }

private:
    std::size_t most_;
    std::mutex mutex_;
    std::vector<void*> blocks_;
};

} // namespace ck_emu::engine
