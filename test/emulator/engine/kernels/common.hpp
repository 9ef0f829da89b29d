// What the test kernels share. A kernel exists on every target, and is empty where it cannot apply.
#pragma once

#include "../expressions.hpp"

#include <hip/hip_runtime.h>

#define KERNEL extern "C" __global__ __attribute__((visibility("default"))) void

#if defined(__gfx942__) || defined(__gfx950__)
#define CDNA3_OR_LATER
#endif
#if defined(__GFX9__) || defined(__GFX10__)
#define HAS_LOAD_TO_LDS
#endif

#ifdef __GFX12__
#define WAIT_LOADS(n) "s_wait_loadcnt " #n "\n"
#define WAIT_LDS(n) "s_wait_dscnt " #n "\n"
#define WAIT_SCALAR(n) "s_wait_kmcnt " #n "\n"
#else
#define WAIT_LOADS(n) "s_waitcnt vmcnt(" #n ")\n"
#define WAIT_LDS(n) "s_waitcnt lgkmcnt(" #n ")\n"
#define WAIT_SCALAR(n) WAIT_LDS(n)
#endif

template <class T, int n>
using Vector = T __attribute__((ext_vector_type(n)));
template <class T>
using InLds = __attribute__((address_space(3))) T*;

__device__ inline unsigned wave_index() {
    return __builtin_amdgcn_readfirstlane(threadIdx.x / warpSize);
}
__device__ inline u32 lds_address(const void* pointer) {
    return static_cast<u32>(reinterpret_cast<u64>(pointer));
}

/// A barrier that waits for no counter.
__device__ inline void bare_barrier() {
    asm volatile("" ::: "memory");
    __builtin_amdgcn_s_barrier();
    asm volatile("" ::: "memory");
}

__device__ inline auto buffer(void* base, u32 bytes) {
#ifdef __GFX9__
    constexpr u32 raw = 0x00020000;
#elif defined(__GFX10__)
    constexpr u32 raw = 0x31014000;
#else
    constexpr u32 raw = 0x31004000;
#endif
    return __builtin_amdgcn_make_buffer_rsrc(base, 0, bytes, raw);
}
