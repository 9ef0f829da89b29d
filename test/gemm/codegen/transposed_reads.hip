// On gfx950 every pipeline reads an operand that is not K-contiguous with the transposing load.
#include "ck_tile/ops/gemm.hpp"

using namespace ck_tile;
using enum gemm_pipeline;

GemmInstances instances() {
    using Problem = GemmProblem<bf16_t, bf16_t, tensor_layout::gemm::ColumnMajor,
                                tensor_layout::gemm::RowMajor>;
    constexpr gemm_tile_class medium = gemm_tile_class::medium;
    return gemm_instances<Problem, GemmConfig{gemm_tile_class::skinny, memory},
                          GemmConfig{medium, compute}, GemmConfig{medium, async},
                          GemmConfig{medium, ping_pong}>();
}

// No operand is read 16 bits at a time, and none is transposed in registers.
// clang-format off
// CHECK:     {{^_ZN.*entry.*GemmKernel.*}}:
// CHECK-NOT: {{ds_read_u16|ds_write_b16|v_perm_b32|\.end_amdhsa_kernel}}
// CHECK:     ds_read_b64_tr_b16
// CHECK-NOT: {{ds_read_u16|ds_write_b16|v_perm_b32|\.end_amdhsa_kernel}}
// CHECK:     v_mfma
// CHECK-NOT: {{ds_read_u16|ds_write_b16}}
// CHECK:     .end_amdhsa_kernel
// CHECK:     {{^_ZN.*entry.*GemmKernel.*}}:
// CHECK-NOT: {{ds_read_u16|ds_write_b16|v_perm_b32|\.end_amdhsa_kernel}}
// CHECK:     ds_read_b64_tr_b16
// CHECK-NOT: {{ds_read_u16|ds_write_b16|v_perm_b32|\.end_amdhsa_kernel}}
// CHECK:     v_mfma
// CHECK-NOT: {{ds_read_u16|ds_write_b16}}
// CHECK:     .end_amdhsa_kernel
// CHECK:     {{^_ZN.*entry.*GemmKernel.*}}:
// CHECK-NOT: {{ds_read_u16|ds_write_b16|v_perm_b32|\.end_amdhsa_kernel}}
// CHECK:     ds_read_b64_tr_b16
// CHECK-NOT: {{ds_read_u16|ds_write_b16|v_perm_b32|\.end_amdhsa_kernel}}
// CHECK:     v_mfma
// CHECK-NOT: {{ds_read_u16|ds_write_b16}}
// CHECK:     .end_amdhsa_kernel
// CHECK:     {{^_ZN.*entry.*GemmKernel.*}}:
// CHECK-NOT: {{ds_read_u16|ds_write_b16|v_perm_b32|\.end_amdhsa_kernel}}
// CHECK:     ds_read_b64_tr_b16
// CHECK-NOT: {{ds_read_u16|ds_write_b16|v_perm_b32|\.end_amdhsa_kernel}}
// CHECK:     v_mfma
// CHECK-NOT: {{ds_read_u16|ds_write_b16}}
// CHECK:     .end_amdhsa_kernel
