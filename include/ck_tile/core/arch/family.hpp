// The families of chips, and how code is generated for each.
#pragma once

#include "ck_tile/core/config.hpp"

namespace ck_tile {

/// A family of chips that share their kernels, named for one of them. `chip.hpp` lists the others.
enum class target { gfx90a, gfx942, gfx950, gfx1030, gfx1100, gfx1201, sm_90a };

/// The kind of matrix instruction a target has.
enum class matrix_unit { none, mfma, wmma, wgmma };

/// The 8-bit float encoding that a target's instructions use.
enum class fp8_format { none, fnuz, ocp };

/// How a warp waits for its memory operations.
enum class wait_encoding {
    vmcnt_split,   ///< One `s_waitcnt`, with vmcnt in its lowest and its highest bits.
    vmcnt_highest, ///< One `s_waitcnt`, with all of vmcnt in its highest bits.
    per_counter,   ///< An instruction for each counter.
    copy_groups    ///< Only async copies are waited for.
};

/// Which lanes of a 16-byte LDS read are served together.
enum class lds_read_lanes {
    consecutive,
    two_quads, ///< Lanes 0-3 and 20-23, and so on.
    four_quads ///< Lanes 0-3, 12-15 and 20-27, and so on.
};

/// The floats that one instruction adds to in global memory; the 16-bit ones as aligned pairs.
struct float_atomics {
    bool fp32 = false, fp16 = false, bf16 = false, fp64 = false;
    bool bf16_in_buffer = false; ///< The others always have a form that takes a buffer.
};

/// What operators may ask about a target.
struct target_traits {
    const char* name;
    index_t warp_size;
    index_t lds_bytes;         ///< The most that one block may use.
    index_t lds_banks;         ///< Of four bytes each.
    index_t registers;         ///< The most that one lane may use, accumulation registers included.
    index_t direct_load_bytes; ///< Widest global-to-LDS copy per lane; 0 if there is none.
    /// Consecutive blocks go round this many dies of the largest device, each with its own L2.
    /// `runtime::device_info` has the number of the device at hand.
    index_t chiplets;
    matrix_unit matrix;
    fp8_format fp8;

    // Memory.
    wait_encoding waits = wait_encoding::vmcnt_split;
    lds_read_lanes wide_read_lanes = lds_read_lanes::consecutive;
    /// The last word of a buffer descriptor for untyped data with a range check by offset, or 0 if
    /// the target has no buffers.
    std::uint32_t buffer_format = 0;
    /// The cache policy that makes a buffer atomic one across the device. Where 0 would mean one
    /// compute unit alone, this is SCOPE_DEV.
    int device_scope_policy = 0;
    float_atomics atomic_add = {};
    index_t atomic_bytes = 4;         ///< The most that one lane adds to floats in one instruction.
    bool has_transpose_load = false;  ///< LDS reads that transpose 16 and 8-bit elements.
    bool has_matrix_transfer = false; ///< LDS reads and writes of whole 8x8 matrices.
    bool has_async_copy = false;      ///< In a direct load, each lane names its own place in LDS.
    bool has_bulk_copy = false;       ///< A copy engine that moves whole tiles (TMA).

    // Arithmetic.
    bool has_tf32 = false;
    bool has_tanh = false;              ///< As one transcendental instruction.
    bool has_half_rate_mfma = false;    ///< Twice the passes, and for int8 half the depth.
    bool has_double_depth_mfma = false; ///< A second form of the 16 and 8-bit instructions.
    bool matrix_flushes_subnormals = false;
    /// Its WMMA and dot products of 16-bit floats truncate, even on small integers.
    bool has_inexact_products = false;
    bool wmma_repeats_operands = false; ///< Both half-warps hold all of A and B.
    bool has_mixed_sign_dot = false;    ///< The int8 dot product takes each operand's signedness.
    bool has_row_dpp = false;           ///< Any exchange within a row of 16 lanes, or between two.
    bool has_lane_swap = false;         ///< One instruction trades registers 16 or 32 lanes apart.
    /// How many independent operations it takes to keep one warp's vector unit busy.
    index_t vector_chains = 1;

    // Faults of the hardware or the compiler.
    bool must_await_transcendentals = false; ///< No interlock guards their results.
    bool may_ignore_trap = false;
    /// `v_pk_fma_f32 op_sel:[0,1,0]` is reported to lose its low lane's product now and then.
    bool has_faulty_packed_fma = false;

    CK_TILE_HOST_DEVICE constexpr bool has_buffers() const { return buffer_format != 0; }
};

/// What a target has.
CK_TILE_HOST_DEVICE constexpr target_traits traits_of(target which) {
    using enum matrix_unit;
    using enum lds_read_lanes;
    constexpr fp8_format no_fp8 = fp8_format::none, fnuz = fp8_format::fnuz, ocp = fp8_format::ocp;
    constexpr index_t kib = 1024;
    target_traits t{};
    // clang-format off
    switch (which) {
    //       name      warp  LDS       banks regs direct dies matrix fp8
    case target::gfx90a:
        t = {"gfx90a",  64,  64 * kib,  32,  512,  4,    1,   mfma,  no_fp8};
        t.wide_read_lanes = two_quads;
        t.buffer_format = 0x00020000;
        t.atomic_add = {.fp32 = true, .fp16 = true};
        t.has_half_rate_mfma = t.matrix_flushes_subnormals = true;
        break;
    case target::gfx942:
        t = {"gfx942",  64,  64 * kib,  32,  512,  4,    8,   mfma,  fnuz};
        t.wide_read_lanes = two_quads;
        t.buffer_format = 0x00020000;
        t.atomic_add = {.fp32 = true, .fp16 = true, .bf16 = true};
        t.has_tf32 = true;
        break;
    case target::gfx950:
        t = {"gfx950",  64,  160 * kib, 64,  512,  16,   8,   mfma,  ocp};
        t.wide_read_lanes = four_quads;
        t.buffer_format = 0x00020000;
        t.atomic_add = {.fp32 = true, .fp16 = true, .bf16 = true, .bf16_in_buffer = true};
        t.has_transpose_load = t.has_double_depth_mfma = t.has_lane_swap = true;
        t.has_faulty_packed_fma = true;
        break;
    case target::gfx1030:
        t = {"gfx1030", 32,  64 * kib,  32,  256,  4,    1,   none,  no_fp8};
        t.wide_read_lanes = two_quads;
        t.buffer_format = 0x31014000;
        t.has_row_dpp = true;
        break;
    case target::gfx1100:
        t = {"gfx1100", 32,  64 * kib,  32,  256,  0,    1,   wmma,  no_fp8};
        t.waits = wait_encoding::vmcnt_highest;
        t.wide_read_lanes = two_quads;
        t.buffer_format = 0x31004000;
        t.atomic_add = {.fp32 = true};
        t.wmma_repeats_operands = t.has_mixed_sign_dot = t.has_row_dpp = true;
        t.has_inexact_products = t.must_await_transcendentals = t.may_ignore_trap = true;
        break;
    case target::gfx1201:
        t = {"gfx1201", 32,  64 * kib,  32,  256,  0,    1,   wmma,  ocp};
        t.waits = wait_encoding::per_counter;
        t.device_scope_policy = 2 << 3;
        t.buffer_format = 0x31004000;
        t.atomic_add = {.fp32 = true, .fp16 = true, .bf16 = true, .bf16_in_buffer = true};
        t.has_mixed_sign_dot = t.has_row_dpp = true;
        break;
    case target::sm_90a:
        t = {"sm_90a",  32,  227 * kib, 32,  255,  16,   1,   wgmma, ocp};
        t.waits = wait_encoding::copy_groups;
        t.atomic_add = {.fp32 = true, .fp16 = true, .bf16 = true, .fp64 = true};
        t.atomic_bytes = 16;
        t.has_matrix_transfer = t.has_async_copy = t.has_bulk_copy = t.has_tf32 = true;
        t.has_tanh = true;
        t.vector_chains = 4;
        break;
    }
    // clang-format on
    return t;
}

} // namespace ck_tile
