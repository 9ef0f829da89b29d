// What the producer's warpgroup of the producer and consumer forward kernel does.
#pragma once

#include "ck_tile/core/tensor/async_load.hpp"
#include "ck_tile/core/tensor/distribution_patterns.hpp"
#include "ck_tile/core/tensor/lane_rows.hpp"
#include "ck_tile/ops/fmha/block/transpose_values.hpp"
#include "ck_tile/ops/fmha/forward/bulk_stages.hpp"

namespace ck_tile {

/// The rows of packed heads do not form boxes for the copy engine, so one warp's lanes copy them.
template <class Stages>
CK_TILE_DEVICE void fmha_fwd_copy_packed_queries(Stages& stages,
                                                 const typename Stages::Work& work) {
    constexpr index_t columns = greatest_common_divisor(Stages::head_dim, 32), vector = 8;
    constexpr index_t rows = 32 * vector / columns;
    using copy = row_copy_distribution<compiling_target, rows, columns, vector, 1>;
    const auto& params = stages.arguments.params;
    const auto q = work.slice.template query_matrix<const typename Stages::Element, vector>(
        params.q, params.shape.head_dim);
    const auto tile = stages.queries.claim()[number<0>{}];
    CK_TILE_NO_UNROLL
    for (index_t i = 0; i < Stages::QueryLoader::config.rows / rows; ++i) {
        const auto band = lane_rows<copy, vector>(q, work.row0 + i * rows);
        CK_TILE_UNROLL
        for (index_t j = 0; j < Stages::head_dim / columns; ++j)
            async_load_tile(subtile<rows, columns>(tile, i, j),
                            make_tile_window(band, {0, j * columns}, copy{}));
    }
    stages.queries.publish_copies();
}

/// Drives the copy engine, and transposes 8-bit V or else deals the work. `warp` counts within the
/// warpgroup.
template <class Stages>
CK_TILE_DEVICE void fmha_fwd_produce(Stages& stages, index_t warp) {
    using Work = typename Stages::Work;
    using KeyLoader = typename Stages::KeyLoader;

    // Calls `visit(place, block)` with where each of an item's blocks lies in K and V.
    const auto for_each_place = [&](const Work& work, auto visit) {
        const FmhaSequence& keys = work.slice.keys;
        tile_place place{.inner = keys.batch, .outer = work.slice.head_k};
        if constexpr (Stages::may_be_paged) { // Pages start at row 0, and only they heed these.
            const FmhaBlocks seen = stages.dealer.notes_on(work).finite_keys;
            place.row_begin = seen.first, place.row_end = seen.end;
        }
        for_each_step(
            work.blocks.first, work.blocks.end,
            [&](index_t block) { return work.next_block(block); },
            [&](index_t block) {
                place.row = keys.first_row + block * KeyLoader::config.rows;
                if constexpr (Stages::may_be_paged)
                    visit(stages.within_page(place), block);
                else
                    visit(place, block);
            });
    };
    const auto request_queries = [&](const Work& work) {
        if constexpr (Work::packs_heads)
            if (work.slice.heads() > 1) return fmha_fwd_copy_packed_queries(stages, work);
        const FmhaSequence& queries = work.slice.queries;
        typename Stages::QueryLoader q(
            stages.arguments.q, {queries.first_row + work.row0, 0, work.slice.head, queries.batch});
        stages.queries.produce_by_warp(q);
    };
    const auto request_values = [&](const tile_place& place, index_t /*block*/) {
        typename Stages::ValueLoader v(stages.arguments.v, place);
        stages.values.produce_by_warp(v);
    };

    if constexpr (Stages::transposes_values) {
        // Each warp shares its scheduler with one warp of every consumer group, and a group is as
        // slow as its slowest. So all four transpose V, a part behind the copies that they start.
        constexpr index_t parts = Stages::value_parts, columns = Stages::head_dim_v / parts;
        auto behind = stages.transposed_ring();
        FmhaBlocks seen{0, -1}; // In the part that is not yet transposed.
        const auto transpose = [&](index_t part) {
            if (seen.end < 0) return;
            const auto v = stages.acquire_values(seen);
            transpose_values(behind.claim()[number<Stages::shares_stages ? 1 : 0>{}], part, v);
            if (part == parts - 1) behind.publish();
            stages.values.release();
        };
        stages.dealer.for_each([&](const Work& work) {
            for_each_place(work, [&](tile_place place, index_t block) {
                if (warp == 0) request_values(place, block);
                transpose(parts - 1);
                seen = stages.seen_in(work, block);
                // These wait for consumers, which may be waiting for that V.
                if (warp == 1) stages.request_keys(place);
                if (warp == 2 && block == work.blocks.first) request_queries(work);
                if constexpr (parts == 2) {
                    place.column = columns;
                    if (warp == 0) request_values(place, block);
                    transpose(0);
                }
            });
        });
        transpose(parts - 1);
    } else if (warp == 0) {
        stages.dealer.for_each([&](const Work& work) {
            for_each_place(work, [&](const tile_place& place, index_t /*block*/) {
                stages.request_keys(place);
            });
        });
    } else if (warp == 1) {
        stages.dealer.for_each([&](const Work& work) { for_each_place(work, request_values); });
    } else if (warp == 2) {
        stages.dealer.for_each(request_queries);
    } else {
        stages.dealer.deal_all();
    }
}

} // namespace ck_tile
