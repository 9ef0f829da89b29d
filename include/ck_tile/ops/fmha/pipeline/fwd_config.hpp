// The tile sizes of a forward kernel, and the defaults for each target.
#pragma once

#include "ck_tile/ops/fmha/problem.hpp"
#include "ck_tile/ops/gemm/block/block_gemm.hpp"

namespace ck_tile {

struct FmhaFwdConfig {
    index_t tile_q; ///< Rows in a block. The warps share them out, and never exchange results.
    index_t tile_k; ///< Keys in a step.
    index_t warps;
    index_t instruction = 16; ///< As in `BlockGemmConfig`: 16, 32 or 64.
    mma_form form = mma_form::automatic;
    load_method method =
        load_method::registers; ///< `bulk` means the producer and consumer schedule.
    index_t stages = 2;
    index_t blocks_per_compute_unit = 1;
    bool packs_heads = false; ///< See `FmhaSlice`.
    bool q_in_lds = false;    ///< Saves Q's registers, for a read on every step.
    /// K and V move element by element and wait in no register. Unaligned tensors always do.
    bool copies_elements = false;
    bool ping_pong = false; ///< Suits `FmhaFwdPingPong` rather than `FmhaFwdMultistage`.
};

namespace detail::fmha {

/// A head dimension as the matrix instructions need it.
template <class Element>
CK_TILE_HOST_DEVICE constexpr index_t padded_head_dim(index_t head_dim) {
    return integer_least_multiple(head_dim, sizeof(Element) == 1 ? 32 : 16);
}

} // namespace detail::fmha

/// The default configuration: for long queries, or with `is_short` for a few of them.
template <target Target, class Problem>
CK_TILE_HOST_DEVICE constexpr FmhaFwdConfig fmha_fwd_config(bool is_short) {
    using Element = typename Problem::element_type;
    constexpr target_traits traits = traits_of(Target);
    constexpr FmhaFeatures features = Problem::features;
    constexpr index_t bytes = sizeof(Element);
    constexpr index_t d = detail::fmha::padded_head_dim<Element>(Problem::head_dim);
    constexpr index_t d_v = detail::fmha::padded_head_dim<Element>(Problem::head_dim_v);
    constexpr index_t key_bytes = (d + d_v) * bytes;
    constexpr bool gathers = features.paged || features.unaligned;
    constexpr bool edits_scores = features.bias || features.alibi || features.soft_cap;

    // The copy engine feeds producer and consumer warps. It cannot gather, and 8-bit V needs LDS to
    // be turned in.
    if (traits.has_bulk_copy && !is_short && !gathers && !features.v_column_major &&
        (bytes == 2 || (bytes == 1 && d <= 192 && d_v <= 128))) {
        // Where the softmax takes longer than the products, a third warpgroup hides more of it.
        const bool needs_registers = edits_scores || features.dropout;
        const index_t groups = !needs_registers && (bytes == 1 || key_bytes <= 256) ? 3 : 2;
        return {.tile_q = 64 * groups,
                .tile_k = key_bytes <= 512                 ? 128
                          : key_bytes <= 640 && d_v <= 128 ? 96
                                                           : 64,
                .warps = 4 * groups,
                .instruction = 64,
                .method = load_method::bulk,
                .stages = key_bytes <= 256 ? 3 : 2,
                .q_in_lds = d > 128 || d_v > 128 || needs_registers || groups == 3};
    }

    // Every warp starts with 16 rows. Registers, mostly those of O and Q, decide who gets more.
    FmhaFwdConfig config{.tile_q = 64, .tile_k = key_bytes <= 512 ? 64 : 32, .warps = 4};
    if (key_bytes > 1024) config.tile_k = 16;
    const bool is_long = !is_short && !features.unaligned;
    if (traits.matrix == matrix_unit::mfma) {
        const bool is_wide = is_long && bytes <= 2 && d_v <= 128 && d <= 192;
        config.warps = is_long ? 8 : 4;
        config.tile_q = config.warps * (is_wide ? 32 : 16);
        if (is_wide && d_v % 32 == 0) config.instruction = 32;
        if (is_wide && edits_scores && d > 64) config.tile_k = 32;
        if (traits.direct_load_bytes == 16 && !gathers) {
            config.method = load_method::direct;
            config.ping_pong = is_long;
            config.stages = is_long ? 4 : 2;

        } else if (!is_long) {
            config.stages = 1;
        }
    } else if (traits.matrix == matrix_unit::wgmma) {
        config.warps = is_long ? 8 : 4;
        config.tile_q = 16 * config.warps;
        // ptxas 13.0 may give P the registers of a Q that wgmma reads on every pass of the loop.
        config.q_in_lds = bytes >= 2 || d > 128;
        if (bytes == 2) config.instruction = 64;
        if (bytes == 4) config.form = mma_form::split_tf32;
        if (gathers && (d_v > 128 || (bytes == 1 && edits_scores)))
            config.tile_k = max(config.tile_k / 2, bytes == 1 ? 32 : 16);
        if (bytes >= 2 && !gathers) {
            config.method = load_method::direct;
            config.stages = bytes == 2 ? 3 : 2;
        }
    } else {
        // 32 lanes with 256 registers each, and 64 KiB of LDS.
        const bool is_vector = !detail::has_matrix_instruction<Target, Element, Element>;
        const bool repeats_operands = !is_vector && traits.fp8 == fp8_format::none;
        if (is_vector) config.form = mma_form::fma_shuffle;
        config.q_in_lds = is_vector || d * bytes > (repeats_operands ? 128 : 256);
        config.tile_k = is_vector || key_bytes > 512 ? 16 : 32;
        const bool is_light =
            is_long && key_bytes <= 512 && d_v <= 128 && !gathers && !edits_scores;
        if (is_light && !is_vector && !features.dropout) config.tile_k = 64;
        // On the vector unit, a second row for each lane halves the cost of fetching K and V.
        const index_t warp_rows = is_light && is_vector ? 32 : 16;
        config.warps = is_long && !is_vector ? 8 : 4;
        const auto lds_bytes = [&] {
            return config.q_in_lds * config.warps * warp_rows * d * bytes +
                   config.stages * config.tile_k * key_bytes;
        };
        if (lds_bytes() > traits.lds_bytes) config.stages = 1;
        while (lds_bytes() > traits.lds_bytes) config.warps /= 2;
        config.tile_q = warp_rows * config.warps;
        config.copies_elements = d_v > 128 && (is_vector || edits_scores);
    }
    config.packs_heads = config.tile_q <= 64;
    if (config.warps <= 4 && !(gathers && d_v > 128)) {
        const index_t lds_bytes =
            config.q_in_lds * config.tile_q * d * bytes + config.stages * config.tile_k * key_bytes;
        config.blocks_per_compute_unit = 2 * lds_bytes <= traits.lds_bytes ? 2 : 1;
    }
    return config;
}

} // namespace ck_tile
