// 16-bit activations times repacked 4-bit weights: the operands, their loaders and the default
// tiles. On AMD the ordinary pipelines run it, with a loader of B that dequantises.
#pragma once

#include "ck_tile/ops/gemm/block/few_rows_gemm.hpp"
#include "ck_tile/ops/gemm/pipeline/dequantizing_pipeline.hpp"
#include "ck_tile/ops/gemm/pipeline/pipeline.hpp"
#include "ck_tile/ops/gemm/quantized.hpp"

namespace ck_tile {

/// The B of `GemmInputs` for what `gemm_repack` makes.
using Int4Weights = Scaled<pk_int4_t, float, 1, any_multiple_of(repacked::run)>;
using Mxfp4Weights = Scaled<pk_fp4_t, e8m0_t, 1, mx_block_size>;

template <target Target, class T, class Weights, GemmConfig Config>
struct FourBitGemmPolicy
    : GemmPolicy<Target, T, gemm_layout::row_major, gemm_layout::column_major, Config> {
    using Element = typename Weights::Element;
    static constexpr bool has_few_rows = multiplies_on_vector_unit<Target, T> && Config.tile.m < 16;
    /// Where each lane of the product has weights of its own, they go straight to it.
    static constexpr bool skips_lds = Config.pipeline == gemm_pipeline::memory &&
                                      (has_few_rows || !multiplies_on_vector_unit<Target, T>) &&
                                      !traits_of(Target).wmma_repeats_operands;
    static_assert(skips_lds || !has_few_rows,
                  "ck_tile: a tile of fewer than 16 rows takes the memory pipeline");

    CK_TILE_HOST_DEVICE static constexpr BlockGemmConfig product(index_t m, index_t k,
                                                                 index_t instruction) {
        return {.m = m,
                .n = Config.tile.n,
                .k = k,
                .warps_m = Config.warps.m,
                .warps_n = Config.warps.n,
                .instruction = instruction,
                .run = skips_lds ? 0 : 8,
                .read_bytes = skips_lds ? 2 * repacked::run : 16};
    }
    template <index_t M = Config.tile.m, index_t K = Config.tile.k, index_t Instruction = 0>
    using Product = std::conditional_t<has_few_rows, FewRowsGemm<Target, T, product(M, K, 0)>,
                                       BlockGemm<Target, T, T, product(M, K, Instruction)>>;

    /// A loader of `repacked_rows` that takes a GEMM's arguments, in which each panel is a row.
    template <class Loader>
    struct OfCall : Loader {
        struct Values {
            using source = matrix_batch<const std::uint8_t>;
            static constexpr load_method method = load_method::registers;
            static constexpr loader_config config{Config.tile.n / repacked::panel + 1, 0, 1, 0};
        };
        using source = typename ScaledLoader<Values, Weights>::source;
        static constexpr index_t scale_alignment = 1;

        CK_TILE_DEVICE OfCall(const source& b, const tile_place& place)
            : Loader(rows_of(b), place) {}

        CK_TILE_DEVICE static repacked_rows<Element> rows_of(const source& b) {
            return {reinterpret_cast<const char*>(b.values.data),
                    reinterpret_cast<const char*>(b.scales.data),
                    b.values.rows,
                    b.values.row_stride,
                    b.scales.mn_stride * repacked::panel * index_t{sizeof *b.scales.data},
                    b.values.inner_stride,
                    b.scales.block_k};
        }
    };

    template <class Gemm, load_method Method>
    using BLoader =
        OfCall<repacked_loader<Target, T, Element,
                               loader_config{.rows = Gemm::config.n,
                                             .columns = Gemm::config.k,
                                             .along = 1,
                                             .warps = Config.warps.m * Config.warps.n,
                                             .skips_lds = skips_lds},
                               std::conditional_t<skips_lds, typename Gemm::b_distribution,
                                                  typename Gemm::template read_distribution<1>>>>;
};

/// The default kernel of a tile class.
// clang-format off
CK_TILE_HOST_DEVICE constexpr GemmConfig four_bit_gemm_config(target where, gemm_tile_class size) {
    using enum gemm_pipeline;
    const target_traits traits = traits_of(where);
    const bool skinny = size == gemm_tile_class::skinny, large = size == gemm_tile_class::large;
    const bool is_direct = large ? !traits.has_bulk_copy : skinny && traits.matrix == matrix_unit::none;
    const gemm_store store = is_direct ? gemm_store::direct : gemm_store::lds;
    //                                                 tile             warps  stages   blocks
    if (traits.has_bulk_copy) {
        if (skinny)       return {size, producer_consumer, {16,  128, 128}, {1, 16}, 8, store, 1};
        if (!large)       return {size, producer_consumer, {64,  128, 128}, {1, 16}, 6, store, 1};
        return                   {size, producer_consumer, {256, 128, 64},  {1, 8}, 5,  store, 1};
    }
    if (traits.matrix == matrix_unit::mfma) {
        if (skinny)       return {size, memory,            {16,  128, 128}, {1, 4}, 3,  store, 2};
        if (!large)       return {size, memory,            {64,  128, 128}, {1, 4}, 2,  store, 2};
        return                   {size, staged_ping_pong,  {256, 256, 64},  {2, 4}, 2,  store, 1};
    }
    if (skinny && traits.matrix == matrix_unit::none)
        return                   {size, memory,            {4,   128, 128}, {1, 4}, 2,  store, 2};
    if (skinny && !traits.wmma_repeats_operands)
        return                   {size, memory,            {16,  128, 128}, {1, 8}, 3,  store, 2};
    if (skinny)           return {size, memory,            {16,  64,  128}, {1, 4}, 2,  store, 2};
    if (traits.matrix == matrix_unit::wmma) {
        if (!large)       return {size, compute,           {64,  128, 64},  {2, 4}, 2,  store, 1};
        return                   {size, compute,           {128, 256, 32},  {2, 4}, 2,  store, 1};
    }
    if (!large)           return {size, compute,           {64,  64,  64},  {1, 4}, 2,  store, 2};
    return                       {size, compute,           {128, 128, 32},  {1, 8}, 2,  store, 1};
}
// clang-format on

template <class T, class Weights>
    requires(sizeof(T) == 2 &&
             (std::is_same_v<Weights, Int4Weights> || std::is_same_v<Weights, Mxfp4Weights>))
struct QuantizedGemm<T, Weights> {
    using defaults =
        gemm_configs<GemmConfig{gemm_tile_class::large}, GemmConfig{gemm_tile_class::medium},
                     GemmConfig{gemm_tile_class::skinny, gemm_pipeline::producer_consumer, {32}},
                     GemmConfig{gemm_tile_class::skinny}>;

    template <target Target>
    CK_TILE_HOST_DEVICE static constexpr GemmConfig resolve(GemmConfig config, gemm_layout a,
                                                            gemm_layout b, gemm_grouping grouping) {
        const GemmConfig usual = four_bit_gemm_config(Target, config.tile_class);
        const auto fill = [](auto& field, auto value) {
            if (field == decltype(value){}) field = value;
        };
        fill(config.pipeline, usual.pipeline);
        const bool is_served = traits_of(Target).has_bulk_copy
                                   ? config.pipeline == gemm_pipeline::producer_consumer
                                   : stages_in_registers(config.pipeline) &&
                                         gemm_pipeline_obstacle(Target, config.pipeline) == nullptr;
        if (!is_served || a != gemm_layout::row_major || b != gemm_layout::repacked ||
            grouping == gemm_grouping::k || config.tile_class == gemm_tile_class::unaligned)
            return {};
        fill(config.tile.m, usual.tile.m);
        fill(config.tile.n, usual.tile.n);
        fill(config.tile.k, usual.tile.k);
        fill(config.warps.m, usual.warps.m);
        fill(config.warps.n, usual.warps.n);
        fill(config.stages, usual.stages);
        fill(config.store, usual.store);
        fill(config.blocks_per_cu, usual.blocks_per_cu);
        fill(config.cluster, 1);
        return config;
    }

    template <target Target, gemm_layout ALayout, gemm_layout BLayout, GemmConfig Config>
    CK_TILE_HOST_DEVICE static constexpr auto select_pipeline() {
        using Policy = FourBitGemmPolicy<Target, T, Weights, Config>;
        if constexpr (Config.pipeline == gemm_pipeline::producer_consumer)
            return std::type_identity<DequantizingGemmPipeline<Policy>>{};
        else
            return select_gemm_pipeline<Policy>();
    }
};

} // namespace ck_tile
