// Flat memory with a range check.
#pragma once

#include "ck_tile/core/arch/atomic.hpp"
#include "ck_tile/core/container/array.hpp"
#include "ck_tile/core/numeric/types.hpp"

namespace ck_tile {

/// A `Vector` is one element or several: an `ext_vector_t`, `thread_buffer` or `array`. Its address
/// must be aligned to its size, up to 16 bytes. The range check applies to each element.
template <address_space_enum Space, class T>
struct buffer_view {
    using type = T;
    using element = storage_t<std::remove_const_t<T>>;
    static constexpr address_space_enum space = Space;

    T* data;
    long_index_t size; ///< In elements.
    element invalid_value;

    CK_TILE_HOST_DEVICE static constexpr address_space_enum get_address_space() { return Space; }

    /// Unchecked.
    CK_TILE_HOST_DEVICE constexpr const T& operator[](long_index_t i) const { return data[i]; }
    CK_TILE_HOST_DEVICE constexpr T& operator()(long_index_t i) const { return data[i]; }

    /// The elements from `i + offset` on, or `invalid_value`s unless `valid`.
    template <class Vector>
    CK_TILE_DEVICE Vector get(long_index_t i, long_index_t offset, bool valid) const {
        element values[count<Vector>];
        CK_TILE_UNROLL
        for (element& value : values) value = invalid_value;
        for_each_piece<Vector>(i + offset, valid, [&](index_t first, auto bytes) {
            detail::unpack(values + first, detail::load_bits<decltype(bytes)::value, Space>(
                                               data + (i + offset + first)));
        });
        return detail::pack<Vector>(values);
    }

    /// Combines `x` with the elements from `i + offset` on, if `valid`.
    template <memory_operation_enum Operation, class Vector>
    CK_TILE_DEVICE void update(long_index_t i, long_index_t offset, bool valid,
                               const Vector& x) const {
        element values[count<Vector>];
        detail::unpack(values, x);
        for_each_piece<Vector>(i + offset, valid, [&](index_t first, auto piece) {
            constexpr index_t bytes = decltype(piece)::value;
            detail::update_bits<Operation, Space, bytes>(
                data + (i + offset + first), detail::pack<detail::bits<bytes>>(values + first));
        });
    }

    /// Writes `x` to the elements from `i + offset` on, if `valid`.
    template <class Vector>
    CK_TILE_DEVICE void set(long_index_t i, long_index_t offset, bool valid,
                            const Vector& x) const {
        update<memory_operation_enum::set, Vector>(i, offset, valid, x);
    }

    /// The same three without an `offset`.
    template <class Vector>
    CK_TILE_DEVICE Vector get(long_index_t i, bool valid) const {
        return get<Vector>(i, 0, valid);
    }
    template <memory_operation_enum Operation, class Vector>
    CK_TILE_DEVICE void update(long_index_t i, bool valid, const Vector& x) const {
        update<Operation, Vector>(i, 0, valid, x);
    }
    template <class Vector>
    CK_TILE_DEVICE void set(long_index_t i, bool valid, const Vector& x) const {
        set<Vector>(i, 0, valid, x);
    }

private:
    template <class Vector>
    static constexpr index_t count = sizeof(Vector) / sizeof(T);

    /// Calls `access(first, number<bytes>)` on the widest pieces, or near an end on single
    /// elements.
    template <class Vector, class Access>
    CK_TILE_DEVICE void for_each_piece(long_index_t start, bool valid, Access access) const {
        static_assert(sizeof(Vector) % sizeof(T) == 0,
                      "ck_tile: a vector must be whole elements of its buffer");
        constexpr index_t bytes = min(largest_power_of_two_factor(sizeof(Vector)), 16);
        if (!valid) return;
        if (start >= 0 && start + count<Vector> <= size) {
            CK_TILE_UNROLL
            for (index_t first = 0; first < count<Vector>; first += bytes / sizeof(T))
                access(first, number<bytes>{});
        } else if constexpr (sizeof(Vector) != sizeof(T)) {
            CK_TILE_UNROLL
            for (index_t first = 0; first < count<Vector>; ++first)
                if (start + first >= 0 && start + first < size) access(first, number<sizeof(T)>{});
        }
    }
};

/// `size` elements at `data`. Reads outside them give `invalid_value`, and writes are dropped.
template <address_space_enum Space = address_space_enum::generic, class T>
CK_TILE_HOST_DEVICE constexpr auto
make_buffer_view(T* data, long_index_t size, storage_t<std::remove_const_t<T>> invalid_value = {}) {
    static_assert(!std::is_same_v<std::remove_const_t<T>, tf32_t>,
                  "ck_tile: tf32_t is a precision; its elements are stored as float");
    return buffer_view<Space, T>{data, size, invalid_value};
}

} // namespace ck_tile
