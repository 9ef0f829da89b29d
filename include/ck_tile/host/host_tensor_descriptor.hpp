// The lengths and strides of a tensor in host memory.
#pragma once

#include <cassert>
#include <cstddef>
#include <initializer_list>
#include <stdexcept>
#include <type_traits>
#include <vector>

namespace ck_tile {
namespace detail {

/// One length or stride, of any integer type.
struct host_extent {
    std::size_t value;

    template <class Integer>
        requires std::is_convertible_v<Integer, long long>
    host_extent(Integer x) : value(static_cast<std::size_t>(x)) {
        if (static_cast<long long>(x) < 0)
            throw std::invalid_argument("ck_tile: HostTensor: a length or stride is negative");
    }
};

/// Lengths or strides, from a braced list or any range of integers.
struct host_extents {
    std::vector<std::size_t> values;

    host_extents(std::initializer_list<host_extent> list) {
        for (const host_extent x : list) values.push_back(x.value);
    }
    template <class Range>
        requires requires(const Range& range) { host_extent(*range.begin()); }
    host_extents(const Range& range) {
        for (const host_extent x : range) values.push_back(x.value);
    }
};

inline std::size_t checked_multiply_add(std::size_t a, std::size_t b, std::size_t c) {
    constexpr std::size_t limit = ~std::size_t{0} >> 1;
    if (b != 0 && a > (limit - c) / b)
        throw std::length_error("ck_tile: HostTensor: the size does not fit in 63 bits");
    return a * b + c;
}

} // namespace detail

/// Strides count elements and default to dense row-major.
class HostTensorDescriptor {
public:
    using Index = std::vector<std::size_t>;

    explicit HostTensorDescriptor(const detail::host_extents& lengths)
        : HostTensorDescriptor(lengths, dense_strides(lengths.values)) {}

    HostTensorDescriptor(const detail::host_extents& lengths, const detail::host_extents& strides)
        : lengths_(lengths.values), strides_(strides.values) {
        if (lengths_.size() != strides_.size())
            throw std::invalid_argument("ck_tile: HostTensor: every length needs one stride");
    }

    const Index& get_lengths() const { return lengths_; }
    const Index& get_strides() const { return strides_; }
    std::size_t get_length(std::size_t dim) const { return lengths_.at(dim); }
    std::size_t get_stride(std::size_t dim) const { return strides_.at(dim); }
    std::size_t get_num_of_dimension() const { return lengths_.size(); }

    /// The number of elements: the product of the lengths.
    std::size_t get_element_size() const {
        std::size_t count = 1;
        for (const std::size_t length : lengths_)
            count = detail::checked_multiply_add(count, length, 0);
        return count;
    }
    /// The elements from the first to the last, gaps included.
    std::size_t get_element_space_size() const {
        if (get_element_size() == 0) return 0;
        std::size_t space = 1;
        for (std::size_t dim = 0; dim < lengths_.size(); ++dim)
            space = detail::checked_multiply_add(lengths_[dim] - 1, strides_[dim], space);
        return space;
    }

    /// The place of the element that has a range of indices, one for each dimension.
    template <class Range>
    std::size_t offset(const Range& index) const {
        assert(index.size() == lengths_.size() && "HostTensor: one index for each dimension");
        std::size_t result = 0;
        std::size_t dim = 0;
        for (const std::size_t i : index) {
            assert(i < lengths_[dim] && "HostTensor: index out of range");
            result += i * strides_[dim++];
        }
        return result;
    }

private:
    static Index dense_strides(const Index& lengths) {
        Index strides(lengths.size(), 1);
        for (std::size_t dim = lengths.size(); dim > 1; --dim)
            strides[dim - 2] = detail::checked_multiply_add(strides[dim - 1], lengths[dim - 1], 0);
        return strides;
    }

    Index lengths_;
    Index strides_;
};

/// A matrix whose rows, or else columns, are `stride` elements apart.
inline HostTensorDescriptor host_tensor_descriptor(detail::host_extent rows,
                                                   detail::host_extent columns,
                                                   detail::host_extent stride, bool is_row_major) {
    if (is_row_major) return {{rows, columns}, {stride, 1}};
    return {{rows, columns}, {1, stride}};
}

} // namespace ck_tile
