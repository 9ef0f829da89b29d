// A few kernels that between them take most paths through the templates.
#include "gemm/instances/shorthand.hpp"

namespace gemm_example {

void collect_smoke(Collect collect) {
    add<bf16_t, bf16_t, R, C, large, unaligned>(collect);
    add<bf16_t, bf16_t, R, P, skinny>(collect);
    add<half_t, half_t, R, C, GemmConfig{gemm_tile_class::medium, gemm_pipeline::compute},
        GemmConfig{.tile_class = gemm_tile_class::medium, .lane_shuffles = true}>(collect);
    add<bf16_t, bf16_t, C, R, GemmConfig{gemm_tile_class::medium, gemm_pipeline::async}, skinny>(
        collect);
    add<ck_tile::fp8_t, half_t, R, C, skinny>(collect);
    add<ck_tile::bf8_t, half_t, R, C, skinny>(collect);
    add<int8_t, int32_t, R, C, skinny>(collect);
    add<ck_tile::tf32_t, float, R, C, skinny>(collect);
    add<float, float, R, C, skinny>(collect);
}

} // namespace gemm_example
