// With CK_TILE_CHECKS, tests what `make_naive_tensor_descriptor`'s vector length promises. This is
// done where a view is used, so that one which is made and then passed over stops nothing.
#pragma once

#include "ck_tile/core/arch/checks.hpp"
#include "ck_tile/core/arch/memory.hpp"
#include "ck_tile/core/tensor/tensor_view.hpp"

namespace ck_tile::detail {

/// The longest vector of `T` that an access may use along `dim`.
template <class T, class Descriptor>
CK_TILE_HOST_DEVICE constexpr index_t usable_vector(index_t dim) {
    return min(largest_power_of_two_factor(Descriptor::vector_length(dim)),
               max<index_t>(widest_access_bytes / sizeof(T), 1));
}

#define CK_TILE_BROKEN_PROMISE(fact)                                                               \
    "ck_tile: a view promises vectors of %lld elements, but " fact "\n"

/// Transforms pass on only the vectors that they keep, so the descriptor under them is the one to
/// test.
template <class T, class Descriptor>
CK_TILE_DEVICE void check_vectors_of(const T* data, const Descriptor& descriptor) {
    if constexpr (requires { descriptor.base; }) {
        check_vectors_of(data, descriptor.base);
    } else if constexpr (requires { descriptor.strides; }) {
        if (descriptor.get_element_space_size() == 0) return;
        CK_TILE_UNROLL
        for (index_t dim = 0; dim < Descriptor::rank; ++dim) {
            const index_t vector = usable_vector<T, Descriptor>(dim);
            if (vector == 1) continue;
            if (descriptor.extent(dim) % vector != 0)
                stop_kernel(CK_TILE_BROKEN_PROMISE("its length along them is %lld"), vector,
                            descriptor.extent(dim));
            if (descriptor.stride(dim) != 1)
                stop_kernel(CK_TILE_BROKEN_PROMISE("its stride along them is %lld"), vector,
                            descriptor.stride(dim));
            CK_TILE_UNROLL
            for (index_t other = 0; other < Descriptor::rank; ++other)
                if (other != dim && descriptor.extent(other) > 1 &&
                    descriptor.stride(other) % vector != 0)
                    stop_kernel(CK_TILE_BROKEN_PROMISE("the stride of dimension %lld is %lld"),
                                vector, other, descriptor.stride(other));
            const auto excess = reinterpret_cast<std::uintptr_t>(data) % (vector * sizeof(T));
            if (excess != 0)
                stop_kernel(
                    CK_TILE_BROKEN_PROMISE("its address is %lld bytes past the start of one"),
                    vector, excess);
        }
    }
}

/// `origin` is that of a window on the view.
template <class View>
CK_TILE_DEVICE void check_vector_promise([[maybe_unused]] const View& view,
                                         [[maybe_unused]] const multi_index<View::rank>& origin) {
    if constexpr (checks_promises) {
        check_vectors_of(view.buffer.data, view.descriptor);
        CK_TILE_UNROLL
        for (index_t dim = 0; dim < View::rank; ++dim) {
            const index_t vector =
                usable_vector<typename View::DataType, typename View::descriptor_type>(dim);
            if (origin[dim] % vector != 0)
                stop_kernel(CK_TILE_BROKEN_PROMISE("a window's origin along them is %lld"), vector,
                            origin[dim]);
        }
    }
}

#undef CK_TILE_BROKEN_PROMISE

} // namespace ck_tile::detail
