// The shape of the default bf16 backward loop, on each target.
#include "ck_tile/ops/fmha/api/bwd_instances.hpp"

using namespace ck_tile;

FmhaBwdInstance instance() {
    using Problem = FmhaProblem<bf16_t, 128>;
    constexpr auto schedule = fmha_bwd_fastest_schedule<Problem>(compiling_target);
    return make_fmha_bwd_instance<compiling_target, Problem, schedule>();
}

// clang-format off
// AMD-LABEL: {{^_ZN.*entry.*FmhaBwd(Interleaved)?KeysKernel.*}}:

// Two passes, whose warps take turns. Loads and exponentials come between the turns, and the
// accumulators stay in place. The barrier within a turn leaves LDS reads in flight.
// GFX950:          Inner Loop Header: Depth=2
// GFX950-NOT:      {{v_mfma|v_accvgpr|v_pk_}}
// GFX950-COUNT-4:  buffer_load_dwordx4 v{{[0-9]+}}, s[{{[0-9:]+}}], 0 offen{{.*}} lds
// GFX950-NOT:      {{vmcnt|v_mfma|v_accvgpr|v_pk_}}
// GFX950-COUNT-16: v_exp_f32
// GFX950-NOT:      {{vmcnt|v_mfma|v_accvgpr|v_pk_}}
// GFX950:          s_setprio 1
// GFX950-NOT:      {{vmcnt|v_exp|v_mul|v_accvgpr|v_pk_}}
// GFX950:          s_setprio 2
// GFX950-NEXT:     {{;|s_waitcnt vmcnt\(0\)$}}
// GFX950-NOT:      {{v_exp|v_mul|v_accvgpr|v_pk_|v_perm|atomic|buffer_load}}
// GFX950:          s_setprio 0
// GFX950:          {{^_ZN.*entry.*FmhaBwdInterleavedQueriesKernel.*}}:

// Five products. The waits for a step's three loads leave the eight atomics behind them in flight.
// GFX942:          Inner Loop Header: Depth=2
// GFX942-NOT:      {{vmcnt|v_pk_|ds_read_u16}}
// GFX942:          v_exp_f32
// GFX942-NOT:      v_exp
// GFX942:          v_mfma_f32_16x16x16_bf16
// GFX942-NOT:      v_mfma
// GFX942:          v_exp_f32
// GFX942-NOT:      {{vmcnt|v_pk_|ds_read_u16}}
// GFX942:          s_barrier
// GFX942-NOT:      vmcnt
// GFX942:          s_waitcnt vmcnt(10)
// GFX942-NOT:      {{vmcnt\([0-7]\)|v_pk_}}
// GFX942-COUNT-8:  global_atomic_add_f32

// GFX90A:          Inner Loop Header: Depth=2
// GFX90A-NOT:      vmcnt
// GFX90A:          s_barrier
// GFX90A-NOT:      {{vmcnt\([0-7]\)}}
// GFX90A-COUNT-8:  global_atomic_add_f32

// The four products that need no exchange are done before the barrier. Atomics that return nothing
// count as stores, for which the loop never waits.
// GFX1100:          Inner Loop Header: Depth=2
// GFX1100-NOT:      {{vscnt|atomic}}
// GFX1100-COUNT-32: v_wmma_f32_16x16x16_bf16
// GFX1100-NOT:      {{vscnt|atomic}}
// GFX1100:          s_barrier
// GFX1100-NOT:      {{vscnt|vmcnt}}
// GFX1100-COUNT-16: global_atomic_add_f32 {{v\[[0-9:]+\], v[0-9]+, off( offset:[0-9]+)?$}}
// GFX1100-NOT:      vscnt
// GFX1100:          s_{{c?}}branch

// GFX1201:          Inner Loop Header: Depth=2
// GFX1201-NOT:      {{storecnt|atomic}}
// GFX1201-COUNT-32: v_wmma_f32_16x16x16_bf16
// GFX1201-NOT:      {{storecnt|atomic}}
// GFX1201:          s_barrier_signal
// GFX1201-NOT:      {{storecnt|loadcnt}}
// GFX1201-COUNT-16: global_atomic_add_f32 {{v\[[0-9:]+\], v[0-9]+, off( offset:[0-9]+)? scope:SCOPE_DEV$}}
// GFX1201-NOT:      storecnt
// GFX1201:          s_{{c?}}branch

// GFX1100_APART:     {{^_ZN.*entry.*FmhaBwdKeysKernel.*}}:
// GFX1100_APART-NOT: vscnt
// GFX1100_APART:     global_atomic_add_f32
// GFX1201_APART:     {{^_ZN.*entry.*FmhaBwdKeysKernel.*}}:
// GFX1201_APART:     Inner Loop Header: Depth=2
// GFX1201_APART-NOT: storecnt
// GFX1201_APART:     global_atomic_add_f32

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
