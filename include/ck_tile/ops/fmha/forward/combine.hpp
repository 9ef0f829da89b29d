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

/// Launch blocks of whole warps with a thread for each column. Without a list there is one for each
/// batch, head and query. Otherwise any number share the rows, in a row of the grid for each
/// source.
template <class Element>
struct FmhaCombineKernel {
    static constexpr bool kWaitsItself = true;

    CK_TILE_DEVICE void operator()(const FmhaCombineParams& argument) const {
        const FmhaCombineParams& params = first_argument_in_place(argument);
        const FmhaShape& shape = params.shape;
        const auto& [list, partials] = params.sources[blockIdx.y];
        let_next_kernel_start();
        // The list and the lengths are older than the forward kernel, so a block finds its first
        // row while that runs.
        if (get_block_id() == get_grid_size() - 1) wait_for_previous_kernel();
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

private:
    /// `parts` is at the row's first split.
    CK_TILE_DEVICE static void join(const FmhaCombineParams& params, const FmhaFwdPartials& parts,
                                    const ragged_item& item, const FmhaSequence& queries,
                                    index_t head, index_t row) {
        const index_t splits = item.pieces, columns = params.shape.head_dim_v;
        const long_index_t part_rows = long_index_t{params.shape.heads} * queries.length;
        SoftmaxDenominator total{-numeric<float>::infinity(), 0};
        for (index_t split = get_lane_id(); split < splits; split += get_warp_size())
            total.merge(parts.denominators[split * part_rows]);
        for (index_t distance = get_warp_size() / 2; distance > 0; distance /= 2)
            total.merge(warp_shuffle(total, get_lane_id() ^ distance));

        const index_t column = get_thread_id();
        const float* part = parts.o + min(column, columns - 1);
        float o = 0;
        // In batches whose loads are all in flight together. A lane finds each split's share.
        constexpr index_t batch = 16;
        CK_TILE_NO_UNROLL
        for (index_t first = 0; first < splits; first += batch) {
            const index_t own = min(first + get_lane_id(), splits - 1);
            const float share = total.share_of(parts.denominators[own * part_rows]);
            float values[batch];
            CK_TILE_UNROLL
            for (index_t i = 0; i < batch; ++i) {
                values[i] = *part;
                part += first + i + 1 < splits ? part_rows * columns : 0;
            }
            CK_TILE_UNROLL
            for (index_t i = 0; i < batch; ++i) {
                const float term = warp_shuffle(share, i) * values[i];
                o += first + i < splits ? term : 0;
            }
        }
        if (column >= columns) return;

        const FmhaFwdResults& results = params.results;
        o /= results.scale.value_or(1, item.sequence, head);
        visit_fmha_output<Element>(results.type, [&]<class T>(T) {
            static_cast<T*>(
                results.o.data)[results.o.strides.offset(queries.batch, head, row) + column] =
                type_convert<T>(o);
        });
        if (column == 0 && results.lse.data != nullptr)
            results.lse.data[results.lse.offset(queries.batch, head, row)] = total.lse();
    }
};

} // namespace ck_tile
