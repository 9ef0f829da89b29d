// Loops of a few kinds of instruction, whose cycles follow from the model's published facts.
#include "../engine/kernels/common.hpp"

namespace {

/// The asm names its registers itself, so the compiler adds nothing to a loop. No value matters.
#define CLOBBERS                                                                                   \
    "v40", "v41", "v42", "v43", "v44", "v45", "v46", "v47", "a0", "a15", "s40", "s41", "scc",      \
        "memory"
#define TIMES(count, text) ".rept " #count "\n" text ".endr\n"

/// Runs `body` `trips` times. It sees `first` as %[lane], which grows by `step` in each trip, and
/// the buffer as %[data]. The loop's own instructions take 28 cycles: two scalar ones, one vector
/// one and a taken branch.
#define LOOP(first, step, body)                                                                    \
    do {                                                                                           \
        unsigned lane = first;                                                                     \
        asm volatile("1:\n" body "s_sub_u32 %[trips], %[trips], 1\n"                               \
                     "v_add_u32 %[lane], %[stride], %[lane]\n"                                     \
                     "s_cmp_lg_u32 %[trips], 0\n"                                                  \
                     "s_cbranch_scc1 1b\n"                                                         \
                     "s_waitcnt vmcnt(0) lgkmcnt(0)"                                               \
                     : [trips] "+s"(trips), [lane] "+v"(lane)                                      \
                     : [data] "s"(data), [stride] "s"(step)                                        \
                     : CLOBBERS);                                                                  \
    } while (false)
#define LOOP_KERNEL(name, first, step, body)                                                       \
    KERNEL name(char* data, int trips) { LOOP(first, step, body); }

/// Makes the workgroup own `bytes` of LDS, from address 0.
template <int bytes>
__device__ void reserve_lds() {
    __shared__ char lds[bytes];
    asm volatile("" ::"v"(lds_address(lds)));
}
#define LDS_KERNEL(name, first, body)                                                              \
    KERNEL name(char* data, int trips) {                                                           \
        reserve_lds<16384>();                                                                      \
        LOOP(first, 0, body);                                                                      \
    }

} // namespace

#define MATRIX "v_mfma_f32_32x32x8_f16 a[0:15], v[44:45], v[46:47], a[0:15]\n"
#define MATRIX_F32 "v_mfma_f32_32x32x2_f32 a[0:15], v44, v46, a[0:15]\n"
#define VECTOR "v_add_f32 v40, v41, v42\n"
#define EXPONENTIAL "v_exp_f32 v40, v41\n"
#define READ "ds_read_b128 v[40:43], %[lane]\n"
#define LOAD "global_load_dwordx4 v[40:43], %[lane], %[data]\n"

LOOP_KERNEL(nothing, 0, 0, "")
LOOP_KERNEL(matrix, 0, 0, TIMES(16, MATRIX))
LOOP_KERNEL(matrix_and_6_vector, 0, 0, TIMES(16, MATRIX TIMES(6, VECTOR)) MATRIX)
LOOP_KERNEL(matrix_and_10_vector, 0, 0, TIMES(16, MATRIX TIMES(10, VECTOR)) MATRIX)
LOOP_KERNEL(matrix_and_4_exponentials, 0, 0, TIMES(16, MATRIX TIMES(4, EXPONENTIAL)) MATRIX)
LOOP_KERNEL(matrix_and_packed, 0, 0,
            TIMES(16, MATRIX "v_pk_add_f32 v[40:41], v[42:43], v[42:43]\n") MATRIX)
LOOP_KERNEL(f32_matrix_and_6_vector, 0, 0, TIMES(16, MATRIX_F32 TIMES(6, VECTOR)))
LOOP_KERNEL(phases, 0, 0, TIMES(16, MATRIX) TIMES(64, VECTOR))
LOOP_KERNEL(phases_in_step, 0, 0, TIMES(16, MATRIX) "s_barrier\n" TIMES(64, VECTOR) "s_barrier\n")
LOOP_KERNEL(multiplies, 0, 0, TIMES(64, "v_mul_lo_u32 v40, v41, v42\n"))
LOOP_KERNEL(scalars, 0, 0, TIMES(64, "s_mov_b32 s40, 0\n"))
LOOP_KERNEL(nops, 0, 0, TIMES(4, "s_nop 15\n"))
LOOP_KERNEL(scalar_load, 0, 0, "s_load_dword s40, %[data], 0\ns_waitcnt lgkmcnt(0)\n")

LDS_KERNEL(lds_reads, threadIdx.x * 16, TIMES(64, READ))
LDS_KERNEL(lds_reads_two_way, threadIdx.x * 32, TIMES(64, READ))
LDS_KERNEL(lds_read_and_wait, threadIdx.x * 16, READ "s_waitcnt lgkmcnt(0)\n")
LDS_KERNEL(lds_writes, threadIdx.x * 16, TIMES(16, "ds_write_b128 %[lane], v[40:43]\n"))

LOOP_KERNEL(load_and_wait, threadIdx.x * 16, 4096, LOAD "s_waitcnt vmcnt(0)\n")
LOOP_KERNEL(load_ahead, threadIdx.x * 16, 4096, LOAD TIMES(9, MATRIX) "s_waitcnt vmcnt(1)\n" MATRIX)
LOOP_KERNEL(reload, threadIdx.x * 16, 0, TIMES(16, LOAD))
LOOP_KERNEL(stream, threadIdx.x * 16, 4096, LOAD)
LOOP_KERNEL(stream_half_lines, threadIdx.x / 4 * 128 + threadIdx.x % 4 * 16, 8192, LOAD)
LOOP_KERNEL(stores, threadIdx.x * 16, 4096, "global_store_dwordx4 %[lane], v[44:47], %[data]\n")
LOOP_KERNEL(atomics, threadIdx.x * 4, 0, "global_atomic_add_f32 %[lane], v40, %[data]\n")
LOOP_KERNEL(scattered_atomics, threadIdx.x * 64, 0, "global_atomic_add_f32 %[lane], v40, %[data]\n")

/// The first wave is late for every barrier.
KERNEL one_slow_wave(char* data, int trips) {
    if (wave_index() == 0)
        LOOP(0, 0, TIMES(16, MATRIX) "s_barrier\n");
    else
        LOOP(0, 0, "s_barrier\n");
}

/// On each SIMD the older wave has only vector work, and the younger only matrix work.
#define COMPETING_WAVES(name, priority)                                                            \
    KERNEL name(char* data, int trips) {                                                           \
        if (wave_index() < 4)                                                                      \
            LOOP(0, 0, TIMES(64, VECTOR) "s_barrier\n");                                           \
        else                                                                                       \
            LOOP(0, 0, "s_setprio " #priority "\n" TIMES(16, MATRIX) "s_barrier\n");               \
    }
COMPETING_WAVES(equal_priorities, 0)
COMPETING_WAVES(matrix_has_priority, 1)

/// Only one such workgroup fits on a compute unit.
KERNEL phases_with_all_lds(char* data, int trips) {
#ifdef __gfx950__
    reserve_lds<160 * 1024>();
#else
    reserve_lds<64 * 1024>();
#endif
    LOOP(0, 0, TIMES(16, MATRIX) TIMES(64, VECTOR));
}

/// Workgroups differ in length, and their scalar instructions bound them.
KERNEL uneven(char* data, int trips) {
    trips *= 1 + blockIdx.x % 3;
    LOOP(threadIdx.x * 16 + blockIdx.x * 4096, 0, LOAD TIMES(262, "s_mov_b32 s40, 0\n"));
}
