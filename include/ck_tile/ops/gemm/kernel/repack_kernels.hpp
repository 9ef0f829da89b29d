// The small kernels around 4-bit weights: repacking a checkpoint, writing the weights out again,
// and putting the columns of A in their order.
#pragma once

#include "ck_tile/core/arch/dequantize.hpp"
#include "ck_tile/core/pipeline/work/grouped_work.hpp"

namespace ck_tile::detail {

/// A checkpoint's tensor of words of eight nibbles, indexed [batch][column of B][k or group].
struct checkpoint_nibbles {
    const uint32_t* words;
    long_index_t n_stride, k_stride, batch_stride;
    bool packs_n;        ///< A word has eight columns, and not eight values of one.
    bool is_interleaved; ///< They are in the order 0, 2, 4, 6, 1, 3, 5, 7.

    CK_TILE_DEVICE uint32_t at(long_index_t batch, uint32_t n, uint32_t k) const {
        const uint32_t i = (packs_n ? n : k) % 8;
        const uint32_t word = words[batch * batch_stride + (packs_n ? n / 8 : n) * n_stride +
                                    (packs_n ? k : k / 8) * k_stride];
        return word >> 4 * (is_interleaved ? i / 2 + i % 2 * 4 : i) & 15;
    }
};

/// Each thread makes runs of values, or words of scales. The padding is written too.
template <class = void>
struct GemmRepackKernel {
    static constexpr index_t kBlockSize = 256;

    struct Arguments {
        checkpoint_nibbles values, zero_points;
        uint32_t zero_point_bias; ///< What the stored ones lack. Without any, the zero point.
        const void* scales;
        long_index_t scale_n_stride, scale_k_stride, scale_batch_stride;
        bool is_mx, scales_are_fp32, scales_are_fp16;
        index_t n, k, group_size, span;
        long_index_t batch, runs, scale_words; ///< The last two are of one matrix.
        char* repacked;
        long_index_t batch_bytes;
        const int32_t* k_order; ///< Null, or that of the first matrix.
    };

    CK_TILE_DEVICE void operator()(const Arguments& x) const {
        const long_index_t items = x.runs + x.scale_words;
        const long_index_t per_column = repacked::padded_k(x.k) / repacked::run;
        const long_index_t words = repacked::scale_words(x.k, x.span, x.is_mx);
        for (long_index_t i = long_index_t{get_block_id()} * kBlockSize + get_thread_id();
             i < x.batch * items; i += long_index_t{get_grid_size()} * kBlockSize) {
            const long_index_t batch = i / items, item = i % items;
            const bool is_run = item < x.runs;
            const long_index_t line = (is_run ? item : item - x.runs) / repacked::panel;
            const long_index_t lines = is_run ? per_column : words;
            const auto column =
                static_cast<index_t>(line / lines * repacked::panel + item % repacked::panel);
            const auto position = static_cast<index_t>(line % lines);
            auto* const to = reinterpret_cast<uint32_t*>(x.repacked + batch * x.batch_bytes);
            if (is_run)
                make_run(x, to + 4 * item, batch, column, position * repacked::run);
            else
                to[3 * x.runs + item] = column < x.n ? make_scale(x, batch, column, position) : 0;
        }
    }

private:
    CK_TILE_DEVICE static void make_run(const Arguments& x, uint32_t* to, long_index_t batch,
                                        index_t column, index_t first) {
        CK_TILE_NO_UNROLL
        for (index_t word = 0; word < 4; ++word) {
            uint32_t nibbles = 0;
            CK_TILE_NO_UNROLL
            for (index_t i = 0; i < 8; ++i) {
                index_t k = first + repacked::k_of_nibble(word, i, x.is_mx);
                if (column >= x.n || k >= x.k) continue;
                if (x.k_order != nullptr) k = x.k_order[batch * x.batch_bytes / 4 + k];
                nibbles |= x.values.at(batch, column, k) << 4 * i;
            }
            to[word] = nibbles;
        }
    }

    CK_TILE_DEVICE static uint32_t make_scale(const Arguments& x, long_index_t batch,
                                              index_t column, index_t position) {
        const long_index_t first = batch * x.scale_batch_stride + column * x.scale_n_stride;
        if (x.is_mx) {
            uint32_t bytes = 0;
            for (index_t i = 0; i < 4 && (4 * position + i) * repacked::run < x.k; ++i)
                bytes |= uint32_t{static_cast<const uint8_t*>(x.scales)[first + 4 * position + i]}
                         << 8 * i;
            return bytes;
        }
        if (position * x.span >= x.k) return 0;
        const index_t group = position * x.span / x.group_size;
        const long_index_t at = first + group * x.scale_k_stride;
        const float scale = x.scales_are_fp32 ? static_cast<const float*>(x.scales)[at]
                            : x.scales_are_fp16
                                ? type_convert<float>(static_cast<const half_t*>(x.scales)[at])
                                : type_convert<float>(static_cast<const bf16_t*>(x.scales)[at]);
        const uint32_t rounded = scale != scale ? +float_nan : bit_cast<uint32_t>(scale) + 8;
        const uint32_t stored =
            x.zero_points.words != nullptr ? x.zero_points.at(batch, column, group) : 0;
        return (rounded & ~repacked::zero_point_mask) |
               ((stored + x.zero_point_bias) & repacked::zero_point_mask);
    }
};

/// Each thread writes runs of a dense [batch][n][k] matrix.
template <class T>
struct GemmDequantizeKernel {
    static constexpr index_t kBlockSize = 256;

    struct Arguments {
        const char* repacked;
        long_index_t batch, batch_bytes, value_bytes;
        index_t n, k, span;
        bool is_mx;
        const int32_t* k_order; ///< Null, or that of the first matrix.
        T* out;
    };

    CK_TILE_DEVICE void operator()(const Arguments& x) const {
        const index_t runs = integer_divide_ceil(x.k, +repacked::run);
        for (long_index_t i = long_index_t{get_block_id()} * kBlockSize + get_thread_id();
             i < x.batch * x.n * runs; i += long_index_t{get_grid_size()} * kBlockSize) {
            const long_index_t row = i / runs, batch = row / x.n;
            const auto column = static_cast<index_t>(row - batch * x.n),
                       run = static_cast<index_t>(i - row * runs);
            const auto place = [column](long_index_t lines, index_t line) {
                return (column / repacked::panel * lines + line) * repacked::panel +
                       column % repacked::panel;
            };
            const char* const matrix = x.repacked + batch * x.batch_bytes;
            const uint32_t scale = reinterpret_cast<const uint32_t*>(
                matrix + x.value_bytes)[place(repacked::scale_words(x.k, x.span, x.is_mx),
                                              x.is_mx ? run / 4 : run * repacked::run / x.span)];
            uint32_t words[4];
            unpack(words, load_bits<16, address_space_enum::global>(
                              matrix + 16 * place(repacked::padded_k(x.k) / repacked::run, run)));
            T weights[repacked::run];
            if (x.is_mx)
                dequantize_run<pk_fp4_t>(weights, words, scale >> run % 4 * 8);
            else
                dequantize_run<pk_int4_t>(weights, words, scale);
            store(x, batch, x.out + row * x.k, run * repacked::run, weights);
        }
    }

private:
    CK_TILE_DEVICE static void store(const Arguments& x, long_index_t batch, T* row, index_t first,
                                     const T (&weights)[repacked::run]) {
        CK_TILE_UNROLL
        for (index_t i = 0; i < repacked::run; i += 8) {
            if (first + i >= x.k) continue;
            if (x.k_order == nullptr) {
                store_bits<16, address_space_enum::global>(row + first + i,
                                                           pack<bits<16>>(weights + i));
                continue;
            }
            const int32_t* const order = x.k_order + batch * x.batch_bytes / 4 + first + i;
            CK_TILE_UNROLL
            for (index_t j = 0; j < 8; ++j) row[min<uint32_t>(order[j], x.k - 1)] = weights[i + j];
        }
    }
};

/// Copies the rows of A, each with its columns in the order of the B that it will meet.
template <class T>
struct GemmReorderKernel {
    using element = T;
    static constexpr index_t kBlockSize = 256;

    struct Arguments {
        const T* from;
        long_index_t stride, batch_stride;
        T* to; ///< Dense.
        long_index_t m, batch;
        index_t k;
        const int32_t* order;
        long_index_t order_stride;
        row_groups groups; ///< If it has `ends`, they choose the order, and `batch` is 1.
    };

    CK_TILE_DEVICE void operator()(const Arguments& x) const {
        for (long_index_t i = get_block_id(); i < x.batch * x.m; i += get_grid_size()) {
            const long_index_t batch = i / x.m, row = i % x.m;
            const long_index_t owner = x.groups.ends != nullptr ? group_of(x.groups, row) : batch;
            if (x.groups.ends != nullptr && owner == x.groups.count) continue;
            const T* const from = x.from + batch * x.batch_stride + row * x.stride;
            for (index_t k = get_thread_id(); k < x.k; k += kBlockSize)
                x.to[i * x.k + k] =
                    from[min<uint32_t>(x.order[owner * x.order_stride + k], x.k - 1)];
        }
    }

private:
    /// `count` for a row after the last group.
    CK_TILE_DEVICE static index_t group_of(const row_groups& groups, long_index_t row) {
        index_t group = get_lane_id();
        while (group < groups.count && groups.ends[group] <= row) group += get_warp_size();
        const auto least = [](index_t x, index_t y) { return min(x, y); };
        return min(warp_scan(group, groups.count, least).total, groups.count);
    }
};

} // namespace ck_tile::detail
