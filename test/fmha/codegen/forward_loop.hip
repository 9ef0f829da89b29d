// The shape of the default bf16 forward loop for long queries, on each target.
#include "ck_tile/ops/fmha/api/fwd_instances.hpp"

using namespace ck_tile;

FmhaFwdInstance instance() {
    using Problem = FmhaProblem<bf16_t, 128>;
    return fmha_fwd_instance<compiling_target, Problem,
                             fmha_fwd_config<compiling_target, Problem>(false)>();
}

// clang-format off
// AMD-LABEL: {{^_ZN.*entry.*FmhaFwdKernel.*}}:

// The vector phase loads 16 bytes a lane straight to LDS, through scalar descriptors, and reads V
// transposed. The counter never drains.
// GFX950:          v_mfma
// GFX950:          Inner Loop Header
// GFX950-NOT:      {{vmcnt|v_mfma}}
// GFX950:          s_cbranch
// GFX950-NOT:      {{vmcnt|v_readfirstlane|s_cbranch}}
// GFX950-COUNT-4:  buffer_load_dwordx4 v{{[0-9]+}}, s[{{[0-9:]+}}], 0 offen offset:{{.*}} lds
// GFX950-NOT:      {{vmcnt|v_mfma|v_mov_b}}
// This branch passes over what only a negative scale needs.
// GFX950:          s_cbranch
// GFX950-NOT:      {{vmcnt|v_mfma|v_mov_b64}}
// GFX950-COUNT-16: v_max3_f32
// GFX950-NOT:      {{vmcnt|v_mfma|v_mov_b|permlane|ds_bpermute}}
// GFX950-COUNT-32: ds_read_b64_tr_b16
// GFX950-NOT:      {{vmcnt|v_mfma|v_mov_b}}
// GFX950:          s_waitcnt vmcnt(4) lgkmcnt(0)
// GFX950-NEXT:     {{;|s_barrier}}
// The matrix phase has no softmax work, no copy and one wait.
// GFX950:          s_setprio 1
// GFX950-NOT:      {{v_exp|v_cvt|v_add_f32|v_mul|v_mov_b|v_bfi|s_waitcnt|s_cbranch}}
// GFX950:          s_waitcnt lgkmcnt(0)
// GFX950-NOT:      {{v_exp|v_cvt|v_add_f32|v_mul|v_mov_b|v_bfi|s_waitcnt|ds_read|s_cbranch}}
// GFX950:          s_setprio 0
// GFX950-NOT:      {{vmcnt|v_mfma|s_cbranch}}
// GFX950:          s_barrier

// Exponentials lie among the matrix instructions of P V, with the accumulators staying in place.
// GFX942_APART:     {{v_exp_f32.*([[:space:]]+[vds][a-z0-9_]* .*){0,8}[[:space:]]+v_mfma_f32_32x32x8_bf16}}
// GFX942_APART-NOT: {{v_mov_b64|v_accvgpr|s_cbranch|vmcnt}}
// GFX942_APART:     v_exp_f32
// GFX942_APART-NOT: {{v_mov_b64|v_accvgpr|s_cbranch|vmcnt}}
// GFX942_APART:     v_mfma_f32_32x32x8_bf16
// GFX942_APART-NOT: {{v_mov_b64|v_accvgpr|s_cbranch|vmcnt}}
// GFX942_APART:     v_exp_f32

// GFX942:          This Loop Header
// GFX942:          s_barrier
// GFX942:          ds_write_b128
// GFX942:          buffer_load_dwordx4 v[{{[0-9:]+}}], v{{[0-9]+}}, s[{{[0-9:]+}}], 0 offen
// GFX942-NOT:      {{v_readfirstlane|s_cbranch_exec}}
// GFX942-COUNT-4:  ds_read_b128
// GFX942-NOT:      {{vmcnt|v_mov_b64|v_accvgpr}}
// GFX942-COUNT-32: v_mfma_f32_32x32x8_bf16
// GFX942:          s_nop 11

// GFX90A:          Loop: Header
// GFX90A-COUNT-64: v_mfma_f32_32x32x8bf16_1k

// GFX1100:          Loop: Header
// GFX1100-COUNT-32: v_wmma_f32_16x16x16_bf16

// GFX1201:          Loop: Header
// GFX1201-COUNT-32: v_wmma_f32_16x16x16_bf16

// GFX1030:         Loop: Header
// GFX1030:         ds_read_b128
// GFX1030:         v_fmac_f32

// AMD:             {{buffer_store_dwordx4|buffer_store_b128}}
// AMD:             .amdhsa_private_segment_fixed_size 0

// PTX-LABEL:       .entry {{.*}}Fmha
// PTX-DAG:         cp.async.bulk.tensor
// PTX-DAG:         wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16
// PTX-DAG:         wgmma.wait_group.sync.aligned 1
