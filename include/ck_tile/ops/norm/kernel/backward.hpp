// The gradients of a norm. With h the normalised row, s its standard deviation and g = dy * weight,
//
//     dx = (g - mean(g) - h * mean(g * h)) / s,  where RMSNorm has no mean(g).
//
// The statistics are found again from x, which has to be read in any case.
#pragma once

#include "ck_tile/ops/norm/block/statistics.hpp"

namespace ck_tile {

/// Each block takes every so many rows, and leaves its part of the weights' gradients in its own
/// row of the workspace.
template <target Target, class T, row_shape Shape>
struct NormBwdKernel {
    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = Shape.max_warps * Shape.warp_size;
    static constexpr index_t kBlocksPerCu = norm_bwd_warps / Shape.max_warps;
    static constexpr index_t kLdsBytes = sizeof(row_scratch);

    CK_TILE_DEVICE void operator()(const NormBwdParameters& p) const {
        using Row = row_tile<T, Shape>;
        using floats = typename Row::floats;
        constexpr bool is_resident = Shape.is_resident;
        const NormProblem& problem = p.problem;
        auto& scratch = *reinterpret_cast<row_scratch*>(get_block_lds<kLdsBytes>());

        // `h` holds x until it is normalised, and `g` holds dy until it is weighted.
        Row first{problem.m, problem.n, get_block_id() * Row::rows, get_warp_id() * Row::columns};
        floats h, g, weight, d_weight, d_bias;
        const auto read_row = [&](const Row& at) {
            const auto x = at.load(p.x), d_y = at.load(p.d_y);
            h = Row::widen(x);
            g = Row::widen(d_y);
        };
        const auto read_weight = [&](const Row& at) {
            for (float_pair& pair : weight.slots) pair = {{1, 1}};
            column_weights(at, p.weight).multiply(weight);
        };
        clear_tile(d_weight);
        clear_tile(d_bias);
        if constexpr (is_resident) read_weight(first);

        for (bool has_sums = false; first.row < problem.m; has_sums = true) {
            if constexpr (is_resident) read_row(first);
            row_statistics<Row> statistics;
            statistics.measure(
                problem, first, h, [&](const Row& at) { return Row::widen(at.load(p.x)); },
                scratch);

            array<float, 2> sums{};
            first.along_row(problem.row_warps, [&](const Row& at) {
                if constexpr (!is_resident) {
                    read_row(at), read_weight(at);
                    d_weight = load_partials(at, has_sums ? p.weight_partials : nullptr, p);
                    d_bias = load_partials(at, has_sums ? p.bias_partials : nullptr, p);
                }
                h = statistics.normalised(at, h);
                tile_elementwise_inout(
                    [](float_pair& dw, float_pair& db, float_pair& dy, float_pair normalised,
                       float_pair w) {
                        dw = dy.multiply_add(normalised, dw);
                        db = db + dy;
                        // Or clang moves these two to the end of the row, and keeps dy until then.
                        compute_here(dw.values);
                        compute_here(db.values);
                        dy = dy * w;
                    },
                    d_weight, d_bias, g, h, weight);
                sums[0] += thread_dot(g, h);
                sums[1] += thread_sum(g);
                if constexpr (!is_resident) {
                    store_partials(at, p.weight_partials, p, d_weight);
                    store_partials(at, p.bias_partials, p, d_bias);
                }
            });
            Row::all_reduce(sums, add_values{}, problem.row_warps, scratch.second);
            if (problem.kind != norm_kind::layer) sums[1] = 0;
            const auto mean_g_h = float_pair::both(sums[0] * problem.inverse_n),
                       mean_g = float_pair::both(sums[1] * problem.inverse_n);

            first.along_row(problem.row_warps, [&](const Row& at) {
                if constexpr (!is_resident) {
                    read_row(at), read_weight(at);
                    h = statistics.normalised(at, h);
                    tile_elementwise_inout([](float_pair& dy, float_pair w) { dy = dy * w; }, g,
                                           weight);
                }
                floats d_x = tile_elementwise_in(
                    [&](float_pair own_g, float_pair own_h) {
                        return own_h.multiply_add(-mean_g_h, own_g + -mean_g);
                    },
                    g, h);
                statistics.divide(d_x);
                if (p.d_sum.data != nullptr)
                    tile_elementwise_inout([](float_pair& dx, float_pair more) { dx = dx + more; },
                                           d_x, Row::widen(at.load(p.d_sum)));
                at.store(p.d_x, Row::narrow(d_x));
            });
            first.row += p.blocks * Row::rows;
        }
        if constexpr (is_resident) {
            store_partials(first, p.weight_partials, p, d_weight);
            store_partials(first, p.bias_partials, p, d_bias);
        }
    }

private:
    /// Null `partials` have no rows, so they read as zeros.
    template <class Row>
    CK_TILE_DEVICE static auto load_partials(const Row& at, const float* partials,
                                             const NormBwdParameters& p) {
        const auto view = make_matrix_view<4>(partials, partials != nullptr ? p.blocks : 0,
                                              p.partial_stride, p.partial_stride);
        return Row::widen(load_tile(
            make_tile_window(view, {get_block_id(), at.column}, typename Row::distribution{})));
    }

    /// Adds up the warp's rows, and stores the first of the copies that this leaves.
    template <class Row>
    CK_TILE_DEVICE static void store_partials(const Row& at, float* partials,
                                              const NormBwdParameters& p,
                                              const typename Row::floats& pairs) {
        if (partials == nullptr) return;
        const auto sums = Row::template narrow<float>(pairs);
        const add_values add;
        auto columns = block_tile_reduce<float>(sums, sequence<0>{}, add, -0.0F);
        block_tile_reduce_sync(columns, add);
        const auto view =
            make_matrix_view<4>(partials, get_block_id() + 1, p.partial_stride, p.partial_stride);
        store_tile(
            make_tile_window(view, {get_block_id(), at.column}, typename Row::distribution{}),
            broadcast_tile<0>(columns, sums));
    }
};

/// Adds the blocks' partial sums in a fixed order. The grid has a block for each `kColumns` of
/// each gradient that is wanted.
template <target Target, class T>
struct NormWeightGradientKernel {
    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = 512, kColumns = 32, kRows = 512;
    static constexpr index_t kLdsBytes = kBlockSize / 32 * kColumns * sizeof(float);

    CK_TILE_DEVICE void operator()(const NormBwdParameters& p) const {
        using distribution =
            row_copy_distribution<Target, kRows, kColumns, 4, kBlockSize / get_warp_size<Target>()>;
        const index_t across = integer_divide_ceil(p.problem.n, kColumns);
        const bool is_bias = !p.d_weight.exists() || get_block_id() >= across;
        const index_t column = get_block_id() % across * kColumns;
        const auto partials = make_matrix_view<4>(is_bias ? p.bias_partials : p.weight_partials,
                                                  p.blocks, p.partial_stride, p.partial_stride);
        const add_values add;

        auto sums = make_static_distributed_tensor<float>(reduced_distribution<distribution, 0>{});
        for (index_t row = 0; row < p.blocks; row += kRows)
            block_tile_reduce(sums,
                              load_tile(make_tile_window(partials, {row, column}, distribution{})),
                              sequence<0>{}, add);
        static_assert(reduce_scratch_bytes_v<decltype(sums)> <= kLdsBytes);
        block_tile_reduce_sync(sums, add, get_block_lds<kLdsBytes>());

        if (distribution::calculate_index()[0] != 0) return;
        const NormWeights<void> out = is_bias ? p.d_bias : p.d_weight;
        const index_t own = column + distribution::calculate_index()[1];
        for_each_element(sums, [&](float sum, const multi_index<1>& offset) {
            const index_t at = own + offset[0];
            if (at >= p.problem.n) return;
            if (out.fp32 != nullptr)
                static_cast<float*>(out.fp32)[at] = sum;
            else
                static_cast<T*>(out.same_type)[at] = type_convert<T>(sum);
        });
    }
};

} // namespace ck_tile
