// Names a pipeline by its configuration, for the GEMM kernel and for users' own kernels.
#pragma once

#include "ck_tile/ops/gemm/default_config.hpp"
#include "ck_tile/ops/gemm/pipeline/flexible_pipeline.hpp"
#include "ck_tile/ops/gemm/pipeline/memory_pipeline.hpp"
#include "ck_tile/ops/gemm/pipeline/ping_pong_pipeline.hpp"
#include "ck_tile/ops/gemm/pipeline/producer_consumer_pipeline.hpp"
#include "ck_tile/ops/gemm/pipeline/ring_pipeline.hpp"

namespace ck_tile {

/// The pipeline class that a `GemmPolicy` names, as a `std::type_identity`.
template <class Policy>
CK_TILE_HOST_DEVICE constexpr auto select_gemm_pipeline() {
    using enum gemm_pipeline;
    constexpr gemm_pipeline pipeline = Policy::config.pipeline;
    constexpr bool target_can_run_it = gemm_pipeline_obstacle(Policy::kTarget, pipeline) == nullptr;
    static_assert(target_can_run_it,
                  "ck_tile: this target cannot run that pipeline: async needs direct-to-LDS loads, "
                  "ping_pong needs MFMA, and producer_consumer needs TMA");
    static_assert(pipeline == memory || !Policy::is_preshuffled,
                  "ck_tile: a pre-shuffled B takes the memory pipeline");
    static_assert(pipeline != compute || Policy::config.stages == 2,
                  "ck_tile: the compute pipeline has two stages");
    static_assert(pipeline == producer_consumer || Policy::config.cluster == 1,
                  "ck_tile: only the producer_consumer pipeline has clusters");
    static_assert(pipeline == producer_consumer || !Policy::config.is_flexible,
                  "ck_tile: only the producer_consumer pipeline can be flexible");
    static_assert(pipeline != producer_consumer || !target_can_run_it ||
                      Policy::copy_method == load_method::bulk,
                  "ck_tile: the producer_consumer pipeline needs the copy engine, which cannot "
                  "gather rows; use async");
    if constexpr (pipeline == memory || !target_can_run_it)
        return std::type_identity<MemoryGemmPipeline<Policy>>{};
    else if constexpr (pipeline == compute)
        return std::type_identity<RingGemmPipeline<Policy, load_method::registers>>{};
    else if constexpr (pipeline == async)
        return std::type_identity<RingGemmPipeline<Policy, Policy::copy_method>>{};
    else if constexpr (pipeline == ping_pong || pipeline == staged_ping_pong)
        return std::type_identity<PingPongGemmPipeline<Policy>>{};
    else if constexpr (Policy::config.is_flexible)
        return std::type_identity<FlexibleGemmPipeline<Policy>>{};
    else
        return std::type_identity<ProducerConsumerGemmPipeline<Policy>>{};
}

/// One tile of A B for a whole block; policy.hpp describes its use. `Config` may leave defaults
/// open.
template <target Target, class T, class ALayout, class BLayout, auto Config = GemmConfig{}>
using GemmPipeline =
    typename decltype(select_gemm_pipeline<
                      GemmPolicy<Target, T, ALayout::value, BLayout::value,
                                 resolve_gemm_config_for_block<Target, T>(
                                     Config, ALayout::value, BLayout::value)>>())::type;

} // namespace ck_tile
