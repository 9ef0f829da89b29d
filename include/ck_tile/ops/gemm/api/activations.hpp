// Joins the quantisers to the products in which both operands have scales. Plain C++.
#pragma once

#include "ck_tile/ops/gemm/api/arguments.hpp"
#include "ck_tile/ops/quantize/format.hpp"

namespace ck_tile {

/// How to quantise the activations that are to meet `weights`. Its type is `none` unless those are
/// e4m3 with scales. The activations stand for the same numbers in OCP and in FNUZ.
inline quant_format activation_format_for(const GemmInput& weights) {
    const bool is_fnuz = weights.type == data_type::fp8_fnuz;
    if (!weights.scales.is_present() || (!is_fnuz && weights.type != data_type::fp8_ocp)) return {};
    return {.type = is_fnuz ? quant_type::fp8_fnuz : quant_type::fp8_ocp,
            .scaling = weights.scales.type == data_type::e8m0 ? quant_scaling::mx
                                                              : quant_scaling::block_1x128,
            .halves_ocp = is_fnuz};
}

/// A quantiser's fp8 or fp4 output in blocks, as the A of a GEMM.
inline GemmInput as_gemm_a(const QuantizedMatrix& matrix) {
    const quant_format format = matrix.format;
    const bool is_mx = format.scaling == quant_scaling::mx;
    return {.data = matrix.data,
            .type = format.type == quant_type::fp4        ? data_type::fp4
                    : format.type == quant_type::int8     ? data_type::int8
                    : format.type == quant_type::fp8_fnuz ? data_type::fp8_fnuz
                                                          : data_type::fp8_ocp,
            .stride = matrix.stride,
            .scales = {matrix.scales, is_mx ? data_type::e8m0 : data_type::fp32,
                       format.has_squares() ? quant_block_size : 1,
                       format.scaling == quant_scaling::per_token ? index_t{gemm_max_size}
                       : is_mx                                    ? mx_block_size
                                                                  : quant_block_size,
                       matrix.scale_row_stride, matrix.scale_column_stride}};
}

} // namespace ck_tile
