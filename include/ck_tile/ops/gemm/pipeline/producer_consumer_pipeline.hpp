// The `producer_consumer` pipeline: one thread keeps the copy engine a ring ahead, across tiles,
// while the warpgroups multiply and store. The blocks of a cluster take neighbouring rows and each
// fetches a part of B for all.
#pragma once

#include "ck_tile/core/pipeline/ring/producer_consumer.hpp"
#include "ck_tile/ops/gemm/pipeline/tile_walk.hpp"

namespace ck_tile {

template <class Policy>
class ProducerConsumerGemmPipeline {
    static constexpr GemmConfig config = Policy::config;
    static constexpr index_t consumer_warps = config.warps.m * config.warps.n;
    /// Registers move only between whole warpgroups, and one consumer has enough without.
    static constexpr index_t consumer_registers = config.blocks_per_cu > 1 ? 0
                                                  : consumer_warps == 8    ? 232
                                                  : consumer_warps == 12   ? 152
                                                                           : 0;
    using Roles = producer_consumer<consumer_warps, consumer_registers>;
    using Gemm = typename Policy::template Product<>;

public:
    using ALoader = typename Policy::template ALoader<Gemm, load_method::bulk>;
    using BLoader = typename Policy::template BLoader<Gemm, load_method::bulk>;
    using c_tile = typename Gemm::c_tile;

private:
    using Ring = bulk_ring<config.stages, ALoader, BLoader>;

public:
    static constexpr bool kOwnsTileLoop = true;
    static constexpr index_t kBlockSize = Roles::block_size;
    static constexpr index_t kLdsBytes = Ring::lds_bytes;
    static constexpr index_t kScratchBytes = 0; ///< The ring is never idle.

    CK_TILE_DEVICE explicit ProducerConsumerGemmPipeline(char* lds) : ring_(lds) {}

    /// The consumers call `finish(c, work)` for each of the block's tiles.
    template <class Items, class Finish>
    CK_TILE_DEVICE void operator()(const bulk_source& a_source, const bulk_source& b_source,
                                   const Items& items, Finish finish) {
        const auto produce = [&](const GemmWork& work) {
            if constexpr (Policy::has_ragged_steps) {
                CK_TILE_NO_UNROLL
                for (index_t k = work.k_begin; k < work.k_end; k += config.tile.k) {
                    const index_t row = min(work.k_end - k - config.tile.k, 0);
                    ALoader a(a_source, {.row = row, .column = work.row, .inner = k});
                    BLoader b(b_source, {.row = row, .column = work.column, .inner = k});
                    ring_.produce(a, b);
                }
            } else {
                ALoader a(a_source, Policy::a_place(work));
                BLoader b(b_source, Policy::b_place(work));
                CK_TILE_NO_UNROLL
                for (index_t step = Policy::steps(work); step > 0; --step) ring_.produce(a, b);
            }
        };
        const auto consume = [&](const GemmWork& work) {
            c_tile c{};
            if constexpr (Policy::template promotes<Gemm>)
                multiply_and_promote(c, Policy::steps(work));
            else
                multiply(c, Policy::steps(work));
            finish(c, work);
        };
        Roles::prefetch_sources(a_source, b_source);
        Roles::run([&] { for_each_gemm_tile<config>(items, produce); },
                   [&] { for_each_gemm_tile<config>(items, consume); }, ring_);
    }

private:
    /// Each product is queued before the one before it is waited for, so the unit never idles.
    CK_TILE_DEVICE void multiply(c_tile& c, index_t steps) {
        const Gemm gemm;
        CK_TILE_NO_UNROLL
        for (index_t step = 0; step < steps; ++step) {
            const auto [a, b] = ring_.acquire();
            gemm.mma(c, as_operand<Policy::a_along_k>(a), as_operand<Policy::b_along_k>(b))
                .template wait<1>();
            if (step > 0) ring_.release();
        }
        pending<Gemm>{c}.wait();
        ring_.release();
    }

    /// A second set of sums as wide as the tile would not fit, so a step goes in parts. While one
    /// warpgroup adds, the other has the unit.
    CK_TILE_DEVICE void multiply_and_promote(c_tile& c, index_t steps) {
        constexpr index_t n = c_tile::slot_count > 96 ? config.tile.n / 2 : config.tile.n;
        static_assert(n == config.tile.n ||
                          (config.warps.n == 1 && config.tile.m == 16 * config.warps.m),
                      "ck_tile: a large fp8 tile must give each warpgroup 64 whole rows");
        using Part = BlockGemm<Policy::kTarget, typename Gemm::a_type, typename Gemm::b_type,
                               BlockGemmConfig{config.tile.m, n, config.tile.k, config.warps.m,
                                               config.warps.n}>;
        const Part gemm;
        typename Part::c_tile sums{};
        CK_TILE_NO_UNROLL
        for (index_t step = 0; step < steps; ++step) {
            const auto [a, b] = ring_.acquire();
            CK_TILE_UNROLL
            for (index_t part = 0; part < config.tile.n / n; ++part) {
                gemm.multiply(sums, a, subtile<n, config.tile.k>(b, part, 0)).wait();
                if (part + 1 == config.tile.n / n) ring_.release();
                CK_TILE_UNROLL
                for (index_t slot = 0; slot < sums.slot_count; ++slot)
                    c.slots[part * sums.slot_count + slot] += sums.slots[slot];
            }
        }
    }

    Ring ring_;
};

} // namespace ck_tile
