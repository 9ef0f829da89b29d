// The main kernels of the backward pass: each finds its block's tile and runs a schedule on it.
#pragma once

#include "ck_tile/core/arch/entry.hpp"
#include "ck_tile/ops/fmha/backward/multistage.hpp"
#include "ck_tile/ops/fmha/backward/queries.hpp"

namespace ck_tile::detail::fmha {

/// dK and dV; with `AddsDQ` also the sums of dQ.
template <target Target, class Problem, FmhaBwdConfig Config, bool AddsDQ>
struct FmhaBwdKeysKernel {
    using Schedule = FmhaBwdMultistage<Target, Problem, Config>;
    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = Config.warps * get_warp_size<Target>();
    static constexpr index_t kLdsBytes = Schedule::lds_bytes;

    CK_TILE_DEVICE void operator()(const FmhaBwdParameters& parameters, const FmhaBwdOrder& order,
                                   const typename Problem::variant_type& variant) const {
        const FmhaBwdParameters& call = first_argument_in_place(parameters);
        const auto [strand, tile] = order[get_block_id()];
        const index_t key0 = tile / Config.slices * Config.tile_k;
        const auto slice = call.key_slice(strand);
        if (key0 >= slice.keys.length) return;
        Schedule::template run_keys<AddsDQ>(call, variant, slice, key0, tile % Config.slices,
                                            get_block_lds<kLdsBytes>());
    }
};

/// What a block that holds queries finds, with no atomics.
enum class query_result { d_q, d_bias };

template <target Target, class Problem, FmhaBwdConfig Config, query_result Result>
struct FmhaBwdQueriesKernel {
    static constexpr bool is_bias = Result == query_result::d_bias;
    using Schedule =
        FmhaBwdQueries<Target, Problem, is_bias ? bias_config(Config) : Config, Config.tile_q>;
    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = Config.warps * get_warp_size<Target>();
    static constexpr index_t kLdsBytes = Schedule::lds_bytes;
    static constexpr index_t kSlices = is_bias ? 1 : Config.slices;
    static constexpr index_t kBlocksPerCu =
        is_bias && Config.uses_warpgroups && 2 * kLdsBytes < traits_of(Target).lds_bytes ? 2 : 1;

    CK_TILE_DEVICE void operator()(const FmhaBwdParameters& parameters, const FmhaBwdOrder& order,
                                   const typename Problem::variant_type& variant) const {
        const FmhaBwdParameters& call = first_argument_in_place(parameters);
        const auto [strand, tile] = order[get_block_id()];
        // Under a causal mask the last queries take longest, so they start first.
        const index_t row0 = (order.tiles - 1 - tile) / kSlices * Config.tile_k;
        const auto slice = call.slice(strand / call.shape.heads, strand % call.shape.heads);
        if (row0 >= slice.rows()) return;
        char* const lds = get_block_lds<kLdsBytes>();
        if constexpr (is_bias)
            Schedule::run_bias(call, variant, slice, row0, lds);
        else
            Schedule::run_queries(call, variant, slice, row0, tile % kSlices, lds);
    }
};

/// Finds each head's huge rows, which are rare, and their references. Launch `parts` blocks for
/// each head of each sequence: all look through its LSE, and they share the tiles that need work.
template <target Target, class Problem, FmhaBwdConfig Config>
struct FmhaBwdNormalisersKernel {
    using Schedule = FmhaBwdQueries<Target, Problem, Config, Config.tile_q>;
    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = Config.warps * get_warp_size<Target>();
    static constexpr index_t kLdsBytes = Schedule::lds_bytes;
    static constexpr bool kWaitsOnDevice = true;

    CK_TILE_DEVICE void operator()(const FmhaBwdParameters& parameters, index_t parts,
                                   const typename Problem::variant_type& variant) const {
        const FmhaBwdParameters& call = first_argument_in_place(parameters);
        const index_t number = get_block_id() / parts, part = get_block_id() % parts;
        const auto slice = call.slice(number / call.shape.heads, number % call.shape.heads);
        char* const lds = get_block_lds<kLdsBytes>();
        const FmhaBlocks rows = find_huge_rows(call, slice, lds);
        if (part == 0 && get_thread_id() == 0) call.workspace.huge_rows[number] = rows;
        CK_TILE_NO_UNROLL
        for (index_t row0 = rows.first + part * tile; row0 < rows.end; row0 += parts * tile) {
            Schedule::run_normalisers(call, variant, slice, row0, lds);
            block_sync_lds();
        }
    }

private:
    static constexpr index_t tile = Config.tile_k;
    static_assert(tile % Config.tile_q == 0);

    CK_TILE_DEVICE static FmhaBlocks find_huge_rows(const FmhaBwdParameters& call,
                                                    const FmhaSlice<>& slice, char* lds) {
        constexpr index_t batch = 8; // Loads that are in flight together.
        const auto join = [](FmhaBlocks a, FmhaBlocks b) {
            return FmhaBlocks{min(a.first, b.first), max(a.end, b.end)};
        };
        const float* const lse = slice.row_value(call.lse);
        FmhaBlocks found{slice.rows(), 0};
        CK_TILE_NO_UNROLL
        for (index_t first = get_thread_id(); first < slice.rows(); first += batch * kBlockSize) {
            CK_TILE_UNROLL
            for (index_t i = 0; i < batch; ++i) {
                const index_t row = min(first + i * kBlockSize, slice.rows() - 1);
                if (SoftmaxRowTerms::is_huge<typename Problem::element_type>(lse[row]))
                    found = join(found, {row, row + 1});
            }
        }
        found = block_all_reduce<Config.warps>(found, join, lds);
        return {found.first / tile * tile, integer_least_multiple(found.end, tile)};
    }
};

} // namespace ck_tile::detail::fmha
