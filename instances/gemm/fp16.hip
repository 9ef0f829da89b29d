// fp16: every pipeline when K is contiguous, every tile for a layer's gradients, and the
// default otherwise.
#include "gemm/shorthand.hpp"

namespace prebuilt {

const Registration registration([] {
    add_pipelines<half_t, half_t, R, C>();
    add<half_t, half_t, R, C>();
    add<half_t, half_t, R, C, GemmConfig{.lane_shuffles = true}>();
    add<half_t, half_t, R, P, large>();
    add_other_layouts<half_t, half_t>();
    add<half_t, half_t, R, R>();
    add<half_t, half_t, C, R>();
});

} // namespace prebuilt
