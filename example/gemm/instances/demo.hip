// The one kernel that a first run needs.
#include "gemm/instances/shorthand.hpp"

namespace gemm_example {

void collect_demo(Collect collect) { add<bf16_t, bf16_t, R, C, large>(collect); }

} // namespace gemm_example
