// Which accesses to global memory are known to have happened, for each wave of a launch.
#pragma once

#include "engine/types.hpp"

#include <array>
#include <memory>
#include <vector>

namespace ck_emu::engine {

/// How far one wave has come. A wave numbers its memory operations in the order of their issue.
struct Progress {
    u64 reads = 0;   ///< Loads, and atomics that return a value, are complete below this number.
    u64 writes = 0;  ///< Other writes are complete below this number.
    u64 visible = 0; ///< Plain stores have reached the whole device below this number.
    /// One more than the numbers of its latest writes whose values have been read, highest first.
    /// Such a write has happened even if its wave never waited for it.
    std::array<u64, 4> seen{};

    void join(const Progress& other);
};

/// An immutable tree over workgroup numbers. Clocks share what they have in common, so a counter
/// that every workgroup passes costs each of them a logarithm of the grid, and not the grid.
class VectorClock {
public:
    /// Takes in the progress of one workgroup's waves.
    void add(u64 workgroup, std::vector<Progress> waves) { root_ = add(root_, workgroup, waves); }
    void join(const VectorClock& other) { root_ = join(root_, other.root_); }
    /// Null if the clock knows nothing of the workgroup.
    const Progress* find(u64 workgroup, unsigned wave) const;
    /// Grows with every gain in knowledge, so it sorts clocks consistently with happens-before.
    u64 weight() const;
    /// Whether they are one object. A join that adds nothing leaves a clock the same object.
    bool operator==(const VectorClock&) const = default;

private:
    struct Node;
    using Link = std::shared_ptr<const Node>;
    static Link add(const Link& link, u64 workgroup, std::vector<Progress>& waves);
    static Link join(const Link& left, const Link& right);

    Link root_;
};

/// A clock that may be the join of two others, which is then worked out only on demand. A null
/// pointer to one stands for a clock that knows nothing.
class LazyClock {
public:
    LazyClock() = default;
    explicit LazyClock(VectorClock value) : value_(std::move(value)) {}
    LazyClock(const LazyClock& left, const LazyClock& right) : left_(&left), right_(&right) {}

    friend const VectorClock& value_of(const LazyClock* clock);

private:
    mutable const LazyClock* left_ = nullptr; ///< Null once the value is known.
    const LazyClock* right_ = nullptr;
    mutable VectorClock value_;
};

} // namespace ck_emu::engine
