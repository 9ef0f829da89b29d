// Small types and compile-time functions that kernels written for CK Tile use.
#pragma once

#include "ck_tile/core/container/array.hpp"
#include "ck_tile/core/container/number.hpp"

namespace ck_tile {

template <class T, T Value>
using integral_constant = constant<Value>;

/// Stands for an optional tensor or value that is absent.
struct null_type {};

/// `left + right` and `left * right`, for host and device. The template arguments change nothing.
template <class Left = void, class Right = Left>
struct plus {
    CK_TILE_HOST_DEVICE constexpr auto operator()(const auto& left, const auto& right) const {
        return left + right;
    }
};
template <class Left = void, class Right = Left>
struct multiplies {
    CK_TILE_HOST_DEVICE constexpr auto operator()(const auto& left, const auto& right) const {
        return left * right;
    }
};

/// Folds a sequence from its first value to its last, starting from `Initial`.
template <index_t... Values, class Reduce, index_t Initial>
CK_TILE_HOST_DEVICE constexpr index_t reduce_on_sequence(sequence<Values...>, Reduce reduce,
                                                         number<Initial>) {
    index_t result = Initial;
    for (index_t i = 0; i < sequence<Values...>::size(); ++i)
        result = reduce(result, sequence<Values...>::at(i));
    return result;
}

/// The first `Size` elements of a container that has at least so many, each converted to `T`.
CK_TILE_CALLS_FUNCTOR
template <class T, index_t Size, class Container>
CK_TILE_HOST_DEVICE constexpr array<T, Size> to_array(const Container& values) {
    array<T, Size> result{};
    for (index_t i = 0; i < Size; ++i) result[i] = static_cast<T>(values[i]);
    return result;
}

CK_TILE_HOST_DEVICE constexpr bool is_power_of_two_integer(index_t value) {
    return is_power_of_two(value);
}

/// The position of the highest set bit of a positive `value`.
CK_TILE_HOST_DEVICE constexpr index_t integer_log2_floor(index_t value) {
    index_t position = 0;
    while (value > 1) value /= 2, ++position;
    return position;
}

} // namespace ck_tile
