// Kernels with a planted fault, each beside its mended twin. They run as four waves, with 4096
// ints of data, data[i] = i.
#pragma once

#include "common.hpp"

// NOLINTBEGIN(misc-definitions-in-headers): only all.hip includes this.

#define FAULT(name) KERNEL name([[maybe_unused]] int* data, [[maybe_unused]] int planted)

/// Runs `before`, then `mend` unless the fault is planted, then `after`, as one asm statement.
#define WITH_MEND(before, mend, after, ...)                                                        \
    if (planted)                                                                                   \
        asm volatile(before after __VA_ARGS__);                                                    \
    else                                                                                           \
        asm volatile(before mend after __VA_ARGS__)

/// Lane 0 ends with 100 if its load had landed, and with -1 if not.
FAULT(load_not_awaited) {
    int loaded = -1, copy;
    WITH_MEND("global_load_dword %1, %2, off offset:400\n", WAIT_LOADS(0),
              "v_mov_b32 %0, %1\n" WAIT_LOADS(0), : "=&v"(copy),
              "+v"(loaded) : "v"(data) : "memory");
    if (threadIdx.x == 0) data[0] = copy;
}

FAULT(wait_count_too_high) {
    int first, second;
    WITH_MEND("global_load_dword %0, %2, off\n global_load_dword %1, %2, off\n" WAIT_LOADS(2),
              WAIT_LOADS(1), "v_not_b32 %0, %0\n" WAIT_LOADS(0), : "=&v"(first),
              "=&v"(second) : "v"(data) : "memory");
}

FAULT(load_overwritten) {
    int loaded;
    WITH_MEND("global_load_dword %0, %1, off\n", WAIT_LOADS(0),
              "v_mov_b32 %0, 0\n" WAIT_LOADS(0), : "=&v"(loaded) : "v"(data) : "memory");
}

FAULT(wrong_counter) {
    __shared__ int lds[1];
    int loaded;
    WITH_MEND("ds_read_b32 %0, %1\n" WAIT_LOADS(0), WAIT_LDS(0),
              "v_not_b32 %0, %0\n" WAIT_LDS(0), : "=&v"(loaded) : "v"(lds_address(lds)) : "memory");
}

/// Scalar loads complete in any order.
FAULT(scalar_load_counted) {
    int first, second;
    WITH_MEND("s_load_dword %0, %2, 0\n s_load_dword %1, %2, 4\n" WAIT_SCALAR(1), WAIT_SCALAR(0),
              "s_mov_b32 %0, %0\n" WAIT_SCALAR(0), : "=&s"(first),
              "=&s"(second) : "s"(data) : "memory");
}

FAULT(lds_write_not_awaited) {
    __shared__ int lds[256];
    WITH_MEND("ds_write_b32 %0, %0\n", WAIT_LDS(0), "",
              ::"v"(lds_address(&lds[threadIdx.x])) : "memory");
    bare_barrier();
    data[threadIdx.x] = lds[threadIdx.x ^ 64];
}

/// Each wave fetches its own part of `lds`, unknown to the compiler.
__device__ inline void fetch_to_lds([[maybe_unused]] const int* from, [[maybe_unused]] int* lds) {
    [[maybe_unused]] const u32 part =
        __builtin_amdgcn_readfirstlane(lds_address(lds + wave_index() * warpSize));
#ifdef CDNA3_OR_LATER
    asm volatile(
        "s_mov_b32 m0, %1\n s_nop 0\n global_load_lds_dword %0, off" ::"v"(from + threadIdx.x),
        "s"(part)
        : "memory");
#elif defined(HAS_LOAD_TO_LDS)
    asm volatile(
        "s_mov_b32 m0, %1\n s_nop 0\n global_load_dword %0, off lds" ::"v"(from + threadIdx.x),
        "s"(part)
        : "memory");
#endif
}

/// Lane 0 ends with 100 if its load had landed, and with -1 (fresh LDS) if not.
FAULT(load_to_lds_not_awaited) {
    __shared__ int lds[256];
    fetch_to_lds(data + 100, lds);
    if (!planted) asm volatile(WAIT_LOADS(0)::: "memory");
    if (threadIdx.x == 0) data[0] = lds[0];
}

FAULT(load_to_lds_awaited_after_barrier) {
    __shared__ int lds[256];
    fetch_to_lds(data + 256, lds);
    if (!planted) asm volatile(WAIT_LOADS(0)::: "memory");
    bare_barrier();
    asm volatile(WAIT_LOADS(0)::: "memory");
    data[threadIdx.x] = lds[threadIdx.x ^ 64];
}

FAULT(load_to_lds_over_live_data) {
    __shared__ int lds[256];
    data[threadIdx.x] = lds[threadIdx.x ^ 64];
    if (!planted) __syncthreads();
    fetch_to_lds(data + 256, lds);
    asm volatile(WAIT_LOADS(0)::: "memory");
}

/// Makes `fetch_to_lds` give every wave the first one's part, from and to.
__device__ inline void fetch_shared(const int* from, int* lds) {
    fetch_to_lds(from - wave_index() * warpSize, lds - wave_index() * warpSize);
}

/// The twin's waves all load the same bytes, and read them before a barrier and after it.
FAULT(waves_load_to_one_place) {
    __shared__ int lds[64];
    fetch_shared(data + 1024 + planted * wave_index(), lds);
    asm volatile(WAIT_LOADS(0)::: "memory");
    const int own = lds[threadIdx.x % warpSize];
    __syncthreads();
    data[threadIdx.x] = own + lds[threadIdx.x % warpSize];
}

/// The last wave cannot count on the loads of the others.
FAULT(shared_load_read_early) {
    __shared__ int lds[64];
    fetch_shared(data + 1024, lds);
    if (!planted || wave_index() != 3) asm volatile(WAIT_LOADS(0)::: "memory");
    data[threadIdx.x] = lds[threadIdx.x % warpSize];
}

/// The first wave changes what it loaded, so the second one's load is no repetition.
FAULT(shared_load_over_write) {
    __shared__ int lds[64];
    if (wave_index() < 2) fetch_shared(data + 1024, lds);
    asm volatile(WAIT_LOADS(0)::: "memory");
    if (!planted) __syncthreads();
    if (threadIdx.x == 0) *static_cast<volatile int*>(lds) = 0;
}

FAULT(read_after_write) {
    __shared__ volatile int lds[256];
    lds[threadIdx.x] = 1;
    if (!planted) __syncthreads();
    data[threadIdx.x] = lds[threadIdx.x ^ 64];
}

/// The fault comes after more barriers than the checker has stamps.
FAULT(write_after_read) {
    __shared__ Vector<int, 4> lds[256];
    Vector<int, 4> sum = 0;
    for (int step = 0; step < 200; ++step) {
        lds[threadIdx.x] = sum + step;
        __syncthreads();
        sum += lds[threadIdx.x ^ 64];
        if (step != 150 * planted - 1) __syncthreads();
    }
    data[threadIdx.x] = sum.x + sum.y + sum.z + sum.w;
}

/// The twin's waves share a word, but no byte.
FAULT(write_after_write) {
    __shared__ volatile u8 lds[4];
    lds[planted ? 0 : wave_index()] = 1;
}

FAULT(read_among_atomics) {
    __shared__ int count;
    atomicAdd(&count, 1);
    if (!planted) __syncthreads();
    data[threadIdx.x] = *static_cast<volatile int*>(&count);
}

/// Two groups of waves, a barrier apart, each read what both wrote to a ring. Two stages suffice
/// for groups in step, but these need three.
FAULT(ping_pong) {
    __shared__ volatile int ring[3][256];
    const int stages = planted ? 2 : 3;
    const bool late = wave_index() >= 2;
    int sum = 0;
    ring[0][threadIdx.x] = 0;
    ring[1][threadIdx.x] = 1;
    __syncthreads();
    if (late) bare_barrier();
    for (int step = 0; step < 8; ++step) {
        sum += ring[step % stages][threadIdx.x ^ 2 * warpSize];
        __syncthreads();
        ring[(step + 2) % stages][threadIdx.x] = step + 2;
        __syncthreads();
    }
    if (!late) bare_barrier();
    data[threadIdx.x] = sum;
}

FAULT(global_store_past_end) { data[4096 - blockDim.x + planted + threadIdx.x] = 0; }
FAULT(global_load_before_start) { data[threadIdx.x] = data[int(threadIdx.x) - planted]; }
FAULT(scalar_load_past_end) { data[threadIdx.x] = data[4095 + planted]; }

FAULT(buffer_longer_than_allocation) {
    data[threadIdx.x] = __builtin_amdgcn_raw_buffer_load_b32(buffer(data, 4 * (4096 + planted)),
                                                             4 * (4090 + threadIdx.x), 0, 0);
}

FAULT(lds_past_end) {
    __shared__ volatile int lds[256];
    lds[256 - blockDim.x + planted + threadIdx.x] = 0;
}

FAULT(scratch_past_end) {
    volatile int values[64];
    values[threadIdx.x % 64 + 64 * planted] = 1;
}

FAULT(validity_in_scalar_offset) {
    data[threadIdx.x] = __builtin_amdgcn_raw_buffer_load_b32(
        buffer(data, 64), 4 * threadIdx.x + (planted ? 0 : 32), planted ? 32 : 0, 0);
}

FAULT(word_straddles_end) {
    data[threadIdx.x] = __builtin_amdgcn_raw_buffer_load_b64(buffer(data, planted ? 62 : 60),
                                                             8 * threadIdx.x, 0, 0)[1];
}

/// Wave 0 waits for a flag that the last wave sets, unless the fault is planted.
FAULT(flag_never_set) {
    if (wave_index() == 3 && !planted) atomicExch(data, 1);
    while (wave_index() == 0 && __atomic_load_n(data, __ATOMIC_RELAXED) == 0) {
    }
}

FAULT(endless_loop) {
    for (unsigned i = 0; i != 1000U + planted; i += 2) asm volatile("" : "+s"(i));
}

FAULT(lds_past_end_then_endless_loop) {
    __shared__ volatile int lds[1];
    lds[planted] = 0;
    if (planted)
        for (;;) asm volatile("");
}

FAULT(device_malloc) {
    if (planted) *reinterpret_cast<void**>(data) = malloc(4);
}

FAULT(graphics_instruction) {
    if (planted) data[0] = __builtin_amdgcn_cubeid(data[1], data[2], data[3]);
}

/// A buffer load with a literal where none can be, on which LLVM's disassembler crashes.
FAULT(invalid_operand) {
    if (planted) asm volatile(".long 0xe050a733, 0xff4b818e");
}

// NOLINTEND(misc-definitions-in-headers)
