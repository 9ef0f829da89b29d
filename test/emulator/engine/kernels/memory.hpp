#pragma once

#include "common.hpp"

// NOLINTBEGIN(misc-definitions-in-headers): only all.hip includes this.

template <class T>
__device__ void update_atomically(T* at, T x) {
    atomicAdd(at, x);
    atomicMin(at + 1, x);
    atomicMax(at + 2, x);
    // The old values that the lanes get back are all different, so their sum is fixed.
    atomicAdd(at + 4, atomicAdd(at + 3, T{1}));
}

/// Five results of each type: in global memory, then in the LDS of the first workgroup.
KERNEL atomics(int* ints, unsigned long long* longs, float* floats, double* doubles,
               unsigned* bits) {
    __shared__ int lds_ints[5];
    __shared__ unsigned long long lds_longs[5];
    __shared__ float lds_floats[5];
    __shared__ double lds_doubles[5];
    const int i = threadIdx.x;
    if (i < 5) lds_doubles[i] = lds_floats[i] = lds_ints[i] = lds_longs[i] = 0;
    __syncthreads();
    const auto update = [&](auto* global, auto* lds, auto x) {
        update_atomically(global, x);
        update_atomically(lds, x);
        __syncthreads();
        if (i < 5 && blockIdx.x == 0) global[5 + i] = lds[i];
    };
    update(ints, lds_ints, i - 9);
    update(longs, lds_longs, static_cast<unsigned long long>(i) << 30);
    update(floats, lds_floats, i - 9.0F);
    update(doubles, lds_doubles, i - 9.0);
    atomicOr(bits, 1U << i % 20);
    atomicInc(bits + 1, 99);
    atomicCAS(bits + 2, 0, 7);
    atomicExch(bits + 3, 8);
}

/// Arrays indexed at run time: a short one stays in registers, and a long one goes to scratch.
template <int n>
__device__ int pick(int seed, unsigned written, unsigned read) {
    int values[n];
    for (int i = 0; i < n; ++i) values[i] = seed * i;
    values[written % n] = -1;
    return values[read % n];
}
__device__ __attribute__((noinline)) inline int fibonacci(int n) {
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}
__device__ __attribute__((noinline)) inline void add_through(int* flat, int value) {
    *flat += value;
}

KERNEL private_memory(int* out, unsigned uniform) {
    extern __shared__ int dynamic[];
    const int i = threadIdx.x;
    out[i] = pick<16>(i, uniform, uniform + 2) + pick<16>(i, i, 3 * i);
    out[64 + i] = pick<300>(i, i, 6 * i);
    out[128 + i] = fibonacci(i % 10);
    int picked;
    asm("s_mov_b32 m0, %1\n s_nop 0\n s_movreld_b32 s20, 77\n s_movrels_b32 %0, s20"
        : "=s"(picked)
        : "s"(uniform % 2)
        : "s20", "s21");
    out[256] = picked;
    // One flat instruction, whose lanes are in three kinds of memory.
    int own = 1;
    dynamic[i] = 10;
    out[192 + i] = 100;
    add_through(i % 3 == 0 ? &own : i % 3 == 1 ? &dynamic[i] : &out[192 + i], 1000 << i % 3);
    out[192 + i] += own + dynamic[i];
}

/// Loads and stores of every width, through global memory and LDS. `out` is `in` reversed.
template <class T>
__device__ void reverse_through_lds(const u8* in, u8* out) {
    extern __shared__ int dynamic[];
    T* lds = reinterpret_cast<T*>(dynamic);
    lds[threadIdx.x] = reinterpret_cast<const T*>(in)[threadIdx.x];
    __syncthreads();
    reinterpret_cast<T*>(out)[threadIdx.x] = lds[blockDim.x - 1 - threadIdx.x];
    __syncthreads();
}
KERNEL every_width(const u8* in, u8* out, unsigned bytes) {
    if (bytes == 1) reverse_through_lds<u8>(in, out);
    if (bytes == 2) reverse_through_lds<u16>(in, out);
    if (bytes == 4) reverse_through_lds<u32>(in, out);
    if (bytes == 8) reverse_through_lds<u64>(in, out);
    if (bytes == 12) reverse_through_lds<uint3>(in, out);
    if (bytes == 16) reverse_through_lds<Vector<u32, 4>>(in, out);
}

/// Lane l loads 16 bytes at `offsets[l]` of a buffer of `bytes`; then lane 0 stores -1s at its own.
KERNEL buffer_range(int* data, u32 bytes, const u32* offsets, Vector<u32, 4>* out) {
    const u32 offset = offsets[threadIdx.x];
    out[threadIdx.x] = __builtin_amdgcn_raw_buffer_load_b128(buffer(data, bytes), offset, 0, 0);
    if (threadIdx.x == 0)
        __builtin_amdgcn_raw_buffer_store_b128(Vector<u32, 4>(~0U), buffer(data, bytes), offset, 0,
                                               0);
}

// clang 19 has the intrinsic but not its builtin.
__device__ void buffer_load_lds(__amdgpu_buffer_rsrc_t, InLds<void>, u32 bytes, u32 lane_offset,
                                u32 wave_offset, u32 immediate,
                                u32 flags) __asm("llvm.amdgcn.raw.ptr.buffer.load.lds");

/// One wave loads `bytes` a lane, lanes reversed and with an immediate of 16, to an LDS of -1s.
KERNEL load_to_lds([[maybe_unused]] int* data, [[maybe_unused]] u32 size,
                   [[maybe_unused]] u32 bytes, [[maybe_unused]] int* out) {
#ifdef HAS_LOAD_TO_LDS
    __shared__ int lds[320];
    for (unsigned i = threadIdx.x; i < 320; i += warpSize) lds[i] = -1;
    __syncthreads();
    const u32 offset = 16 * (warpSize - 1 - threadIdx.x);
    if (bytes == 2) buffer_load_lds(buffer(data, size), InLds<void>(lds), 2, offset, 0, 16, 0);
    if (bytes == 4) buffer_load_lds(buffer(data, size), InLds<void>(lds), 4, offset, 0, 16, 0);
#ifdef __gfx950__
    if (bytes == 12) buffer_load_lds(buffer(data, size), InLds<void>(lds), 12, offset, 0, 16, 0);
    if (bytes == 16) buffer_load_lds(buffer(data, size), InLds<void>(lds), 16, offset, 0, 16, 0);
#endif
    asm volatile(WAIT_LOADS(0)::: "memory");
    for (unsigned i = threadIdx.x; i < 320; i += warpSize) out[i] = lds[i];
#endif
}

KERNEL read_fresh_lds(float* out) {
    extern __shared__ int dynamic[];
    out[blockIdx.x] = __int_as_float(dynamic[3]);
    dynamic[3] = 0;
}

/// Each work-item writes its six coordinates, a hexadecimal digit each.
KERNEL coordinates(u32* out) {
    const unsigned group = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    out[((group * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x +
        threadIdx.x] = threadIdx.x | threadIdx.y << 4 | threadIdx.z << 8 | blockIdx.x << 12 |
                       blockIdx.y << 16 | blockIdx.z << 20;
}

// NOLINTEND(misc-definitions-in-headers)
