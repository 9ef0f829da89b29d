// Why a SIMD's matrix unit is idle.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace ck_emu::estimate {

enum class Cause : std::uint8_t {
    vector,
    transcendental,
    packed,
    scalar,
    branch,
    nop,
    lds_issue,
    lds_latency,
    lds_bandwidth,
    bank_conflict,
    memory_issue,
    memory_latency,
    memory_bandwidth,
    atomic,
    scalar_memory,
    barrier,
    no_wave
};
inline constexpr std::array<std::string_view, 17> cause_names = {
    "vector",       "transcendental", "packed",           "scalar",        "branch",
    "nop",          "lds_issue",      "lds_latency",      "lds_bandwidth", "bank_conflict",
    "memory_issue", "memory_latency", "memory_bandwidth", "atomic",        "scalar_memory",
    "barrier",      "no_wave"};
constexpr std::string_view name(Cause cause) { return cause_names[static_cast<unsigned>(cause)]; }

} // namespace ck_emu::estimate
