// The kernels of memory.hip and registers.hip. Matrices are packed unless they have a stride.
#pragma once

#include "ck_tile/core/numeric/types.hpp"

namespace tile_test {

using ck_tile::bf16_t, ck_tile::half_t;
using std::int64_t, std::uint16_t, std::uint32_t, std::uint64_t, std::uint8_t;

// memory.hip

/// Copies `rows` x `columns` to a matrix padded to multiples of 16 x 64, then adds 1 in place.
void copy_padded(float* in, float* out, int rows, int columns, int64_t stride);

/// Views [3, 5, 8] through a chain of all the other transforms as [2 * 6 * 4, 8].
void gather_transformed(const float* in, float* out, int frozen);

/// Each of 64 threads reads four of 250 values from `4 * thread + 4`, and stores or adds them.
void use_buffer_views(const float* in, float* read, float* written);

struct AtomicTargets {
    float* fp32;
    half_t* fp16;
    bf16_t* bf16;
    int* int32;
    half_t* lone;    ///< Without a vector promise, through a generic pointer.
    float* largest;  ///< `atomic_max`.
    float* from_lds; ///< Block 0's sums of three LDS adds, as fp32 + fp16 + bf16.
};
/// Three blocks each add `column % 4 + block` to every element of 13 x 60 matrices.
void update_atomically(const AtomicTargets& targets);

enum class AsyncCase { packed, padded_rows, swizzled, transformed, thread_raked };
/// Loads 64 x 64 from 37 x 40 values with a row stride of 64 into poisoned LDS, and reads it
/// back plainly and transposed. `lane_bytes` gets `async_load_bytes_v`.
void load_async(AsyncCase which, const uint16_t* in, uint16_t* plain, uint16_t* transposed,
                int* lane_bytes);

/// Transposes the 32 x 64 window at `first_row` of 32 x 64 bytes in LDS.
void transpose_bytes(const uint8_t* in, uint8_t* out, int first_row);

// registers.hip

/// Transposes 64 x 128 elements of `bytes` each within registers.
void transpose_in_registers(int bytes, const void* in, void* out);

/// Copies 36 bytes a lane through two register orders that move them three at a time.
void reorder_triples(const uint8_t* in, uint8_t* out);

/// The row sums of 4 x 256.
void sum_rows(const float* in, float* sums);

/// Of [2, 16, 64]: each row minus its largest, times its row number; and sums over dimensions 0, 1.
void reduce_rank3(const float* in, float* centred, float* column_sums);

/// Rotates the three 16-row slices of 48 x 64 up by one, through a wave64 or wave32 encoding.
void rotate_slices(const int* in, int* out);

struct Record {
    uint64_t wide;
    uint8_t odd[3];
};
/// What each of 256 threads saw.
struct Primitives {
    int warp_size, lane, warp, block;
    uint64_t first_wide, opaque_wide;
    Record first_record;
    int first_of_odd_lanes;
    double rotated_double;
    uint8_t above, below;
    uint16_t xors[5];
    bool any_lane_seven, any_lane_64;
    int from_opposite_thread;
};
void use_primitives(Primitives* seen);

/// Prints one of each kind of library value.
void print_samples(bool on_device);

} // namespace tile_test
