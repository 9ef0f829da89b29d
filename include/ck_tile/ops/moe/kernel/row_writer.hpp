// Writes the rows that a product of the experts will read: as they are, or as fp8 with scales.
#pragma once

#include "ck_tile/core/arch/lane_exchange.hpp"
#include "ck_tile/core/tensor/buffer_view.hpp"
#include "ck_tile/ops/quantize/steps.hpp"

namespace ck_tile {

template <class T>
struct MoeRowWriter {
    static constexpr index_t width = 16 / sizeof(T);
    using Run = array<T, width>;

    void* data; ///< Dense.
    index_t columns;
    quant_format format = {}; ///< None, or e4m3 in blocks of a row.
    scale_constants constants = {};
    void* scales = nullptr; ///< Adjacent along the rows.
    index_t rows = 0;

    /// All threads of a block of `Threads` call this. `run_at(column)` gives a `Run` of the row.
    template <index_t Threads, class RunAt>
    CK_TILE_DEVICE void write(long_index_t row, RunAt run_at) const {
        for (index_t first = 0; first < columns; first += Threads * width) {
            const index_t column = first + get_thread_id() * width;
            const Run run = column < columns ? run_at(column) : Run{};
            if (format.type != quant_type::none)
                quantize(row, column, run);
            else if (column < columns)
                store(row, column, run);
        }
    }

private:
    template <class Element>
    CK_TILE_DEVICE void store(long_index_t row, index_t column,
                              const array<Element, width>& run) const {
        make_buffer_view<address_space_enum::global>(
            static_cast<Element*>(data) + row * columns + column, width)
            .set(0, true, run);
    }

    /// Neighbouring lanes hold a block between them.
    CK_TILE_DEVICE void quantize(long_index_t row, index_t column, const Run& run) const {
        const bool is_mx = format.scaling == quant_scaling::mx;
        float_pair pairs[width / 2];
        float largest = 0;
        CK_TILE_UNROLL
        for (index_t i = 0; i < width / 2; ++i) {
            pairs[i] = {{type_convert<float>(run[2 * i]), type_convert<float>(run[2 * i + 1])}};
            largest = max_magnitude(
                largest, max_magnitude(__builtin_fabsf(pairs[i][0]), __builtin_fabsf(pairs[i][1])));
        }
        largest = max_magnitude(largest, warp_shuffle_xor<1>(largest));
        largest = max_magnitude(largest, warp_shuffle_xor<2>(largest));
        if (!is_mx) {
            largest = max_magnitude(largest, warp_shuffle_xor<4>(largest));
            largest = max_magnitude(largest, warp_shuffle_xor<8>(largest));
        }
        if (column >= columns) return;

        const block_scale scale = block_scale::of(largest, constants);
        scale.divide<width / 2>(pairs);
        if (format.type == quant_type::fp8_fnuz)
            store(row, column, rounded<fp8_fnuz_t>(pairs));
        else
            store(row, column, rounded<fp8_ocp_t>(pairs));
        if (is_mx && column % mx_block_size == 0)
            static_cast<e8m0_t*>(scales)[row + long_index_t{rows} * (column / mx_block_size)] =
                scale.exponent();
        else if (!is_mx && column % quant_block_size == 0)
            static_cast<float*>(scales)[row + long_index_t{rows} * (column / quant_block_size)] =
                scale.value;
    }

    template <class Element>
    CK_TILE_DEVICE static array<Element, width> rounded(const float_pair* pairs) {
        float values[width];
        CK_TILE_UNROLL
        for (index_t i = 0; i < width; ++i) values[i] = pairs[i / 2][i % 2];
        array<Element, width> codes;
        convert_elements(codes.data, values);
        return codes;
    }
};

} // namespace ck_tile
