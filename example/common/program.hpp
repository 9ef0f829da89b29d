// How an example program ends: its exit statuses, and the failures that lead to them.
#pragma once

#include "ck_tile/host/status.hpp"
#include "common/flags.hpp"

namespace example {

constexpr int bad_arguments = -1, other_failure = -2;

/// Throws a refusal as a std::invalid_argument, and a failure as a std::runtime_error.
inline void require_success(const ck_tile::status& outcome) {
    if (outcome.code() == ck_tile::status_code::runtime_error)
        throw std::runtime_error(outcome.message());
    if (!outcome.ok()) throw std::invalid_argument(outcome.message());
}

/// Refuses what would exhaust the machine, before anything of that size is made.
inline void require_host_memory(const std::string& cause, double bytes) {
    const double installed = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
    if (bytes < installed) return;
    char amounts[96];
    std::snprintf(amounts, sizeof amounts, " need about %.0f GiB of host memory; there are %.0f",
                  bytes / 0x1p30, installed / 0x1p30);
    throw std::invalid_argument(cause + amounts);
}

/// Parses the flags and returns `body(flags)`. An exception is printed, and a
/// `std::invalid_argument` counts as bad arguments.
template <class Body>
int run(ArgParser flags, int argc, const char* const* argv, Body body) {
    if (!flags.parse(argc, argv)) return flags.help_requested() ? 0 : bad_arguments;
    try {
        return body(flags);
    } catch (const std::exception& error) {
        std::fprintf(stderr, "error: %s\n", error.what());
        const bool is_refusal = dynamic_cast<const std::invalid_argument*>(&error) != nullptr;
        return is_refusal ? bad_arguments : other_failure;
    }
}

} // namespace example
