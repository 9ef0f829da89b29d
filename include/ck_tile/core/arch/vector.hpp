// Short vectors that are moved as one.
#pragma once

#include "ck_tile/core/container/array.hpp"
#include "ck_tile/core/container/number.hpp"
#include "ck_tile/core/numeric/types.hpp"

namespace ck_tile {
namespace detail {

template <class T, index_t Size>
struct alignas(min(largest_power_of_two_factor(Size * sizeof(T)), 16)) aligned_vector {
    T elements[Size];

    CK_TILE_HOST_DEVICE constexpr T& operator[](index_t position) { return elements[position]; }
    CK_TILE_HOST_DEVICE constexpr const T& operator[](index_t position) const {
        return elements[position];
    }
};

template <class T, index_t Size>
struct vector_for {
    using type = aligned_vector<T, Size>;
};
#if defined(__HIP__)
template <class T, index_t Size>
    requires(!std::is_class_v<T> && is_power_of_two(Size))
struct vector_for<T, Size> {
    using type = T __attribute__((ext_vector_type(Size)));
};
#endif

} // namespace detail

/// `Size` elements, indexed with `[]`. With HIP and a built-in `T` it is the compiler's own vector.
template <class T, index_t Size>
using ext_vector_t = typename detail::vector_for<std::remove_cv_t<T>, Size>::type;

using fp32x2_t = ext_vector_t<float, 2>;
using fp32x4_t = ext_vector_t<float, 4>;
using fp16x2_t = ext_vector_t<half_t, 2>;
using fp16x4_t = ext_vector_t<half_t, 4>;
using fp16x8_t = ext_vector_t<half_t, 8>;
using bf16x2_t = ext_vector_t<bf16_t, 2>;
using bf16x4_t = ext_vector_t<bf16_t, 4>;
using bf16x8_t = ext_vector_t<bf16_t, 8>;
using int32x2_t = ext_vector_t<int32_t, 2>;
using int32x4_t = ext_vector_t<int32_t, 4>;

} // namespace ck_tile
