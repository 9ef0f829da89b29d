// What lies around the first product where that is a plain grouped GEMM, as on quantised weights:
// copying each pair's token to its row, and joining the gates and ups.
#pragma once

#include "ck_tile/ops/moe/kernel/gate_up.hpp"
#include "ck_tile/ops/moe/kernel/row_writer.hpp"
#include "ck_tile/ops/moe/kernel/sort.hpp"

namespace ck_tile {

/// A block takes one pair at a time.
template <class T>
struct MoeGatherKernel {
    static constexpr index_t kBlockSize = 256, width = 16 / sizeof(T);
    static constexpr bool kWaitsOnDevice = true;

    struct Arguments {
        const T* x;
        long_index_t x_stride;
        const std::int32_t* row_of_pair;
        MoeRowWriter<T> rows;
        index_t pairs, top;
    };

    CK_TILE_DEVICE void operator()(const Arguments& args) const {
        constexpr address_space_enum global = address_space_enum::global;
        for (index_t pair = get_block_id(); pair < args.pairs; pair += get_grid_size()) {
            const long_index_t row = args.row_of_pair[pair];
            if (row < 0) continue;
            const T* const token = args.x + pair / args.top * args.x_stride;
            args.rows.template write<kBlockSize>(row, [&](index_t column) {
                return make_buffer_view<global>(token + column, width)
                    .template get<array<T, width>>(0, true);
            });
        }
    }
};

/// A block takes one pair at a time, and a thread `width` gates with their ups.
template <class T>
struct MoeActivateKernel {
    static constexpr index_t kBlockSize = 128, width = 16 / sizeof(T);
    static constexpr bool kWaitsOnDevice = true;

    struct Arguments {
        MoeChoices choices;
        const std::int32_t* row_of_pair;
        const T* products; ///< Each row is in the order of `w1`.
        const T* bias;     ///< May be null.
        bool is_interleaved, weighs, bias_is_aligned;
        MoeGate gate;
        MoeRowWriter<T> activations;
    };

    CK_TILE_DEVICE void operator()(const Arguments& args) const {
        for (index_t pair = get_block_id(); pair < args.choices.pairs; pair += get_grid_size()) {
            const long_index_t row = args.row_of_pair[pair];
            if (row < 0) continue;
            const long_index_t expert = args.choices.expert_of(pair);
            const float weight = args.weighs ? args.choices.weights[pair] : 1;
            args.activations.template write<kBlockSize>(
                row, [&](index_t column) { return activate(args, row, expert, weight, column); });
        }
    }

private:
    using Run = array<T, width>;
    static constexpr address_space_enum global = address_space_enum::global;

    CK_TILE_DEVICE static Run load(const T* first, bool is_aligned) {
        if (is_aligned) return make_buffer_view<global>(first, width).template get<Run>(0, true);
        Run run;
        CK_TILE_UNROLL
        for (index_t i = 0; i < width; ++i) run[i] = first[i];
        return run;
    }

    CK_TILE_DEVICE static Run activate(const Arguments& args, long_index_t row, long_index_t expert,
                                       float weight, index_t column) {
        const index_t columns = args.activations.columns;
        float values[2 * width];
        CK_TILE_UNROLL
        for (index_t half = 0; half < 2; ++half) {
            const index_t at =
                args.is_interleaved ? 2 * column + half * width : column + half * columns;
            const Run sums = load(args.products + 2 * row * columns + at, true);
            const Run bias = args.bias != nullptr
                                 ? load(args.bias + 2 * expert * columns + at, args.bias_is_aligned)
                                 : Run{};
            CK_TILE_UNROLL
            for (index_t i = 0; i < width; ++i)
                values[half * width + i] =
                    weight * type_convert<float>(sums[i]) + type_convert<float>(bias[i]);
        }
        float pairs[2 * width];
        CK_TILE_UNROLL
        for (index_t i = 0; i < 2 * width; ++i)
            pairs[i] = args.is_interleaved ? +values[i] : +values[i % 2 * width + i / 2];
        return args.gate.template join<T>(pairs);
    }
};

} // namespace ck_tile
