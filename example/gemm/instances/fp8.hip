// fp8: every pipeline when K is contiguous, and the default otherwise.
#include "gemm/instances/shorthand.hpp"

namespace gemm_example {
namespace {

template <class Fp8>
void add_fp8(Collect collect) {
    add_pipelines<Fp8, half_t, R, C>(collect);
    add<Fp8, half_t, R, C>(collect);
    add<Fp8, bf16_t, R, C, large>(collect);
    add<Fp8, half_t, R, P, large>(collect);
    add_other_layouts<Fp8, half_t>(collect);
}

} // namespace

// Each target takes only one of the two formats.
void collect_fp8(Collect collect) {
    add_fp8<ck_tile::fp8_ocp_t>(collect);
    add_fp8<ck_tile::fp8_fnuz_t>(collect);
}

} // namespace gemm_example
