// fp32 and tf32: the default pipeline for each layout.
#include "gemm/shorthand.hpp"

namespace prebuilt {

const Registration registration([] {
    add_layouts<float, float>();
    add_layouts<tf32_t, float>();
    add<float, float, R, C, GemmConfig{.lane_shuffles = true}>();
});

} // namespace prebuilt
