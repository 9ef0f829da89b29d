// `producer_consumer` with a tile and a cluster that each call chooses, so that one kernel can fill
// the device evenly for any shape. It has a loop for every width of the instruction.
#pragma once

#include "ck_tile/core/pipeline/ring/flexible_ring.hpp"
#include "ck_tile/core/pipeline/ring/producer_consumer.hpp"
#include "ck_tile/ops/gemm/pipeline/policy.hpp"

namespace ck_tile {

template <class Policy>
class FlexibleGemmPipeline {
    static constexpr GemmConfig config = Policy::config;
    static constexpr index_t consumer_warps = 8;
    using Roles = producer_consumer<consumer_warps, 232>;
    using Gemm = typename Policy::template Product<>;
    static_assert(config.tile.m == 2 * GemmTiling::row_unit && config.warps.m == consumer_warps &&
                      config.warps.n == 1 && Policy::a_bytes == 2,
                  "ck_tile: a flexible tile has 128 rows, 8 x 1 warps and 16-bit operands");

public:
    using ALoader =
        flexible_bulk_loader<typename Policy::template ALoader<Gemm, load_method::bulk>>;
    using BLoader =
        flexible_bulk_loader<typename Policy::template BLoader<Gemm, load_method::bulk>>;
    using Ring =
        flexible_ring<config.stages*(ALoader::dense::lds_bytes + BLoader::dense::lds_bytes),
                      ALoader, BLoader>;
    using c_tile = typename Gemm::c_tile;

    static constexpr bool kOwnsTileLoop = true;
    static constexpr index_t kBlockSize = Roles::block_size;
    static constexpr index_t kLdsBytes = Ring::lds_bytes;
    static constexpr index_t kScratchBytes = 0; ///< The ring is never idle.

    CK_TILE_DEVICE explicit FlexibleGemmPipeline(char* lds) : lds_(lds) {}

    /// The warpgroups that have rows of a tile call `finish(c, work)`. `items` is a
    /// `FlexibleGemmItems`.
    template <class Items, class Finish>
    CK_TILE_DEVICE void operator()(const flexible_bulk_source& a_source,
                                   const flexible_bulk_source& b_source, const Items& items,
                                   Finish finish) {
        if (get_thread_id() == 32 * consumer_warps) {
            BLoader::prefetch_source(b_source);
            ALoader::prefetch_source(a_source);
        }
        const GemmTiling& tiling = items.tiling;
        const index_t groups = tiling.m / GemmTiling::row_unit;
        Ring ring(lds_, items.stages, tiling.cluster, 4 * groups);
        Roles::run_warps(
            [&](index_t warp) {
                if (warp < 2) produce(ring, warp == 0, a_source, b_source, items);
            },
            [&](index_t group) __attribute__((always_inline)) {
                if (group < groups) consume(ring, group, items, finish);
            });
    }

private:
    template <class Items>
    CK_TILE_DEVICE static void produce(Ring& ring, bool loads_a,
                                       const flexible_bulk_source& a_source,
                                       const flexible_bulk_source& b_source, const Items& items) {
        items.for_each(get_cluster_id(), items.clusters, [&](const auto& item) {
            const GemmWork work = items.place(item);
            if (loads_a)
                load<0>(ring, ALoader(a_source, Policy::a_place(work)), work);
            else
                load<1>(ring, BLoader(b_source, Policy::b_place(work), items.tiling.cluster), work);
        });
        ring.close();
    }
    template <index_t Which, class Loader>
    CK_TILE_DEVICE static void load(Ring& ring, Loader loader, const GemmWork& work) {
        CK_TILE_NO_UNROLL
        for (index_t step = Policy::steps(work); step > 0; --step)
            ring.template produce<Which>(loader);
    }

    /// Each pass finds the next tile while the last product of its own runs, as that takes several
    /// divisions. The first has an empty tile.
    template <class Items, class Finish>
    CK_TILE_DEVICE static void consume(Ring& ring, index_t group, const Items& items,
                                       Finish finish) {
        GemmWork work{}, next{};
        CK_TILE_NO_UNROLL
        for (index_t position = get_cluster_id();;
             position = items.next(position, items.clusters)) {
            const index_t steps = Policy::steps(work);
            const bool is_idle = steps == 0 || work.row + group * GemmTiling::row_unit >= items.m;
            c_tile c;
            Gemm::forget(c);
            if (is_idle)
                skip(ring, steps);
            else
                multiply(ring, c, work.column_end - work.column, steps);
            if (position < items.size()) next = items.place(items[position]);
            pending<Gemm>{c}.wait();
            if (steps > 0) ring.release();
            if (!is_idle) finish(c, work);
            if (position >= items.size()) return;
            work = warp_uniform(next); // Or ptxas takes the whole loop for divergent.
        }
    }

    /// Searches the widths above `Least`, up to `Most`, for the narrowest that holds `columns`.
    template <index_t Least = 0, index_t Most = config.tile.n>
    CK_TILE_DEVICE static void multiply(Ring& ring, c_tile& c, index_t columns, index_t steps) {
        constexpr index_t unit = GemmTiling::column_unit_for(Policy::b_along_k),
                          middle = (Least + Most) / 2 / unit * unit;
        if constexpr (middle == Least)
            multiply_columns<Most>(ring, c, steps);
        else if (columns <= middle)
            multiply<Least, middle>(ring, c, columns, steps);
        else
            multiply<middle, Most>(ring, c, columns, steps);
    }

    /// Each product is queued before the one before it is waited for, so the unit never idles.
    template <index_t Columns>
    CK_TILE_DEVICE static void multiply_columns(Ring& ring, c_tile& c, index_t steps) {
        const Gemm gemm;
        CK_TILE_NO_UNROLL
        for (index_t step = 0; step == 0 || step < steps; ++step) {
            const auto [a, b] = ring.acquire();
            gemm.template mma<Columns>(c, as_operand<Policy::a_along_k>(a),
                                       as_operand<Policy::b_along_k>(b), step > 0)
                .wait_for_earlier();
            if (step > 0) ring.release();
        }
    }

    /// Like `multiply`, this leaves the last stage held.
    CK_TILE_DEVICE static void skip(Ring& ring, index_t steps) {
        CK_TILE_NO_UNROLL
        for (index_t step = 0; step < steps; ++step) {
            if (step > 0) ring.release();
            ring.acquire();
        }
    }

    char* lds_;
};

} // namespace ck_tile
