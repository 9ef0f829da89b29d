// Integer names, and the rows and masks in which a wave holds one value for each lane.
#pragma once

#include "integers.hpp"

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace ck_emu::engine {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using i8 = std::int8_t;
using i16 = std::int16_t;
using i32 = std::int32_t;
using i64 = std::int64_t;

inline constexpr unsigned max_lanes = 64;

/// One vector register. A wave of 32 uses the first half.
struct alignas(64) Row {
    u32 lane[max_lanes];
    u32& operator[](std::size_t i) { return lane[i]; }
    const u32& operator[](std::size_t i) const { return lane[i]; }
};

constexpr u64 low_bits(unsigned count) { return count >= 64 ? ~u64{0} : (u64{1} << count) - 1; }
constexpr u64 field(u64 value, unsigned first, unsigned count) {
    return (value >> first) & low_bits(count);
}
constexpr bool bit(u64 value, unsigned index) { return ((value >> index) & 1) != 0; }
constexpr i64 sign_extend(u64 value, unsigned bits) {
    return bits == 0 ? 0 : static_cast<i64>(value << (64 - bits)) >> (64 - bits);
}
constexpr u64 join(u32 low, u32 high) { return low | u64{high} << 32; }

template <class T>
T load(const void* from) {
    T value;
    std::memcpy(&value, from, sizeof(T));
    return value;
}
template <class T>
void store(void* to, const T& value) {
    std::memcpy(to, &value, sizeof(T));
}
inline u8* pointer_to(u64 address) { return reinterpret_cast<u8*>(address); }

/// Asks the CPU to fetch bytes that will soon be needed. They need not exist.
inline void prefetch(u64 address, u64 bytes) {
    for (u64 done = 0; done < bytes; done += 64) __builtin_prefetch(pointer_to(address + done));
}

template <class F>
void for_each_lane(u64 mask, F&& visit) {
    for (; mask != 0; mask &= mask - 1) visit(static_cast<unsigned>(std::countr_zero(mask)));
}

/// Sets `to[i] = value(i)` for a wave of `lanes`, in straight vector code. `value(i)` may read lane
/// i of `to`, but no other.
template <class To, class F>
[[gnu::always_inline]] inline void generate(To&& to, unsigned lanes, F&& value) {
    const auto half = [&](unsigned first) __attribute__((always_inline)) {
        // All loads come before the stores, or the compiler would fear aliases and stay scalar.
        std::array<std::remove_reference_t<decltype(to[0])>, 32> values;
#pragma omp simd
        for (unsigned i = 0; i < 32; ++i) values[i] = value(first + i);
        store(static_cast<void*>(&to[first]), values);
    };
    half(0);
    if (lanes != 32) half(32);
}

/// All ones if the mask holds the lane, else zero.
inline u32 lane_bits(u64 mask, unsigned lane) {
    const auto half = static_cast<u32>(lane < 32 ? mask : mask >> 32);
    return 0U - ((half >> (lane % 32)) & 1);
}

/// Copies the given bits of the lanes in `mask`. Inlined with constant `bits`, it would become
/// masked stores, which are slow.
[[gnu::noinline]] inline void merge(Row& to, const Row& from, unsigned lanes, u64 mask,
                                    u32 bits = ~0U) {
    if (mask == low_bits(lanes) && bits == ~0U)
        generate(to, lanes, [&](unsigned i) { return from[i]; });
    else
        generate(to, lanes, [&](unsigned i) {
            return to[i] ^ ((to[i] ^ from[i]) & bits & lane_bits(mask, i));
        });
}

} // namespace ck_emu::engine
