// Bit operations that the scalar and the vector unit both have.
#pragma once

#include "engine/types.hpp"

#include <type_traits>

namespace ck_emu::engine {

template <class T>
T reverse_bits(T value) {
    T result = 0;
    for (unsigned i = 0; i < 8 * sizeof(T); ++i) result = result << 1 | (value >> i & 1);
    return result;
}

// Each search gives -1 if it finds nothing.
template <class T>
i32 first_one_from_bottom(T value) {
    return value == 0 ? -1 : std::countr_zero(value);
}
template <class T>
i32 first_one_from_top(T value) {
    return value == 0 ? -1 : std::countl_zero(value);
}
template <class T>
i32 first_unlike_sign(T value) {
    return first_one_from_top(static_cast<std::make_unsigned_t<T>>(value < 0 ? ~value : value));
}

/// Sign-extends if T is signed.
template <class T>
T extract_field(T value, unsigned offset, unsigned width) {
    constexpr unsigned bits = 8 * sizeof(T);
    if (width == 0) return 0;
    const unsigned spare = width < bits ? bits - width : 0;
    return static_cast<T>(static_cast<std::make_unsigned_t<T>>(value >> offset) << spare) >> spare;
}

} // namespace ck_emu::engine
