// A few kernels that between them take most paths through the templates.
#include "gemm/shorthand.hpp"

namespace prebuilt {

const Registration registration([] {
    add<bf16_t, bf16_t, R, C, large, unaligned>();
    add<bf16_t, bf16_t, R, P, skinny>();
    add<half_t, half_t, R, C, GemmConfig{gemm_tile_class::medium, gemm_pipeline::compute},
        GemmConfig{.tile_class = gemm_tile_class::medium, .lane_shuffles = true}>();
    add<bf16_t, bf16_t, C, R, GemmConfig{gemm_tile_class::medium, gemm_pipeline::async},
        GemmConfig{gemm_tile_class::medium, gemm_pipeline::staged_ping_pong}, skinny>();
    add<ck_tile::fp8_t, half_t, R, C, skinny,
        GemmConfig{.tile_class = gemm_tile_class::medium,
                   .pipeline = gemm_pipeline::compute,
                   .widens_first = true}>();
    add<ck_tile::bf8_t, half_t, R, C, skinny,
        GemmConfig{.tile_class = gemm_tile_class::skinny, .widens_first = true}>();
    add<int8_t, int32_t, R, C, skinny>();
    add<ck_tile::tf32_t, float, R, C, skinny>();
    add<float, float, R, C, skinny>();
    constexpr GemmConfig shallow{.tile_class = gemm_tile_class::skinny, .stages = 2};
    add<ck_tile::BlockScaledInputs<ck_tile::fp8_ocp_t>, bf16_t, R, C, shallow>();
    add<ck_tile::MicroscaledInputs<ck_tile::pk_fp4_t>, bf16_t, R, C, shallow>();
    add_grouped<gemm_grouping::m, bf16_t, bf16_t, R, C, large>();
    add_grouped<gemm_grouping::k, bf16_t, bf16_t, C, R, medium>();
});

} // namespace prebuilt
