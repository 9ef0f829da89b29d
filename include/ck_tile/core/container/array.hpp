// A fixed-size array for host and device code, and the index into a tensor.
#pragma once

#include "ck_tile/core/config.hpp"

namespace ck_tile {

/// An aggregate: `array<int, 2>{1, 2}`. No index is checked.
template <class T, index_t Size>
struct array {
    using value_type = T;

    T data[Size > 0 ? Size : 1];

    CK_TILE_HOST_DEVICE static constexpr index_t size() { return Size; }

    CK_TILE_HOST_DEVICE constexpr T& operator[](index_t position) { return data[position]; }
    CK_TILE_HOST_DEVICE constexpr const T& operator[](index_t position) const {
        return data[position];
    }
    CK_TILE_HOST_DEVICE constexpr T& operator()(index_t position) { return data[position]; }
    CK_TILE_HOST_DEVICE constexpr T& at(index_t position) { return data[position]; }
    CK_TILE_HOST_DEVICE constexpr const T& at(index_t position) const { return data[position]; }

    /// The elements as an array of `Vector`s. It is a copy, and `const` so that a write to it
    /// fails.
    template <class Vector, class Vectors = array<Vector, Size * sizeof(T) / sizeof(Vector)>>
    CK_TILE_HOST_DEVICE const Vectors get_as() const {
        return bit_cast<Vectors>(*this);
    }
    template <class Vector>
    CK_TILE_HOST_DEVICE Vector get_as(index_t position) const {
        return get_as<Vector>()[position];
    }
    /// Writes the `position`-th `Vector`.
    template <class Vector>
    CK_TILE_HOST_DEVICE void set_as(index_t position, const Vector& value) {
        const auto elements = bit_cast<array<T, sizeof(Vector) / sizeof(T)>>(value);
        CK_TILE_UNROLL
        for (index_t i = 0; i < elements.size(); ++i)
            data[position * elements.size() + i] = elements[i];
    }

    CK_TILE_HOST_DEVICE constexpr T* begin() { return data; }
    CK_TILE_HOST_DEVICE constexpr T* end() { return data + Size; }
    CK_TILE_HOST_DEVICE constexpr const T* begin() const { return data; }
    CK_TILE_HOST_DEVICE constexpr const T* end() const { return data + Size; }

    CK_TILE_HOST_DEVICE constexpr bool operator==(const array& other) const {
        for (index_t i = 0; i < Size; ++i)
            if (!(data[i] == other.data[i])) return false;
        return true;
    }
};

/// A position in a tensor or tile of `Rank` dimensions.
template <index_t Rank>
using multi_index = array<index_t, Rank>;

template <class... Indices>
CK_TILE_HOST_DEVICE constexpr multi_index<sizeof...(Indices)> make_multi_index(Indices... indices) {
    return {static_cast<index_t>(indices)...};
}

template <index_t Rank>
CK_TILE_HOST_DEVICE constexpr multi_index<Rank> operator+(multi_index<Rank> left,
                                                          const multi_index<Rank>& right) {
    CK_TILE_UNROLL
    for (index_t dim = 0; dim < Rank; ++dim) left[dim] += right[dim];
    return left;
}

template <index_t Rank>
CK_TILE_HOST_DEVICE constexpr multi_index<Rank> operator-(multi_index<Rank> left,
                                                          const multi_index<Rank>& right) {
    CK_TILE_UNROLL
    for (index_t dim = 0; dim < Rank; ++dim) left[dim] -= right[dim];
    return left;
}

} // namespace ck_tile
