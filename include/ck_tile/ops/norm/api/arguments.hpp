// The arguments of the norms and the quantisers. Plain C++.
#pragma once

#include "ck_tile/host/data_type.hpp"
#include "ck_tile/host/workspace.hpp"
#include "ck_tile/ops/norm/parameters.hpp"

namespace ck_tile {

/// y = norm(x + residual) * weight + bias, over each row of `m` x `n` matrices. `y` and `sum` may
/// each be the very same matrix as `x` or `residual`; no other output may share memory.
struct NormFwdArgs {
    norm_kind kind = norm_kind::rms;
    data_type type = data_type::bf16; ///< fp16, bf16 or fp32.
    long_index_t m = 0, n = 0;
    float eps = 1e-6F;
    NormInput x = {};
    NormInput residual = {};      ///< Optional.
    const void* weight = nullptr; ///< Optional; `n` elements.
    const void* bias = nullptr;   ///< Optional; `n` elements.
    bool fp32_weights = false;    ///< The weight and the bias are fp32, whatever `type` is.
    NormOutput y = {};            ///< Optional if there is a `quantized`.
    NormOutput sum = {};          ///< Optional: x + residual, which is the x of the backward pass.
    QuantizedMatrix quantized = {}; ///< Optional: y, as `quantize` would give it.
};

/// Quantises an `m` x `n` matrix.
struct QuantizeArgs {
    data_type type = data_type::bf16; ///< Of x: fp16, bf16 or fp32.
    long_index_t m = 0, n = 0;
    NormInput x = {};
    QuantizedMatrix quantized = {};
};

/// The gradients of `NormFwdArgs`' y and sum. `d_x` may be the very same matrix as an input.
struct NormBwdArgs {
    norm_kind kind = norm_kind::rms;
    data_type type = data_type::bf16;
    long_index_t m = 0, n = 0;
    float eps = 1e-6F;
    NormInput x = {}; ///< What was normalised: `sum`, if there was a residual.
    NormInput d_y = {};
    NormInput d_sum = {};            ///< Optional: the gradient of `sum`, which is added to `d_x`.
    const void* weight = nullptr;    ///< Optional.
    bool fp32_weights = false;       ///< The weight, `d_weight` and `d_bias` are fp32.
    NormOutput d_x = {};             ///< The residual's gradient is the same.
    void* d_weight = nullptr;        ///< Optional; `n` elements, which are overwritten.
    void* d_bias = nullptr;          ///< Likewise.
    device_workspace workspace = {}; ///< For `d_weight` and `d_bias`.
};

} // namespace ck_tile
