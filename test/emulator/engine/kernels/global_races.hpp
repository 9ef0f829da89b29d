// Planted races between workgroups, each beside its mended twin. The compiler writes the fences and
// atomics, so the twins are LLVM's own code sequences. They run as four workgroups.
#pragma once

#include "faults.hpp"

// NOLINTBEGIN(misc-definitions-in-headers): only all.hip includes this.

#define FENCE(order, scope) __builtin_amdgcn_fence(__ATOMIC_##order, scope)
#define IN_PROGRAM_ORDER() asm volatile("" ::: "memory")

/// The workgroup's own 256 ints, or those of one that many before it. They follow the flags.
__device__ inline int* part(int* data, unsigned before = 0) {
    return data + 1024 + 256 * ((blockIdx.x + gridDim.x - before) % gridDim.x);
}
__device__ inline void set_flag(int* flag, int value) {
    IN_PROGRAM_ORDER();
    __hip_atomic_store(flag, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}
__device__ inline void await_flag(int* flag, int value) {
    while (__hip_atomic_load(flag, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT) != value) {
    }
    IN_PROGRAM_ORDER();
}

/// The twin updates its part in place.
FAULT(neighbour_read) { part(data)[threadIdx.x] = part(data, planted)[threadIdx.x] + 1; }

FAULT(neighbour_read_by_scalar_load) {
    int value;
    asm volatile("s_load_dword %0, %1, 0\n" WAIT_SCALAR(0)
                 : "=s"(value)
                 : "s"(part(data, planted)));
    part(data)[threadIdx.x] = value;
}

/// Only the last trip of the last workgroup's loop reaches a byte that another one writes.
FAULT(loop_reads_too_far) {
    if (blockIdx.x == 0) data[1000] = 1;
    int sum = 0;
#pragma nounroll
    for (unsigned i = 0; i < 997 + blockIdx.x + planted; ++i) sum += data[i + threadIdx.x / 1024];
    part(data)[threadIdx.x] = sum;
}

/// The twin's workgroups share a word, but no byte.
FAULT(same_byte_written) { reinterpret_cast<u8*>(data)[blockIdx.x >> planted] = 1; }

/// The workgroups' scattered words interleave. Planted, the last one's are two bytes further on.
FAULT(scattered_words_overlap) {
    const unsigned shift = planted && blockIdx.x == 3 ? 2 : 0;
    u8* const place = reinterpret_cast<u8*>(data + 4 * threadIdx.x + (blockIdx.x + 2) % 4) + shift;
    *reinterpret_cast<int*>(place) = 1;
}

/// One workgroup scatters bytes downward over the whole array, and another writes a run of them.
FAULT(scattered_byte_in_run) {
    u8* const bytes = reinterpret_cast<u8*>(data);
    if (blockIdx.x == 0) bytes[16383 - 300 * (threadIdx.x % 50)] = 1;
    if (blockIdx.x == 1) bytes[4384 - 2 * planted + threadIdx.x] = 1;
}

/// The lanes that are partly inside the buffer reach the next part.
FAULT(partial_store_overlaps) {
    if (threadIdx.x == 0)
        __builtin_amdgcn_raw_buffer_store_b128(
            Vector<u32, 4>(0), buffer(data + 2 * blockIdx.x, 8 + 4 * planted), 0, 0, 0);
}

FAULT(sum_read_among_atomics) {
    atomicAdd(data, 1);
    IN_PROGRAM_ORDER();
    part(data)[threadIdx.x] = data[planted ? 0 : 1];
}

/// An atomic does not cover its own workgroup's plain read of the same place.
FAULT(read_before_own_atomic) {
    int* const sum = data + threadIdx.x;
    const int old =
        planted ? *sum : __hip_atomic_load(sum, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
    atomicAdd(sum, old | 1);
}

/// The twin is a compare-and-swap loop, which starts with a plain load.
FAULT(plain_update) {
    int* const sum = data + threadIdx.x;
    if (planted) *sum += 1;
    for (int old = *sum, seen; !planted && (seen = atomicCAS(sum, old, old + 1)) != old;)
        old = seen;
}

/// Only gfx12 has atomics of a smaller scope.
FAULT(atomic_of_workgroup_scope) {
    if (planted)
        __hip_atomic_fetch_add(data, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
    else
        __hip_atomic_fetch_add(data + blockDim.x / 1024, 1, __ATOMIC_RELAXED,
                               __HIP_MEMORY_SCOPE_AGENT);
}

enum class Omit {
    nothing,
    first_barrier,
    release,
    write_back,
    acquire,
    outer_acquire,
    last_barrier
};

/// Each workgroup in turn adds to what those before it wrote, as stream-K does. One thread makes
/// the release and the acquire, for all of them.
__device__ inline void sum_in_turn(int* data, Omit omit) {
    if (threadIdx.x == 0) {
        await_flag(data, blockIdx.x);
        if (omit == Omit::outer_acquire) FENCE(ACQUIRE, "workgroup");
        if (omit != Omit::outer_acquire && omit != Omit::acquire) FENCE(ACQUIRE, "agent");
    }
    if (omit != Omit::last_barrier) __syncthreads();
    int sum = 1;
    for (unsigned before = 1; before <= blockIdx.x; ++before)
        sum += part(data, before)[threadIdx.x];
    part(data)[threadIdx.x] = sum;
    if (omit != Omit::first_barrier && omit != Omit::release) __syncthreads();
    if (omit == Omit::release) bare_barrier();
    if (threadIdx.x != 0) return;
    if (omit == Omit::write_back) asm volatile(WAIT_LOADS(0)::: "memory");
    if (omit != Omit::write_back && omit != Omit::release) FENCE(RELEASE, "agent");
    set_flag(data, blockIdx.x + 1);
}
#define SUM_IN_TURN(what)                                                                          \
    FAULT(turns_without_##what) {                                                                  \
        if (planted)                                                                               \
            sum_in_turn(data, Omit::what);                                                         \
        else                                                                                       \
            sum_in_turn(data, Omit::nothing);                                                      \
    }
SUM_IN_TURN(first_barrier)
SUM_IN_TURN(release)
SUM_IN_TURN(write_back)
SUM_IN_TURN(acquire)
SUM_IN_TURN(outer_acquire)
SUM_IN_TURN(last_barrier)

/// Every thread has a flag of its own. The fault writes once more after the release.
FAULT(write_after_release) {
    int* const flag = data + 256 + threadIdx.x;
    const int first = 256 + threadIdx.x;
    await_flag(flag, first + blockIdx.x);
    FENCE(ACQUIRE, "agent");
    part(data)[threadIdx.x] = blockIdx.x == 0 ? 1 : part(data, 1)[threadIdx.x] + 1;
    FENCE(RELEASE, "agent");
    set_flag(flag, first + blockIdx.x + 1);
    IN_PROGRAM_ORDER();
    if (planted) part(data)[threadIdx.x] = 0;
}

/// Workgroup 1 overwrites what workgroup 0 has read. The fault frees the place before the read.
FAULT(place_freed_before_read) {
    if (blockIdx.x == 0) {
        if (planted && threadIdx.x == 0) set_flag(data, 1);
        IN_PROGRAM_ORDER();
        part(data)[threadIdx.x] = data[256 + threadIdx.x];
        __threadfence();
        __syncthreads();
        if (!planted && threadIdx.x == 0) set_flag(data, 1);
    } else if (blockIdx.x == 1) {
        await_flag(data, 1);
        FENCE(ACQUIRE, "agent");
        data[256 + threadIdx.x] = 0;
    }
}

/// The last workgroup to count sums all parts and resets the counter. The fault counts too early.
FAULT(last_workgroup_sums) {
    __shared__ unsigned ticket;
    if (planted && threadIdx.x == 0) ticket = atomicAdd(data, 1);
    IN_PROGRAM_ORDER();
    part(data)[threadIdx.x] = 1;
    __threadfence();
    __syncthreads();
    if (!planted && threadIdx.x == 0) ticket = atomicAdd(data, 1);
    __syncthreads();
    if (ticket != gridDim.x - 1) return;
    __threadfence();
    int sum = 0;
    for (unsigned before = 0; before < gridDim.x; ++before) sum += part(data, before)[threadIdx.x];
    data[threadIdx.x] = threadIdx.x == 0 ? 0 : sum;
}

/// The fault reads the sum before it has the lock.
FAULT(read_outside_lock) {
    if (threadIdx.x != 0) return;
    int* const sum = data + 1 + threadIdx.y;
    const int early = planted ? *sum : 0;
    while (atomicCAS(data, 0, 1) != 0) {
    }
    __threadfence();
    *sum = (planted ? early : *sum) + 1;
    __threadfence();
    atomicExch(data, 0);
}

// NOLINTEND(misc-definitions-in-headers)
