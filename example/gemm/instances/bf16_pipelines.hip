// K-contiguous and pre-shuffled bf16: every pipeline and tile class.
#include "gemm/instances/shorthand.hpp"

namespace gemm_example {

void collect_bf16_pipelines(Collect collect) {
    add_pipelines<bf16_t, bf16_t, R, C>(collect);
    add<bf16_t, bf16_t, R, C>(collect);
    add<bf16_t, bf16_t, R, C, GemmConfig{.lane_shuffles = true}>(collect);
    add<bf16_t, bf16_t, R, P, large, skinny, unaligned>(collect);
}

} // namespace gemm_example
