// Products with scales that are not prebuilt: other blocks, mixed types, tiles and pipelines.
#include "gemm/shorthand.hpp"

namespace prebuilt {

const Registration registration([] {
    using namespace ck_tile;
    using Rows = Scaled<fp8_ocp_t, float, 1, 128>;
    add<GemmInputs<Rows, Rows>, half_t, R, C, medium,
        GemmConfig{.pipeline = gemm_pipeline::producer_consumer}>();
    add(gemm_instances<GemmProblem<BlockScaledInputs<>, bf16_t, R, C, C>, medium>());
    add<BlockScaledInputs<fp8_fnuz_t, fp8_ocp_t>, bf16_t, R, C, skinny>();
    add<MicroscaledInputs<fp8_ocp_t, pk_fp4_t>, bf16_t, R, C, medium, unaligned>();
    add<MicroscaledInputs<pk_fp4_t, bf8_ocp_t>, half_t, R, C, skinny>();
});

} // namespace prebuilt
