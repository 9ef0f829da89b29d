// The shape of a block-level product.
#pragma once

#include "ck_tile/core/arch/mma_types.hpp"
#include "ck_tile/core/tensor/distributed_tensor.hpp"
#include "ck_tile/core/tensor/tile_window.hpp"

namespace ck_tile {

/// The tile of a `BlockGemm`, its warps and its instruction.
struct BlockGemmConfig {
    index_t m, n, k;
    /// An aligned group of the block's warps. A warpgroup atom takes four along M.
    index_t warps_m = 1, warps_n = 1;
    /// Rows of the matrix instruction: 16, 32 (MFMA) or 64 (wgmma). 0 is wgmma where it serves,
    /// else 16.
    index_t instruction = 0;
    mma_form form = mma_form::automatic;
    /// A lane's results run along N, so that few lanes share a row and the result can be the A of
    /// another product. wgmma has no other form.
    bool transpose_c = true;
    /// Consecutive results that a lane should hold; 0 keeps the instruction's own order, which
    /// transposing reads of 8-bit B need. wgmma keeps its own.
    index_t run = 8;
    /// How much of K a lane reads from LDS at a time. Less saves registers.
    index_t read_bytes = 16;
    /// Consecutive rows of A or B that a lane should hold, a power of two. An operand whose rows
    /// are contiguous is then read in vectors, and transposed in registers. wgmma ignores them.
    index_t a_run = 1, b_run = 1;
    /// Unless 0, the compiler may gather the operands of only so many reads of K at once, and may
    /// not put off the product. This bounds the registers that operands take.
    index_t fence = 0;
    /// The warps along M take one instruction's rows in turn, instead of a run each. A swizzle then
    /// needs few address registers although a warp's rows are no power of two. wgmma ignores it.
    bool interleaves_warps = false;
};

namespace detail {

template <index_t Length, index_t Warps, index_t AtomLength>
struct require_warps_divide {
    static_assert(Length % (Warps * AtomLength) == 0,
                  "ck_tile: a block GEMM's m and n must be multiples of the warps along them times "
                  "the instruction's size; change the tile or the warps");
    static constexpr bool value = true;
};

template <class Operand, class T, index_t Rows, index_t K>
CK_TILE_HOST_DEVICE constexpr void require_operand() {
    static_assert(
        std::is_same_v<typename Operand::DataType, storage_t<T>>,
        "ck_tile: an operand's element type must be the block GEMM's; convert with cast_tile");
    if constexpr (register_tile<Operand>)
        static_assert(std::is_same_v<typename Operand::distribution::lengths, sequence<Rows, K>>,
                      "ck_tile: a block GEMM takes A as [m, k] and B as [n, k]");
    else if constexpr (any_window<Operand>)
        static_assert(std::is_same_v<typename Operand::lengths, sequence<Rows, K>>,
                      "ck_tile: a block GEMM takes A as [m, k] and B as [n, k]");
    else
        static_assert(std::is_same_v<typename Operand::descriptor_type::lengths, sequence<Rows, K>>,
                      "ck_tile: a block GEMM takes A as [m, k] and B as [n, k]");
}

} // namespace detail
} // namespace ck_tile
