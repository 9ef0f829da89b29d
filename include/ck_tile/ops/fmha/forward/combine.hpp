// The kernel that joins the results of split keys.
#pragma once

#include "ck_tile/core/arch/entry.hpp"
#include "ck_tile/ops/fmha/forward/steps.hpp"

namespace ck_tile {

struct FmhaCombineParams {
    /// What one forward kernel left.
    struct Source {
        ragged_work list;
        FmhaFwdPartials partials;
    };

    FmhaShape shape;
    FmhaLengths queries;
    index_t splits; ///< Of every sequence, if there is no list.
    Source sources[2];
    FmhaFwdResults results;
};

/// Launch blocks of whole warps, which share a row's columns. Without a list there is one for each
/// batch, head and query. Otherwise any number share the rows, in a row of the grid for each
/// source.
template <class Element>
struct FmhaCombineKernel {
    static constexpr bool kWaitsItself = true;

    CK_TILE_DEVICE void operator()(const FmhaCombineParams& argument) const {
        const FmhaCombineParams& params = first_argument_in_place(argument);
        let_next_kernel_start();
        join_rows(params);
        // Even if no block has a row, this kernel must not end before the forward one.
        if (get_block_id() == get_grid_size() - 1) wait_for_previous_kernel();
    }

private:
    /// The list and the lengths are older than the forward kernel, so a block finds its first row
    /// while that runs.
    CK_TILE_DEVICE static void join_rows(const FmhaCombineParams& params) {
        const FmhaShape& shape = params.shape;
        const auto& [list, partials] = params.sources[blockIdx.y];
        CK_TILE_NO_UNROLL
        for (std::uint32_t position = get_block_id();; position += get_grid_size()) {
            const std::uint32_t matrix = list.exists() ? 0 : position / shape.seqlen_q;
            const ragged_item item =
                list.exists()
                    ? list.result(position)
                    : ragged_item{static_cast<index_t>(matrix / shape.heads), 0, params.splits};
            if (item.sequence < 0) return;
            const FmhaSequence queries = params.queries.sequence(item.sequence, shape.seqlen_q);
            const std::uint32_t number = item.number;
            const index_t head = list.exists() ? number / queries.length : matrix % shape.heads;
            const index_t row = list.exists() ? number % queries.length : position % shape.seqlen_q;
            if (row >= queries.length) return;
            const long_index_t first =
                (list.exists() ? item.first_partial
                               : FmhaFwdPartials::first_row(shape, queries, item.pieces)) +
                long_index_t{head} * queries.length + row;
            wait_for_previous_kernel();
            join(params, {partials.o + first * shape.head_dim_v, partials.denominators + first},
                 item, queries, head, queries.first_row + row);
            if (!list.exists()) return;
        }
    }

    /// `parts` is at the row's first split.
    CK_TILE_DEVICE static void join(const FmhaCombineParams& params, const FmhaFwdPartials& parts,
                                    const ragged_item& item, const FmhaSequence& queries,
                                    index_t head, index_t row) {
        const index_t splits = item.pieces, columns = params.shape.head_dim_v;
        const long_index_t part_rows = long_index_t{params.shape.heads} * queries.length;
        // Each group of `lanes` lanes finds the whole sum.
        index_t lanes = 2;
        while (lanes < min(splits, get_warp_size())) lanes *= 2;
        SoftmaxDenominator total{-numeric<float>::infinity(), 0};
        for (index_t split = get_lane_id() & (lanes - 1); split < splits; split += lanes)
            total.merge(parts.denominators[split * part_rows]);
        for (index_t distance = lanes / 2; distance > 0; distance /= 2)
            total.merge(warp_shuffle(total, get_lane_id() ^ distance));

        const FmhaFwdResults& results = params.results;
        if (get_thread_id() == 0 && results.lse.data != nullptr)
            results.lse.data[results.lse.offset(queries.batch, head, row)] = total.lse();
        const float scale = results.scale.value_or(1, item.sequence, head);
        const long_index_t offset = results.o.strides.offset(queries.batch, head, row);
        CK_TILE_NO_UNROLL
        for (index_t first = 0; first < columns; first += get_block_size()) {
            const index_t column = first + get_thread_id();
            const FmhaFwdPartials own{parts.o + min(column, columns - 1), parts.denominators};
            const float o = splits <= 4 ? add_up<4>(own, splits, part_rows, columns, total)
                                        : add_up<16>(own, splits, part_rows, columns, total);
            if (column < columns)
                visit_fmha_output<Element>(results.type, [&]<class T>(T) {
                    static_cast<T*>(results.o.data)[offset + column] = type_convert<T>(o / scale);
                });
        }
    }

    /// One element of O, in batches whose loads are all in flight together. A lane finds each
    /// split's share.
    template <index_t Batch>
    CK_TILE_DEVICE static float add_up(FmhaFwdPartials parts, index_t splits,
                                       long_index_t part_rows, index_t columns,
                                       const SoftmaxDenominator& total) {
        float o = 0;
        CK_TILE_NO_UNROLL
        for (index_t first = 0; first < splits; first += Batch) {
            const index_t own = min(first + get_lane_id(), splits - 1);
            const float share = total.share_of(parts.denominators[own * part_rows]);
            float values[Batch];
            CK_TILE_UNROLL
            for (index_t i = 0; i < Batch; ++i) {
                values[i] = *parts.o;
                parts.o += first + i + 1 < splits ? part_rows * columns : 0;
            }
            CK_TILE_UNROLL
            for (index_t i = 0; i < Batch; ++i) {
                const float term = warp_shuffle(share, i) * values[i];
                o += first + i < splits ? term : 0;
            }
        }
        return o;
    }
};

} // namespace ck_tile
