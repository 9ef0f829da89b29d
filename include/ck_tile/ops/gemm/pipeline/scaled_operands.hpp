// Lets the pipelines carry scales: a tile brings its own, and the product applies them.
#pragma once

#include "ck_tile/core/pipeline/source/loader_with_scales.hpp"
#include "ck_tile/ops/gemm/pipeline/policy.hpp"
#include "ck_tile/ops/gemm/quantized.hpp"

namespace ck_tile {

/// Lets `Loader`, which is made from values, scales and a place, load `Operand`, a `Scaled`.
template <class Loader, class Operand, class Values = Loader,
          index_t ScaleAlignment = sizeof(typename Operand::Scale)>
struct ScaledOperandLoader : Loader, ScaledLoader<Values, Operand, ScaleAlignment> {
    using source = typename ScaledLoader<Values, Operand, ScaleAlignment>::source;
    using Loader::method;

    CK_TILE_DEVICE ScaledOperandLoader(const source& operand, const tile_place& place)
        : Loader(operand.values, operand.scales, place) {}
};

template <class Values, class Scales, class Operand>
using LoaderWithScales =
    ScaledOperandLoader<loader_with_scales<Values, Scales, typename Operand::Element>, Operand,
                        Values, Scales::alignment>;

/// What the policies of operands `with_scales` share. `Stored` is the type of a plain GEMM with
/// the same tiles in LDS.
template <target Target, class Stored, GemmConfig Config>
struct ScaledOperandsPolicy
    : GemmPolicy<Target, Stored, gemm_layout::row_major, gemm_layout::column_major, Config> {
    template <class Operand, index_t Rows, load_method Method, index_t Factor = 1,
              index_t Warps = Config.warps.m * Config.warps.n>
    using ScalesLoader = scale_loader<Target, typename Operand::Scale,
                                      scale_loader_config{Rows, Config.tile.k, Operand::block_mn,
                                                          Operand::block_k, Warps, Method, Factor}>;

    template <class Gemm, class Left, class Right>
    CK_TILE_DEVICE static auto accumulate(const Gemm& gemm, typename Gemm::c_tile& c, const Left& a,
                                          const Right& b) {
        return gemm.mma(c, a, b);
    }
    template <load_method Method, class Tile>
    CK_TILE_DEVICE static Tile rounded(const Tile& tile) {
        return tile;
    }
};

/// Gives `config` a tile and warps, and whichever of the rest it leaves open.
CK_TILE_HOST_DEVICE constexpr GemmConfig with_tile(GemmConfig config, index_t m, index_t n,
                                                   GemmWarps warps, index_t stages,
                                                   index_t blocks_per_cu = 1, index_t cluster = 1) {
    config.tile = {m, n, config.tile.k};
    config.warps = warps;
    if (config.stages == 0) config.stages = stages;
    if (config.blocks_per_cu == 0) config.blocks_per_cu = blocks_per_cu;
    if (config.cluster == 0) config.cluster = cluster;
    return config;
}

CK_TILE_HOST_DEVICE constexpr bool leaves_tile_open(const GemmConfig& config) {
    return config.tile.m + config.tile.n + config.warps.m + config.warps.n == 0;
}

/// Whether such a policy suits `pipeline`. On MFMA, `compute` and `async` cut a step in two.
CK_TILE_HOST_DEVICE constexpr bool carries_scales(target where, gemm_pipeline pipeline) {
    return gemm_pipeline_obstacle(where, pipeline) == nullptr && pipeline != gemm_pipeline::async &&
           (pipeline != gemm_pipeline::compute || traits_of(where).matrix != matrix_unit::mfma);
}

} // namespace ck_tile
