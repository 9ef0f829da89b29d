// Descriptors map an index to an element offset. Each has:
//   rank, get_lengths(), get_element_space_size()
//   calculate_offset(index)   in elements; meaningful where contains(index)
//   vector_length(dim)        how many elements along dim, from any multiple of that number, are
//                             adjacent, aligned, and all inside or all outside
// One that is a sum of strides also has stride(dim) and extent(dim), and gets buffer instructions.
#pragma once

#include "ck_tile/core/container/tuple.hpp"

namespace ck_tile {

/// Made by `make_naive_tensor_descriptor`.
template <class Lengths, class Strides, class VectorLengths>
struct strided_descriptor {
    static constexpr index_t rank = Lengths::size();
    static_assert(Strides::size() == rank, "ck_tile: a descriptor needs one stride per length");

    Lengths lengths;
    Strides strides;

    CK_TILE_HOST_DEVICE static constexpr index_t get_num_of_dimension() { return rank; }
    CK_TILE_HOST_DEVICE constexpr Lengths get_lengths() const { return lengths; }
    template <index_t Dim>
    CK_TILE_HOST_DEVICE constexpr auto get_length(number<Dim> dim) const {
        return lengths[dim];
    }
    CK_TILE_HOST_DEVICE static constexpr index_t vector_length(index_t dim) {
        return VectorLengths::at(dim);
    }
    CK_TILE_HOST_DEVICE constexpr long_index_t stride(index_t dim) const {
        return detail::to_array<long_index_t>(strides)[dim];
    }
    /// The indices below this hold data.
    CK_TILE_HOST_DEVICE constexpr index_t extent(index_t dim) const {
        return max(detail::to_array<index_t>(lengths)[dim], 0);
    }

    CK_TILE_HOST_DEVICE constexpr long_index_t
    calculate_offset(const multi_index<rank>& index) const {
        long_index_t offset = 0;
        CK_TILE_UNROLL
        for (index_t dim = 0; dim < rank; ++dim) offset += index[dim] * stride(dim);
        return offset;
    }

    CK_TILE_HOST_DEVICE constexpr bool contains(const multi_index<rank>& index) const {
        bool inside = true;
        CK_TILE_UNROLL
        for (index_t dim = 0; dim < rank; ++dim)
            inside &=
                static_cast<std::uint32_t>(index[dim]) < static_cast<std::uint32_t>(extent(dim));
        return inside;
    }

    CK_TILE_HOST_DEVICE constexpr long_index_t get_element_space_size() const {
        long_index_t size = 1;
        for (index_t dim = 0; dim < rank; ++dim) {
            if (extent(dim) == 0) return 0;
            size += (extent(dim) - 1) * stride(dim);
        }
        return size;
    }
};

namespace detail {

template <class Descriptor>
concept strided = requires(const Descriptor& descriptor) { descriptor.stride(0); };

template <index_t Length, index_t... Dims>
CK_TILE_HOST_DEVICE sequence<(Dims + 1 == sizeof...(Dims) ? Length : 1)...>
    vector_in_last(sequence<Dims...>);

/// The product of the lengths from `Dim` on: a constant if they all are, otherwise 64-bit.
template <index_t Dim, class Lengths>
CK_TILE_HOST_DEVICE constexpr auto trailing_product(const Lengths& lengths) {
    if constexpr (Dim == Lengths::size()) {
        return number<1>{};
    } else {
        const auto product = trailing_product<Dim + 1>(lengths);
        if constexpr (is_constant<remove_cvref_t<decltype(product * lengths[number<Dim>{}])>>)
            return product * lengths[number<Dim>{}];
        else
            return static_cast<long_index_t>(product) * lengths[number<Dim>{}];
    }
}

} // namespace detail

/// Strides count elements. `VectorLength` with a `VectorStride` of 1 promises that the last
/// dimension is contiguous, and that its length, the other strides, the address and every window's
/// origin along it are multiples of that many elements. Accesses are as wide as this promise and
/// the distribution allow.
template <class... Lengths, class... Strides, index_t VectorLength = 1, index_t VectorStride = 1>
CK_TILE_HOST_DEVICE constexpr auto
make_naive_tensor_descriptor(const tuple<Lengths...>& lengths, const tuple<Strides...>& strides,
                             number<VectorLength> = {}, number<VectorStride> = {}) {
    constexpr index_t vector = VectorStride == 1 && VectorLength > 1 ? VectorLength : 1;
    using vectors =
        decltype(detail::vector_in_last<vector>(make_index_sequence<sizeof...(Lengths)>{}));
    return strided_descriptor<tuple<Lengths...>, tuple<Strides...>, vectors>{lengths, strides};
}

/// Dense, with the last dimension fastest.
template <class... Lengths, index_t VectorLength = 1>
CK_TILE_HOST_DEVICE constexpr auto
make_naive_tensor_descriptor_packed(const tuple<Lengths...>& lengths,
                                    number<VectorLength> vector = {}) {
    const auto strides = generate_tuple(
        [&](auto dim) { return detail::trailing_product<decltype(dim)::value + 1>(lengths); },
        number<sizeof...(Lengths)>{});
    return make_naive_tensor_descriptor(lengths, strides, vector);
}

/// The descriptor of a matrix with its two dimensions swapped.
template <class L0, class L1, class S0, class S1, index_t V0, index_t V1>
CK_TILE_HOST_DEVICE constexpr auto
transposed(const strided_descriptor<tuple<L0, L1>, tuple<S0, S1>, sequence<V0, V1>>& matrix) {
    return strided_descriptor<tuple<L1, L0>, tuple<S1, S0>, sequence<V1, V0>>{
        {matrix.lengths.template get<1>(), matrix.lengths.template get<0>()},
        {matrix.strides.template get<1>(), matrix.strides.template get<0>()}};
}

} // namespace ck_tile
