// A strided tensor in host memory, for inputs and references.
#pragma once

#include "ck_tile/core/arch/convert.hpp"
#include "ck_tile/core/numeric/types.hpp"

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

/// Calls `f(index)` for every index below `lengths`, the last dimension fastest.
template <class F>
void for_each_index(const std::vector<std::size_t>& lengths, F&& f) {
    for (const std::size_t length : lengths)
        if (length == 0) return;
    std::vector<std::size_t> index(lengths.size());
    for (;;) {
        f(static_cast<const std::vector<std::size_t>&>(index));
        std::size_t dim = lengths.size();
        for (; dim > 0 && ++index[dim - 1] == lengths[dim - 1]; --dim) index[dim - 1] = 0;
        if (dim == 0) return;
    }
}

} // namespace detail

/// A zero-initialised tensor of `storage_t<T>`. Strides count elements and default to dense
/// row-major. As a range it covers the whole allocation, gaps between rows included.
template <class T>
class HostTensor {
public:
    using value_type = storage_t<T>;
    using Index = std::vector<std::size_t>;

    explicit HostTensor(const detail::host_extents& lengths)
        : HostTensor(lengths, dense_strides(lengths.values)) {}

    HostTensor(const detail::host_extents& lengths, const detail::host_extents& strides)
        : lengths_(lengths.values), strides_(strides.values) {
        if (lengths_.size() != strides_.size())
            throw std::invalid_argument("ck_tile: HostTensor: every length needs one stride");
        if (get_element_size() == 0) return;
        std::size_t space = 1;
        for (std::size_t dim = 0; dim < lengths_.size(); ++dim)
            space = detail::checked_multiply_add(lengths_[dim] - 1, strides_[dim], space);
        mData.resize(space);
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
    /// The size of the allocation, from the first element to the last.
    std::size_t get_element_space_size() const { return mData.size(); }
    std::size_t get_element_space_size_in_bytes() const { return size() * sizeof(value_type); }

    template <class... Integers>
        requires(std::is_convertible_v<Integers, std::size_t> && ...)
    value_type& operator()(Integers... index) {
        return mData[offset(
            std::initializer_list<std::size_t>{static_cast<std::size_t>(index)...})];
    }
    template <class... Integers>
        requires(std::is_convertible_v<Integers, std::size_t> && ...)
    const value_type& operator()(Integers... index) const {
        return mData[offset(
            std::initializer_list<std::size_t>{static_cast<std::size_t>(index)...})];
    }
    value_type& operator()(const Index& index) { return mData[offset(index)]; }
    const value_type& operator()(const Index& index) const { return mData[offset(index)]; }

    value_type* data() { return mData.data(); }
    const value_type* data() const { return mData.data(); }
    std::size_t size() const { return mData.size(); }
    auto begin() { return mData.begin(); }
    auto begin() const { return mData.begin(); }
    auto end() { return mData.end(); }
    auto end() const { return mData.end(); }

    void SetZero() { mData.assign(size(), value_type{}); }

    /// Calls `f(*this, index)` for every element, in row-major order.
    template <class F>
    void ForEach(F&& f) {
        detail::for_each_index(lengths_, [&](const Index& index) { f(*this, index); });
    }
    template <class F>
    void ForEach(F&& f) const {
        detail::for_each_index(lengths_, [&](const Index& index) { f(*this, index); });
    }

    /// A tensor of the same lengths and strides, converted by `type_convert`.
    template <class To>
    HostTensor<To> CopyAsType() const {
        HostTensor<To> result(lengths_, strides_);
        for (std::size_t i = 0; i < size(); ++i)
            result.mData[i] = type_convert<storage_t<To>>(mData[i]);
        return result;
    }

    std::vector<value_type> mData; ///< The allocation.

private:
    static Index dense_strides(const Index& lengths) {
        Index strides(lengths.size(), 1);
        for (std::size_t dim = lengths.size(); dim > 1; --dim)
            strides[dim - 2] = detail::checked_multiply_add(strides[dim - 1], lengths[dim - 1], 0);
        return strides;
    }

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

    Index lengths_;
    Index strides_;
};

} // namespace ck_tile
