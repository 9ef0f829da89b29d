// MXFP4 checkpoints are mostly mixtures of experts in bf16.
#include "four_bit/shorthand.hpp"

namespace prebuilt {

const Registration registration([] {
    add_plain<bf16_t, Mxfp4Weights>();
    add_experts<bf16_t, Mxfp4Weights>();
    add_plain<half_t, Mxfp4Weights, medium>();
    add_experts<half_t, Mxfp4Weights, medium>();
});

} // namespace prebuilt
