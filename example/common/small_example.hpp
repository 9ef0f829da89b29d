// What the small examples share: a limit on sizes, and the report.
#pragma once

#include "ck_tile/host.hpp"
#include "common/program.hpp"

#include <cstdio>
#include <stdexcept>

namespace example {

/// Refuses, before anything is allocated, a tensor that is too large to check on the host.
inline void require_small(const char* what, double elements) {
    if (elements > 1 << 30)
        throw std::invalid_argument(std::string(what) + " must be at most 2^30 elements");
}

/// Prints the verdict, and on a GPU the speed. Returns the exit status.
inline int report(bool is_right, float milliseconds, double bytes) {
    if (milliseconds > 0)
        std::printf("%.4f ms, %.0f GB/s, ", milliseconds, bytes / milliseconds / 1e6);
    std::printf("valid:%c\n", is_right ? 'y' : 'n');
    return is_right ? 0 : other_failure;
}

} // namespace example
