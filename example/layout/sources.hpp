// Where layouts come from: the library's own planners, called with run-time values.
#pragma once

#include "ck_tile/core/arch/target.hpp"
#include "ck_tile/core/layout/digits.hpp"
#include "ck_tile/host/data_type.hpp"

#include <string_view>

namespace layout_example {

using ck_tile::detail::digit_map;

/// The map of a `tile_distribution_encoding`, written as in C++ or with the brackets alone.
/// Throws `std::invalid_argument`.
digit_map parse_encoding(std::string_view text);

/// A, B and C of a warp GEMM.
struct WarpGemmMaps {
    bool exists = false;
    digit_map operands[3];
};
WarpGemmMaps warp_gemm_maps(ck_tile::target target, ck_tile::data_type type, int size, int k,
                            bool transpose_c);

} // namespace layout_example
