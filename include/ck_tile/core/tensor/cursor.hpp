// A cursor is one thread's place in a window. It turns the constant offsets of an access plan into
// addresses, in the cheapest way that the descriptor allows.
#pragma once

#include "ck_tile/core/arch/sync.hpp"
#include "ck_tile/core/tensor/lds_view.hpp"
#include "ck_tile/core/tensor/tile_window.hpp"
#include "ck_tile/core/tensor/vector_promise.hpp"

namespace ck_tile::detail {

/// Any descriptor: each access evaluates it and goes through a 64-bit pointer.
template <class View>
struct general_cursor {
    const View& view;
    multi_index<View::rank> first;

    CK_TILE_DEVICE bool contains(const multi_index<View::rank>& offset) const {
        return view.descriptor.contains(first + offset);
    }
    CK_TILE_DEVICE auto* pointer(const multi_index<View::rank>& offset) const {
        if constexpr (strided<typename View::descriptor_type>)
            return view.buffer.data + view.descriptor.calculate_offset(first) +
                   view.descriptor.calculate_offset(offset);
        else
            return view.buffer.data + view.descriptor.calculate_offset(first + offset);
    }
    template <index_t Bytes>
    CK_TILE_DEVICE bits<Bytes> load(const multi_index<View::rank>& offset) const {
        return contains(offset) ? load_bits<Bytes, View::space>(pointer(offset)) : bits<Bytes>{};
    }
    template <index_t Bytes>
    CK_TILE_DEVICE void store(const multi_index<View::rank>& offset, bits<Bytes> value) const {
        if (contains(offset)) store_bits<Bytes, View::space>(pointer(offset), value);
    }
};

/// Strided global memory. The buffer starts at the window's origin, so 32-bit offsets reach into
/// tensors of any size.
template <class View>
class buffer_cursor {
    static constexpr index_t rank = View::rank, element_bytes = sizeof(typename View::DataType);

public:
    /// `margin` bytes are left before the origin.
    template <class Lengths>
    CK_TILE_DEVICE buffer_cursor(const View& view, const multi_index<rank>& origin,
                                 const multi_index<rank>& thread, Lengths, index_t margin = 0)
        : view_(view), first_(origin + thread), thread_bytes_(bytes_to(thread) + margin),
          buffer_(reinterpret_cast<const char*>(view.buffer.data +
                                                view.descriptor.calculate_offset(origin)) -
                  margin) {
        std::uint64_t span = margin + element_bytes;
        CK_TILE_UNROLL
        for (index_t dim = 0; dim < rank; ++dim) {
            const index_t reached =
                min(Lengths::at(dim), view.descriptor.extent(dim) - origin[dim]);
            span += max(reached - 1, 0) * view.descriptor.stride(dim) * element_bytes;
        }
        if (span >> 31 != 0) trap();
    }

    CK_TILE_DEVICE const global_buffer& buffer() const { return buffer_; }

    CK_TILE_DEVICE std::uint32_t byte_offset(const multi_index<rank>& offset) const {
        return view_.descriptor.contains(first_ + offset) ? thread_bytes_ + bytes_to(offset)
                                                          : global_buffer::outside;
    }
    template <index_t Bytes>
    CK_TILE_DEVICE bits<Bytes> load(const multi_index<rank>& offset) const {
        return buffer_.load<Bytes>(byte_offset(offset));
    }
    template <index_t Bytes>
    CK_TILE_DEVICE void store(const multi_index<rank>& offset, bits<Bytes> value) const {
        buffer_.store<Bytes>(byte_offset(offset), value);
    }

private:
    CK_TILE_DEVICE std::uint32_t bytes_to(const multi_index<rank>& offset) const {
        std::uint32_t sum = 0;
        CK_TILE_UNROLL
        for (index_t dim = 0; dim < rank; ++dim)
            sum += offset[dim] *
                   static_cast<std::uint32_t>(view_.descriptor.stride(dim) * element_bytes);
        return sum;
    }

    const View& view_;
    multi_index<rank> first_;
    std::uint32_t thread_bytes_;
    global_buffer buffer_;
};

/// The bits that a coordinate along `dim` can have set, over all values of `digits`.
CK_TILE_HOST_DEVICE constexpr index_t reachable_bits(const digit_list& digits, index_t dim) {
    index_t reached = 0;
    for (index_t value = digits.size() - 1; value > 0; --value)
        reached |= digits.coordinate(value, dim);
    return reached;
}

/// The bits of the in-row place that can differ between threads, or -1 if a thread's and a slot's
/// coordinates carry into each other where the swizzle looks.
CK_TILE_HOST_DEVICE constexpr index_t varying_place_bits(const digit_map& map,
                                                         const lds_layout& layout, index_t dim) {
    index_t thread_bits[2] = {}, slot_bits[2] = {};
    for (index_t axis = 0; axis < 2; ++axis) {
        digit_list threads = map.lanes.along(axis);
        thread_bits[axis] = reachable_bits(threads.push(map.warps.along(axis)), axis);
        slot_bits[axis] = reachable_bits(map.slots.along(axis), axis);
    }
    if ((thread_bits[dim] & slot_bits[dim] & (layout.panel - 1)) != 0 ||
        (thread_bits[1 - dim] & slot_bits[1 - dim] & (layout.period() - 1)) != 0)
        return -1;
    index_t varying = (thread_bits[dim] & (layout.panel - 1)) |
                      (thread_bits[1 - dim] & (layout.joined_rows - 1)) * layout.panel;
    for (index_t bit = 1; bit < layout.period(); bit *= 2)
        varying |= layout.flip(thread_bits[1 - dim] & bit);
    return varying;
}

/// A whole swizzled tile. Only the part of an offset that meets the thread's own bits needs an
/// address register; the rest becomes the instruction's immediate.
template <class View, class Distribution>
class swizzled_cursor {
    using descriptor = typename View::descriptor_type;
    static constexpr index_t element_bytes = sizeof(typename View::DataType);
    static constexpr index_t varying = computed_once<varying_place_bits(
        Distribution::map(), descriptor::layout(), descriptor::contiguous_dim)>;

public:
    CK_TILE_DEVICE explicit swizzled_cursor(const View& view)
        : view_(view), thread_(Distribution::calculate_index()),
          thread_bytes_((descriptor::line_of(thread_) + descriptor::place_of(thread_)) *
                        element_bytes) {
        if (view.descriptor.is_unhoisted) thread_bytes_ = opaque(thread_bytes_);
    }

    CK_TILE_DEVICE char* pointer(const multi_index<2>& offset) const {
        char* const tile = reinterpret_cast<char*>(view_.buffer.data);
        if constexpr (varying < 0) {
            return tile + view_.descriptor.calculate_offset(thread_ + offset) * element_bytes;
        } else {
            const index_t place = view_.descriptor.place ^ descriptor::place_of(offset);
            const index_t fixed = view_.descriptor.line + descriptor::line_of(offset);
            if (view_.descriptor.is_aligned)
                return lds_pointer((lds_address(tile) + thread_bytes_) ^
                                   (place & varying) * element_bytes) +
                       (fixed + (place & ~varying)) * element_bytes;
            return tile + (thread_bytes_ ^ (place & varying) * element_bytes) +
                   (fixed + (place & ~varying)) * element_bytes;
        }
    }
    template <index_t Bytes>
    CK_TILE_DEVICE bits<Bytes> load(const multi_index<2>& offset) const {
        return load_bits<Bytes, address_space_enum::lds>(pointer(offset));
    }
    template <index_t Bytes>
    CK_TILE_DEVICE void store(const multi_index<2>& offset, bits<Bytes> value) const {
        store_bits<Bytes, address_space_enum::lds>(pointer(offset), value);
    }

private:
    const View& view_;
    multi_index<2> thread_;
    index_t thread_bytes_;
};

template <class Distribution, any_window Window>
CK_TILE_DEVICE auto make_cursor(const Window& window) {
    using view = typename Window::view_type;
    check_vector_promise(window.view, window.origin);
    if constexpr (view::space == address_space_enum::global &&
                  strided<typename view::descriptor_type> &&
                  traits_of(compiling_target).has_buffers())
        return buffer_cursor<view>(window.view, window.origin, Distribution::calculate_index(),
                                   typename Window::lengths{});
    else
        return general_cursor<view>{window.view, window.origin + Distribution::calculate_index()};
}

template <class Distribution, any_view View>
CK_TILE_DEVICE auto make_cursor(const View& view) {
    check_vector_promise(view, {});
    if constexpr (swizzled<typename View::descriptor_type>)
        return swizzled_cursor<View, Distribution>(view);
    else
        return general_cursor<View>{view, Distribution::calculate_index()};
}

} // namespace ck_tile::detail
