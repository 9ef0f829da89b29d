// The `producer_consumer` pipeline for 4-bit weights. It computes the transpose of a tile of C, so
// that the weights are the operand that wgmma takes from registers, and a few rows of A waste
// little of the instruction.
#pragma once

#include "ck_tile/core/pipeline/ring/producer_consumer.hpp"
#include "ck_tile/core/pipeline/source/repacked_bulk_loader.hpp"
#include "ck_tile/ops/gemm/pipeline/policy.hpp"

namespace ck_tile {

/// `Policy` is a `FourBitGemmPolicy`.
template <class Policy>
class DequantizingGemmPipeline {
    static constexpr GemmConfig config = Policy::config;
    static constexpr index_t warps = config.warps.n, half_k = config.tile.k / 2;
    static_assert(config.warps.m == 1 && config.tile.n == 16 * warps && config.cluster == 1,
                  "ck_tile: with 4-bit weights, each warp of producer_consumer takes 16 whole "
                  "columns of a tile, and there are no clusters");
    using T = typename Policy::A;
    using Roles = producer_consumer<warps, (config.tile.m > 128 ? 232 : 0)>;
    using Half = BlockGemm<Policy::kTarget, T, T,
                           BlockGemmConfig{config.tile.n, config.tile.m, half_k, warps}>;
    using Weights = repacked_bulk_loader<typename Policy::Element,
                                         loader_config{.rows = config.tile.n,
                                                       .columns = config.tile.k,
                                                       .along = 1,
                                                       .warps = warps,
                                                       .method = load_method::bulk,
                                                       .is_read_once = config.tile_class !=
                                                                       gemm_tile_class::large}>;

public:
    using ALoader =
        tile_loader<Policy::kTarget, T,
                    loader_config{config.tile.m, config.tile.k, 1, warps, load_method::bulk}>;
    using BLoader = typename Policy::template OfCall<Weights>;
    using c_tile =
        static_distributed_tensor<float, transposed_distribution<typename Half::c_distribution>>;

private:
    using Ring = bulk_ring<config.stages, ALoader, BLoader>;

public:
    static constexpr bool kOwnsTileLoop = true;
    static constexpr index_t kBlockSize = Roles::block_size;
    static constexpr index_t kLdsBytes = Ring::lds_bytes, kScratchBytes = 0;

    CK_TILE_DEVICE explicit DequantizingGemmPipeline(char* lds) : ring_(lds) {}

    /// The consumers call `finish(c, work)` for each of the block's tiles.
    template <class Items, class Finish>
    CK_TILE_DEVICE void operator()(const bulk_source& a_source,
                                   const typename BLoader::source& b_source, const Items& items,
                                   Finish finish) {
        const auto produce = [&] {
            items.for_each(get_block_id(), get_grid_size(), [&](const auto& item) {
                const GemmWork work = items.place(item);
                ALoader a(a_source, Policy::a_place(work));
                BLoader b(b_source, Policy::b_place(work));
                CK_TILE_NO_UNROLL
                for (index_t step = Policy::steps(work); step > 0; --step) ring_.produce(a, b);
            });
        };
        const auto consume = [&](index_t warp) {
            const auto weights = BLoader::rows_of(b_source);
            items.for_each(get_block_id(), get_grid_size(), [&](const auto& item) {
                const GemmWork work = items.place(item);
                typename Half::c_tile sums{};
                if (!weights.is_mx && weights.span >= config.tile.k)
                    multiply<!Weights::source::is_mx>(sums, weights, work, warp);
                else
                    multiply<false>(sums, weights, work, warp);
                finish(c_tile{sums.slots}, work);
            });
        };
        Roles::prefetch_sources(a_source);
        Roles::run(produce, consume, ring_);
    }

private:
    /// One half of a step is dequantised while the half before it is multiplied.
    template <bool HasOneScale>
    CK_TILE_DEVICE void multiply(typename Half::c_tile& sums,
                                 const typename Weights::source& weights, const GemmWork& work,
                                 index_t warp) {
        const Half gemm;
        CK_TILE_NO_UNROLL
        for (index_t k = work.k_begin; k < work.k_end; k += config.tile.k) {
            const auto [a, b] = ring_.acquire();
            const typename Weights::template warp_rows<T, HasOneScale> rows(weights, b, warp, k);
            CK_TILE_UNROLL
            for (index_t half = 0; half < 2; ++half) {
                gemm.mma(sums, rows.template dequantized<Half>(half),
                         subtile<config.tile.m, half_k>(a, 0, half))
                    .template wait<1>();
                if (half == 0 && k > work.k_begin) ring_.release();
            }
        }
        pending<Half>{sums}.wait();
        ring_.release();
    }

    Ring ring_;
};

} // namespace ck_tile
