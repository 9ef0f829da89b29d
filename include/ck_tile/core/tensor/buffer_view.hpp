// Flat memory with a range check.
#pragma once

#include "ck_tile/core/arch/atomic.hpp"
#include "ck_tile/core/numeric/types.hpp"

namespace ck_tile {

template <address_space_enum Space, class T>
struct buffer_view {
    using type = T;
    static constexpr address_space_enum space = Space;

    T* data;
    long_index_t size; ///< In elements.
    std::remove_const_t<T> invalid_value{};
};

/// `size` elements at `data`. Reads outside them give `invalid_value`, and writes are dropped.
template <address_space_enum Space = address_space_enum::generic, class T>
CK_TILE_HOST_DEVICE constexpr auto
make_buffer_view(T* data, long_index_t size,
                 std::type_identity_t<std::remove_const_t<T>> invalid_value = {}) {
    static_assert(!std::is_same_v<std::remove_const_t<T>, tf32_t>,
                  "ck_tile: tf32_t is a precision; its elements are stored as float");
    return buffer_view<Space, T>{data, size, invalid_value};
}

} // namespace ck_tile
