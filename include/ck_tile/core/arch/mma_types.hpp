// What all matrix atoms share. An atom is one step of c += a * transpose(b) for one warp: its shape
// `m`, `n`, `k`; the digit maps `a()` [m, k], `b()` [n, k] and `c()` [m, n]; and `run` on the
// slots.
#pragma once

#include "ck_tile/core/arch/convert.hpp"
#include "ck_tile/core/arch/memory.hpp"
#include "ck_tile/core/layout/digits.hpp"

namespace ck_tile {

/// The type in which products of `T` are summed.
template <class T>
using accumulator_t = std::conditional_t<std::is_integral_v<T>, int32_t, float>;

/// How a product is computed.
enum class mma_form {
    automatic,   ///< Matrix instructions where the target has any for the types, else `fma_lds`.
    fma_lds,     ///< FMA or dot products; each lane reads all that it needs from LDS.
    fma_shuffle, ///< FMA or dot products; lanes read less and share it by shuffles.
    split_tf32,  ///< fp32 as three tf32 products, to about 2^-21.
    /// The same, giving the bits that `split_tf32` gives when A and B change places.
    split_tf32_swapped,
};

/// Whether the target's matrix unit reads subnormal values of `T` that matter in practice as zero.
template <target Target, class T>
inline constexpr bool flushes_subnormals_v =
    traits_of(Target).matrix_flushes_subnormals && std::is_same_v<T, half_t>;

namespace detail {

template <class A, class B, class T>
inline constexpr bool both = std::is_same_v<A, T> && std::is_same_v<B, T>;

template <class T>
inline constexpr bool is_e5m2 = std::is_same_v<T, bf8_fnuz_t> || std::is_same_v<T, bf8_ocp_t>;

template <target Target, class T>
inline constexpr bool is_native_8bit_float =
    is_8bit_float_v<T> &&
    traits_of(Target).fp8 == (is_fnuz_v<T> ? fp8_format::fnuz : fp8_format::ocp);

template <target Target, class A, class B>
inline constexpr bool native_8bit_floats =
    is_native_8bit_float<Target, A> && is_native_8bit_float<Target, B>;

#if defined(__HIP__)
template <class T, index_t Size>
using vector_of = T __attribute__((ext_vector_type(Size)));
#endif

CK_TILE_HOST_DEVICE constexpr float truncate_to_tf32(float x) {
    return bit_cast<float>(bit_cast<uint32_t>(x) & ~0x1fffU);
}

} // namespace detail
} // namespace ck_tile
