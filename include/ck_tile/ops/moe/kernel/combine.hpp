// Adds each token's rows of the experts' results, in the order of its slots.
#pragma once

#include "ck_tile/core/arch/convert.hpp"
#include "ck_tile/core/tensor/buffer_view.hpp"

namespace ck_tile {

/// A block takes one token, and `kBlockSize * width` of its columns at a time.
template <class T>
struct MoeCombineKernel {
    static constexpr index_t kBlockSize = 256, width = 16 / sizeof(T);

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
    static constexpr address_space_enum global = address_space_enum::global;

    CK_TILE_DEVICE static void combine(const Arguments& args, index_t token, index_t column) {
        float sums[width] = {};
        for (index_t pair = token * args.top; pair < (token + 1) * args.top; ++pair) {
            const long_index_t row = load_constant(args.row_of_pair + pair);
            if (row < 0) continue;
            const float weight = args.weights != nullptr ? args.weights[pair] : 1;
            const Run run = make_buffer_view<global>(args.rows + row * args.columns + column, width)
                                .template get<Run>(0, true);
            CK_TILE_UNROLL
            for (index_t i = 0; i < width; ++i) sums[i] += weight * type_convert<float>(run[i]);
        }
        Run rounded;
        CK_TILE_UNROLL
        for (index_t i = 0; i < width; ++i) rounded[i] = type_convert<T>(sums[i]);
        make_buffer_view<global>(args.out + token * args.out_stride + column, width)
            .set(0, true, rounded);
    }
};

} // namespace ck_tile
