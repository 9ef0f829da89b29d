// The `producer_consumer` pipeline for 4-bit weights. It computes the transpose of a tile of C, so
// that the weights are the operand that wgmma takes from registers, and a few rows of A waste
// little of the instruction.
#pragma once

#include "ck_tile/core/arch/nvidia/held_lds.hpp"
#include "ck_tile/core/pipeline/ring/producer_consumer.hpp"
#include "ck_tile/core/pipeline/ring/team_sum.hpp"
#include "ck_tile/core/pipeline/source/repacked_bulk_loader.hpp"
#include "ck_tile/ops/gemm/pipeline/policy.hpp"

namespace ck_tile {

/// `Policy` is a `FourBitGemmPolicy`. Each warp takes 16 columns of a tile. With few rows, that
/// makes too few warps to hide their own latencies, so twice as many may form two teams that take
/// alternate steps. Each team has its own producer, and a ring of half the stages.
template <class Policy>
class DequantizingGemmPipeline {
    static constexpr GemmConfig config = Policy::config;
    static constexpr index_t warps = config.tile.n / 16, teams = config.warps.n / warps;
    static_assert(config.warps.m == 1 && (config.warps.n == 8 || config.warps.n == 16) &&
                      config.warps.n % warps == 0 && config.stages % teams == 0 &&
                      config.cluster == 1 && config.blocks_per_cu == 1,
                  "ck_tile: with 4-bit weights, producer_consumer has one block to a compute unit, "
                  "no clusters, and 8 or 16 warps along N: one for each 16 columns, or two and an "
                  "even number of stages");
    using T = typename Policy::A;
    static constexpr bool has_many_warps = config.warps.n == 16;
    using Roles =
        std::conditional_t<!has_many_warps, producer_consumer<8, 232>,
                           std::conditional_t<(config.tile.m > 32), producer_consumer<16, 112, 32>,
                                              producer_consumer<16, 104, 64>>>;
    /// With few warps, each dequantises one half of a step while the half before it is multiplied.
    static constexpr index_t parts = has_many_warps ? 1 : 2, part_k = config.tile.k / parts;
    using Part = BlockGemm<Policy::kTarget, T, T,
                           BlockGemmConfig{config.tile.n, config.tile.m, part_k, warps}>;
    using Sums = typename Part::c_tile;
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
        static_distributed_tensor<float, transposed_distribution<typename Part::c_distribution>>;

private:
    using Ring = bulk_ring<config.stages / teams, ALoader, BLoader>;

public:
    static constexpr bool kOwnsTileLoop = true;
    static constexpr index_t kBlockSize = Roles::block_size;
    static constexpr index_t kLdsBytes =
        teams * Ring::lds_bytes + (teams > 1 ? team_sum<Sums>::lds_bytes : 0);
    static constexpr index_t kScratchBytes = 0;

    CK_TILE_DEVICE explicit DequantizingGemmPipeline(char* lds) : lds_(held_lds(lds)) {}

    /// The first team calls `finish(c, work)` for each of the block's tiles.
    template <class Items, class Finish>
    CK_TILE_DEVICE void operator()(const bulk_source& a_source,
                                   const typename BLoader::source& b_source, const Items& items,
                                   Finish finish) {
        const auto produce = [&](index_t team) {
            if (team >= teams || !elect_lane()) return;
            Ring ring = ring_of(team);
            items.for_each(get_block_id(), get_grid_size(), [&](const auto& item) {
                const GemmWork work = share_of(team, items.place(item));
                ALoader a(a_source, Policy::a_place(work));
                BLoader b(b_source, Policy::b_place(work));
                CK_TILE_NO_UNROLL
                for (index_t k = work.k_begin; k < work.k_end; k += teams * config.tile.k)
                    ring.produce(a, b, teams);
            });
        };
        const auto consume = [&](index_t /*warpgroup*/) {
            const std::uint32_t number = get_uniform_warp_id();
            const index_t team = number / warps % teams, warp = number % warps;
            const auto weights = BLoader::rows_of(b_source);
            Ring ring = ring_of(team);
            items.for_each(get_block_id(), get_grid_size(), [&](const auto& item) {
                const GemmWork work = items.place(item), share = share_of(team, work);
                Sums sums{};
                if (!weights.is_mx && weights.span >= config.tile.k)
                    multiply<!Weights::source::is_mx>(sums, ring, weights, share, warp);
                else
                    multiply<false>(sums, ring, weights, share, warp);
                if constexpr (teams > 1) team_sum<Sums>(lds_ + teams * Ring::lds_bytes)(sums, team);
                if (team == 0) finish(c_tile{sums.slots}, work);
            });
        };
        Roles::prefetch_sources(a_source);
        CK_TILE_UNROLL
        for (index_t team = 0; team < teams; ++team) ring_of(team).initialize(warps);
        Roles::run_warps(produce, consume);
    }

private:
    CK_TILE_DEVICE Ring ring_of(index_t team) const { return Ring(lds_ + team * Ring::lds_bytes); }

    /// `work` from the team's first step on. That may lie past the end.
    CK_TILE_DEVICE static GemmWork share_of(index_t team, GemmWork work) {
        if constexpr (teams > 1) work.k_begin += team * config.tile.k;
        return work;
    }

    template <bool HasOneScale>
    CK_TILE_DEVICE static void multiply(Sums& sums, Ring& ring,
                                        const typename Weights::source& weights,
                                        const GemmWork& work, index_t warp) {
        const Part gemm;
        CK_TILE_NO_UNROLL
        for (index_t k = work.k_begin; k < work.k_end; k += teams * config.tile.k) {
            const auto [a, b] = ring.acquire();
            const typename Weights::template warp_rows<T, HasOneScale> rows(weights, b, warp, k);
            CK_TILE_UNROLL
            for (index_t part = 0; part < parts; ++part) {
                gemm.mma(sums, rows.template dequantized<Part>(part),
                         subtile<config.tile.m, part_k>(a, 0, part))
                    .template wait<parts - 1>();
                if (parts == 1 || (part == 0 && k > work.k_begin)) ring.release();
            }
        }
        if constexpr (parts > 1) {
            pending<Part>{sums}.wait();
            ring.release();
        }
    }

    char* lds_;
};

} // namespace ck_tile
