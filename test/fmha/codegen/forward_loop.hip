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

// The vector phase has no copy, no exchange between lanes and no packed arithmetic, which would wait
// for the partner's matrix instructions. The first reads of V stay in flight at its end.
// GFX950:          v_mfma
// GFX950:          Inner Loop Header
// GFX950-NOT:      {{vmcnt|v_mfma|v_mov_b}}
// GFX950-COUNT-16: v_max3_f32
// GFX950-NOT:      {{vmcnt|v_mfma|v_mov_b|v_pk_|permlane|ds_}}
// GFX950:          s_setprio 2
// GFX950-NOT:      {{vmcnt|v_mfma|v_mov_b|ds_read}}
// GFX950:          s_waitcnt vmcnt(4) lgkmcnt(14)
// GFX950-NOT:      {{vmcnt|v_mfma|v_mov_b|ds_read}}
// GFX950:          s_barrier
// The matrix phase adds up the exponentials, and always has reads in flight. Its only branch is the
// way out, between the products, and it ends with the next step's first reads of V.
// GFX950-NOT:      {{v_exp|v_cvt|v_mul|v_mov_b|v_pk_|lgkmcnt\(0\)|s_cbranch}}
// GFX950-COUNT-32: v_add_f32
// GFX950-NOT:      {{v_exp|v_cvt|v_mul|v_mov_b|v_pk_|lgkmcnt\(0\)|s_cbranch}}
// GFX950:          s_cbranch_scc
// GFX950-NOT:      {{v_exp|v_cvt|v_mul|v_mov_b|v_pk_|lgkmcnt\(0\)|s_cbranch}}
// GFX950:          s_setprio 3
// GFX950-NOT:      {{v_exp|v_cvt|v_mul|v_mov_b|v_pk_|lgkmcnt\(0\)|s_cbranch}}
// GFX950-COUNT-8:  ds_read_b64_tr_b16
// GFX950-NOT:      {{v_exp|v_cvt|v_mul|v_mov_b|v_pk_|ds_read|s_cbranch}}
// GFX950:          s_setprio 0
// GFX950-NOT:      {{vmcnt|lgkmcnt|v_mfma}}
// GFX950:          s_barrier
// Two scalar tests look for the end. Loads go straight to LDS, 16 bytes a lane, through scalar
// descriptors.
// GFX950-NOT:      {{vmcnt|v_readfirstlane|s_cbranch}}
// GFX950:          s_cbranch_scc
// GFX950-NOT:      {{vmcnt|v_readfirstlane|s_cbranch}}
// GFX950:          s_cbranch_scc
// GFX950-NOT:      {{vmcnt|v_readfirstlane|s_cbranch}}
// GFX950-COUNT-4:  buffer_load_dwordx4 v{{[0-9]+}}, s[{{[0-9:]+}}], 0 offen offset:{{.*}} lds

// The same phases with tiles that pass through registers. The last matrix instructions follow the
// barrier, and cover the partner's first reads.
// GFX942:          v_mfma
// GFX942:          Inner Loop Header
// GFX942-COUNT-16: v_max3_f32
// GFX942-NOT:      {{vmcnt|v_mfma|v_mov_b|v_pk_|v_accvgpr|ds_bpermute}}
// GFX942:          s_setprio 2
// GFX942-NOT:      {{vmcnt|v_exp|v_mov_b|v_pk_|v_accvgpr|lgkmcnt\(0\)|s_cbranch}}
// GFX942:          s_cbranch_scc
// GFX942-NOT:      {{vmcnt|v_exp|v_mov_b|v_pk_|v_accvgpr|lgkmcnt\(0\)|s_cbranch}}
// GFX942:          s_setprio 3
// GFX942:          s_barrier
// GFX942-COUNT-4:  v_mfma_f32_32x32x8_bf16
// GFX942-NOT:      v_mfma
// GFX942:          s_setprio 0
// GFX942:          ds_write_b128
// GFX942-NOT:      {{v_readfirstlane|s_cbranch_exec}}
// GFX942:          buffer_load_dwordx4 v[{{[0-9:]+}}], v{{[0-9]+}}, s[{{[0-9:]+}}], 0 offen

// GFX90A:          s_setprio 0
// GFX90A:          Inner Loop Header
// GFX90A:          s_setprio 2
// GFX90A-COUNT-60: v_mfma_f32_32x32x8bf16_1k
// GFX90A-NOT:      v_mfma
// GFX90A:          s_setprio 3

// GFX1100:          Loop: Header
// GFX1100-COUNT-32: v_wmma_f32_16x16x16_bf16

// GFX1201:          Loop: Header
// GFX1201-COUNT-32: v_wmma_f32_16x16x16_bf16

// GFX1030:         Loop: Header
// GFX1030:         ds_read_b128
// GFX1030:         v_fmac_f32

// GFX950:          buffer_store_dwordx4
// GFX942_APART:    buffer_store_dwordx4
// GFX90A_APART:    buffer_store_dwordx4
// RDNA:            {{buffer_store_dwordx4|buffer_store_b128}}
// AMD:             .amdhsa_private_segment_fixed_size 0

// PTX-LABEL:       .entry {{.*}}Fmha
// PTX-DAG:         cp.async.bulk.tensor
// PTX-DAG:         wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16
// PTX-DAG:         wgmma.wait_group.sync.aligned 1
