// The element types: fp16, bf16, both families of fp8, small integers and the tf32 tag.
#pragma once

#include "ck_tile/core/config.hpp"
#include "ck_tile/core/numeric/float_format.hpp"

#include <cstdint>
#include <type_traits>

// nvcc has no usable _Float16, and plain C++ that links with CUDA code must use the same type.
// GCC before 12 has none either, so a program with files that it builds defines
// CK_TILE_PORTABLE_HALF.
#if defined(__FLT16_MAX__) && !defined(CK_TILE_PORTABLE_HALF) && !defined(__CUDACC__) &&           \
    !defined(CK_TILE_RUNTIME_CUDA)
#define CK_TILE_HALF_IS_BUILTIN 1
#else
#define CK_TILE_HALF_IS_BUILTIN 0
#endif

namespace ck_tile {

using std::int16_t, std::int32_t, std::int64_t, std::int8_t;
using std::uint16_t, std::uint32_t, std::uint64_t, std::uint8_t;

/// A number stored in a 16 or 8-bit format. It converts to and from `float`, in which its
/// arithmetic is done. In a hot loop use `type_convert`, which reaches conversion instructions.
template <class Format>
struct small_float {
    typename Format::code_type bits;

    small_float() = default;
    CK_TILE_HOST_DEVICE constexpr small_float(float x) : bits(detail::encode<Format>(x)) {}
    template <class Double>
        requires std::is_same_v<Double, double>
    CK_TILE_HOST_DEVICE constexpr small_float(Double x) : small_float(detail::round_to_odd(x)) {}

    CK_TILE_HOST_DEVICE constexpr operator float() const { return detail::decode<Format>(bits); }

    CK_TILE_HOST_DEVICE constexpr small_float& operator+=(float x) { return *this = *this + x; }
    CK_TILE_HOST_DEVICE constexpr small_float& operator-=(float x) { return *this = *this - x; }
    CK_TILE_HOST_DEVICE constexpr small_float& operator*=(float x) { return *this = *this * x; }
    CK_TILE_HOST_DEVICE constexpr small_float& operator/=(float x) { return *this = *this / x; }
};

/// IEEE binary16: `_Float16` wherever the compiler has it.
#if CK_TILE_HALF_IS_BUILTIN
using half_t = _Float16;
#else
using half_t = small_float<detail::fp16_format>;
#endif
using fp16_t = half_t;
using fp32_t = float;

/// The upper half of a float: 8 exponent and 7 mantissa bits.
using bf16_t = small_float<detail::bf16_format>;
using bfloat16_t = bf16_t;

/// gfx942's e4m3: bias 8, largest 240, `0x80` the only NaN, no infinity and no -0.
using fp8_fnuz_t = small_float<detail::e4m3_fnuz>;
/// gfx942's e5m2: bias 16, largest 57344, `0x80` the only NaN, no infinity and no -0.
using bf8_fnuz_t = small_float<detail::e5m2_fnuz>;
/// OCP e4m3 (gfx950, gfx1201, sm_90a): bias 7, largest 448, no infinity.
using fp8_ocp_t = small_float<detail::e4m3_ocp>;
/// OCP e5m2 (gfx950, gfx1201, sm_90a): bias 15, largest 57344, with infinities.
using bf8_ocp_t = small_float<detail::e5m2_ocp>;

/// Two integers from 0 to 15 in a byte. The one with the even index has the low nibble.
struct pk_int4_t {
    uint8_t bits;
};

/// A precision, not a storage type: products keep 10 mantissa bits of operands stored as `float`.
struct tf32_t {
    tf32_t() = delete;
};

/// The type in which elements of precision `T` are stored: `float` for `tf32_t`, otherwise `T`.
template <class T>
using storage_t = std::conditional_t<std::is_same_v<T, tf32_t>, float, T>;

/// The tf32 value nearest to `x`, ties to even. Matrix cores truncate, so round first to avoid
/// bias.
CK_TILE_HOST_DEVICE constexpr float round_to_tf32(float x) {
    const uint32_t rounded = detail::bias_to_nearest_even<13>(bit_cast<uint32_t>(x)) & ~0x1fffU;
    return bit_cast<float>(x != x ? +detail::float_nan : rounded);
}

namespace detail {

template <class T>
struct format_lookup {
    using type = void;
};
template <class Format>
struct format_lookup<small_float<Format>> {
    using type = Format;
};
#if CK_TILE_HALF_IS_BUILTIN
template <>
struct format_lookup<_Float16> {
    using type = fp16_format;
};
#endif

/// The format of a 16 or 8-bit float, or `void`.
template <class T>
using format_of = typename format_lookup<T>::type;

template <class T>
inline constexpr bool is_small_float = !std::is_void_v<format_of<T>>;

template <class T>
CK_TILE_HOST_DEVICE constexpr T from_code(uint32_t code) {
    return bit_cast<T>(static_cast<typename format_of<T>::code_type>(code));
}

template <class T>
CK_TILE_HOST_DEVICE constexpr uint32_t code_of(T x) {
    return bit_cast<typename format_of<T>::code_type>(x);
}

} // namespace detail

/// Whether `T` is one of the four 8-bit floats.
template <class T>
inline constexpr bool is_8bit_float_v = detail::is_small_float<T> && sizeof(T) == 1;

/// Whether `T` is an 8-bit float of the FNUZ family.
template <class T>
inline constexpr bool is_fnuz_v = std::is_same_v<T, fp8_fnuz_t> || std::is_same_v<T, bf8_fnuz_t>;

} // namespace ck_tile
