// Integers and integer lists that are carried in types, and loops over them.
#pragma once

#include "ck_tile/core/config.hpp"

#include <utility>

namespace ck_tile {

/// A value carried in a type. It converts to the value.
template <auto Value>
struct constant {
    using value_type = decltype(Value);
    static constexpr value_type value = Value;

    CK_TILE_HOST_DEVICE constexpr operator value_type() const { return Value; }
    CK_TILE_HOST_DEVICE constexpr value_type operator()() const { return Value; }
};

template <index_t Value>
using number = constant<Value>;

template <bool Value>
using bool_constant = constant<Value>;

// Arithmetic on constants gives constants.
#define CK_TILE_CONSTANT_OPERATOR(op)                                                              \
    template <auto Left, auto Right>                                                               \
    CK_TILE_HOST_DEVICE constexpr auto operator op(constant<Left>, constant<Right>) {              \
        return constant<(Left op Right)>{};                                                        \
    }
CK_TILE_CONSTANT_OPERATOR(+)
CK_TILE_CONSTANT_OPERATOR(-)
CK_TILE_CONSTANT_OPERATOR(*)
CK_TILE_CONSTANT_OPERATOR(/)
CK_TILE_CONSTANT_OPERATOR(%)
#undef CK_TILE_CONSTANT_OPERATOR

namespace detail {
/// For the costly initialiser of a static constant, which a device pass would evaluate three times.
template <auto Value>
inline constexpr auto computed_once = Value;

template <class T>
inline constexpr bool is_constant = false;
template <auto Value>
inline constexpr bool is_constant<constant<Value>> = true;

/// A constant stays one, and any other integer becomes an `index_t`. A 64-bit length is cut to what
/// an index can reach, where a cast would wrap it to a short or negative one.
template <class Value>
CK_TILE_HOST_DEVICE constexpr auto as_index(Value value) {
    if constexpr (is_constant<Value>) {
        return number<as_index(Value::value)>{};
    } else if constexpr (sizeof(Value) > sizeof(index_t)) {
        constexpr long_index_t most = 0x7fffffff;
        const auto wide = static_cast<long_index_t>(value);
        return static_cast<index_t>(wide > most ? most : wide < -most ? -most : wide);
    } else {
        return static_cast<index_t>(value);
    }
}
} // namespace detail

/// A list of integers carried in a type.
template <index_t... Values>
struct sequence {
    CK_TILE_HOST_DEVICE static constexpr index_t size() { return sizeof...(Values); }

    CK_TILE_HOST_DEVICE static constexpr index_t at(index_t position) {
        const index_t values[] = {Values..., 0};
        return values[position];
    }
    template <index_t Position>
    CK_TILE_HOST_DEVICE static constexpr auto at(number<Position> = {}) {
        static_assert(Position >= 0 && Position < size(), "ck_tile: no such place in the sequence");
        return number<at(Position)>{};
    }
    template <class Position>
    CK_TILE_HOST_DEVICE constexpr auto operator[](Position position) const {
        return at(position);
    }
};

template <index_t... Left, index_t... Right>
CK_TILE_HOST_DEVICE constexpr bool operator==(sequence<Left...>, sequence<Right...>) {
    return std::is_same_v<sequence<Left...>, sequence<Right...>>;
}

namespace detail {
template <index_t... Values>
CK_TILE_HOST_DEVICE sequence<Values...> to_sequence(std::integer_sequence<index_t, Values...>);
} // namespace detail

/// `sequence<0, 1, ..., Count - 1>`.
template <index_t Count>
using make_index_sequence =
    decltype(detail::to_sequence(std::make_integer_sequence<index_t, Count>{}));

/// Calls a functor with `number<i>` for each `i` of the half-open range. Each call is a separate
/// instantiation, so prefer an unrolled loop where the index need not be a constant expression.
template <index_t Begin, index_t End, index_t Step = 1>
struct static_for {
    static_assert(Step != 0, "ck_tile: the step of static_for must not be zero");

    template <class Function>
    CK_TILE_HOST_DEVICE constexpr void operator()(Function&& function) const {
        constexpr index_t count = (End - Begin + Step + (Step > 0 ? -1 : 1)) / Step;
        call(function, make_index_sequence<(count > 0 ? count : 0)>{});
    }

private:
    CK_TILE_CALLS_FUNCTOR
    template <class Function, index_t... Steps>
    CK_TILE_HOST_DEVICE static constexpr void call(Function& function, sequence<Steps...>) {
        // A fold expression would stop at the compiler's nesting limit of 256.
        [[maybe_unused]] const bool calls[] = {(function(number<Begin + Steps * Step>{}), true)...,
                                               true};
    }
};

/// The quotient rounded up, of a dividend that is not negative and a positive divisor.
template <class Dividend, class Divisor>
CK_TILE_HOST_DEVICE constexpr auto integer_divide_ceil(Dividend dividend, Divisor divisor) {
    return (dividend + divisor - number<1>{}) / divisor;
}

/// `value` rounded up to a multiple of `unit`.
template <class Value, class Unit>
CK_TILE_HOST_DEVICE constexpr auto integer_least_multiple(Value value, Unit unit) {
    return integer_divide_ceil(value, unit) * unit;
}

/// The smaller; `max` is the larger. Both also take mixed types and more than two values.
template <class T>
CK_TILE_HOST_DEVICE constexpr T min(T left, T right) {
    if constexpr (std::is_same_v<T, float>) // One instruction, which passes over a NaN.
        if (!__builtin_is_constant_evaluated()) return __builtin_fminf(left, right);
    return right < left ? right : left;
}

template <class T>
CK_TILE_HOST_DEVICE constexpr T max(T left, T right) {
    if constexpr (std::is_same_v<T, float>)
        if (!__builtin_is_constant_evaluated()) return __builtin_fmaxf(left, right);
    return left < right ? right : left;
}

// Mixed types meet in their common type, and the smaller or larger of two constants is a constant.
// (The leading pack keeps `min<T>(a, b)` from naming these.)
#define CK_TILE_MIXED_EXTREME(name)                                                                \
    template <int&..., class Left, class Right>                                                    \
        requires(!std::is_same_v<Left, Right>)                                                     \
    CK_TILE_HOST_DEVICE constexpr auto name(Left left, Right right) {                              \
        using common = decltype(+left + +right);                                                   \
        if constexpr (detail::is_constant<Left> && detail::is_constant<Right>)                     \
            return constant<ck_tile::name<common>(Left::value, Right::value)>{};                   \
        else                                                                                       \
            return ck_tile::name<common>(left, right);                                             \
    }                                                                                              \
    template <class First, class Second, class Third, class... Rest>                               \
    CK_TILE_HOST_DEVICE constexpr auto name(First first, Second second, Third third,               \
                                            Rest... rest) {                                        \
        return ck_tile::name(ck_tile::name(first, second), third, rest...);                        \
    }
CK_TILE_MIXED_EXTREME(min)
CK_TILE_MIXED_EXTREME(max)
#undef CK_TILE_MIXED_EXTREME

CK_TILE_HOST_DEVICE constexpr index_t largest_power_of_two_factor(index_t value) {
    return value & -value;
}

CK_TILE_HOST_DEVICE constexpr bool is_power_of_two(index_t value) {
    return value > 0 && largest_power_of_two_factor(value) == value;
}

CK_TILE_HOST_DEVICE constexpr index_t greatest_common_divisor(index_t left, index_t right) {
    while (right != 0) {
        const index_t remainder = left % right;
        left = right;
        right = remainder;
    }
    return left;
}

} // namespace ck_tile
