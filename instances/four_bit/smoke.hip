// Each format once, and each kind of work once.
#include "four_bit/shorthand.hpp"

namespace prebuilt {

const Registration registration([] {
    add_repacker();
    add_plain<bf16_t, Int4Weights, skinny>();
    add_experts<bf16_t, Mxfp4Weights, skinny>();
});

} // namespace prebuilt
