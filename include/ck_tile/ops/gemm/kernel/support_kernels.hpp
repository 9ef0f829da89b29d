// The small kernels around a GEMM: adding up partial sums, and pre-shuffling B.
#pragma once

#include "ck_tile/core/pipeline/source/sources.hpp"
#include "ck_tile/core/pipeline/work/tile_order.hpp"
#include "ck_tile/ops/epilogue/writer.hpp"
#include "ck_tile/ops/gemm/config.hpp"

namespace ck_tile::detail {

/// Adds the partial sums in the order of the splits, so the result is reproducible. With no splits
/// it writes the epilogue of an empty product. The grid's x covers a row; y and z may be short.
template <class Accumulator, class Output, class Functor>
struct GemmReduceKernel {
    static constexpr index_t kBlockSize = 128, width = 4;
    static constexpr bool kWaitsOnDevice = true;

    /// `partials` is indexed [batch][split][row][column]. For stream-K, `first_tile` is not
    /// negative and each batch is a tile of `order`, from that one on.
    CK_TILE_DEVICE void operator()(const matrix_batch<const Accumulator>& partials,
                                   const EpilogueWriter<Output, Functor>& writer,
                                   const tile_order& order, index_t first_tile) const {
        const index_t column = (get_block_id() * kBlockSize + get_thread_id()) * width;
        if (column >= partials.columns) return;
        for (index_t batch = blockIdx.z; batch < partials.outer_count; batch += gridDim.z) {
            const tile_index tile =
                first_tile < 0 ? tile_index{0, 0, batch} : order[first_tile + batch];
            for (index_t row = blockIdx.y; row < partials.rows; row += gridDim.y) {
                const Accumulator* part = partials.data + batch * partials.outer_stride +
                                          row * partials.row_stride + column;
                Accumulator sums[width] = {};
                _Pragma("unroll 4") for (index_t split = 0; split < partials.inner_count; ++split) {
                    Accumulator addends[width];
                    unpack(addends, load_bits<sizeof addends, address_space_enum::global>(part));
                    CK_TILE_UNROLL
                    for (index_t i = 0; i < width; ++i) sums[i] += addends[i];
                    part += partials.inner_stride;
                }
                writer(tile.slice, tile.m * partials.rows + row, tile.n * partials.columns + column,
                       sums);
            }
        }
    }
};

/// Each thread makes 16-byte runs of the pre-shuffled matrices, zeros included.
template <class Element>
struct GemmPreshuffleKernel {
    static constexpr index_t kBlockSize = 256, run = 16 / sizeof(Element);

    struct Arguments {
        const Element* from;
        Element* to;
        long_index_t k, n, batch;
        long_index_t k_stride, n_stride, batch_stride;
    };

    CK_TILE_DEVICE void operator()(const Arguments& x) const {
        constexpr index_t panel = gemm_preshuffled_columns;
        const long_index_t runs = gemm_preshuffled_k(x.k, sizeof(Element)) / run;
        const long_index_t panels = (x.n + panel - 1) / panel;
        for (long_index_t i = long_index_t{get_block_id()} * kBlockSize + get_thread_id();
             i < x.batch * panels * runs * panel; i += long_index_t{get_grid_size()} * kBlockSize) {
            const long_index_t row = i / panel % runs * run, any_panel = i / panel / runs;
            const long_index_t column = any_panel % panels * panel + i % panel;
            const Element* from =
                x.from + any_panel / panels * x.batch_stride + column * x.n_stride;
            Element values[run];
            CK_TILE_UNROLL
            for (index_t j = 0; j < run; ++j)
                values[j] = column < x.n && row + j < x.k ? from[(row + j) * x.k_stride] : 0;
            store_bits<16, address_space_enum::global>(x.to + i * run, pack<bits<16>>(values));
        }
    }
};

} // namespace ck_tile::detail
