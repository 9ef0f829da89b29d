// The repacked weights of a `QuantizedWeight`, as an operator's arguments give them.
#pragma once

#include "call.hpp"
#include "ck_tile/ops/gemm/api/repacked.hpp"

namespace ck_tile::python {

struct FourBitWeight {
    RepackedWeights shape;
    const void* data;

    [[nodiscard]] GemmInput operand() const { return shape.at(data); }
};

/// `bytes` names the tensor, and `layout` the list that describes it.
FourBitWeight four_bit_weight(Call& call, Name bytes, Name layout);

} // namespace ck_tile::python
