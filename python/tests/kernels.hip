// What the Python tests need beside the smoke instances.
#include "gemm/scaled.hpp"

namespace prebuilt {

const Registration registration([] {
    constexpr GemmConfig shallow{.tile_class = gemm_tile_class::skinny, .stages = 2};
    add<BlockFnuz, bf16_t, R, C, shallow>();
    add_scaled_experts<BlockOcp, bf16_t, shallow>();
    add_scaled_experts<BlockFnuz, bf16_t, shallow>();
    add<Mxfp8, bf16_t, R, C, shallow>();
    add_scaled_experts<Mxfp8, bf16_t, shallow>();
});

} // namespace prebuilt
