// fp32 and tf32: the default pipeline for each layout.
#include "gemm/instances/shorthand.hpp"

namespace gemm_example {

void collect_fp32_and_tf32(Collect collect) {
    add_layouts<float, float>(collect);
    add_layouts<tf32_t, float>(collect);
    add<float, float, R, C, GemmConfig{.lane_shuffles = true}>(collect);
}

} // namespace gemm_example
