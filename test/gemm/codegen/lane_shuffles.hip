// On RDNA's vector unit, operands are shared by lane shuffles if and only if the config says so.
#include "ck_tile/ops/gemm.hpp"

ck_tile::GemmInstances instances() {
    using namespace ck_tile;
    constexpr gemm_tile_class medium = gemm_tile_class::medium;
    return gemm_instances<GemmProblem<float>, GemmConfig{.tile_class = medium},
                          GemmConfig{.tile_class = medium, .lane_shuffles = true}>();
}

// clang-format off
// CHECK:     {{^_ZN.*entry.*GemmKernel.*Lb1E.*}}:
// CHECK-NOT: .end_amdhsa_kernel
// CHECK:     _dpp {{.*}} row_share:7
// CHECK:     {{^_ZN.*entry.*GemmKernel.*}}:
// CHECK-NOT: row_share
// CHECK:     v_{{(dual_)?}}fmac_f32
// CHECK-NOT: row_share
