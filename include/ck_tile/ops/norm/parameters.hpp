// What the norm kernels are given.
#pragma once

#include "ck_tile/ops/quantize/format.hpp"

namespace ck_tile {

/// With the means taken over a row, `rms` is x / sqrt(mean(x^2) + eps). `layer` is the same of
/// x - mean(x). `none` leaves x as it is, for a quantiser or a residual add by itself.
enum class norm_kind { none, rms, layer };

/// A row-major matrix. One that is optional is absent if its `data` is null.
template <class Void>
struct NormMatrix {
    Void* data = nullptr;
    long_index_t stride = 0; ///< Elements from row to row; 0 means dense.
};
using NormInput = NormMatrix<const void>;
using NormOutput = NormMatrix<void>;

/// A value for each column, in the type of the rows or in fp32. At most one is not null. Two tests
/// in a row let a kernel work in place, where clang keeps two copies of a tile for an `if` and
/// `else`.
template <class Void>
struct NormWeights {
    Void *same_type, *fp32;

    CK_TILE_HOST_DEVICE bool exists() const { return same_type != nullptr || fp32 != nullptr; }
};

/// What both passes need to know of a call, and of its launch.
struct NormProblem {
    norm_kind kind;
    index_t m, n;
    float eps;
    float inverse_n;
    index_t row_warps; ///< The warps that share a row: 1, or the whole block's.
};

/// The members are those of `NormFwdArgs`, with real strides.
struct NormFwdParameters {
    NormProblem problem;
    index_t first_block; ///< Of this launch, as one grid holds only so many.
    NormInput x, residual;
    NormWeights<const void> weight, bias;
    NormOutput y, sum;
    QuantizedMatrix quantized;
    scale_constants scale;
};

/// The members are those of `NormBwdArgs`, with real strides.
struct NormBwdParameters {
    NormProblem problem;
    NormInput x, d_y, d_sum;
    NormWeights<const void> weight;
    NormOutput d_x;
    NormWeights<void> d_weight, d_bias;
    /// A row of `partial_stride` floats for each of the `blocks`, if that gradient is wanted.
    float *weight_partials, *bias_partials;
    index_t blocks, partial_stride;
};

} // namespace ck_tile
