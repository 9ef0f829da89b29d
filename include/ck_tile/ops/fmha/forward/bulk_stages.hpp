// What the producer and the consumers of a persistent forward kernel share: the products, the rings
// between them, and the order of the work.
#pragma once

#include "ck_tile/core/pipeline/ring/producer_consumer.hpp"
#include "ck_tile/ops/fmha/block/unseen_keys.hpp"
#include "ck_tile/ops/fmha/forward/config.hpp"
#include "ck_tile/ops/fmha/forward/dealer.hpp"
#include "ck_tile/ops/fmha/forward/steps.hpp"

namespace ck_tile {

/// Every thread of the block makes one.
template <target Target, class Problem, FmhaFwdConfig Config>
struct FmhaFwdBulkStages {
    using Element = typename Problem::element_type;
    using Params = FmhaFwdParams<typename Problem::variant_type>;
    using Dealer = FmhaFwdDealer<Params,
                                 FmhaFwdWork<typename Problem::variant_type, Config.tile_q,
                                             Config.tile_k, Config.packs_heads>,
                                 Config.tile_q, Config.tile_k>;
    using Work = typename Dealer::DealtWork;
    static constexpr index_t head_dim = padded_head_dim<Element>(Problem::head_dim);
    static constexpr index_t head_dim_v = padded_head_dim<Element>(Problem::head_dim_v);
    static constexpr bool transposes_values = sizeof(Element) == 1;
    static constexpr bool may_be_paged = Problem::features.paged;
    /// By a factor that the softmax does not know.
    static constexpr bool scales_output = Problem::features.dropout || sizeof(Element) == 1;
    static_assert(!(Config.packs_heads && transposes_values),
                  "ck_tile: a producer that transposes 8-bit V has no warp left to pack heads");

    using ScoreGemm =
        BlockGemm<Target, Element, Element,
                  BlockGemmConfig{Config.tile_q, Config.tile_k, head_dim, Config.warps}>;
    using ValueGemm =
        BlockGemm<Target, Element, Element,
                  BlockGemmConfig{Config.tile_q, head_dim_v, Config.tile_k, Config.warps}>;
    /// A few columns of the second product, for a consumer that has no registers for all at once.
    using ValuePartGemm =
        BlockGemm<Target, Element, Element,
                  BlockGemmConfig{Config.tile_q, head_dim_v <= 128 ? head_dim_v : 64, Config.tile_k,
                                  Config.warps}>;
    using Steps = FmhaFwdSteps<Problem, Work, typename ScoreGemm::c_distribution>;

    template <index_t Rows, index_t Columns, bool IsPaged = false>
    using Loader = source_loader<
        Target, Element,
        std::conditional_t<IsPaged, paged_rows<const Element>, matrix_batch<const Element>>,
        loader_config{Rows, Columns, 0, 1, load_method::bulk}>;
    using QueryLoader = Loader<Config.tile_q, head_dim>;
    using KeyLoader = Loader<Config.tile_k, head_dim, may_be_paged>;
    /// Wide 8-bit V has LDS for only one block as it comes, so one half lands while the other is
    /// transposed.
    static constexpr index_t value_parts =
        transposes_values && head_dim_v > 128 && Config.tile_k == 128 ? 2 : 1;
    using ValueLoader = Loader<Config.tile_k, head_dim_v / value_parts, may_be_paged>;
    using TransposedValues = written_tile<Loader<head_dim_v, Config.tile_k>>;

    /// Transposed V shares K's stage, so that a block costs its consumers one wait and one release.
    /// Of only two such stages each would be free too briefly, so it then has a ring of its own.
    static constexpr bool shares_stages = transposes_values && Config.stages > 2;
    using KeyRing =
        std::conditional_t<shares_stages, bulk_ring<Config.stages, KeyLoader, TransposedValues>,
                           bulk_ring<Config.stages, KeyLoader>>;
    using TransposedRing = bulk_ring<Config.stages, TransposedValues>;
    static constexpr bool has_transposed_ring = transposes_values && !shares_stages;
    static constexpr index_t transposed_bytes =
        has_transposed_ring ? Config.stages * TransposedRing::stage_bytes : 0;
    using ValueRing = bulk_ring<Config.stages, ValueLoader>;
    static constexpr index_t block_bytes =
        KeyRing::lds_bytes + ValueRing::lds_bytes + transposed_bytes;
    /// Where there is room beside the 4 KiB in which each warp stores O, the next item's Q arrives
    /// while this one's is still being read.
    static constexpr bool has_second_q =
        Config.q_in_lds &&
        bulk_ring<2, QueryLoader>::lds_bytes + block_bytes + Config.warps * 4096 <=
            traits_of(Target).lds_bytes;
    using QueryRing = bulk_ring<has_second_q ? 2 : 1, QueryLoader>;
    static constexpr index_t lds_bytes = QueryRing::lds_bytes + block_bytes;

    struct Arguments {
        /// Q and O have heads as their inner matrices. K and V have batches, slots or pages.
        bulk_source q, o;
        typename KeyLoader::source k, v;
        Params params;
        paired_work work;
    };

    const Arguments& arguments;
    QueryRing queries;
    KeyRing keys;
    ValueRing values;
    /// This one's barriers and the dealer's queue lie in the KiB that ends the ring of Q, whose own
    /// barriers leave most of that free.
    TransposedRing transposed;
    Dealer dealer;
    static_assert(Dealer::lds_bytes <= 512);

    CK_TILE_DEVICE FmhaFwdBulkStages(const Arguments& given, char* lds)
        : arguments(given), queries(lds), keys(lds + QueryRing::lds_bytes),
          values(lds + QueryRing::lds_bytes + KeyRing::lds_bytes),
          transposed(lds + lds_bytes - transposed_bytes, lds + QueryRing::lds_bytes - 768),
          dealer(given.params, given.work, lds + QueryRing::lds_bytes - 512,
                 Config.warps + (transposes_values ? 4 : 3)) {
        queries.initialize(Config.warps);
        keys.initialize(Config.warps, shares_stages ? 1 + 4 : 1);
        if constexpr (has_transposed_ring) transposed.initialize(Config.warps, 4);
        values.initialize(transposes_values ? 4 : Config.warps);
    }

    /// The ring whose stages end with transposed V.
    CK_TILE_DEVICE auto& transposed_ring() {
        if constexpr (shares_stages)
            return keys;
        else
            return transposed;
    }

    /// Where pages hold whole blocks, K and V are described as batches of pages, in larger boxes.
    CK_TILE_DEVICE tile_place within_page(const tile_place& place) const {
        const FmhaKvCache& cache = arguments.params.cache;
        if (!cache.paged() || arguments.k.table != nullptr) return place;
        const std::uint32_t row = place.row;
        const std::int32_t* const pages = cache.pages_of({place.inner, 0, 0});
        return {.row = static_cast<index_t>(row % cache.page_size),
                .inner =
                    place.row < place.row_end ? load_constant(pages + row / cache.page_size) : -1,
                .outer = place.outer};
    }

    /// All lanes of a warp call this.
    CK_TILE_DEVICE void request_keys(const tile_place& place) {
        KeyLoader k(arguments.k, place);
        if constexpr (shares_stages) {
            TransposedValues room;
            keys.produce_by_warp(k, room);
        } else {
            keys.produce_by_warp(k);
        }
    }

    /// The consumers' items. A producer that transposes has no registers left to deal them, so the
    /// first consumer then does that between its items.
    template <class Visit>
    CK_TILE_DEVICE index_t for_each_work(Visit visit) {
        return dealer.for_each(visit, transposes_values && get_uniform_warp_id() == 0);
    }

    /// Q as the first product of warpgroup `group` takes it.
    CK_TILE_DEVICE auto acquire_queries(const Work& work, index_t group) {
        const auto view = queries.acquire()[number<0>{}];
        // A warp's rows move their references together, so the next sequence's would change bits.
        const index_t rows = work.slice.rows() - work.row0 - 64 * group;
        if (arguments.params.queries.vary() && work.slice.heads() == 1 && rows > 0 && rows < 64)
            warpgroup_clear_rows_outside(0, {0, rows}, subtile<64, head_dim>(view, group, 0));
        if constexpr (Config.q_in_lds) {
            return view;
        } else {
            const auto q = ScoreGemm::pack_a(ScoreGemm::load_a(view));
            queries.release();
            return q;
        }
    }

    /// Call this after the first product of `block`, which may have been the last to read Q.
    CK_TILE_DEVICE void release_queries(const Work& work, index_t block) {
        if (Config.q_in_lds && work.next_block(block) >= work.blocks.end) queries.release();
    }

    /// The keys that need no clearing, counted from a block's first.
    CK_TILE_DEVICE FmhaBlocks seen_in(const Work& work, index_t block) const {
        const FmhaBlocks keys = dealer.notes_on(work).finite_keys;
        const index_t key0 = block * Config.tile_k;
        return {keys.first - key0, max(keys.end - key0, 0)};
    }

    /// Each warpgroup that reads V first clears the keys that are not `seen`.
    CK_TILE_DEVICE auto acquire_values(FmhaBlocks seen) {
        const auto v = values.acquire()[number<0>{}];
        if (!covers(seen, 0, Config.tile_k)) warpgroup_clear_rows_outside(0, seen, v);
        return v;
    }
};

} // namespace ck_tile
