// Moves an operand or a result of a 32x32 MFMA between registers and row-major global memory. As
// it lies, an instruction would touch 16 or 32 bytes of each of 32 rows. Where lanes can exchange
// registers cheaply, these functions make that 64 bytes of 16 rows, which is a whole request.
#pragma once

#include "ck_tile/core/tensor/convert_layout.hpp"

namespace ck_tile {
namespace detail {

template <class T, class Distribution>
CK_TILE_HOST_DEVICE constexpr auto with_wide_rows() {
    // A kernel with a larger tile has no register for a second lane index.
    if constexpr (traits_of(compiling_target).has_lane_swap && sizeof(T) == 2 &&
                  Distribution::slot_count < 128) {
        constexpr digit_list lanes = Distribution::map().lanes;
        if constexpr (lanes.count == 2 && lanes.items[0] == digit{0, 32, 1} &&
                      lanes.items[1].dim == 1 && lanes.items[1].stride <= 8)
            return distribution_of<widen_rows(Distribution::map())>{};
        else
            return Distribution{};
    } else {
        return Distribution{};
    }
}

} // namespace detail

/// The distribution in which a tile of `Distribution` moves. `convert_layout` leads to and from it.
template <class T, class Distribution>
using wide_rows_distribution = decltype(detail::with_wide_rows<T, Distribution>());

/// `load_tile(window, distribution)` for a window without a distribution. All lanes must be active.
template <class Window, class Distribution>
CK_TILE_DEVICE auto load_wide_rows(const Window& window, Distribution /*distribution*/) {
    return convert_layout<Distribution>(
        load_tile(window, wide_rows_distribution<typename Window::DataType, Distribution>{}));
}

/// `store_tile` at `origin` of a matrix. All lanes must be active.
template <class Matrix, class T, class Distribution>
CK_TILE_DEVICE void store_wide_rows(const Matrix& matrix, const multi_index<2>& origin,
                                    const static_distributed_tensor<T, Distribution>& tile) {
    using wide = wide_rows_distribution<T, Distribution>;
    store_tile(make_tile_window(matrix, origin, wide{}), convert_layout<wide>(tile));
}

} // namespace ck_tile
