// fp8 and fp4 tensors with scales, as operands of the library.
#pragma once

#include "call.hpp"
#include "ck_tile/ops/gemm/api/arguments.hpp"

namespace ck_tile::python {

/// Values of [perhaps experts, rows, k], or of k / 2 bytes, with their scales.
struct ScaledMatrix {
    long_index_t batch, rows, k;
    GemmInput operand;

    /// The type and shape of the scales give the blocks. Weights are a column-major B.
    ScaledMatrix(Call& call, Name values, Name scales, bool is_weight);
};

} // namespace ck_tile::python
