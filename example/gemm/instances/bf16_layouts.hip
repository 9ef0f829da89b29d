// bf16 in the other three layouts: every pipeline.
#include "gemm/instances/shorthand.hpp"

namespace gemm_example {

void collect_bf16_layouts(Collect collect) {
    add_other_layouts<bf16_t, bf16_t>(collect);
    add_pipelines<bf16_t, bf16_t, R, R>(collect);
    add_pipelines<bf16_t, bf16_t, C, C>(collect);
    add_pipelines<bf16_t, bf16_t, C, R>(collect);
    add<bf16_t, bf16_t, C, R>(collect);
}

} // namespace gemm_example
