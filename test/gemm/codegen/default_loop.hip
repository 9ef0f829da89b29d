// The shape of the default large bf16 kernel's loop on each target.
#include "ck_tile/ops/gemm.hpp"

ck_tile::GemmInstances instances() {
    return ck_tile::gemm_instances<ck_tile::GemmProblem<ck_tile::bf16_t>, ck_tile::GemmConfig{}>();
}

// clang-format off
// AMD-LABEL: {{^_ZN.*entry.*GemmKernel.*}}:

// Two waves take turns. Descriptors are scalar, loads go straight to LDS 16 bytes a lane, the
// counter never drains, and nothing comes between the matrix instructions.
// GFX950:          Inner Loop Header
// GFX950-COUNT-16: ds_read_b128
// GFX950-NOT:      {{vmcnt|v_readfirstlane|s_cbranch}}
// GFX950-COUNT-2:  buffer_load_dwordx4 v{{[0-9]+}}, s[{{[0-9:]+}}], 0 offen offset:{{.*}} lds
// GFX950-NOT:      {{vmcnt|v_readfirstlane|s_cbranch}}
// GFX950:          s_waitcnt vmcnt(8) lgkmcnt(0)
// GFX950:          s_setprio 1
// GFX950-COUNT-32: v_mfma_f32_16x16x32_bf16
// GFX950-NOT:      {{ds_|buffer_|s_[a-z]|v_[a-z]}}
// GFX950:          s_setprio 0
// GFX950-COUNT-8:  ds_read_b128
// GFX950-NOT:      {{vmcnt|v_readfirstlane|s_cbranch}}
// GFX950-COUNT-6:  buffer_load_dwordx4 v{{[0-9]+}}, s[{{[0-9:]+}}], 0 offen offset:{{.*}} lds
// GFX950-NOT:      {{vmcnt|v_readfirstlane|s_cbranch}}
// GFX950:          s_waitcnt vmcnt(8) lgkmcnt(0)
// GFX950:          s_setprio 1
// GFX950-COUNT-32: v_mfma_f32_16x16x32_bf16
// GFX950-NOT:      {{ds_|buffer_|s_[a-z]|v_[a-z]}}
// GFX950:          s_setprio 0

// The same through registers: no wait drains the loads, and no memory instruction comes between the
// matrix ones.
// GFX942:          Inner Loop Header
// GFX942-NOT:      {{vmcnt\([0-5]\)|v_readfirstlane}}
// GFX942-COUNT-2:  buffer_load_dwordx4 v[{{[0-9:]+}}], v{{[0-9]+}}, s[{{[0-9:]+}}], 0 offen
// GFX942-COUNT-16: ds_read_b128
// GFX942:          s_setprio 1
// GFX942-NOT:      {{ds_|buffer_|vmcnt}}
// GFX942-COUNT-64: v_mfma_f32_16x16x16_bf16
// GFX942:          s_setprio 0
// GFX942-NOT:      {{vmcnt\([01]\)|v_readfirstlane|s_cbranch}}
// GFX942-COUNT-6:  buffer_load_dwordx4 v[{{[0-9:]+}}], v{{[0-9]+}}, s[{{[0-9:]+}}], 0 offen
// GFX942-COUNT-8:  ds_read_b128
// GFX942:          s_setprio 1
// GFX942-NOT:      {{ds_|buffer_|vmcnt}}
// GFX942-COUNT-64: v_mfma_f32_16x16x16_bf16
// GFX942:          s_setprio 0

// The next tile is requested before this one is multiplied.
// GFX1100:          Inner Loop Header
// GFX1100-COUNT-6:  buffer_load_b128 v[{{[0-9:]+}}], v{{[0-9]+}}, s[{{[0-9:]+}}], 0 offen
// GFX1100:          ds_load_b128
// GFX1100-NOT:      {{vmcnt|v_readfirstlane}}
// GFX1100-COUNT-32: v_wmma_f32_16x16x16_bf16

// GFX1201:          Inner Loop Header
// GFX1201-COUNT-6:  buffer_load_b128 v[{{[0-9:]+}}], v{{[0-9]+}}, s[{{[0-9:]+}}], null offen
// GFX1201:          ds_load_b128
// GFX1201-NOT:      {{loadcnt|v_readfirstlane}}
// GFX1201-COUNT-32: v_wmma_f32_16x16x16_bf16

// GFX90A:          Inner Loop Header
// GFX90A:          s_setprio 1
// GFX90A-COUNT-64: v_mfma_f32_16x16x16bf16_1k
// GFX90A:          s_setprio 0

// GFX1030:         Loop Header
// GFX1030-COUNT-2: buffer_load_dwordx4 v[{{[0-9:]+}}], v{{[0-9]+}}, s[{{[0-9:]+}}], 0 offen
// GFX1030:         ds_read_b128
// GFX1030:         v_fmac_f32

// AMD:             {{buffer_store_dwordx4|buffer_store_b128}}
// AMD:             .amdhsa_private_segment_fixed_size 0

// PTX-LABEL:       .entry {{.*}}GemmKernel
// PTX-NOT:         .local
// PTX-DAG:         cp.async.bulk.tensor
// PTX-DAG:         wgmma.mma_async.sync.aligned.m64n256k16.f32.bf16.bf16
// PTX-DAG:         wgmma.wait_group.sync.aligned 1
