// The default configurations of `FmhaFwdSharedKeys`.
#pragma once

#include "ck_tile/ops/fmha/forward/config.hpp"

namespace ck_tile {

/// The configuration for decoding with a tile of 8, 16 or 32 `rows`. Its `tile_q` is 0 where there
/// is none. A target needs async copies for it, which keep enough bytes in flight.
template <target Target, class Problem>
CK_TILE_HOST_DEVICE constexpr FmhaFwdConfig fmha_fwd_shared_keys_config(index_t rows) {
    const FmhaFwdDefaults problem = fmha_fwd_defaults<Target, Problem>(true);
    if (!problem.traits.has_async_copy || problem.bytes != 2 || problem.d != problem.d_v ||
        !(problem.may_be_paged || problem.widens) || problem.needs_element_copies ||
        problem.v_column_major || problem.v_in_k || problem.adds_to_scores || problem.drops ||
        problem.has_variant)
        return {};

    struct Choice {
        bool widens;
        index_t d, rows;
        index_t keys; ///< In one warp's step.
        index_t warps, stages, blocks;
        bool q_in_lds;
    };
    // From measured times. A tile of 8 rows pays only beside the work of widening.
    // clang-format off
    constexpr Choice choices[] = {
        // widens d   rows keys warps stages blocks q_in_lds
        {false,   64, 16,  16,  4,    3,     4,     false},
        {false,   64, 32,  16,  4,    3,     3,     true},
        {false,  128, 16,  16,  2,    3,     4,     false},
        {false,  128, 32,  16,  2,    2,     4,     true},
        {false,  256, 16,  16,  2,    2,     3,     true},
        {true,    64, 16,  32,  4,    2,     4,     false},
        {true,    64, 32,  32,  4,    2,     3,     true},
        {true,   128,  8,  16,  4,    2,     4,     false},
        {true,   128, 16,  32,  2,    2,     4,     false},
        {true,   128, 32,  32,  4,    2,     2,     true},
        {true,   256,  8,  16,  4,    2,     3,     true},
        {true,   256, 16,  16,  4,    2,     2,     true}};
    // clang-format on
    for (const Choice& choice : choices)
        if (choice.widens == problem.widens && choice.d == problem.d && choice.rows == rows)
            return {.tile_q = rows,
                    .tile_k = choice.warps * choice.keys,
                    .warps = choice.warps,
                    .method = load_method::direct,
                    .stages = choice.stages,
                    .blocks_per_compute_unit = choice.blocks,
                    .packs_heads = true,
                    .q_in_lds = choice.q_in_lds,
                    .looks_up_rows = true,
                    .shares_keys = true};
    return {};
}

} // namespace ck_tile
