// numeric<T>: the range and precision of each element type, on host and device.
#pragma once

#include "ck_tile/core/config.hpp"
#include "ck_tile/core/numeric/types.hpp"

#include <type_traits>

namespace ck_tile {
namespace detail {

/// The limits of a float with infinities whose codes are `Code`, less `Unused` low mantissa bits.
template <class T, class Code, int MantissaBits, int Unused = 0>
struct ieee_limits {
private:
    static constexpr Code one = Code{1} << MantissaBits; // a step of the exponent
    static constexpr Code top = (~Code{0} >> 1) - (one - 1);
    static constexpr Code bias = top >> (MantissaBits + 1);

public:
    static constexpr int mantissa_bits = MantissaBits - Unused;
    static constexpr bool has_infinity = true;

    CK_TILE_HOST_DEVICE static constexpr T zero() { return 0; }
    CK_TILE_HOST_DEVICE static constexpr T min() { return bit_cast<T>(Code{one}); }
    CK_TILE_HOST_DEVICE static constexpr T max() { return bit_cast<T>(top - (Code{1} << Unused)); }
    CK_TILE_HOST_DEVICE static constexpr T lowest() { return -max(); }
    CK_TILE_HOST_DEVICE static constexpr T denorm_min() { return bit_cast<T>(Code{1} << Unused); }
    CK_TILE_HOST_DEVICE static constexpr T epsilon() {
        return bit_cast<T>((bias - mantissa_bits) * one);
    }
    CK_TILE_HOST_DEVICE static constexpr T infinity() { return bit_cast<T>(Code{top}); }
    CK_TILE_HOST_DEVICE static constexpr T quiet_NaN() { return bit_cast<T>(top | one >> 1); }
};

} // namespace detail

/// The limits of `T`, named as in `std::numeric_limits`: `min()` of a float is its smallest normal
/// value, and `epsilon()` the step above 1. `mantissa_bits` leaves out the implicit bit.
template <class T>
struct numeric;

template <>
struct numeric<float> : detail::ieee_limits<float, uint32_t, 23> {};
template <>
struct numeric<double> : detail::ieee_limits<double, uint64_t, 52> {};
template <>
struct numeric<tf32_t> : detail::ieee_limits<float, uint32_t, 23, 13> {};

template <class T>
    requires detail::is_small_float<T>
struct numeric<T> {
private:
    using format = detail::format_of<T>;

public:
    static constexpr int mantissa_bits = format::mantissa_bits;
    static constexpr bool has_infinity = format::has_infinity;

    CK_TILE_HOST_DEVICE static constexpr T zero() { return detail::from_code<T>(0); }
    CK_TILE_HOST_DEVICE static constexpr T min() {
        return detail::from_code<T>(1 << mantissa_bits);
    }
    CK_TILE_HOST_DEVICE static constexpr T max() { return detail::from_code<T>(format::largest); }
    CK_TILE_HOST_DEVICE static constexpr T lowest() {
        return detail::from_code<T>(format::sign | format::largest);
    }
    CK_TILE_HOST_DEVICE static constexpr T denorm_min() { return detail::from_code<T>(1); }
    CK_TILE_HOST_DEVICE static constexpr T epsilon() {
        return detail::from_code<T>((format::bias - mantissa_bits) << mantissa_bits);
    }
    CK_TILE_HOST_DEVICE static constexpr T infinity() {
        static_assert(has_infinity, "ck_tile: this format has no infinity; use max() or lowest()");
        return detail::from_code<T>(format::infinity);
    }
    CK_TILE_HOST_DEVICE static constexpr T quiet_NaN() { return detail::from_code<T>(format::nan); }
};

template <class T>
    requires std::is_integral_v<T>
struct numeric<T> {
    static constexpr bool has_infinity = false;

    CK_TILE_HOST_DEVICE static constexpr T zero() { return 0; }
    CK_TILE_HOST_DEVICE static constexpr T max() {
        return static_cast<T>(~uint64_t{0} >> (64 - 8 * sizeof(T) + std::is_signed_v<T>));
    }
    CK_TILE_HOST_DEVICE static constexpr T lowest() { return static_cast<T>(~max()); }
    CK_TILE_HOST_DEVICE static constexpr T min() { return lowest(); }
};

} // namespace ck_tile
