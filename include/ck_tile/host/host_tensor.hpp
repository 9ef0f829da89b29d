// A strided tensor in host memory, for inputs and references.
#pragma once

#include "ck_tile/core/arch/convert.hpp"
#include "ck_tile/core/numeric/types.hpp"
#include "ck_tile/host/host_tensor_descriptor.hpp"

#include <concepts>

namespace ck_tile {
namespace detail {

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

    /// A template, so that a braced list always means lengths.
    template <std::same_as<HostTensorDescriptor> Descriptor>
    explicit HostTensor(const Descriptor& descriptor)
        : mDesc(descriptor), mData(descriptor.get_element_space_size()) {}
    explicit HostTensor(const detail::host_extents& lengths)
        : HostTensor(HostTensorDescriptor(lengths)) {}
    HostTensor(const detail::host_extents& lengths, const detail::host_extents& strides)
        : HostTensor(HostTensorDescriptor(lengths, strides)) {}

    const Index& get_lengths() const { return mDesc.get_lengths(); }
    const Index& get_strides() const { return mDesc.get_strides(); }
    std::size_t get_length(std::size_t dim) const { return mDesc.get_length(dim); }
    std::size_t get_stride(std::size_t dim) const { return mDesc.get_stride(dim); }
    std::size_t get_num_of_dimension() const { return mDesc.get_num_of_dimension(); }
    std::size_t get_element_size() const { return mDesc.get_element_size(); }
    /// The size of the allocation, from the first element to the last.
    std::size_t get_element_space_size() const { return mData.size(); }
    std::size_t get_element_space_size_in_bytes() const { return size() * sizeof(value_type); }

    template <class... Integers>
        requires(std::is_convertible_v<Integers, std::size_t> && ...)
    value_type& operator()(Integers... index) {
        return mData[mDesc.offset(
            std::initializer_list<std::size_t>{static_cast<std::size_t>(index)...})];
    }
    template <class... Integers>
        requires(std::is_convertible_v<Integers, std::size_t> && ...)
    const value_type& operator()(Integers... index) const {
        return mData[mDesc.offset(
            std::initializer_list<std::size_t>{static_cast<std::size_t>(index)...})];
    }
    value_type& operator()(const Index& index) { return mData[mDesc.offset(index)]; }
    const value_type& operator()(const Index& index) const { return mData[mDesc.offset(index)]; }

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
        detail::for_each_index(get_lengths(), [&](const Index& index) { f(*this, index); });
    }
    template <class F>
    void ForEach(F&& f) const {
        detail::for_each_index(get_lengths(), [&](const Index& index) { f(*this, index); });
    }

    /// A tensor of the same lengths and strides, converted by `type_convert`.
    template <class To>
    HostTensor<To> CopyAsType() const {
        HostTensor<To> result(mDesc);
        for (std::size_t i = 0; i < size(); ++i)
            result.mData[i] = type_convert<storage_t<To>>(mData[i]);
        return result;
    }

    HostTensorDescriptor mDesc;
    std::vector<value_type> mData; ///< The allocation.
};

} // namespace ck_tile
