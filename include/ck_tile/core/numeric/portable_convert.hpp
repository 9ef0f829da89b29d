// What type_convert means, in plain arithmetic. Conversion instructions must give the same bits.
#pragma once

#include "ck_tile/core/config.hpp"
#include "ck_tile/core/numeric/limits.hpp"
#include "ck_tile/core/numeric/types.hpp"

#include <type_traits>

namespace ck_tile::detail {

/// `x` as the float from which a 16 or 8-bit float is rounded.
template <class From>
CK_TILE_HOST_DEVICE constexpr float float_before_rounding(From x) {
    if constexpr (std::is_same_v<From, double>)
        return round_to_odd(x);
    else if constexpr (is_small_float<From>)
        return decode<format_of<From>>(code_of(x));
    else
        return static_cast<float>(x);
}

template <class To, class From>
inline constexpr bool is_float_to_short_integer =
    std::is_floating_point_v<From> && std::is_integral_v<To> && !std::is_same_v<To, bool> &&
    sizeof(To) < 4;

template <class To, class From>
CK_TILE_HOST_DEVICE constexpr To portable_convert(From x) {
    if constexpr (std::is_same_v<To, From>) {
        return x;
    } else if constexpr (is_small_float<From>) {
        return portable_convert<To>(decode<format_of<From>>(code_of(x)));
    } else if constexpr (is_small_float<To>) {
        return from_code<To>(encode<format_of<To>>(float_before_rounding(x)));
    } else if constexpr (is_float_to_short_integer<To, From>) {
        // Out of range a cast is undefined, and hosts and devices do differ.
        if (x >= numeric<To>::max()) return numeric<To>::max();
        if (x <= numeric<To>::lowest()) return numeric<To>::lowest();
        return x != x ? To{0} : static_cast<To>(x);
    } else {
        return static_cast<To>(x);
    }
}

} // namespace ck_tile::detail
