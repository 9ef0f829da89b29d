// `print(x)` writes a library value on the host or the device, without a newline. To add a type,
// declare `print` for it in its own namespace.
#pragma once

#include "ck_tile/core/tensor/distributed_tensor.hpp"
#include "ck_tile/core/tensor/lds_view.hpp"
#include "ck_tile/core/tensor/tile_window.hpp"
#include "ck_tile/core/tensor/transformed_descriptor.hpp"

#include <cstdio>

namespace ck_tile {

/// Numbers, strings and pointers. A type without an overload is a compile error.
template <class T>
CK_TILE_HOST_DEVICE void print(const T& value) {
    if constexpr (std::is_same_v<T, bool>)
        printf("%s", value ? "true" : "false");
    else if constexpr (std::is_convertible_v<T, const char*>)
        printf("%s", static_cast<const char*>(value));
    else if constexpr (std::is_pointer_v<T>)
        printf("%p", static_cast<const void*>(value));
    else if constexpr (std::is_integral_v<T> && std::is_signed_v<T>)
        printf("%lld", static_cast<long long>(value));
    else if constexpr (std::is_integral_v<T>)
        printf("%llu", static_cast<unsigned long long>(value));
    else if constexpr (detail::is_small_float<T>)
        printf("%g", static_cast<double>(static_cast<float>(value)));
    else if constexpr (std::is_floating_point_v<T>)
        printf("%g", static_cast<double>(value));
    else
        static_assert(detail::never<T>, "ck_tile: print has no overload for this type");
}

namespace detail {

/// `open`, the values with commas between, and `close`.
template <class... Values>
CK_TILE_HOST_DEVICE void print_list(const char* open, const char* close, const Values&... values) {
    using ck_tile::print;
    print(open);
    [[maybe_unused]] index_t count = 0;
    ((print(count++ > 0 ? ", " : ""), print(values)), ...);
    print(close);
}

template <class Value>
CK_TILE_HOST_DEVICE void print_field(const char* label, const Value& value) {
    print_list(label, "", value);
}

template <class Values, index_t... Positions>
CK_TILE_HOST_DEVICE void print_elements(const char* open, const char* close, const Values& values,
                                        sequence<Positions...>) {
    print_list(open, close, values[number<Positions>{}]...);
}

CK_TILE_HOST_DEVICE void print_digits(const char* label, const digit_list& digits) {
    printf("%s[", label);
    for (index_t i = digits.count - 1; i >= 0; --i) {
        const digit& each = digits.items[i];
        if (each.dim >= 0)
            printf("%d along x%d by %d", each.length, each.dim, each.stride);
        else
            printf("%d %s", each.length, each.dim == partial ? "parts" : "copies");
        if (i > 0) printf(", ");
    }
    printf("]");
}

} // namespace detail

template <auto Value>
CK_TILE_HOST_DEVICE void print(const constant<Value>&) {
    print(Value);
}

template <index_t... Values>
CK_TILE_HOST_DEVICE void print(const sequence<Values...>&) {
    detail::print_list("sequence<", ">", Values...);
}

template <class T, index_t Size>
CK_TILE_HOST_DEVICE void print(const array<T, Size>& values) {
    print("[");
    for (index_t i = 0; i < Size; ++i) detail::print_field(i > 0 ? ", " : "", values[i]);
    print("]");
}

template <class... Types>
CK_TILE_HOST_DEVICE void print(const tuple<Types...>& values) {
    detail::print_elements("tuple<", ">", values, make_index_sequence<sizeof...(Types)>{});
}

template <index_t Position>
CK_TILE_HOST_DEVICE void print(const tile_distributed_index<Position>&) {
    printf("tile_distributed_index<%d>", Position);
}

template <index_t Count>
CK_TILE_HOST_DEVICE void print(const tile_distributed_span<Count>&) {
    printf("tile_distributed_span<%d>", Count);
}

/// As it is written in code.
template <class... Lists>
CK_TILE_HOST_DEVICE void print(const tile_distribution_encoding<Lists...>&) {
    detail::print_list("tile_distribution_encoding<", ">", Lists{}...);
}

/// The digits of the warp, lane and slot numbers, slowest first.
template <class... Parts>
CK_TILE_HOST_DEVICE void print(const tile_distribution<Parts...>& distribution) {
    const detail::digit_map map = distribution.map();
    detail::print_field("tile_distribution{lengths: ",
                        detail::to_array<index_t>(distribution.get_lengths()));
    detail::print_digits(", warp: ", map.warps);
    detail::print_digits(", lane: ", map.lanes);
    detail::print_digits(", slot: ", map.slots);
    print("}");
}

/// The calling thread's registers.
template <class T, class Distribution>
CK_TILE_HOST_DEVICE void print(const static_distributed_tensor<T, Distribution>& tile) {
    detail::print_list("static_distributed_tensor{", "}", tile.get_tile_distribution(), tile.slots);
}

template <class Descriptor>
    requires requires { Descriptor::vector_length(0); }
CK_TILE_HOST_DEVICE void print(const Descriptor& descriptor) {
    array<long_index_t, Descriptor::rank> numbers{};
    detail::print_field("tensor_descriptor{lengths: ",
                        detail::to_array<long_index_t>(descriptor.get_lengths()));
    if constexpr (detail::strided<Descriptor>) {
        for (index_t dim = 0; dim < Descriptor::rank; ++dim) numbers[dim] = descriptor.stride(dim);
        detail::print_field(", strides: ", numbers);
    }
    for (index_t dim = 0; dim < Descriptor::rank; ++dim)
        numbers[dim] = Descriptor::vector_length(dim);
    detail::print_field(", vectors: ", numbers);
    if constexpr (detail::swizzled<Descriptor>) {
        printf(", panel: %d, swizzle: 0x%llx", Descriptor::layout().panel,
               static_cast<unsigned long long>(Descriptor::layout().swizzle));
        if (Descriptor::layout().joined_rows > 1)
            printf(", joined rows: %d", Descriptor::layout().joined_rows);
    }
    if constexpr (requires { descriptor.base; }) detail::print_field(", of: ", descriptor.base);
    print("}");
}

template <address_space_enum Space, class T>
CK_TILE_HOST_DEVICE void print(const buffer_view<Space, T>& buffer) {
    printf("buffer_view{%s, data: %p, size: %lld}",
           Space == address_space_enum::lds      ? "lds"
           : Space == address_space_enum::global ? "global"
                                                 : "generic",
           static_cast<const void*>(buffer.data), static_cast<long long>(buffer.size));
}

template <class Buffer, class Descriptor, memory_operation_enum Operation>
CK_TILE_HOST_DEVICE void print(const tensor_view<Buffer, Descriptor, Operation>& view) {
    detail::print_list("tensor_view{", "}", view.buffer, view.descriptor);
}

template <class View, class Lengths, class Distribution>
CK_TILE_HOST_DEVICE void print(const tile_window<View, Lengths, Distribution>& window) {
    detail::print_field("tile_window{lengths: ", detail::to_array<index_t>(Lengths{}));
    detail::print_field(", origin: ", window.origin);
    detail::print_field(", ", window.view);
    if constexpr (!std::is_void_v<Distribution>) detail::print_field(", ", Distribution{});
    print("}");
}

} // namespace ck_tile
