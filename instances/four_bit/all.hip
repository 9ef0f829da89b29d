// These are in one file because they share the small kernels around a product.
#include "four_bit/shorthand.hpp"

namespace prebuilt {

const Registration registration([] {
    add_repacker();
    add_plain<bf16_t, Int4Weights>();
    add_plain<half_t, Int4Weights>();
    add_experts<bf16_t, Int4Weights>();
    add_experts<half_t, Int4Weights>();
    add_plain<bf16_t, Mxfp4Weights>();
    add_experts<bf16_t, Mxfp4Weights>();
    // MXFP4 checkpoints are in bf16, so fp16 goes without the largest tile.
    add_plain<half_t, Mxfp4Weights, medium, skinny>();
    add_experts<half_t, Mxfp4Weights, medium, skinny>();
});

} // namespace prebuilt
