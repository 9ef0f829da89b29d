// AWQ and GPTQ checkpoints come in both types.
#include "four_bit/shorthand.hpp"

namespace prebuilt {

const Registration registration([] {
    add_repacker();
    add_plain<bf16_t, Int4Weights>();
    add_plain<half_t, Int4Weights>();
    add_experts<bf16_t, Int4Weights>();
    add_experts<half_t, Int4Weights>();
});

} // namespace prebuilt
