// What a block that holds keys loads for each step, where all warps load.
#pragma once

#include "ck_tile/ops/fmha/backward/held_operands.hpp"
#include "ck_tile/ops/fmha/backward/parameters.hpp"

namespace ck_tile {

/// The loaders of Q, of dO and of the rows' `SoftmaxRowTerms`, and their ring.
template <target Target, class Problem, FmhaBwdConfig Config>
struct FmhaQueryStages {
    using Products = FmhaBwdProducts<Target, Problem, Config>;
    using T = typename Problem::element_type;
    static constexpr index_t tile_q = Config.tile_q;
    using QLoader = typename Products::template StepLoader<>;
    using DOLoader = typename Products::template StepValueLoader<>;
    // Every thread copies a word, so that all warps count their loads alike.
    using TermLoader = tile_loader<Target, float,
                                   loader_config{.rows = 1,
                                                 .columns = max(2 * tile_q, +Products::threads),
                                                 .along = 0,
                                                 .warps = Config.warps,
                                                 .method = Config.method}>;
    using Steps = FmhaSeenBlocks<typename Problem::variant_type, 0, tile_q, Config.tile_k>;

    FmhaStepLoader<QLoader, Steps> queries;
    FmhaStepLoader<DOLoader, Steps> d_outputs;
    FmhaStepLoader<TermLoader, Steps> terms;
    using Ring = stage_ring<Config.stages, decltype(queries), decltype(d_outputs), decltype(terms)>;

    /// For some `steps` of a slice whose records in the workspace begin at `first_tile`.
    CK_TILE_DEVICE FmhaQueryStages(const FmhaBwdParameters& call, const FmhaSlice<>& slice,
                                   const Steps& steps, long_index_t first_tile)
        : queries(following(steps, make_row_loader<QLoader>(
                                       slice.query_matrix<const T>(call.q, call.shape.head_dim),
                                       {steps.first * tile_q, steps.end * tile_q}))),
          d_outputs(
              following(steps, make_row_loader<DOLoader>(
                                   slice.query_matrix<const T>(call.d_o, call.shape.head_dim_v),
                                   {steps.first * tile_q, steps.end * tile_q}))),
          terms(following(steps, TermLoader({call.workspace.row_terms + first_tile * 2 * tile_q,
                                             steps.end, 2 * tile_q, 2 * tile_q},
                                            {.row = steps.first}))) {}
};

} // namespace ck_tile
