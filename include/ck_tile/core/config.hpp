// Function qualifiers, index types and the few helpers that every layer uses.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

// Register tiles stay in registers only if every function that touches them is inlined. Without
// optimisation nothing stays in registers, and forced inlining would only inflate stack frames.
#ifdef __OPTIMIZE__
#define CK_TILE_INLINE inline __attribute__((always_inline))
#else
#define CK_TILE_INLINE inline
#endif

#if defined(__HIP__) || defined(__CUDACC__)
#define CK_TILE_HOST __attribute__((host)) inline
#define CK_TILE_DEVICE __attribute__((device)) CK_TILE_INLINE
#define CK_TILE_HOST_DEVICE __attribute__((host)) __attribute__((device)) CK_TILE_INLINE
// For a small function that unrolled code calls many times. clang simplifies it once and then
// inlines it, whereas it copies a forced one first and simplifies each copy.
#define CK_TILE_DEVICE_REPEATED __attribute__((device)) inline
#else
#define CK_TILE_HOST inline
#define CK_TILE_DEVICE inline
#define CK_TILE_HOST_DEVICE inline
#define CK_TILE_DEVICE_REPEATED inline
#endif

// This asks which compiler is reading, not which target: nvcc hands its host pass to GCC, which
// warns of these pragmas.
#if defined(__clang__) || defined(__CUDA_ARCH__)
#define CK_TILE_UNROLL _Pragma("unroll")
#define CK_TILE_NO_UNROLL _Pragma("unroll 1")
#else
#define CK_TILE_UNROLL
#define CK_TILE_NO_UNROLL
#endif

// Before a template that calls a functor: nvcc then accepts a host-only one from host code.
#ifdef __NVCC__
#define CK_TILE_CALLS_FUNCTOR _Pragma("nv_exec_check_disable")
#else
#define CK_TILE_CALLS_FUNCTOR
#endif

namespace ck_tile {

using index_t = std::int32_t;      ///< Indices and lengths.
using long_index_t = std::int64_t; ///< Strides and offsets.

using std::remove_cvref_t;

/// The same bits as another type of the same size.
template <class To, class From>
CK_TILE_HOST_DEVICE constexpr To bit_cast(const From& value) {
    static_assert(sizeof(To) == sizeof(From), "ck_tile: bit_cast needs types of the same size");
    return __builtin_bit_cast(To, value);
}

namespace detail {
/// False, but only once the template that mentions it is instantiated.
template <class...>
inline constexpr bool never = false;
} // namespace detail

} // namespace ck_tile
