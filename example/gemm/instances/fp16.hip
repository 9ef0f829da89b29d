// fp16: every pipeline when K is contiguous, and the default otherwise.
#include "gemm/instances/shorthand.hpp"

namespace gemm_example {

void collect_fp16(Collect collect) {
    add_pipelines<half_t, half_t, R, C>(collect);
    add<half_t, half_t, R, C>(collect);
    add<half_t, half_t, R, C, GemmConfig{.lane_shuffles = true}>(collect);
    add<half_t, half_t, R, P, large>(collect);
    add_other_layouts<half_t, half_t>(collect);
}

} // namespace gemm_example
