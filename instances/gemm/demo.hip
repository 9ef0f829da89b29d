// The one kernel that a first run needs.
#include "gemm/shorthand.hpp"

namespace prebuilt {

const Registration registration([] { add<bf16_t, bf16_t, R, C, large>(); });

} // namespace prebuilt
