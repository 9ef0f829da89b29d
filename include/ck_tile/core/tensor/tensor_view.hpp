// A tensor in memory: a buffer and a descriptor.
#pragma once

#include "ck_tile/core/tensor/buffer_view.hpp"
#include "ck_tile/core/tensor/tensor_descriptor.hpp"

namespace ck_tile {

/// Elements outside the descriptor read as zero, and writes to them are dropped. `Operation` is
/// what `update_tile` does.
template <class Buffer, class Descriptor,
          memory_operation_enum Operation = memory_operation_enum::set>
struct tensor_view {
    using DataType = std::remove_const_t<typename Buffer::type>;
    using descriptor_type = Descriptor;
    static constexpr address_space_enum space = Buffer::space;
    static constexpr memory_operation_enum operation = Operation;
    static constexpr index_t rank = Descriptor::rank;

    Buffer buffer;
    Descriptor descriptor;

    CK_TILE_HOST_DEVICE constexpr const Buffer& get_buffer_view() const { return buffer; }
    CK_TILE_HOST_DEVICE constexpr const Descriptor& get_tensor_descriptor() const {
        return descriptor;
    }

    /// The same memory through another descriptor.
    template <class Other>
    CK_TILE_HOST_DEVICE constexpr auto with_descriptor(const Other& other) const {
        return tensor_view<Buffer, Other, Operation>{buffer, other};
    }
};

namespace detail {
template <class T>
inline constexpr bool is_view = false;
template <class Buffer, class Descriptor, memory_operation_enum Operation>
inline constexpr bool is_view<tensor_view<Buffer, Descriptor, Operation>> = true;

template <class T>
concept any_view = is_view<remove_cvref_t<T>>;
} // namespace detail

/// The view of `data` through any descriptor.
template <address_space_enum Space = address_space_enum::generic,
          memory_operation_enum Operation = memory_operation_enum::set, class T, class Descriptor>
CK_TILE_HOST_DEVICE constexpr auto make_tensor_view(T* data, const Descriptor& descriptor) {
    return tensor_view<buffer_view<Space, T>, Descriptor, Operation>{
        make_buffer_view<Space>(data, descriptor.get_element_space_size()), descriptor};
}

/// See `make_naive_tensor_descriptor` for the promise that the vector arguments make.
template <address_space_enum Space = address_space_enum::generic,
          memory_operation_enum Operation = memory_operation_enum::set, class T, class Lengths,
          class Strides, index_t VectorLength = 1, index_t VectorStride = 1>
CK_TILE_HOST_DEVICE constexpr auto
make_naive_tensor_view(T* data, const Lengths& lengths, const Strides& strides,
                       number<VectorLength> vector = {}, number<VectorStride> vector_stride = {}) {
    return make_tensor_view<Space, Operation>(
        data, make_naive_tensor_descriptor(lengths, strides, vector, vector_stride));
}

/// Dense, with the last dimension fastest.
template <address_space_enum Space = address_space_enum::generic,
          memory_operation_enum Operation = memory_operation_enum::set, class T, class Lengths,
          index_t VectorLength = 1>
CK_TILE_HOST_DEVICE constexpr auto make_naive_tensor_view_packed(T* data, const Lengths& lengths,
                                                                 number<VectorLength> vector = {}) {
    return make_tensor_view<Space, Operation>(data,
                                              make_naive_tensor_descriptor_packed(lengths, vector));
}

/// A row-major matrix in global memory, with `make_naive_tensor_descriptor`'s vector promise.
template <index_t VectorLength = 1, memory_operation_enum Operation = memory_operation_enum::set,
          class T>
CK_TILE_HOST_DEVICE constexpr auto make_matrix_view(T* data, index_t rows, index_t columns,
                                                    long_index_t row_stride) {
    return make_naive_tensor_view<address_space_enum::global, Operation>(
        data, make_tuple(rows, columns), make_tuple(row_stride, number<1>{}),
        number<VectorLength>{});
}

/// The same matrix with its two dimensions swapped.
template <detail::any_view View>
CK_TILE_HOST_DEVICE constexpr auto transposed(const View& view) {
    return view.with_descriptor(transposed(view.descriptor));
}

} // namespace ck_tile
