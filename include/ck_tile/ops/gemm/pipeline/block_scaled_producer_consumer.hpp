// The `producer_consumer` pipeline for block-scaled fp8. The copy engine brings the values, and the
// lanes of the same warp bring the scales, which may then have any strides.
#pragma once

#include "ck_tile/core/pipeline/ring/producer_consumer.hpp"
#include "ck_tile/core/pipeline/ring/side_load_ring.hpp"
#include "ck_tile/ops/gemm/block/block_scaled_gemm.hpp"
#include "ck_tile/ops/gemm/pipeline/scaled_operands.hpp"
#include "ck_tile/ops/gemm/pipeline/tile_walk.hpp"

namespace ck_tile {

template <target Target, class A, class B, GemmConfig Config>
class BlockScaledProducerConsumerPipeline {
    using Policy = ScaledOperandsPolicy<Target, typename A::Element, Config>;
    static constexpr index_t consumer_warps = Config.warps.m * Config.warps.n;
    using Roles = producer_consumer<consumer_warps,
                                    consumer_warps == 8 && Config.blocks_per_cu == 1 ? 232 : 0>;
    using Whole = typename Policy::template Product<>;
    using AValues = typename Policy::template ALoader<Whole, load_method::bulk>;
    using BValues = typename Policy::template BLoader<Whole, load_method::bulk>;
    using AScales =
        typename Policy::template ScalesLoader<A, Config.tile.m, load_method::direct, 1, 1>;
    using BScales =
        typename Policy::template ScalesLoader<B, Config.tile.n, load_method::direct, 1, 1>;
    using Ring =
        side_load_ring<Config.stages, AScales::lds_bytes + BScales::lds_bytes, AValues, BValues>;

    /// A second set of sums as wide as a large tile would not fit, so a step goes in parts.
    static constexpr index_t parts = Whole::c_tile::slot_count > 96 ? 2 : 1;
    static constexpr index_t part_n = Config.tile.n / parts;
    static_assert(parts == 1 || (Config.warps.n == 1 && Config.tile.m == 16 * Config.warps.m),
                  "ck_tile: a large fp8 tile must give each warpgroup 64 whole rows");
    using Part = BlockScaledGemm<BlockGemm<Target, typename A::Element, typename B::Element,
                                           BlockGemmConfig{Config.tile.m, part_n, Config.tile.k,
                                                           Config.warps.m, Config.warps.n}>>;
    using Sums = typename Part::c_tile;
    /// A read of LDS among a step's products is slow, and holds up the products after it. So the
    /// scales come first, unless there is one for each column of B, which takes too many registers.
    static constexpr bool reads_scales_first = B::block_mn > 1;

public:
    using ALoader = ScaledLoader<AValues, A>;
    using BLoader = ScaledLoader<BValues, B>;
    using c_tile = typename Whole::c_tile;
    static constexpr bool kOwnsTileLoop = true;
    static constexpr index_t kBlockSize = Roles::block_size;
    static constexpr index_t kLdsBytes = Ring::lds_bytes;
    static constexpr index_t kScratchBytes = 0; ///< The ring is never idle.

    CK_TILE_DEVICE explicit BlockScaledProducerConsumerPipeline(char* lds) : ring_(lds) {}

    template <class Items, class Finish>
    CK_TILE_DEVICE void operator()(const typename ALoader::source& a,
                                   const typename BLoader::source& b, const Items& items,
                                   Finish finish) {
        const auto request = [&](const GemmWork& work) { produce(a, b, work); };
        const auto consume = [&](const GemmWork& work) { finish(multiply(work), work); };
        Roles::prefetch_sources(a.values, b.values);
        Roles::template run<true>([&] { for_each_gemm_tile<Config>(items, request); },
                                  [&] { for_each_gemm_tile<Config>(items, consume); }, ring_);
    }

private:
    CK_TILE_DEVICE void produce(const typename ALoader::source& a_source,
                                const typename BLoader::source& b_source, const GemmWork& work) {
        AValues a(a_source.values, Policy::a_place(work));
        BValues b(b_source.values, Policy::b_place(work));
        AScales a_scales(a_source.scales, Policy::a_place(work));
        BScales b_scales(b_source.scales, Policy::b_place(work));
        CK_TILE_NO_UNROLL
        for (index_t step = Policy::steps(work); step > 0; --step) {
            ring_.produce_by_warp(
                [&](char* lds) {
                    a_scales.request(lds);
                    b_scales.request(lds + AScales::lds_bytes);
                },
                a, b);
            // A step has one block, and none is requested past the end.
            a_scales.advance_unclipped();
            b_scales.advance_unclipped();
        }
    }

    /// While one warpgroup adds, the other has the matrix unit. A step's last sums are added at
    /// the start of the next, where that hides the latency of its barrier and its scales.
    CK_TILE_DEVICE c_tile multiply(const GemmWork& work) {
        const Part gemm;
        c_tile c{};
        Sums sums{}, factors[parts]{};
        CK_TILE_NO_UNROLL
        for (index_t step = Policy::steps(work); step > 0; --step) {
            ring_.await();
            const auto [a, b] = ring_.front();
            const Sums last_factors = factors[parts - 1];
            if constexpr (reads_scales_first) {
                CK_TILE_UNROLL
                for (index_t part = 0; part < parts; ++part) factors[part] = factors_of(part);
            }
            add(c, parts - 1, sums, last_factors);
            CK_TILE_UNROLL
            for (index_t part = 0; part < parts; ++part) {
                const auto started =
                    gemm.multiply(sums, a, subtile<part_n, Config.tile.k>(b, part, 0));
                if constexpr (!reads_scales_first) factors[part] = factors_of(part);
                started.wait();
                if (part + 1 < parts) add(c, part, sums, factors[part]);
            }
            ring_.pop();
        }
        add(c, parts - 1, sums, factors[parts - 1]);
        return c;
    }

    /// For a part of the ring's front.
    CK_TILE_DEVICE Sums factors_of(index_t part) const {
        const char* const side = ring_.front_side();
        return Part::factors(
            Part::template load_scales<0>(AScales::view(side)),
            Part::template load_scales<1>(BScales::view(side + AScales::lds_bytes), part * part_n));
    }

    CK_TILE_DEVICE static void add(c_tile& c, index_t part, const Sums& sums, const Sums& factors) {
        CK_TILE_UNROLL
        for (index_t slot = 0; slot < Sums::slot_count; ++slot)
            c.slots[part * Sums::slot_count + slot] += sums.slots[slot] * factors.slots[slot];
    }

    Ring ring_;
};

} // namespace ck_tile
