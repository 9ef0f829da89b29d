// The small kernels that run before the main one of the backward pass.
#pragma once

#include "ck_tile/ops/fmha/backward/d_q_sums.hpp"
#include "ck_tile/ops/fmha/backward/parameters.hpp"
#include "ck_tile/ops/fmha/block/softmax_gradient.hpp"
#include "ck_tile/ops/fmha/block/unseen_keys.hpp"

namespace ck_tile {

/// A block finds the `SoftmaxRowTerms` of a tile of queries, and clears its sums of dQ.
template <target Target, class Problem, FmhaBwdConfig Config>
struct FmhaBwdPrepareKernel {
    static constexpr target kTarget = Target;
    /// On AMD every warp runs the scalar code that locates the tile, which would outweigh its loads
    /// if it had under 32 elements a lane.
    static constexpr index_t kLaneElements =
        Config.tile_q * Config.head_dim_v / get_warp_size<Target>();
    static constexpr index_t kWarps = !traits_of(Target).has_buffers() ? Config.warps
                                      : kLaneElements < 64             ? 1
                                      : kLaneElements < 128            ? 2
                                                                       : 4;
    static constexpr index_t kBlockSize = kWarps * get_warp_size<Target>();

    CK_TILE_DEVICE void operator()(const FmhaBwdParameters& call, const FmhaBwdWork& work) const {
        using Products = FmhaBwdProducts<Target, Problem, Config>;
        using T = typename Problem::element_type;
        using Sums = FmhaDQSums<Target, Problem, Config>;
        constexpr index_t tile_q = Config.tile_q;
        // Backwards, so that the rows which the main kernel needs first are still in L2.
        const tile_index tile = work[work.size - 1 - get_block_id()];
        const auto slice = call.slice(tile.m);
        const index_t row0 = tile.n * tile_q;
        if (row0 >= slice.rows()) return;

        // With so many columns a lane, no row spans two warps.
        using rows =
            row_copy_distribution<Target, tile_q, Config.head_dim_v,
                                  max(8, Config.head_dim_v / get_warp_size<Target>()), kWarps>;
        const auto load = [&](const FmhaInput& tensor) {
            return cast_tile<float>(load_tile(make_tile_window(
                slice.query_matrix<const T, Products::vector>(tensor, call.shape.head_dim_v),
                {row0, 0}, rows{})));
        };
        auto means =
            block_tile_reduce<float>(tile_elementwise_in([](float o, float d_o) { return o * d_o; },
                                                         load(call.o), load(call.d_o)),
                                     sequence<1>{}, plus{}, 0.0F);
        block_tile_reduce_sync(means, plus{});

        const long_index_t record = call.workspace.first_tile(slice, tile_q) + tile.n;
        // The lanes that share some rows take one each, so that all their loads go out together.
        constexpr index_t across = rows::map().lanes.along(1).size();
        CK_TILE_UNROLL
        for (index_t first = 0; first < means.slot_count; first += across) {
            const index_t own = first + get_lane_id() % across;
            if (own >= means.slot_count) break;
            float mean = 0;
            index_t place = 0, slot = 0;
            for_each_element(means, [&](float each, const auto& at) {
                if (slot++ == own) mean = each, place = at[0];
            });
            place += rows::calculate_index()[0];
            SoftmaxRowTerms terms;
            if (const index_t row = row0 + place; row < slice.rows())
                terms = SoftmaxRowTerms::of(*slice.row_value(call.lse, row),
                                            mean - call.lse_gradient(slice, row), call.dropout);
            float* const stored = call.workspace.row_terms + record * 2 * tile_q + place;
            stored[0] = terms.offset;
            stored[tile_q] = terms.shift;
        }
        if constexpr (Sums::vector == 4) {
            if (call.workspace.d_q_sums == nullptr || !Products::holds_d_q() ||
                !Sums::are_kept_by(get_warp_id(), call.shape.head_dim))
                return;
            for (index_t part = 0; part < Config.slices; ++part)
                store_tile(Sums::view(call.workspace.d_q_sums, record, part),
                           typename Sums::tile{});
        } else if (call.workspace.d_q_sums != nullptr) {
            Sums::template clear<kWarps>(call.workspace.d_q_sums, record);
        }
    }
};

/// Where operands are prescaled: a block finds one of a head's `FmhaOperandSizes`.
template <target Target, class Problem, FmhaBwdConfig Config>
struct FmhaBwdSizesKernel {
    static constexpr target kTarget = Target;
    static constexpr index_t kWarps = 8, kBlockSize = kWarps * get_warp_size<Target>();
    static constexpr index_t kLdsBytes = kWarps * sizeof(float), kBlocksPerHead = 5;

    CK_TILE_DEVICE void operator()(const FmhaBwdParameters& call) const {
        const FmhaShape& shape = call.shape;
        const index_t number = get_block_id() / kBlocksPerHead;
        const index_t which = get_block_id() % kBlocksPerHead;
        const auto slice = call.slice(number);
        FmhaOperandSizes& sizes = call.workspace.sizes[number];
        float most = 0;
        float* result = &sizes.shift;
        if (which < 2) {
            const auto matrix = slice.query_matrix<const T, vector>(
                which == 0 ? call.q : call.d_o, which == 0 ? shape.head_dim : shape.head_dim_v);
            most = largest_norm(matrix, {0, slice.rows()});
            result = which == 0 ? &sizes.q : &sizes.d_o;
        } else if (which < 4) {
            const auto matrix = slice.key_matrix<const T, vector>(
                which == 2 ? call.k : call.v, which == 2 ? shape.head_dim : shape.head_dim_v);
            most = largest_norm(matrix,
                                BlockMask(call.mask, slice, FmhaStandardVariant{}).seen_keys());
            result = which == 2 ? &sizes.k : &sizes.v;
        } else {
            for (index_t row = get_thread_id(); row < slice.rows(); row += kBlockSize)
                most =
                    larger(most, __builtin_fabsf(call.workspace.shift(slice, Config.tile_q, row)));
        }
        most = block_all_reduce<kWarps>(most, larger, get_block_lds<kLdsBytes>());
        if (get_thread_id() == 0) *result = most;
    }

private:
    using T = typename Problem::element_type;
    static constexpr index_t vector = FmhaBwdProducts<Target, Problem, Config>::vector;

    CK_TILE_DEVICE static float larger(float a, float b) { return __builtin_fmaxf(a, b); }

    /// The largest norm among this thread's share of the `wanted` rows.
    template <class Matrix>
    CK_TILE_DEVICE static float largest_norm(const Matrix& matrix, FmhaBlocks wanted) {
        // With eight columns a lane, no row spans two warps.
        constexpr index_t columns = max(256, max(Config.head_dim, Config.head_dim_v)),
                          tile_rows = 16384 / columns;
        using rows = row_copy_distribution<Target, tile_rows, columns, 8, kWarps>;
        const auto part = rows_of<vector>(matrix, wanted);
        float most = 0;
        for (index_t row0 = 0; row0 < wanted.size(); row0 += tile_rows) {
            const auto values =
                cast_tile<float>(load_tile(make_tile_window(part, {row0, 0}, rows{})));
            auto squares =
                block_tile_reduce<float>(tile_elementwise_in([](float x) { return x * x; }, values),
                                         sequence<1>{}, plus{}, 0.0F);
            block_tile_reduce_sync(squares, plus{});
            tile_elementwise_inout([&](float square) { most = larger(most, square); }, squares);
        }
        return sqrt(most);
    }
};

} // namespace ck_tile
