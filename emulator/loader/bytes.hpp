// Bounds-checked reading of files that may be corrupt.
#pragma once

#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>

namespace ck_emu {

/// The image is not a code object that can be loaded.
struct CorruptImage : std::runtime_error {
    using std::runtime_error::runtime_error;
};
/// The image is sound, and holds no code for the emulated target.
struct WrongTarget : std::runtime_error {
    using std::runtime_error::runtime_error;
};

using Bytes = std::string_view;

/// `what` names the part in the error.
inline Bytes slice(Bytes bytes, std::uint64_t offset, std::uint64_t size, const char* what) {
    if (offset > bytes.size() || size > bytes.size() - offset)
        throw CorruptImage(std::string(what) + " is cut short or out of range");
    return bytes.substr(offset, size);
}

template <typename T>
T read(Bytes bytes, std::uint64_t offset, const char* what) {
    T value;
    std::memcpy(&value, slice(bytes, offset, sizeof(T), what).begin(), sizeof(T));
    return value;
}

} // namespace ck_emu
