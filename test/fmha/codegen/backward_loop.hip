// The shape of the default bf16 backward loop, on each target.
#include "ck_tile/ops/fmha/api/bwd_instances.hpp"

using namespace ck_tile;

FmhaBwdInstance instance() {
    using Problem = FmhaProblem<bf16_t, 128>;
    constexpr auto schedule = fmha_bwd_fastest_schedule<Problem>(compiling_target);
    return make_fmha_bwd_instance<compiling_target, Problem, schedule>();
}

// clang-format off
// AMD-LABEL: {{^_ZN.*entry.*FmhaBwdKeysKernel.*}}:

// Q and dO go straight to LDS and are read both ways. The counter never drains, the accumulators
// stay in place, and exponentials lie among the matrix instructions.
// GFX950:          Inner Loop Header: Depth=2
// GFX950-NOT:      {{vmcnt|v_readfirstlane|v_mfma}}
// GFX950-COUNT-2:  buffer_load_dwordx4 v{{[0-9]+}}, s[{{[0-9:]+}}], 0 offen{{.*}} lds
// GFX950-NOT:      {{vmcnt|v_mov_b|v_accvgpr}}
// GFX950-COUNT-16: v_mfma_f32_16x16x32_bf16
// GFX950-NOT:      {{vmcnt|v_mov_b|v_accvgpr|v_perm|v_add_f32}}
// GFX950:          v_exp_f32
// GFX950-NOT:      {{vmcnt|v_mov_b|v_accvgpr|v_perm|v_add_f32|s_cbranch}}
// GFX950:          v_mfma_f32_16x16x32_bf16
// GFX950-NOT:      {{vmcnt|v_mov_b|v_accvgpr|v_perm|v_add_f32|s_cbranch}}
// GFX950-COUNT-2:  ds_write_b128
// GFX950-NOT:      {{vmcnt|v_mov_b|v_accvgpr}}
// GFX950:          s_waitcnt vmcnt(3) lgkmcnt(0)
// GFX950-NOT:      v_
// GFX950:          s_barrier
// GFX950-COUNT-48: ds_read_b64_tr_b16
// GFX950-NOT:      {{vmcnt|v_mov_b|v_accvgpr}}
// GFX950-COUNT-8:  global_atomic_add_f32

// The next step's loads start before the first product. LDS is read in whole vectors, both ways.
// GFX942:          Inner Loop Header
// GFX942-NOT:      {{v_readfirstlane|v_mfma}}
// GFX942-COUNT-2:  buffer_load_dwordx4 v[{{[0-9:]+}}], v{{[0-9]+}}, s[{{[0-9:]+}}], 0 offen
// GFX942-NOT:      v_mfma
// GFX942:          sched_barrier
// GFX942-NOT:      {{vmcnt|v_mov_b64|v_accvgpr|ds_read_u16}}
// GFX942-COUNT-16: v_mfma_f32_16x16x16_bf16
// GFX942-NOT:      {{vmcnt|v_mov_b64|v_accvgpr|ds_read_u16}}
// GFX942:          v_exp_f32
// GFX942-NOT:      {{vmcnt|v_mov_b64|v_accvgpr|ds_read_u16|s_cbranch}}
// GFX942:          v_mfma_f32_16x16x16_bf16
// GFX942-NOT:      {{vmcnt|v_mov_b64|v_accvgpr|ds_read_u16}}
// GFX942:          s_barrier
// GFX942-NOT:      {{vmcnt|v_mov_b64|v_accvgpr|ds_read_u16}}
// GFX942-COUNT-8:  global_atomic_add_f32

// GFX90A:          Inner Loop Header
// GFX90A-COUNT-64: v_mfma_f32_16x16x16bf16_1k
// GFX90A:          s_barrier
// GFX90A-COUNT-8:  global_atomic_add_f32

// The four products that need no exchange are done before the barrier.
// GFX1100:          Inner Loop Header
// GFX1100-COUNT-32: v_wmma_f32_16x16x16_bf16
// GFX1100:          s_barrier
// GFX1100-COUNT-16: global_atomic_add_f32

// GFX1201:          Inner Loop Header
// GFX1201-COUNT-32: v_wmma_f32_16x16x16_bf16
// GFX1201:          s_barrier_signal
// GFX1201-COUNT-16: global_atomic_add_f32

// There is no atomic addition, and no loop stands in for one.
// GFX1030:         v_fmac_f32
// GFX1030-NOT:     cmpswap

// AMD:             .amdhsa_private_segment_fixed_size 0

// dQ leaves by the copy engine while dK is still being computed.
// PTX-LABEL:       .entry {{.*}}FmhaBwdProducerConsumer
// PTX:             wgmma.mma_async.sync.aligned.m64n64k16.f32.bf16.bf16
// PTX:             wgmma.wait_group.sync.aligned 1
// PTX:             ex2.approx
// PTX:             stmatrix
// PTX:             wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16
// PTX-NOT:         wgmma.wait_group.sync.aligned 0
// PTX:             cp.reduce.async.bulk
// PTX:             wgmma.wait_group.sync.aligned 0
