// Waits, barriers and scheduling hints.
#pragma once

#include "ck_tile/core/arch/thread.hpp"

namespace ck_tile {

/// A count for `s_waitcnt` that leaves its counter alone.
inline constexpr index_t no_wait = -1;

/// `no_wait` for each counter.
struct waitcnt_arg {
    static constexpr index_t kMaxVmCnt = no_wait, kMaxExpCnt = no_wait, kMaxLgkmCnt = no_wait;
};

namespace detail {

inline constexpr index_t max_vmcnt = 63, max_expcnt = 7;
inline constexpr index_t max_lgkmcnt =
    traits_of(compiling_target).matrix == matrix_unit::mfma ? 15 : 63;

/// The operand of `s_waitcnt`, whose fields moved between generations.
CK_TILE_HOST_DEVICE constexpr index_t encode_waitcnt(target which, index_t vm, index_t exp,
                                                     index_t lgkm) {
    if (traits_of(which).waits == wait_encoding::vmcnt_highest) return exp | lgkm << 4 | vm << 10;
    return (vm & 15) | exp << 4 | lgkm << 8 | vm >> 4 << 14;
}

#if defined(__GFX9__)
/// `s_nop`, which has no builtin. The compiler would not count one written in assembly.
__device__ void idle_cycles(short one_less) __asm("llvm.amdgcn.s.nop");
#endif

/// Keeps the compiler from moving memory accesses across this point.
CK_TILE_DEVICE void compiler_fence() { asm volatile("" ::: "memory"); }

/// On CDNA, gives a pair of words registers that only matrix and memory instructions reach. Asking
/// for four at once would make clang put the results of all matrix instructions there too.
CK_TILE_DEVICE void move_to_accumulation_registers([[maybe_unused]] std::uint64_t& pair) {
#if defined(__GFX9__)
    asm volatile("" : "+a"(pair));
#endif
}

} // namespace detail

/// Waits until at most so many vector-memory, export, and LDS or scalar-memory operations of this
/// warp are outstanding. On sm_90a `Vmcnt` counts async copies, and the rest needs no wait.
template <index_t Vmcnt = no_wait, index_t Expcnt = no_wait, index_t Lgkmcnt = no_wait>
CK_TILE_DEVICE void s_waitcnt() {
    static_assert(Vmcnt >= no_wait && Vmcnt <= detail::max_vmcnt,
                  "ck_tile: vmcnt must be from 0 to 63");
    static_assert(Expcnt >= no_wait && Expcnt <= detail::max_expcnt,
                  "ck_tile: expcnt must be from 0 to 7");
    static_assert(Lgkmcnt >= no_wait && (Lgkmcnt <= detail::max_lgkmcnt || !is_device_pass),
                  "ck_tile: lgkmcnt must be from 0 to 15 on gfx9, and to 63 elsewhere");
    detail::compiler_fence();
#if defined(__HIP_DEVICE_COMPILE__)
    if constexpr (traits_of(compiling_target).waits == wait_encoding::per_counter) {
        if constexpr (Vmcnt != no_wait) asm volatile("s_wait_loadcnt %0" ::"n"(Vmcnt));
        if constexpr (Expcnt != no_wait) asm volatile("s_wait_expcnt %0" ::"n"(Expcnt));
        if constexpr (Lgkmcnt != no_wait) asm volatile("s_wait_dscnt %0" ::"n"(Lgkmcnt));
    } else {
        // `no_wait` is all ones, which is each field's largest count.
        constexpr index_t fields =
            detail::encode_waitcnt(compiling_target, Vmcnt & detail::max_vmcnt,
                                   Expcnt & detail::max_expcnt, Lgkmcnt & detail::max_lgkmcnt);
        __builtin_amdgcn_s_waitcnt(fields);
    }
#elif defined(__CUDA_ARCH__)
    if constexpr (Vmcnt != no_wait) asm volatile("cp.async.wait_group %0;" ::"n"(Vmcnt));
#endif
    detail::compiler_fence();
}

/// A barrier for the block that waits for no memory operation. On AMD it counts arrivals, so warps
/// may meet at different calls.
CK_TILE_DEVICE void block_barrier() {
    detail::compiler_fence();
#if defined(__HIP__)
    __builtin_amdgcn_s_barrier();
#else
    __syncthreads();
#endif
    detail::compiler_fence();
}

/// Makes this thread's LDS writes visible to wgmma and the copy engine, which read LDS by another
/// path. Call it before the barrier. AMD needs nothing.
CK_TILE_DEVICE void publish_lds_writes() {
#if defined(__CUDA_ARCH__)
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
}

/// `s_waitcnt`, then a barrier for the block.
template <index_t Vmcnt = no_wait, index_t Expcnt = no_wait, index_t Lgkmcnt = no_wait>
CK_TILE_DEVICE void s_waitcnt_barrier() {
    s_waitcnt<Vmcnt, Expcnt, Lgkmcnt>();
    publish_lds_writes();
    block_barrier();
}

/// Waits for this warp's LDS traffic, then for the block. Global loads stay in flight.
template <index_t Lgkmcnt = 0>
CK_TILE_DEVICE void block_sync_lds() {
    s_waitcnt_barrier<no_wait, no_wait, Lgkmcnt>();
}

/// Waits until at most `Vmcnt` of this warp's async copies are outstanding and its LDS traffic is
/// done, then for the block.
template <index_t Vmcnt = 0>
CK_TILE_DEVICE void block_sync_lds_direct_load() {
    s_waitcnt_barrier<Vmcnt, no_wait, 0>();
}

/// Orders LDS accesses among the lanes of one warp.
CK_TILE_DEVICE void warp_sync_lds() {
    detail::compiler_fence();
#if defined(__HIP__)
    __builtin_amdgcn_wave_barrier();
#else
    __syncwarp();
#endif
    detail::compiler_fence();
}

/// Kinds of instruction, for scheduling hints. Combine them with `|`.
enum class instruction : index_t {
    none = 0,
    valu = 0x2,
    salu = 0x4,
    matrix = 0x8,
    global_load = 0x20,
    global_store = 0x40,
    lds_read = 0x100,
    lds_write = 0x200,
    transcendental = 0x400,
};

CK_TILE_HOST_DEVICE constexpr instruction operator|(instruction left, instruction right) {
    return static_cast<instruction>(static_cast<index_t>(left) | static_cast<index_t>(right));
}

// The hints change no result, and do nothing on sm_90a.

/// The compiler moves only `Allowed` instructions across this point.
template <instruction Allowed = instruction::none>
CK_TILE_DEVICE void schedule_barrier() {
#if defined(__HIP__)
    __builtin_amdgcn_sched_barrier(static_cast<index_t>(Allowed));
#endif
}

/// Asks for the next `Count` instructions of a `Kind` from the code above. Successive calls with
/// the same `Sequence` spell out an interleaving.
template <instruction Kind, index_t Count, index_t Sequence = 0>
CK_TILE_DEVICE void schedule_group() {
#if defined(__HIP__)
    if constexpr (Count > 0)
        __builtin_amdgcn_sched_group_barrier(static_cast<index_t>(Kind), Count, Sequence);
#endif
}

/// Sets this warp's claim on its SIMD, from 0 (the default) to 3.
template <index_t Priority>
CK_TILE_DEVICE void set_warp_priority() {
    static_assert(Priority >= 0 && Priority <= 3, "ck_tile: a warp's priority is from 0 to 3");
#if defined(__HIP__)
    __builtin_amdgcn_s_setprio(Priority);
#endif
}

/// Call this between an MFMA of `Size` rows of `T` and a branch that soon leads to its result.
/// Hardware does not wait for the result, and where several paths lead from the one to the other,
/// clang may count the idle cycles that it must insert along the longer path.
template <index_t Size, class T>
CK_TILE_DEVICE void wait_for_matrix_results() {
#if defined(__GFX9__)
    schedule_barrier();
    detail::idle_cycles(11);
    if constexpr (Size == 32 && (traits_of(compiling_target).has_half_rate_mfma || sizeof(T) != 2))
        detail::idle_cycles(7);
#endif
}

/// Put in a rarely taken branch, this keeps the compiler from turning it into selects that every
/// pass would pay for.
CK_TILE_DEVICE void keep_branch() { asm volatile(""); }

/// Keeps the compiler from putting off the computation of `value` beyond this point.
template <class T>
CK_TILE_DEVICE void compute_here([[maybe_unused]] T value) {
#if defined(__HIP_DEVICE_COMPILE__)
    asm volatile("" ::"v"(value));
#endif
}

/// Keeps the optimiser from moving the computation of a 32-bit `value` to a later basic block.
/// Unlike `compute_here`, it leaves no trace in the machine code, and asks for no kind of register.
template <class T>
CK_TILE_DEVICE void compute_in_this_block([[maybe_unused]] T value) {
#if defined(__HIP_DEVICE_COMPILE__)
    static_cast<void>(__builtin_annotation(__builtin_bit_cast(index_t, value), ""));
#endif
}

/// Hides how `value` was computed, so that nothing derived from it is hoisted out of a loop and
/// held in registers.
CK_TILE_DEVICE index_t opaque(index_t value) {
#if defined(__HIP_DEVICE_COMPILE__)
    asm volatile("" : "+v"(value));
#elif defined(__CUDA_ARCH__)
    asm volatile("" : "+r"(value));
#endif
    return value;
}
/// Two registers of zeros, set here. CDNA3 and later take one instruction for them.
CK_TILE_DEVICE std::uint64_t opaque_zero_pair() {
    std::uint64_t pair = 0;
#if defined(__HIP_DEVICE_COMPILE__)
    asm volatile("" : "+v"(pair));
#endif
    return pair;
}
/// The same for each word of any value. It also stops the value's computation from moving later.
template <class T>
CK_TILE_DEVICE T opaque(T value) {
    return detail::map_words(value, [](std::uint32_t word) -> std::uint32_t {
        return opaque(static_cast<index_t>(word));
    });
}

} // namespace ck_tile
