// The tile sizes of a forward kernel, and the defaults for each target.
#pragma once

#include "ck_tile/ops/fmha/block_lists.hpp"
#include "ck_tile/ops/fmha/problem.hpp"
#include "ck_tile/ops/gemm/block/block_gemm.hpp"

namespace ck_tile {

/// The tiles and the schedule of a forward kernel. Start from `fmha_fwd_config`.
struct FmhaFwdConfig {
    index_t tile_q; ///< Rows in a block. The warps share them out, and never exchange results.
    index_t tile_k; ///< Keys in a step.
    index_t warps;
    index_t instruction = 16; ///< As in `BlockGemmConfig`. 0 leaves the choice to the product.
    mma_form form = mma_form::automatic;
    /// `bulk` means the producer and consumer schedule.
    load_method method = load_method::registers;
    index_t stages = 2;
    index_t blocks_per_compute_unit = 1;
    bool packs_heads = false; ///< See `FmhaSlice`.
    bool q_in_lds = false;    ///< Saves Q's registers, for a read on every step.
    /// K and V move element by element and wait in no register. Unaligned tensors always do.
    bool copies_elements = false;
    bool ping_pong = false; ///< Suits `FmhaFwdPingPong` rather than `FmhaFwdMultistage`.
    /// Each row of K and V is looked up by itself, so pages may have any size.
    bool looks_up_rows = false;
    /// Over 1, so many warps share each row's columns, in `FmhaFwdWide`. With `bulk` it is 2, and
    /// the kernel is `FmhaFwdWideRelay`, whose blocks have 64 rows and form a cluster if `tile_q`
    /// is more.
    index_t column_warps = 1;
    /// Each warp has all the rows and its own part of `tile_k`, in `FmhaFwdSharedKeys`.
    bool shares_keys = false;

    friend constexpr bool operator==(const FmhaFwdConfig&, const FmhaFwdConfig&) = default;
};

/// A head dimension as the matrix instructions need it.
template <class Element>
CK_TILE_HOST_DEVICE constexpr index_t padded_head_dim(index_t head_dim) {
    return integer_least_multiple(head_dim, sizeof(Element) == 1 ? 32 : 16);
}

/// Whether K or V can only move element by element. Pages hold too few keys of a column-major V for
/// anything else.
CK_TILE_HOST_DEVICE constexpr bool needs_element_copies(const FmhaFeatures& features) {
    return features.unaligned || (features.paged && features.v_column_major);
}

/// What the default configurations depend on, and one for each kind of matrix unit.
struct FmhaFwdDefaults {
    target_traits traits;
    index_t bytes, d, d_v;
    bool is_long;
    bool has_matrix_instruction;
    bool may_be_paged, needs_element_copies;
    bool edits_scores, drops, v_column_major;
    bool adds_to_scores; ///< A bias or ALiBi, which take registers that a soft cap does not.
    bool widens;         ///< K and V pass through registers, where fp8 becomes the type of Q.
    bool has_small_pages;
    bool v_in_k;
    bool has_variant;

    /// Whether the addresses of K and V take more registers than a dense tensor's.
    CK_TILE_HOST_DEVICE constexpr bool gathers() const {
        return may_be_paged || needs_element_copies;
    }
    /// Short queries wait for memory, which hides the lookups. So one kernel serves all their
    /// pages.
    CK_TILE_HOST_DEVICE constexpr bool looks_up_rows() const {
        // The WMMA that keeps its operands twice has no registers for them beside the widest rows.
        const bool is_crowded =
            traits.matrix == matrix_unit::wmma && traits.fp8 == fp8_format::none && d_v > 192;
        return may_be_paged && !needs_element_copies &&
               (has_small_pages || (!is_long && (widens || !(traits.has_bulk_copy || is_crowded))));
    }
    CK_TILE_HOST_DEVICE constexpr index_t key_bytes() const { return (d + d_v) * bytes; }

    CK_TILE_HOST_DEVICE constexpr bool is_bare_16_bit() const {
        return bytes == 2 && !edits_scores && !drops && !gathers() && !has_variant;
    }

    /// A second kernel for the keys of images and prompts, such as 77 or 257, which leave most of
    /// the last step of `config` empty. It is `config` itself where none is worth compiling.
    CK_TILE_HOST_DEVICE constexpr FmhaFwdConfig with_short_steps(FmhaFwdConfig config) const {
        if (config.method == load_method::bulk && is_bare_16_bit() && d == 64 && d_v == 64)
            config.tile_k = 96, config.stages = 4;
        return config;
    }

    CK_TILE_HOST_DEVICE constexpr FmhaFwdConfig choose() const {
        if (d > 256 || d_v > 256 || v_in_k) return for_wide_rows();
        // The copy engine feeds producer and consumer warps. 8-bit V needs LDS to be transposed in,
        // and a wide one is multiplied 64 columns at a time, with no registers left for features.
        const bool fits_8_bit =
            d_v <= 128 ? d <= 192 : d_v % 64 == 0 && !edits_scores && !drops && !gathers();
        if (traits.has_bulk_copy && is_long && !v_column_major && !widens && !looks_up_rows() &&
            (bytes == 2 || (bytes == 1 && fits_8_bit)))
            return for_copy_engine();
        FmhaFwdConfig config = traits.matrix == matrix_unit::mfma    ? for_mfma()
                               : traits.matrix == matrix_unit::wgmma ? for_wgmma()
                                                                     : for_wave32();
        config.packs_heads = config.tile_q <= 64;
        config.looks_up_rows = looks_up_rows() && !config.copies_elements;
        // Wide gathered tiles need the registers that a second block would take.
        if (config.warps <= 4 && !(gathers() && d_v > 128) &&
            2 * lds_bytes(config) <= traits.lds_bytes)
            config.blocks_per_compute_unit = max(config.blocks_per_compute_unit, 2);
        return config;
    }

    CK_TILE_HOST_DEVICE constexpr index_t lds_bytes(const FmhaFwdConfig& config) const {
        return (config.q_in_lds ? config.tile_q * d * bytes : 0) +
               config.stages * config.tile_k * key_bytes();
    }

    /// 16 rows a warp, and at most 32 KiB of K and V a step.
    CK_TILE_HOST_DEVICE constexpr FmhaFwdConfig plain() const {
        return {.tile_q = is_long ? 128 : 64,
                .tile_k = key_bytes() <= 512    ? 64
                          : key_bytes() <= 1024 ? 32
                                                : 16,
                .warps = is_long ? 8 : 4};
    }

    CK_TILE_HOST_DEVICE constexpr FmhaFwdConfig for_mfma() const {
        FmhaFwdConfig config = plain();
        const bool loads_directly =
            traits.direct_load_bytes == 16 && !needs_element_copies && !widens && !looks_up_rows();
        if (loads_directly) config.method = load_method::direct;
        config.stages = (is_long ? 2 : 1) * (loads_directly ? 2 : 1);
        if (!is_long) return config;

        config.ping_pong = !needs_element_copies;
        const bool is_plain = !edits_scores && !drops && !gathers() && !v_column_major;
        // Q and O of 32 rows must leave room for the scores, and for tiles on their way to LDS.
        const index_t held_bytes = d * bytes + 4 * d_v;
        const bool fits =
            is_plain ? held_bytes <= (loads_directly ? 1536 : 1152) : d <= 192 && d_v <= 128;
        if (bytes > 2 || !fits) return config;
        config.tile_q *= 2;
        if (d_v % 32 == 0) config.instruction = 32;
        if (bytes == 2 && held_bytes > 768)
            config.tile_k =
                is_plain && loads_directly && held_bytes <= 896 && key_bytes() <= 640 ? 64 : 32;
        if (edits_scores &&
            d > (loads_directly || !(adds_to_scores || drops || gathers()) ? 128 : 64))
            config.tile_k = 32;
        // Where the softmax is the longer phase, longer steps spread what each one costs.
        if (key_bytes() <= 256 && held_bytes <= 640 && !edits_scores && !drops && config.ping_pong)
            config.tile_k = 128;
        return config;
    }

    CK_TILE_HOST_DEVICE constexpr FmhaFwdConfig for_copy_engine() const {
        // Where the softmax takes longer than the products, a third warpgroup hides more of it.
        const bool is_wide_8_bit = bytes == 1 && d_v > 128;
        const bool needs_registers =
            edits_scores || drops || (may_be_paged && bytes == 1) || is_wide_8_bit;
        index_t groups = !needs_registers && (bytes == 1 || key_bytes() <= 256) ? 3 : 2;
        index_t keys = key_bytes() <= 512 ? 128 : key_bytes() <= 640 && d_v <= 128 ? 96 : 64;
        if (is_bare_16_bit()) {
            // These leave no registers or LDS for anything more.
            if (keys == 96 && d <= 192) keys = 112;
            if (groups == 2 && max(d, d_v) <= 96) groups = 3, keys = 96;
        }
        // A bias and dropout together leave registers for only half as many scores.
        const bool halves_keys = bytes == 2 && edits_scores && drops;
        return {.tile_q = 64 * groups,
                .tile_k = halves_keys ? keys / 2 : keys,
                .warps = 4 * groups,
                .instruction = 0,
                .method = load_method::bulk,
                .stages = key_bytes() <= 256 ? 3 : 2,
                .packs_heads = bytes == 2 && !edits_scores && !drops,
                .q_in_lds = d > 128 || d_v > 128 || needs_registers || groups == 3};
    }

    /// Only 16-bit types run on wgmma here; the others use the warp-level instruction.
    CK_TILE_HOST_DEVICE constexpr FmhaFwdConfig for_wgmma() const {
        FmhaFwdConfig config = plain();
        // ptxas 13.0 may give P the registers of a Q that wgmma reads on every pass of the loop.
        config.q_in_lds = bytes >= 2 || d > 128;
        if (bytes == 2) config.instruction = 0;
        if (bytes == 4) config.form = mma_form::split_tf32;
        if (gathers() && (d_v > 128 || (bytes == 1 && edits_scores)))
            config.tile_k = max(config.tile_k / 2, bytes == 1 ? 32 : 16);
        if (bytes >= 2 && !needs_element_copies && !widens) {
            config.method = load_method::direct;
            config.stages = bytes == 2 ? 3 : 2;
        }
        // Decoding is as fast as the bytes that are in flight. Of an fp8 cache or of wide rows, a
        // block has only one step's, so as many blocks as the registers allow share a compute unit.
        if (!is_long && bytes == 2 && may_be_paged && !needs_element_copies && !edits_scores &&
            !drops) {
            if (d_v > 128) {
                config.tile_k = 32;
                config.stages = config.blocks_per_compute_unit = 2;
            } else if (widens && d <= 128) {
                config.stages = key_bytes() <= 256 ? 2 : 1;
                config.blocks_per_compute_unit = key_bytes() <= 256 ? 4 : 3;
            }
        }
        return config;
    }

    /// One warp's registers cannot hold such a row of Q and of O.
    CK_TILE_HOST_DEVICE constexpr FmhaFwdConfig for_wide_rows() const {
        if (traits.has_bulk_copy && is_long && bytes == 2 && !v_column_major && !widens &&
            !has_small_pages)
            // Unless two blocks share their loads, K and V together would outrun the L2 cache.
            return {.tile_q = v_in_k ? 64 : 128,
                    .tile_k = 48,
                    .warps = 12,
                    .method = load_method::bulk,
                    .packs_heads = true,
                    .column_warps = 2};
        FmhaFwdConfig config{.tile_q = 16,
                             .tile_k = bytes == 1 ? 32 : 16,
                             .warps = 4,
                             .stages = 1,
                             .packs_heads = true,
                             .copies_elements = v_column_major,
                             .looks_up_rows = may_be_paged && !needs_element_copies &&
                                              (!is_long || has_small_pages || v_in_k)};
        if (traits.matrix == matrix_unit::mfma) {
            if (bytes == 2 && traits.has_double_depth_mfma) config.tile_k = 32;
            if (bytes <= 2) config.blocks_per_compute_unit = 2;
        } else if (traits.matrix == matrix_unit::wgmma) {
            if (bytes == 4) config.form = mma_form::split_tf32;
            config.warps = 8;
            // Split in two, fp32 operands leave no registers for the addresses of pages, or for
            // more steps.
            if (bytes == 4 && (may_be_paged || edits_scores || drops))
                config.copies_elements = true;
            if (v_in_k && bytes == 2 && !needs_element_copies && !widens) {
                config.warps = 4, config.stages = 5, config.blocks_per_compute_unit = 2;
                config.method = load_method::direct;
            }
        } else {
            if (!has_matrix_instruction) config.form = mma_form::fma_shuffle;
            config.warps = bytes == 4 ? 16 : 8;
        }
        config.column_warps = config.warps;
        if (traits.matrix == matrix_unit::mfma && is_long && bytes <= 2 && !v_column_major) {
            // Each SIMD has one warp, with 32 rows and half of the columns.
            config.tile_q = 64, config.tile_k = config.instruction = 32;
            config.column_warps = 2, config.blocks_per_compute_unit = 1;
        }
        return config;
    }

    /// 32 lanes of 256 registers are half of what an MFMA warp has, and LDS ends at 64 KiB.
    CK_TILE_HOST_DEVICE constexpr FmhaFwdConfig for_wave32() const {
        const bool is_light =
            is_long && key_bytes() <= 512 && d_v <= 128 && !gathers() && !edits_scores;
        FmhaFwdConfig config = plain();
        if (has_matrix_instruction) {
            // The WMMA that has no fp8 also keeps its operands twice.
            config.q_in_lds = d_v > 128 || d * bytes > (traits.fp8 == fp8_format::none ? 128 : 256);
            if (!is_light || drops) config.tile_k = key_bytes() <= 512 ? 32 : 16;
            // A second stage of wide rows would be widened while the registers are fullest.
            if (widens && d_v > 128 && looks_up_rows()) config.stages = 1;
        } else {
            config = {.tile_q = is_light ? 128 : 64,
                      .tile_k = 16,
                      .warps = is_light ? 8 : 4,
                      .form = mma_form::fma_shuffle,
                      .q_in_lds = true};
        }
        const bool is_plain_16_bit = bytes == 2 && !gathers() && !drops && !v_column_major;
        config.copies_elements =
            d_v > 128 && (edits_scores || !(has_matrix_instruction || is_plain_16_bit));
        if (lds_bytes(config) > traits.lds_bytes) config.stages = 1;
        for (; lds_bytes(config) > traits.lds_bytes; config.tile_q /= 2) config.warps /= 2;
        return config;
    }
};

/// A tile that spanned two blocks of queries would visit the keys of both their lists, and so would
/// one that packed heads.
CK_TILE_HOST_DEVICE constexpr FmhaFwdConfig fit_to_block_lists(FmhaFwdConfig config) {
    constexpr index_t tile = FmhaBlockLists::tile;
    config.packs_heads = false;
    if (tile % config.tile_k != 0) config.tile_k = tile / 2;
    if (config.tile_q <= tile) return config;
    // Each warp keeps its rows, so that it reads no more of LDS for each product.
    config.warps = config.warps * tile / config.tile_q;
    config.tile_q = tile;
    if (config.ping_pong) {
        // Two blocks share a compute unit in place of the two halves of one.
        config.ping_pong = false;
        config.tile_k = min(config.tile_k, 64);
        config.stages = config.method == load_method::direct ? 2 : 1;
        config.blocks_per_compute_unit = 2;
    }
    return config;
}

template <target Target, class Problem>
CK_TILE_HOST_DEVICE constexpr FmhaFwdDefaults fmha_fwd_defaults(bool is_short) {
    using Element = typename Problem::element_type;
    constexpr FmhaFeatures features = Problem::features;
    return {.traits = traits_of(Target),
            .bytes = sizeof(Element),
            .d = padded_head_dim<Element>(Problem::head_dim),
            .d_v = padded_head_dim<Element>(Problem::head_dim_v),
            .is_long = !is_short && !features.unaligned,
            .has_matrix_instruction = !multiplies_on_vector_unit<Target, Element>,
            .may_be_paged = features.paged,
            .needs_element_copies = needs_element_copies(features),
            .edits_scores = features.bias || features.alibi || features.soft_cap,
            .drops = features.dropout,
            .v_column_major = features.v_column_major,
            .adds_to_scores = features.bias || features.alibi,
            .widens = features.fp8_cache,
            .has_small_pages = features.small_pages,
            .v_in_k = features.v_in_k,
            .has_variant = features.block_sparse ||
                           !std::is_same_v<typename Problem::variant_type, FmhaStandardVariant>};
}

/// The default configuration: for long queries, or with `is_short` for a few of them.
template <target Target, class Problem>
CK_TILE_HOST_DEVICE constexpr FmhaFwdConfig fmha_fwd_config(bool is_short) {
    const FmhaFwdConfig config = fmha_fwd_defaults<Target, Problem>(is_short).choose();
    return Problem::features.block_sparse ? fit_to_block_lists(config) : config;
}

} // namespace ck_tile
