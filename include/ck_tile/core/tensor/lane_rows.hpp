// Copying rows whose addresses are costly to find.
#pragma once

#include "ck_tile/core/tensor/tensor_view.hpp"

namespace ck_tile {

/// The rows from `row0` on of a global `matrix`, for a `Distribution` that gives each lane one row.
/// The lane finds its address here, once, and the view repeats that row. Without buffers only, as
/// each lane gets another view.
template <class Distribution, index_t Vector, class Matrix>
CK_TILE_DEVICE auto lane_rows(const Matrix& matrix, index_t row0) {
    static_assert(Distribution::map().slots.along(0).size() == 1,
                  "ck_tile: lane_rows needs a distribution with one row a lane");
    const multi_index<2> first{row0 + Distribution::calculate_index()[0], 0};
    return make_matrix_view<Vector>(
        matrix.buffer.data + matrix.descriptor.calculate_offset(first),
        Distribution::lengths::at(0),
        matrix.descriptor.contains(first) ? matrix.descriptor.get_lengths()[number<1>{}] : 0, 0);
}

} // namespace ck_tile
