// A layer for each format of fp8 experts, which the smoke instances lack.
#include "gemm/scaled.hpp"

namespace prebuilt {

const Registration registration([] {
    add_scaled_experts<BlockOcp, bf16_t, skinny>();
    add_scaled_experts<BlockOcp, half_t, large>();
    add_scaled_experts<BlockFnuz, bf16_t, skinny>();
    add_scaled_experts<Mxfp8, bf16_t, skinny>();
});

} // namespace prebuilt
