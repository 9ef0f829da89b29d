// Block-scaled fp8: e4m3 values with an fp32 scale for each 1 x 128 or 128 x 128 of them.
#pragma once

#include "ck_tile/core/pipeline/source/fnuz_loader.hpp"
#include "ck_tile/ops/gemm/pipeline/block_scaled_producer_consumer.hpp"
#include "ck_tile/ops/gemm/pipeline/pipeline.hpp"
#include "ck_tile/ops/quantize/format.hpp"

namespace ck_tile {

/// The usual operands: activations with a scale for each row, and weights with one for each square.
template <class AElement = fp8_ocp_t, class BElement = AElement>
using BlockScaledInputs = GemmInputs<Scaled<AElement, float, 1, quant_block_size>,
                                     Scaled<BElement, float, quant_block_size, quant_block_size>>;

template <class Operand>
concept block_scaled_operand =
    std::is_same_v<typename Operand::Scale, float> && Operand::block_k == quant_block_size &&
    (Operand::block_mn == 1 || Operand::block_mn == quant_block_size) &&
    (std::is_same_v<typename Operand::Element, fp8_ocp_t> ||
     std::is_same_v<typename Operand::Element, fp8_fnuz_t>);

template <target Target, class AOperand, class BOperand, GemmConfig Config>
class BlockScaledPolicy : public ScaledOperandsPolicy<Target, native_fp8_t<Target>, Config> {
    using Base = ScaledOperandsPolicy<Target, native_fp8_t<Target>, Config>;

    template <class Operand>
    static constexpr bool is_halved =
        !std::is_same_v<typename Operand::Element, native_fp8_t<Target>>;
    template <class Operand, class Values, index_t Rows>
    using Loader = LoaderWithScales<
        std::conditional_t<is_halved<Operand>, halving_fnuz_loader<Values>, Values>,
        typename Base::template ScalesLoader<Operand, Rows, Values::method,
                                             is_halved<Operand> ? 2 : 1>,
        Operand>;

public:
    static constexpr bool kReadsFirst = true;

    template <index_t M = Config.tile.m, index_t K = Config.tile.k, index_t Instruction = 0>
    using Product = BlockScaledGemm<typename Base::template Product<M, K, Instruction>>;
    template <class Gemm, load_method Method>
    using ALoader = Loader<AOperand, typename Base::template ALoader<Gemm, Method>, Gemm::config.m>;
    template <class Gemm, load_method Method>
    using BLoader = Loader<BOperand, typename Base::template BLoader<Gemm, Method>, Gemm::config.n>;
};

template <block_scaled_operand A, block_scaled_operand B>
struct QuantizedGemm<A, B> {
    using defaults = gemm_configs<
        GemmConfig{gemm_tile_class::large}, GemmConfig{gemm_tile_class::medium},
        GemmConfig{gemm_tile_class::skinny, gemm_pipeline::producer_consumer, {128, 64}, {8, 1}, 7},
        GemmConfig{gemm_tile_class::skinny, gemm_pipeline::producer_consumer, {64, 64}, {4, 1}, 12},
        GemmConfig{gemm_tile_class::skinny}, GemmConfig{gemm_tile_class::unaligned}>;

    template <target Target>
    CK_TILE_HOST_DEVICE static constexpr GemmConfig
    resolve(GemmConfig config, gemm_layout a_layout, gemm_layout b_layout, gemm_grouping grouping) {
        using enum gemm_pipeline;
        using Native = native_fp8_t<Target>;
        const GemmConfig plain = resolve_gemm_config<Target, Native>(config, a_layout, b_layout);
        if (config.pipeline == automatic)
            config.pipeline = carries_scales(Target, plain.pipeline) ? plain.pipeline
                              : leaves_tile_open(config)             ? ping_pong
                                                                     : memory;
        const auto takes = [&](bool is_fnuz) {
            return is_fnuz_v<Native> ? is_fnuz || stages_in_registers(config.pipeline) : !is_fnuz;
        };
        // A group could begin within a square of A.
        if (!takes(is_fnuz_v<typename A::Element>) || !takes(is_fnuz_v<typename B::Element>) ||
            !carries_scales(Target, config.pipeline) ||
            (grouping == gemm_grouping::m && A::block_mn != 1))
            return {};
        if (leaves_tile_open(config)) config = with_usual_tile(config, traits_of(Target));
        if (config.tile.k == 0 && plain.tile.k > quant_block_size) config.tile.k = quant_block_size;
        return resolve_gemm_config<Target, Native>(config, a_layout, b_layout);
    }

    template <target Target, gemm_layout ALayout, gemm_layout BLayout, GemmConfig Config>
    static auto select_pipeline() {
        static_assert(ALayout == gemm_layout::row_major && BLayout == gemm_layout::column_major,
                      "ck_tile: block-scaled operands must have their values adjacent along K");
        static_assert(quant_block_size % Config.tile.k == 0,
                      "ck_tile: with block scales, tile.k must divide 128");
        if constexpr (Config.pipeline == gemm_pipeline::producer_consumer)
            return std::type_identity<BlockScaledProducerConsumerPipeline<Target, A, B, Config>>{};
        else
            return select_gemm_pipeline<BlockScaledPolicy<Target, A, B, Config>>();
    }

private:
    /// A step's own sums leave less room than a plain product has, and so does a scale for each
    /// column of B.
    CK_TILE_HOST_DEVICE static constexpr GemmConfig with_usual_tile(const GemmConfig& config,
                                                                    const target_traits& traits) {
        using enum gemm_pipeline;
        const matrix_unit unit = traits.matrix;
        const bool widens = traits.fp8 == fp8_format::none;
        const bool large = config.tile_class == gemm_tile_class::large;
        const bool skinny = config.tile_class == gemm_tile_class::skinny;
        // clang-format off
        //                                                                   m    n    warps   stages
        if (config.tile_class == gemm_tile_class::unaligned) return config;
        if (config.pipeline == producer_consumer) {
            if (large && B::block_mn == 1)                return with_tile(config, 128, 128, {8, 1}, 5, 1, 2);
            if (large)                                    return with_tile(config, 128, 256, {8, 1}, 4, 1, 2);
            if (skinny)                                   return with_tile(config, 64,  32,  {4, 1}, 16);
            return                                               with_tile(config, 128, 128, {8, 1}, 5);
        }
        if (skinny && unit == matrix_unit::mfma)          return with_tile(config, 32,  64,  {1, 4}, 4, widens ? 1 : 2);
        if (skinny)                                       return config;
        if (config.pipeline == ping_pong && large)        return with_tile(config, 256, 256, {2, 4}, 2);
        if (config.pipeline == staged_ping_pong && large) return with_tile(config, 256, 128, {4, 2}, 2);
        if (unit == matrix_unit::wgmma)                   return with_tile(config, 128, 128, {8, 1}, 2);
        if (unit == matrix_unit::none)                    return with_tile(config, large ? 128 : 64, 64, {1, 4}, 2);
        if (unit == matrix_unit::wmma && !large)          return with_tile(config, 64,  64,  {2, 2}, 2, 2);
        return                                                   with_tile(config, 128, 128, {2, 4}, 2);
        // clang-format on
    }
};

} // namespace ck_tile
