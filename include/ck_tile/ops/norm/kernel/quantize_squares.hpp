// The quantiser of weights, whose 128 x 128 squares each have one scale.
#pragma once

#include "ck_tile/ops/norm/block/quantize_rows.hpp"

namespace ck_tile {

/// A block reads its square for the largest magnitude, and again, from the cache, to quantise it.
template <target Target, class T, index_t Vector>
struct QuantizeSquaresKernel {
    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = 256, kBlocksPerCu = 4, kLdsBytes = 8 * sizeof(float);

    CK_TILE_DEVICE void operator()(const NormFwdParameters& p) const {
        constexpr index_t side = quant_block_size, warp_size = get_warp_size<Target>(),
                          warps = kBlockSize / warp_size;
        constexpr row_shape shape{warp_size, 16, side / 16 / max(Vector, 4), Vector, warps, false};
        using Row = row_tile<T, shape>;
        const index_t block = p.first_block + get_block_id(), warp = get_warp_id();
        const index_t across = integer_divide_ceil(p.problem.n, side);
        const index_t row = block / across, column = block % across;
        const auto for_each_tile = [&](auto visit) {
            CK_TILE_NO_UNROLL
            for (index_t i = warp * Row::rows; i < side; i += warps * Row::rows) {
                const Row at{p.problem.m, p.problem.n, row * side + i, column * side};
                visit(at, Row::widen(at.load(p.x)));
            }
        };

        float largest = 0;
        for_each_tile([&](const Row& /*at*/, const auto& values) {
            largest = largest_of_thread<Row>(values, largest);
        });
        largest = block_all_reduce<warps>(largest, larger_magnitude{}, get_block_lds<kLdsBytes>());
        for_each_tile([&](const Row& at, const auto& values) {
            quantize_rows(at, values, largest, p.quantized, p.scale);
        });
    }
};

} // namespace ck_tile
