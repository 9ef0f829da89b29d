// Integer helpers that the loader, the runtime and the engine share.
#pragma once

#include <cstdint>

namespace ck_emu {

constexpr std::uint64_t divide_up(std::uint64_t n, std::uint64_t unit) {
    return (n + unit - 1) / unit;
}
constexpr std::uint64_t round_up(std::uint64_t n, std::uint64_t unit) {
    return divide_up(n, unit) * unit;
}

/// Mixes all bits, one to one (the finaliser of SplitMix64).
constexpr std::uint64_t scramble(std::uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
}

inline std::uint64_t address_of(const void* pointer) {
    return reinterpret_cast<std::uint64_t>(pointer);
}

} // namespace ck_emu
