// A tuple for host and device code, whose elements may mix constants and run-time values.
#pragma once

#include "ck_tile/core/container/array.hpp"
#include "ck_tile/core/container/number.hpp"

namespace ck_tile {
namespace detail {

template <index_t Position, class T>
struct tuple_slot {
    T value;
};
/// A constant takes no room, so a descriptor has no padding for the compiler to copy.
template <index_t Position, auto Value>
struct tuple_slot<Position, constant<Value>> : constant<Value> {};

template <index_t Position, class T>
CK_TILE_HOST_DEVICE constexpr T& slot_value(tuple_slot<Position, T>& slot) {
    if constexpr (is_constant<T>)
        return slot;
    else
        return slot.value;
}
template <index_t Position, class T>
CK_TILE_HOST_DEVICE constexpr const T& slot_value(const tuple_slot<Position, T>& slot) {
    if constexpr (is_constant<T>)
        return slot;
    else
        return slot.value;
}

template <class Positions, class... Types>
struct tuple_slots;
template <index_t... Positions, class... Types>
struct tuple_slots<sequence<Positions...>, Types...> : tuple_slot<Positions, Types>... {};

template <class To, class Values, index_t... Positions>
CK_TILE_HOST_DEVICE constexpr array<To, sizeof...(Positions)> to_array(const Values& values,
                                                                       sequence<Positions...>) {
    if constexpr (std::is_same_v<To, index_t>)
        return {as_index(values[number<Positions>{}])...};
    else
        return {static_cast<To>(values[number<Positions>{}])...};
}

/// The elements of a tuple, sequence or array as run-time values.
template <class To, class Values>
CK_TILE_HOST_DEVICE constexpr auto to_array(const Values& values) {
    return to_array<To>(values, make_index_sequence<Values::size()>{});
}

} // namespace detail

/// Read an element as `t[number<i>{}]` or `t.at(number<i>{})`, or by a structured binding.
template <class... Types>
struct tuple {
    detail::tuple_slots<make_index_sequence<sizeof...(Types)>, Types...> slots;

    constexpr tuple() = default;
    CK_TILE_HOST_DEVICE constexpr tuple(const Types&... values)
        requires(sizeof...(Types) > 0)
        : slots{{values}...} {}

    CK_TILE_HOST_DEVICE static constexpr index_t size() { return sizeof...(Types); }

    template <index_t Position>
    CK_TILE_HOST_DEVICE constexpr auto& get() {
        return detail::slot_value<Position>(slots);
    }
    template <index_t Position>
    CK_TILE_HOST_DEVICE constexpr const auto& get() const {
        return detail::slot_value<Position>(slots);
    }
    template <index_t Position>
    CK_TILE_HOST_DEVICE constexpr auto& at(number<Position> = {}) {
        return get<Position>();
    }
    template <index_t Position>
    CK_TILE_HOST_DEVICE constexpr const auto& at(number<Position> = {}) const {
        return get<Position>();
    }
    template <index_t Position>
    CK_TILE_HOST_DEVICE constexpr auto& operator[](number<Position>) {
        return get<Position>();
    }
    template <index_t Position>
    CK_TILE_HOST_DEVICE constexpr const auto& operator[](number<Position>) const {
        return get<Position>();
    }
    template <index_t Position>
    CK_TILE_HOST_DEVICE constexpr auto& operator()(number<Position>) {
        return get<Position>();
    }

    /// A tuple of integers serves as an index.
    template <index_t Rank>
        requires(Rank == sizeof...(Types) && (std::is_convertible_v<Types, index_t> && ...))
    CK_TILE_HOST_DEVICE constexpr operator multi_index<Rank>() const {
        return detail::to_array<index_t>(*this);
    }
};

template <class... Types>
CK_TILE_HOST_DEVICE constexpr tuple<Types...> make_tuple(Types... values) {
    return tuple<Types...>(values...);
}

namespace detail {

CK_TILE_CALLS_FUNCTOR
template <class Function, index_t... Positions>
CK_TILE_HOST_DEVICE constexpr auto generate(Function& function, sequence<Positions...>) {
    return ck_tile::make_tuple(function(number<Positions>{})...);
}

} // namespace detail

/// The tuple of `function(number<0>)` to `function(number<Count - 1>)`.
template <class Function, index_t Count>
CK_TILE_HOST_DEVICE constexpr auto generate_tuple(Function&& function, number<Count>) {
    return detail::generate(function, make_index_sequence<Count>{});
}

} // namespace ck_tile

// Structured bindings.
// NOLINTBEGIN(bugprone-std-namespace-modification): the standard asks for these
template <class... Types>
struct std::tuple_size<ck_tile::tuple<Types...>>
    : std::integral_constant<std::size_t, sizeof...(Types)> {};

template <std::size_t Position, class... Types>
struct std::tuple_element<Position, ck_tile::tuple<Types...>> {
    using type = std::remove_reference_t<
        decltype(std::declval<ck_tile::tuple<Types...>&>().template get<Position>())>;
};
// NOLINTEND(bugprone-std-namespace-modification)
