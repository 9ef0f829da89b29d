// bf16 in the other three layouts: every pipeline.
#include "gemm/shorthand.hpp"

namespace prebuilt {

const Registration registration([] {
    add_other_layouts<bf16_t, bf16_t>();
    add_pipelines<bf16_t, bf16_t, R, R>();
    add_pipelines<bf16_t, bf16_t, C, C>();
    add_pipelines<bf16_t, bf16_t, C, R>();
    add<bf16_t, bf16_t, R, R>();
    add<bf16_t, bf16_t, C, R>();
});

} // namespace prebuilt
