// The MX formats: fp4 or OCP fp8 values, with an e8m0 scale for each 32 along K.
#pragma once

#include "ck_tile/core/pipeline/source/mx_widening_loader.hpp"
#include "ck_tile/ops/gemm/block/microscaled_gemm.hpp"
#include "ck_tile/ops/gemm/pipeline/pipeline.hpp"
#include "ck_tile/ops/gemm/pipeline/scaled_operands.hpp"

namespace ck_tile {

template <class Element>
using Microscaled = Scaled<Element, e8m0_t, 1, mx_block_size>;

template <class AElement, class BElement = AElement>
using MicroscaledInputs = GemmInputs<Microscaled<AElement>, Microscaled<BElement>>;

template <class Element>
concept mx_element = std::is_same_v<Element, pk_fp4_t> || std::is_same_v<Element, fp8_ocp_t> ||
                     std::is_same_v<Element, bf8_ocp_t>;

/// Values and scales go as they are to the instruction that takes both.
template <target Target, class AElement, class BElement, GemmConfig Config>
class MicroscaledPolicy : public ScaledOperandsPolicy<Target, fp8_ocp_t, Config> {
    using Base = ScaledOperandsPolicy<Target, fp8_ocp_t, Config>;

    static constexpr index_t run = Config.scale_words ? 4 : 1;

    template <auto Scales>
    using ScalesLoader = std::conditional_t<Config.scale_words, scale_word_loader<Target, Scales>,
                                            scale_loader<Target, e8m0_t, Scales>>;
    template <class Element, class Reader, load_method Method>
    using Loader = LoaderWithScales<
        tile_loader<Target, mx_storage_t<Element>,
                    loader_config{Reader::lengths::at(0), Reader::lengths::at(1), 1,
                                  Config.warps.m * Config.warps.n, Method, Base::alignment},
                    Reader>,
        ScalesLoader<scale_loader_config{Reader::lengths::at(0), Config.tile.k, 1, mx_block_size,
                                         Config.warps.m * Config.warps.n, Method}>,
        Microscaled<Element>>;

public:
    template <index_t M = Config.tile.m>
    using Product = MicroscaledGemm<Target, AElement, BElement,
                                    BlockGemmConfig{.m = M,
                                                    .n = Config.tile.n,
                                                    .k = Config.tile.k,
                                                    .warps_m = Config.warps.m,
                                                    .warps_n = Config.warps.n,
                                                    .a_run = run,
                                                    .b_run = run}>;
    template <class Gemm, load_method Method>
    using ALoader = Loader<AElement, typename Gemm::a_distribution, Method>;
    template <class Gemm, load_method Method>
    using BLoader = Loader<BElement, typename Gemm::b_distribution, Method>;
};

/// A bf16 GEMM whose loaders apply the scales.
template <target Target, class AElement, class BElement, GemmConfig Config>
class WideningMicroscaledPolicy
    : public GemmPolicy<Target, bf16_t, gemm_layout::row_major, gemm_layout::column_major, Config> {
    template <class Element, class Gemm, gemm_operand Side>
    using Widening =
        mx_widening_loader<Target, Element,
                           loader_config{Side == gemm_operand::a ? Gemm::config.m : Gemm::config.n,
                                         Config.tile.k, 1, Config.warps.m * Config.warps.n,
                                         load_method::registers,
                                         Config.tile_class == gemm_tile_class::unaligned ? 1 : 16},
                           operand_reader<Gemm, Side>>;

public:
    template <class Gemm, load_method Method>
    using ALoader =
        ScaledOperandLoader<Widening<AElement, Gemm, gemm_operand::a>, Microscaled<AElement>>;
    template <class Gemm, load_method Method>
    using BLoader =
        ScaledOperandLoader<Widening<BElement, Gemm, gemm_operand::b>, Microscaled<BElement>>;
};

template <mx_element A, mx_element B>
struct QuantizedGemm<Microscaled<A>, Microscaled<B>> {
    using defaults =
        gemm_configs<GemmConfig{.scale_words = true}, GemmConfig{gemm_tile_class::large},
                     GemmConfig{gemm_tile_class::medium}, GemmConfig{gemm_tile_class::skinny},
                     GemmConfig{gemm_tile_class::unaligned}>;

    template <target Target>
    CK_TILE_HOST_DEVICE static constexpr GemmConfig
    resolve(GemmConfig config, gemm_layout a_layout, gemm_layout b_layout, gemm_grouping grouping) {
        using enum gemm_pipeline;
        using Plain = std::conditional_t<has_scaled_mfma_v<Target>, fp8_ocp_t, bf16_t>;
        // A group could begin within a word.
        if (config.scale_words && (!has_scaled_mfma_v<Target> || grouping != gemm_grouping::none))
            return {};
        const bool is_wide = config.tile_class == gemm_tile_class::large ||
                             config.tile_class == gemm_tile_class::medium;
        if constexpr (has_scaled_mfma_v<Target>) {
            if (config.pipeline == automatic)
                config.pipeline = is_wide && leaves_tile_open(config) ? ping_pong : memory;
            if (!carries_scales(Target, config.pipeline)) return {};
            const bool is_fp4 = std::is_same_v<A, pk_fp4_t> && std::is_same_v<B, pk_fp4_t>;
            if (config.tile.k == 0)
                config.tile.k =
                    is_fp4 && config.tile_class != gemm_tile_class::unaligned ? 256 : 128;
            if (leaves_tile_open(config)) config = with_usual_tile(config);
        } else {
            const gemm_pipeline plain =
                resolve_gemm_config<Target, Plain>(config, a_layout, b_layout).pipeline;
            if (config.pipeline == automatic)
                config.pipeline = stages_in_registers(plain) ? plain : is_wide ? compute : memory;
            if (!stages_in_registers(config.pipeline) ||
                gemm_pipeline_obstacle(Target, config.pipeline) != nullptr)
                return {};
        }
        return resolve_gemm_config<Target, Plain>(config, a_layout, b_layout);
    }

    template <target Target, gemm_layout ALayout, gemm_layout BLayout, GemmConfig Config>
    static auto select_pipeline() {
        static_assert(ALayout == gemm_layout::row_major && BLayout == gemm_layout::column_major,
                      "ck_tile: MX operands must have their values adjacent along K");
        if constexpr (has_scaled_mfma_v<Target>)
            return select_gemm_pipeline<MicroscaledPolicy<Target, A, B, Config>>();
        else
            return select_gemm_pipeline<WideningMicroscaledPolicy<Target, A, B, Config>>();
    }

private:
    CK_TILE_HOST_DEVICE static constexpr GemmConfig with_usual_tile(const GemmConfig& config) {
        if (config.tile_class == gemm_tile_class::unaligned)
            return with_tile(config, 32, 32, {2, 2}, 1, 2);
        if (config.tile_class == gemm_tile_class::skinny)
            return with_tile(config, 32, 64, {1, 4}, 4, 2);
        if (config.tile_class == gemm_tile_class::large &&
            config.pipeline == gemm_pipeline::ping_pong)
            return with_tile(config, 256, 256, {2, 4}, 2);
        return with_tile(config, 128, 128, {2, 4}, 2);
    }
};

} // namespace ck_tile
