// fp8: every pipeline when K is contiguous, and the default otherwise.
#include "gemm/shorthand.hpp"

namespace prebuilt {
namespace {

template <class Fp8>
void add_fp8() {
    add_pipelines<Fp8, half_t, R, C>();
    add<Fp8, half_t, R, C>();
    add<Fp8, bf16_t, R, C, large, widened>();
    add<Fp8, half_t, R, P, large>();
    add_other_layouts<Fp8, half_t>();
}

} // namespace

// Each target takes only one of the two formats.
const Registration registration([] {
    add_fp8<ck_tile::fp8_ocp_t>();
    add_fp8<ck_tile::fp8_fnuz_t>();
});

} // namespace prebuilt
