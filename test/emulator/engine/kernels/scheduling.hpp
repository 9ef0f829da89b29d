// Kernels that show the order of execution, and kernels whose counters can be worked out by hand.
#pragma once

#include "common.hpp"

// NOLINTBEGIN(misc-definitions-in-headers): only all.hip includes this.

__device__ inline void append(int* log, int value) {
    if (threadIdx.x % warpSize == 0) log[1 + atomicAdd(log, 1)] = value;
}

/// Each wave logs its number before a barrier and after it, each time after `work` loop trips.
KERNEL log_waves(int* log, int work) {
    for (int phase = 0; phase < 2; ++phase) {
        for (int i = 0; i < work; ++i) asm volatile("s_nop 0");
        append(log, wave_index());
        __syncthreads();
    }
}

/// Each wave logs its number three times, with no barrier.
KERNEL log_steps(int* log, int) {
    for (int step = 0; step < 3; ++step) append(log, wave_index());
}

/// Each lane of workgroup 1 makes `count` atomic additions, and each of the others' makes one.
KERNEL uneven_atomics(int* data, int count) {
    for (int i = 0; i < (blockIdx.x == 1 ? count : 1); ++i) atomicAdd(&data[threadIdx.x], 1);
}

KERNEL log_workgroups(int* log, int) {
    if (wave_index() == 0) append(log, blockIdx.x);
}

/// Each workgroup waits for its turn, as in a stream-K reduction.
KERNEL take_turns(int* turn, int sleeps) {
    if (threadIdx.x == 0)
        while (__atomic_load_n(turn, __ATOMIC_ACQUIRE) != int(blockIdx.x))
            if (sleeps) __builtin_amdgcn_s_sleep(1);
    __syncthreads();
    if (threadIdx.x == blockDim.x - 1) __atomic_store_n(turn, blockIdx.x + 1, __ATOMIC_RELEASE);
}

KERNEL barrier_after_exit(int* data, int) {
    if (wave_index() == 1) return;
    __syncthreads();
    if (threadIdx.x == 0) data[0] = 42;
}

/// One read of a word, or of four, with lanes `stride` bytes apart.
KERNEL strided_read_b32(int*, int stride) {
    __shared__ int lds[8192];
    int value;
    asm volatile("ds_read_b32 %0, %1\n" WAIT_LDS(0)
                 : "=v"(value)
                 : "v"(lds_address(lds) + threadIdx.x % warpSize * stride));
}
KERNEL strided_read_b128(int*, int stride) {
    __shared__ int lds[8192];
    Vector<int, 4> value;
    asm volatile("ds_read_b128 %0, %1\n" WAIT_LDS(0)
                 : "=v"(value)
                 : "v"(lds_address(lds) + threadIdx.x % warpSize * stride));
}

/// One load of a word, with `count` 16 x 16 x 16 products before its wait. It takes 128 registers.
KERNEL covered_load(int* data, int count) {
    asm volatile("global_load_dword v127, %0, off" ::"v"(data) : "v127");
    for (int i = 0; i < count; ++i) {
#ifdef __GFX9__
        asm volatile("v_mfma_f32_16x16x16f16 v[16:19], v[8:9], v[8:9], v[16:19]");
#elif defined(__GFX11__)
        asm volatile("v_wmma_f32_16x16x16_f16 v[16:23], v[8:15], v[8:15], v[16:23]");
#elif defined(__GFX12__)
        asm volatile("v_wmma_f32_16x16x16_f16 v[16:23], v[8:11], v[8:11], v[16:23]");
#endif
    }
    asm volatile(WAIT_LOADS(0));
}

// NOLINTEND(misc-definitions-in-headers)
