#include "ck_tile/core/arch/convert.hpp"

__attribute__((global)) void kernel(float* x) {
#if defined(CONVERT_TO_TF32)
    ck_tile::type_convert<ck_tile::tf32_t>(*x);
#elif defined(FP8_INFINITY)
    *x = ck_tile::numeric<ck_tile::fp8_ocp_t>::infinity();
#endif
}
