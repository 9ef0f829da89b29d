// What the small examples share: flags, exit statuses and the report.
#pragma once

#include "ck_tile/host.hpp"

#include <cstdio>
#include <stdexcept>

namespace example {

/// A flag's value, which must be a multiple of `unit` from `least` to `most`.
inline int get_size(const ck_tile::ArgParser& flags, const std::string& name, int least, int most,
                    int unit = 1) {
    const int value = flags.get_int(name);
    if (value < least || value > most || value % unit != 0)
        throw std::invalid_argument(
            "-" + name + " must be " +
            (unit > 1 ? "a multiple of " + std::to_string(unit) + " " : "") + "from " +
            std::to_string(least) + " to " + std::to_string(most));
    return value;
}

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
    return is_right ? 0 : -2;
}

/// Parses the flags and returns `body(flags)`; -1 for bad arguments, and -2 for any other failure.
inline int run(ck_tile::ArgParser& flags, int argc, char** argv,
               int (*body)(const ck_tile::ArgParser&)) {
    if (!flags.parse(argc, argv)) return flags.help_requested() ? 0 : -1;
    try {
        return body(flags);
    } catch (const std::exception& error) {
        std::fprintf(stderr, "error: %s\n", error.what());
        return dynamic_cast<const std::invalid_argument*>(&error) != nullptr ? -1 : -2;
    }
}

} // namespace example
