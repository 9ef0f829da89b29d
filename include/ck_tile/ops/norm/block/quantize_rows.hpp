// Quantising a `row_tile`'s values into a `QuantizedMatrix`.
#pragma once

#include "ck_tile/ops/norm/block/row_tile.hpp"
#include "ck_tile/ops/quantize/steps.hpp"

namespace ck_tile {

/// The largest magnitude in each of a thread's runs.
template <class Row>
CK_TILE_DEVICE auto largest_of_runs(const typename Row::floats& values) {
    typename Row::per_run largest;
    CK_TILE_UNROLL
    for (index_t slot = 0; slot < Row::steps * Row::run; ++slot) {
        float& own = largest[slot / Row::run];
        const float magnitude = abs(values.slots[slot / 2][slot % 2]);
        own = slot % Row::run == 0 ? magnitude : max_magnitude(own, magnitude);
    }
    return largest;
}

/// The larger of `largest` and the magnitudes of a thread's `values`.
template <class Row>
CK_TILE_DEVICE float largest_of_thread(const typename Row::floats& values, float largest) {
    for (const float own : largest_of_runs<Row>(values)) largest = max_magnitude(largest, own);
    return largest;
}

/// For each run, the largest of `own` over the runs of its `Block` columns.
template <class Row, index_t Block>
CK_TILE_DEVICE auto largest_of_blocks(const typename Row::per_run& own) {
    const typename Row::template runs_by_block<Block> runs{own};
    auto largest = block_tile_reduce<float>(runs, sequence<2>{}, larger_magnitude{}, 0.0F);
    block_tile_reduce_sync(largest, larger_magnitude{});
    return broadcast_tile<2>(largest, runs).slots;
}

/// Rounds `values`, which are divided by their scales, and stores them.
template <class Row, register_tile Tile>
CK_TILE_DEVICE void store_quantized(const Row& at, const Tile& values, const QuantizedMatrix& out) {
    const NormOutput bytes{out.data, out.stride};
    if (out.format.type == quant_type::fp8_ocp) {
        at.store(bytes, round_to_bytes<fp8_ocp_t>(values));
    } else if (out.format.type == quant_type::fp8_fnuz) {
        at.store(bytes, round_to_bytes<fp8_fnuz_t>(values));
    } else if (out.format.type == quant_type::int8) {
        at.store(bytes, round_to_bytes<int8_t>(values));
    } else {
        using packed_run = std::conditional_t<Row::run == 8, uint32_t, uint16_t>;
        using distribution = typename Row::template runs_of<Row::run / 2>;
        static_distributed_tensor<uint8_t, distribution> pairs;
        CK_TILE_UNROLL
        for (index_t step = 0; step < Row::steps; ++step)
            pairs.slots.set_as(
                step, static_cast<packed_run>(pack_fp4<Row::run>(&values.slots[step * Row::run])));
        const auto view = make_matrix_view<max(Row::vector / 2, 1)>(static_cast<uint8_t*>(out.data),
                                                                    at.m, at.n / 2, out.stride);
        store_tile(make_tile_window(view, {at.row, at.column / 2}, distribution{}), pairs);
    }
}

/// Stores the codes of `values`, and the scales of the blocks that start in this tile. `largest` is
/// the largest magnitude of the thread's row or square, where that has one scale.
template <class Row>
CK_TILE_DEVICE void quantize_rows(const Row& at, typename Row::floats values, float largest,
                                  const QuantizedMatrix& out, scale_constants constants) {
    const quant_format format = out.format;
    typename Row::per_run magnitudes;
    const index_t row_bits = format.scaling == quant_scaling::block_128x128 ? 7 : 0;
    index_t column_bits = row_bits > 0 ? 7 : 30;
    if (format.scaling == quant_scaling::mx) {
        magnitudes = largest_of_blocks<Row, mx_block_size>(largest_of_runs<Row>(values));
        column_bits = 5;
    } else if (format.scaling == quant_scaling::block_1x128) {
        magnitudes = largest_of_blocks<Row, quant_block_size>(largest_of_runs<Row>(values));
        column_bits = 7;
    } else {
        for (float& magnitude : magnitudes) magnitude = largest;
    }

    const index_t row = at.thread_row();
    const auto starts_block = [](index_t place, index_t bits) {
        return place >> bits << bits == place;
    };
    const bool has_scales = row < at.m && starts_block(row, row_bits);
    const long_index_t scale_row = (row >> row_bits) * out.scale_row_stride;
    bool any_is_nan = false;
    CK_TILE_UNROLL
    for (index_t step = 0; step < Row::steps; ++step) {
        const block_scale scale = block_scale::of(magnitudes[step], constants);
        any_is_nan |= scale.value != scale.value;
        scale.divide<Row::run / 2>(&values.slots[step * Row::run / 2]);

        const index_t column = at.thread_column() + step * Row::lanes * Row::run;
        if (!has_scales || column >= at.n || !starts_block(column, column_bits)) continue;
        const long_index_t place = scale_row + (column >> column_bits) * out.scale_column_stride;
        if (format.scaling == quant_scaling::mx)
            static_cast<e8m0_t*>(out.scales)[place] = scale.exponent();
        else
            static_cast<float*>(out.scales)[place] = scale.value;
    }
    auto quotients = Row::template narrow<float>(values);
    if (warp_any(any_is_nan)) [[unlikely]] {
        keep_branch();
        tile_elementwise_inout([](float& value) { value = value != value ? 0 : value; }, quotients);
    }
    store_quantized(at, quotients, out);
}

} // namespace ck_tile
