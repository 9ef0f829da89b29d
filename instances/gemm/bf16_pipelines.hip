// K-contiguous and pre-shuffled bf16: every pipeline and tile class.
#include "gemm/shorthand.hpp"

namespace prebuilt {

const Registration registration([] {
    add_pipelines<bf16_t, bf16_t, R, C>();
    add<bf16_t, bf16_t, R, C>();
    add<bf16_t, bf16_t, R, C, GemmConfig{.lane_shuffles = true}>();
    add<bf16_t, bf16_t, R, P, large, skinny, unaligned>();
});

} // namespace prebuilt
