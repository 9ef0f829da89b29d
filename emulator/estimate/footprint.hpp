// Which cache lines each instruction moves, so that a launch's misses can be told from its reuse.
#pragma once

#include "estimate/operation.hpp"

#include <unordered_map>

namespace ck_emu::estimate {

/// Loads move whole cache lines. Stores and atomics leave the compute unit as smaller requests.
inline constexpr unsigned line_bytes = 128, request_bytes = 64;

/// What one instruction moved past the first-level cache in a whole launch.
struct Traffic {
    std::uint64_t bytes = 0;
    /// A line that several instructions load, or several store, counts for the first in the code.
    std::uint64_t distinct_bytes = 0;
};

class Footprint {
public:
    /// `operation` is an index into the launch's operations.
    void add(std::uint32_t operation, std::uint64_t address, unsigned bytes);
    void add(const Footprint& other);

    /// One entry for each operation.
    std::vector<Traffic> traffic(std::span<const Operation> operations) const;

private:
    /// For each run of 64 lines, a bit for each line that was touched.
    using Lines = std::unordered_map<std::uint64_t, std::uint64_t>;
    struct Moved {
        std::uint64_t bytes = 0;
        Lines lines;
    };
    std::unordered_map<std::uint32_t, Moved> moved_;
};

} // namespace ck_emu::estimate
