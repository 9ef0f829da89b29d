// Adds each token's rows of the experts' results, in the order of its slots.
#pragma once

#include "ck_tile/core/arch/convert.hpp"
#include "ck_tile/core/tensor/buffer_view.hpp"

namespace ck_tile {

/// A block takes one token, and `kBlockSize * width` of its columns at a time.
template <class T>
struct MoeCombineKernel {
    static constexpr index_t kBlockSize = 256, width = 16 / sizeof(T);
    static constexpr bool kWaitsOnDevice = true;

    struct Arguments {
        const T* rows;
        const std::int32_t* row_of_pair;
        const float* weights; ///< Of the pairs; null if they are already applied.
        T* out;
        long_index_t out_stride;
        index_t tokens, top, columns;
    };

    CK_TILE_DEVICE void operator()(const Arguments& args) const {
        for (index_t token = get_block_id(); token < args.tokens; token += get_grid_size())
            for (index_t column = get_thread_id() * width; column < args.columns;
                 column += kBlockSize * width)
                combine(args, token, column);
    }

private:
    using Run = array<T, width>;
    /// With few tokens, the time is that of the loads that wait for each other.
    static constexpr index_t slots_at_once = 4;
    static constexpr address_space_enum global = address_space_enum::global;

    CK_TILE_DEVICE static void combine(const Arguments& args, index_t token, index_t column) {
        float sums[width] = {};
        const index_t end = (token + 1) * args.top;
        for (index_t first = token * args.top; first < end; first += slots_at_once) {
            Run runs[slots_at_once];
            float weights[slots_at_once];
            CK_TILE_UNROLL
            for (index_t slot = 0; slot < slots_at_once; ++slot) {
                const index_t pair = min(first + slot, end - 1);
                const long_index_t row = load_constant(args.row_of_pair + pair);
                const float weight = args.weights != nullptr ? args.weights[pair] : 1;
                const bool counts = first + slot < end && row >= 0;
                weights[slot] = counts ? weight : 0;
                const T* const place = args.rows + max(row, 0L) * args.columns + column;
                runs[slot] = make_buffer_view<global>(place, width).template get<Run>(0, counts);
            }
            CK_TILE_UNROLL
            for (index_t slot = 0; slot < slots_at_once; ++slot) {
                CK_TILE_UNROLL
                for (index_t i = 0; i < width; ++i)
                    sums[i] += weights[slot] * type_convert<float>(runs[slot][i]);
            }
        }
        Run rounded;
        CK_TILE_UNROLL
        for (index_t i = 0; i < width; ++i) rounded[i] = type_convert<T>(sums[i]);
        make_buffer_view<global>(args.out + token * args.out_stride + column, width)
            .set(0, true, rounded);
    }
};

} // namespace ck_tile
