// Copies an operand into the workspace, so that a kernel with wide loads can take it.
#pragma once

#include "ck_tile/core/arch/unaligned.hpp"
#include "ck_tile/core/arch/widen.hpp"
#include "ck_tile/core/pipeline/source/sources.hpp"

namespace ck_tile::detail {

/// Each thread reads runs of 16 bytes at any alignment, and writes them to aligned rows. Zeros fill
/// a row's last run. `To` is `From`, or the 16-bit float that an 8-bit one is widened to.
template <class From, class To>
struct GemmCopyKernel {
    static constexpr index_t kBlockSize = 256, run = 16 / sizeof(From);
    /// They share the work on their addresses, which counts for more beside that of widening.
    static constexpr index_t rows_per_thread = std::is_same_v<From, To> ? 2 : 16;
    static constexpr bool kWaitsOnDevice = true;

    /// The x of the block and the grid covers a row. The grid's y and z may be short.
    CK_TILE_DEVICE void operator()(const matrix_batch<const From>& from, To* to,
                                   long_index_t to_stride) const {
        const auto column = static_cast<index_t>((blockIdx.x * blockDim.x + threadIdx.x) * run);
        if (column >= from.columns) return;
        const auto first = static_cast<index_t>(blockIdx.y * blockDim.y + threadIdx.y),
                   step = static_cast<index_t>(gridDim.y * blockDim.y);
        for (long_index_t batch = blockIdx.z; batch < from.inner_count; batch += gridDim.z) {
            const From* source =
                from.data + batch * from.inner_stride + first * from.row_stride + column;
            To* target = to + (batch * from.rows + first) * to_stride + column;
            for (index_t row = first; row < from.rows; row += step) {
                copy(target, source, from.columns - column);
                source += step * from.row_stride;
                target += step * to_stride;
            }
        }
    }

private:
    CK_TILE_DEVICE static void copy(To* to, const From* from, index_t columns_left) {
        From values[run];
        unpack(values, load_run(from, columns_left));
        To copies[run];
        if constexpr (std::is_same_v<From, To>)
            __builtin_memcpy(copies, values, sizeof copies);
        else
            widen_elements(copies, values);
        CK_TILE_UNROLL
        for (index_t i = 0; i < run; i += 16 / sizeof(To))
            store_bits<16, address_space_enum::global>(to + i, pack<bits<16>>(copies + i));
    }
};

} // namespace ck_tile::detail
