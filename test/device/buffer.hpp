// A vector on the device.
#pragma once

#include "ck_tile/host/device_memory.hpp"

#include <cstdint>
#include <vector>

namespace tile_test {

template <class T>
class Buffer {
public:
    explicit Buffer(const std::vector<T>& values) : memory_(values) {}
    /// Every byte is 0xff, which shows what a kernel left out.
    explicit Buffer(std::size_t count) : memory_(count * sizeof(T)) { memory_.SetBytes(0xff); }

    operator T*() const { return memory_.GetDeviceBuffer<T>(); }

    std::vector<T> read() const {
        std::vector<T> values(memory_.GetBufferSize() / sizeof(T));
        memory_.FromDevice(values.data());
        return values;
    }

private:
    ck_tile::DeviceMem memory_;
};

template <class T, class Function>
std::vector<T> tabulate(int count, Function function) {
    std::vector<T> values;
    values.reserve(count);
    for (int i = 0; i < count; ++i) values.push_back(static_cast<T>(function(i)));
    return values;
}

/// Well-mixed bits, of which the low byte is never zero.
inline std::uint32_t scrambled(std::uint32_t x) {
    x = (x + 1) * 0x9e3779b1U;
    x = (x ^ x >> 15) * 0x85ebca6bU;
    x ^= x >> 13;
    return (x & 0xff) == 0 ? x + 1 : x;
}

/// A whole number from -2 to 2, which every element type holds.
inline int small_integer(int position) { return static_cast<int>(scrambled(position) % 5) - 2; }

inline int device_warp_size() { return ck_tile::runtime::current_device().warp_size; }

} // namespace tile_test
