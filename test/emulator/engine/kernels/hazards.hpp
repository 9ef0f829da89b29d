// Planted hazards. Each fault is one wait state short of its mended twin.
#pragma once

#include "faults.hpp"

// NOLINTBEGIN(misc-definitions-in-headers): only all.hip includes this.

#ifdef __GFX9__
#define ON_GFX9(...) __VA_ARGS__
#else
#define ON_GFX9(...)
#endif

// Eight passes on every CDNA target.
#ifdef __gfx90a__
#define MFMA_TO(d, c)                                                                              \
    "v_mfma_f32_16x16x16f16 v[" #d ":" #d "+3], v[8:9], v[8:9], v[" #c ":" #c "+3]\n"
#define ALMOST_RESULT "s_nop 9\n"
#define ALMOST_OVERLAP "s_nop 6\n"
#define ALMOST_STORE ""
#define ALMOST_AFTER_STALL "s_nop 1\n"
#else
#define MFMA_TO(d, c)                                                                              \
    "v_mfma_f32_32x32x8_f16 v[" #d ":" #d "+15], v[8:9], v[8:9], v[" #c ":" #c "+15]\n"
#define ALMOST_STORE "s_nop 0\n"
#ifdef __gfx942__
#define ALMOST_RESULT "s_nop 9\n"
#define ALMOST_OVERLAP "s_nop 7\n"
#define ALMOST_AFTER_STALL "s_nop 1\n"
#else
#define ALMOST_RESULT "s_nop 10\n"
#define ALMOST_OVERLAP "s_nop 8\n"
#define ALMOST_AFTER_STALL "s_nop 2\n"
#endif
#endif

/// The sequences use v8 to v63, s20 and s21, which hold nothing of these small kernels.
#define HAZARD(name, before, after)                                                                \
    FAULT(name) {                                                                                  \
        ON_GFX9(WITH_MEND(before, "s_nop 0\n", after "\n" WAIT_LOADS(0), ::"v"(data),              \
                          "s"(data) : "v63", "s20", "s21", "memory"));                             \
    }

HAZARD(mfma_result_read, MFMA_TO(16, 16) ALMOST_RESULT, "v_mov_b32 v10, v17")
/// The second MFMA waits eight passes for the first.
HAZARD(mfma_result_read_after_stall, MFMA_TO(16, 16) MFMA_TO(40, 40) ALMOST_AFTER_STALL,
       "v_mov_b32 v10, v17")
HAZARD(mfma_result_stored, MFMA_TO(16, 16) ALMOST_RESULT, "global_store_dword %0, v17, off")
HAZARD(mfma_accumulator_overlaps, MFMA_TO(16, 16) MFMA_TO(16, 16) ALMOST_OVERLAP, MFMA_TO(40, 18))
HAZARD(mfma_accumulator_overwritten, MFMA_TO(16, 40) "s_nop 5\n", "v_mov_b32 v41, 0")
HAZARD(valu_result_to_mfma, "v_mov_b32 v8, 0\n s_nop 0\n", MFMA_TO(16, 16))
HAZARD(valu_result_to_dpp, "v_mov_b32 v8, 0\n s_nop 0\n", "v_mov_b32_dpp v9, v8 row_shr:1")
HAZARD(valu_sgpr_to_memory,
       "s_mov_b64 s[20:21], %1\n v_mov_b32 v8, s20\n v_mov_b32 v9, 0\n v_readfirstlane_b32 s20, "
       "v8\n s_nop 3\n",
       "global_load_dword v8, v9, s[20:21]")
HAZARD(store_data_overwritten, "global_store_dwordx4 %0, v[8:11], off\n" ALMOST_STORE,
       "v_mov_b32 v9, 0")
HAZARD(transcendental_result_read, "v_exp_f32 v8, 0\n", "v_mov_b32 v9, v8")
HAZARD(partial_result_read, "v_mov_b32_sdwa v8, v9 dst_sel:WORD_1\n", "v_mov_b32 v9, v8")
/// Only the second trip, which comes by the branch, is too close.
HAZARD(hazard_across_branch,
       "s_mov_b32 s20, 2\n 1: v_mov_b32_dpp v9, v8 row_shr:1\n s_sub_u32 s20, s20, 1\n "
       "s_cmp_lg_u32 s20, 0\n v_mov_b32 v8, 0\n",
       "s_cbranch_scc1 1b")

/// Waves take the first arm. The second has just enough wait states, counting the two branches, if
/// `last` adds one.
#define TWO_ARMS(last)                                                                             \
    ON_GFX9(asm volatile("s_cmp_eq_u32 0, 1\n" MFMA_TO(16, 16) "s_cbranch_scc1 1f\n"               \
                                                               "s_nop 15\n s_branch 2f\n"          \
                                                               "1: s_nop 6\n" last "s_branch 2f\n" \
                                                               "2:\n" ONE_SHORT                    \
                                                               "v_mov_b32 v10, v17" :: : "v10",    \
                         "v31", "scc"))
#ifdef __gfx950__
#define ONE_SHORT "s_nop 1\n"
#else
#define ONE_SHORT "s_nop 0\n"
#endif
FAULT(long_arms) { TWO_ARMS("s_nop 0\n"); }
FAULT(short_arm) { TWO_ARMS(""); }
FAULT(short_arm_after_far_jump) {
    ON_GFX9(asm volatile("s_getpc_b64 s[20:21]\n 4: s_add_u32 s20, s20, 5f - 4b\n"
                         "s_addc_u32 s21, s21, 0\n s_setpc_b64 s[20:21]\n s_endpgm\n 5:" :: : "s20",
                         "s21", "scc"));
    TWO_ARMS("");
}
__device__ __attribute__((noinline)) inline void call_short_arm() { TWO_ARMS(""); }
FAULT(short_arm_in_function) {
    if (planted) call_short_arm();
}

FAULT(m0_to_lds_load) {
    [[maybe_unused]] __shared__ int lds[256];
#ifdef CDNA3_OR_LATER
#define LOAD_TO_LDS "global_load_lds_dword %0, off\n"
#else
#define LOAD_TO_LDS "global_load_dword %0, off lds\n"
#endif
    ON_GFX9(WITH_MEND(
        "s_mov_b32 m0, %1\n", "s_nop 0\n", LOAD_TO_LDS WAIT_LOADS(0), ::"v"(data),
        "s"(__builtin_amdgcn_readfirstlane(lds_address(lds + 64 * wave_index()))) : "memory"));
}

FAULT(valu_result_to_lane_swap) {
#ifdef __gfx950__
    WITH_MEND("v_mov_b32 v8, 0\n s_nop 0\n", "s_nop 0\n", "v_permlane32_swap_b32 v8, v9", :: : "v8",
              "v9");
#endif
}

/// Packed fp32 waits for the MFMA's eight passes, and for three more.
FAULT(mfma_result_read_after_packed) {
#ifdef __gfx950__
    WITH_MEND(MFMA_TO(16, 16) "v_pk_mul_f32 v[12:13], v[8:9], v[8:9]\n", "s_nop 0\n",
              "v_mov_b32 v10, v17", :: : "v31");
#endif
}

/// A swap holds the vector unit for two wait states.
FAULT(lane_swap_result_to_lane_swap) {
#ifdef __gfx950__
    WITH_MEND("v_permlane32_swap_b32 v8, v9\n", "v_nop\n", "v_permlane16_swap_b32 v8, v9",
              :: : "v8", "v9");
#endif
}

FAULT(transpose_with_idle_lanes) {
#ifdef __gfx950__
    __shared__ Vector<short, 4> lds[256];
    if (!planted || threadIdx.x % 2 == 0)
        data[threadIdx.x] =
            __builtin_amdgcn_ds_read_tr16_b64_v4i16(InLds<Vector<short, 4>>(&lds[threadIdx.x]))[0];
#endif
}

FAULT(wmma_halves_differ) {
#ifdef __GFX11__
    const Vector<f16, 16> a = f16(threadIdx.x % (planted ? 32 : 16));
    data[threadIdx.x] = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, a, Vector<float, 8>(0))[0];
#endif
}

FAULT(wmma_result_to_wmma) {
#ifdef __GFX11__
    WITH_MEND("v_wmma_f32_16x16x16_f16 v[16:23], v[8:15], v[8:15], 0\n s_nop 3\n", "v_nop\n",
              "v_wmma_f32_16x16x16_f16 v[24:31], v[16:23], v[8:15], 0", :: : "v31");
#endif
}

// NOLINTEND(misc-definitions-in-headers)
