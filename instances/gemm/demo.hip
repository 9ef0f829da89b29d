// The one kernel that a first run needs.
#include "gemm/shorthand.hpp"

namespace prebuilt {

const Registration registration([] {
    add(ck_tile::gemm_instances<ck_tile::GemmProblem<bf16_t>, large>());
});

} // namespace prebuilt
