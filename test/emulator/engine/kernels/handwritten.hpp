// Instructions that hand-written kernels use, and that ordinary HIP code does not compile to.
#pragma once

#include "common.hpp"

// NOLINTBEGIN(misc-definitions-in-headers, misc-unused-parameters): only all.hip includes this.
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wunused-parameter"

#ifdef __GFX12__
#define NO_OFFSET "null"
#else
#define NO_OFFSET "0"
#endif

/// `data` is `count` records of three words. Lane l loads word 1 of record `2 * l`, then word
/// `l % 2` of record l, and stores -l to word 2 of record l.
KERNEL indexed_buffer(int* data, u32 count, int* out) {
#ifdef __GFX9__
    constexpr u32 checks_index = 0x00020000;
#else
    constexpr u32 checks_index = 0x11014000;
#endif
    const u64 base = reinterpret_cast<u64>(data);
    const Vector<u32, 4> records = {u32(base), u32(base >> 32) | 12 << 16, count, checks_index};
    const u32 lane = threadIdx.x;
    int first, second;
    asm volatile("s_nop 4\n buffer_load_dword %0, %2, %5, " NO_OFFSET " idxen offset:4\n"
                 "buffer_load_dword %1, %3, %5, " NO_OFFSET
                 " idxen offen\n" WAIT_LOADS(0) "buffer_store_dword %4, %6, %5, %7 idxen\n"
                 : "=&v"(first), "=&v"(second)
                 : "v"(2 * lane), "v"(Vector<u32, 2>{lane, lane % 2 * 4}), "v"(-lane), "s"(records),
                   "v"(lane), "s"(8)
                 : "memory");
    out[2 * lane] = first;
    out[2 * lane + 1] = second;
}

/// Bit `which` of 0b10 decides whether a vector add, an LDS write and a store are skipped. The
/// scalar add among them never is.
KERNEL skip_vector_instructions(int* out, u32 which) {
#ifdef __GFX9__
    __shared__ int lds;
    lds = 5;
    int vector = 10, scalar = 20;
    asm volatile("s_setvskip 2, %2\n v_add_u32 %0, 1, %0\n s_add_u32 %1, %1, 1\n"
                 "ds_write_b32 %3, %0\n global_store_dword %4, %0, off\n s_setvskip 0, 0\n"
                 "s_waitcnt lgkmcnt(0)"
                 : "+&v"(vector), "+&s"(scalar)
                 : "s"(which), "v"(lds_address(&lds)), "v"(out + 3)
                 : "memory", "scc");
    out[0] = vector;
    out[1] = scalar;
    out[2] = lds;
#endif
}

/// Scalar stores to words 0 to 4, atomics on words 5 to 9, and what two of those return in 10, 11.
KERNEL scalar_writes(u32* data) {
#ifdef __GFX9__
    const u64 base = reinterpret_cast<u64>(data);
    const Vector<u32, 4> first_five = {u32(base), u32(base >> 32), 20, 0};
    u32 limit = 50;
    Vector<u32, 2> swap = {77, 7};
    asm volatile("s_store_dwordx4 %3, %2, 0 glc\n s_buffer_store_dwordx2 %4, %5, 16\n"
                 "s_atomic_dec %0, %2, %6 glc\n s_atomic_inc %7, %2, 24\n"
                 "s_atomic_cmpswap %1, %2, 28 glc\n s_atomic_add_x2 %4, %2, 32\n"
                 "s_buffer_atomic_add %7, %5, 20\n s_dcache_wb\n s_waitcnt lgkmcnt(0)"
                 : "+&s"(limit), "+&s"(swap)
                 : "s"(data), "s"(Vector<u32, 4>{100, 101, 102, 103}), "s"(Vector<u32, 2>{~0U, 1}),
                   "s"(first_five), "s"(20), "s"(6)
                 : "memory");
    data[10] = limit;
    data[11] = swap[0];
#endif
}

/// Writes, then reads, the last register through an index.
KERNEL __launch_bounds__(64) index_last_register(int* out) {
#ifdef __GFX9__
    asm volatile("s_set_gpr_idx_on 5, gpr_idx(DST)\n s_nop 1\n v_accvgpr_write_b32 a250, 41\n"
                 "s_set_gpr_idx_off\n s_nop 2\n v_accvgpr_read_b32 %0, a255\n"
                 "s_set_gpr_idx_on 5, gpr_idx(SRC0)\n s_nop 1\n v_accvgpr_read_b32 %1, a250\n"
                 "s_set_gpr_idx_off\n s_nop 1"
                 : "=&v"(out[0]), "=&v"(out[1])::"a250", "a255");
#endif
}

KERNEL transpose_nibbles(const u64* in, u64* out) {
#ifdef __gfx950__
    __shared__ u64 lds[64];
    lds[threadIdx.x] = in[threadIdx.x];
    __syncthreads();
    asm volatile("ds_read_b64_tr_b4 %0, %1\n" WAIT_LDS(0)
                 : "=v"(out[threadIdx.x])
                 : "v"(lds_address(&lds[threadIdx.x]))
                 : "memory");
#endif
}

#ifdef __gfx950__
#define CONVERT(name, to, sources, ...)                                                            \
    asm("s_nop 1\n v_cvt_scalef32_" name " %0, " sources "\n s_nop 1" : "=&v"(to) : __VA_ARGS__)
/// Narrows 32 floats in six ways, to six words each, and widens the first result in three.
#define CONVERT_SIX_BITS(format)                                                                   \
    CONVERT("2xpk16_" format "_f32", codes[0], "%1, %2, %3", "v"(f32.even), "v"(f32.odd),          \
            "v"(scale));                                                                           \
    CONVERT("pk32_" format "_f16", codes[1], "%1, %2", "v"(halves), "v"(scale));                   \
    CONVERT("pk32_" format "_bf16", codes[2], "%1, %2", "v"(brains), "s"(scale));                  \
    CONVERT("sr_pk32_" format "_f32", codes[3], "%1, %2, %3", "v"(f32), "v"(seed), "v"(scale));    \
    CONVERT("sr_pk32_" format "_f16", codes[4], "%1, %2, %3", "v"(halves), "v"(seed), "v"(scale)); \
    CONVERT("sr_pk32_" format "_bf16", codes[5], "%1, %2, %3", "v"(brains), "v"(seed),             \
            "v"(scale));                                                                           \
    CONVERT("pk32_f32_" format, f32, "%1, %2", "v"(codes[0]), "v"(scale));                         \
    CONVERT("pk32_f16_" format, halves, "%1, %2", "v"(codes[0]), "v"(scale));                      \
    CONVERT("pk32_bf16_" format, brains, "%1, 2.0", "v"(codes[0]))
#endif

KERNEL convert_six_bits(const float* in, u32 bf6, u32 scale, u32 seed, u32* narrowed,
                        float* widened) {
#ifdef __gfx950__
    Vector<float, 32> f32;
    __builtin_memcpy(&f32, in + 32 * threadIdx.x, sizeof f32);
    auto halves = __builtin_convertvector(f32, Vector<f16, 32>);
    auto brains = __builtin_convertvector(f32, Vector<__bf16, 32>);
    Vector<u32, 6> codes[6];
    if (bf6 != 0) {
        CONVERT_SIX_BITS("bf6");
    } else {
        CONVERT_SIX_BITS("fp6");
    }
    for (int way = 0; way < 6; ++way)
        __builtin_memcpy(narrowed + 6 * (6 * threadIdx.x + way), &codes[way], 24);
    const Vector<float, 32> wide[] = {f32, __builtin_convertvector(halves, Vector<float, 32>),
                                      __builtin_convertvector(brains, Vector<float, 32>)};
    __builtin_memcpy(widened + 96 * threadIdx.x, wide, sizeof wide);
#endif
}

#pragma clang diagnostic pop
// NOLINTEND(misc-definitions-in-headers, misc-unused-parameters)
