// The names of matrix layouts.
#pragma once

#include "ck_tile/core/config.hpp"

namespace ck_tile {

/// How a matrix lies in memory.
enum class gemm_layout {
    row_major,
    column_major,
    preshuffled, ///< B alone, in the order of `gemm_preshuffled_offset`.
    repacked,    ///< A 4-bit B alone, as `gemm_repack` leaves it.
};

/// Whether a matrix is cut into padded panels. It then has no stride, and no transpose.
CK_TILE_HOST_DEVICE constexpr bool has_panels(gemm_layout layout) {
    return layout == gemm_layout::preshuffled || layout == gemm_layout::repacked;
}

/// The layouts as types, for template arguments.
namespace tensor_layout::gemm {
using RowMajor = std::integral_constant<gemm_layout, gemm_layout::row_major>;
using ColumnMajor = std::integral_constant<gemm_layout, gemm_layout::column_major>;
using Preshuffled = std::integral_constant<gemm_layout, gemm_layout::preshuffled>;
using Repacked = std::integral_constant<gemm_layout, gemm_layout::repacked>;
} // namespace tensor_layout::gemm

} // namespace ck_tile
