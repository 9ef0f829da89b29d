// How the backward pass is tiled, and each target's choice.
#pragma once

#include "ck_tile/core/arch/atomic.hpp"
#include "ck_tile/core/arch/mma_types.hpp"
#include "ck_tile/core/tensor/tile_loader.hpp"
#include "ck_tile/ops/fmha/problem.hpp"

namespace ck_tile {

/// Where a block keeps an operand that every step uses.
enum class fmha_home { registers, lds, global };

/// A block holds `tile_k` keys and steps through the queries. The kernel that computes dQ alone is
/// its mirror image: it holds `tile_k` queries and steps through `tile_q` keys at a time.
struct FmhaBwdConfig {
    index_t head_dim = 0, head_dim_v = 0; ///< Padded to suit the matrix instructions.
    index_t tile_q = 0, tile_k = 0;
    index_t warps = 4; ///< That multiply. Each takes its share of the keys.
    index_t stages = 2;
    /// Where the gradients of a whole head dimension do not fit the registers, so many blocks take
    /// a slice of it each. All of them recompute the scores.
    index_t slices = 1;
    index_t instruction = 16; ///< As in `BlockGemmConfig`.
    mma_form form = mma_form::automatic;
    load_method method = load_method::registers;
    fmha_home k_home = fmha_home::lds, v_home = fmha_home::lds;
    /// Bytes of a row that a lane reads at a time, where it must transpose them in registers.
    index_t across_bytes = 16;
    bool hoists_addresses = true; ///< Whether there are registers to spare for those of LDS.
};

namespace detail::fmha {

/// How the warps divide a tile of dQ. Where it is small or of an odd size, the last have no part.
struct d_q_warps {
    index_t columns = 1, rows = 1;

    CK_TILE_HOST_DEVICE constexpr explicit d_q_warps(const FmhaBwdConfig& config) {
        const index_t atoms = config.head_dim / config.slices / config.instruction;
        if (config.instruction == 64) {
            columns = 4 * greatest_common_divisor(config.warps / 4, atoms);
            rows = config.warps / columns;
            return;
        }
        for (index_t across = 1; across <= config.warps; ++across) {
            index_t down = config.tile_q / config.instruction;
            while (across * down > config.warps) down /= 2;
            if (atoms % across == 0 && across * down >= count()) columns = across, rows = down;
        }
    }
    CK_TILE_HOST_DEVICE constexpr index_t count() const { return columns * rows; }
};

constexpr void pad_head_dims(FmhaBwdConfig& config) {
    for (index_t* length : {&config.head_dim, &config.head_dim_v}) {
        *length = integer_least_multiple(*length, config.instruction * config.slices);
        while (config.slices > 1 && !is_power_of_two(*length)) *length += 16;
    }
}

constexpr index_t multistage_lds_bytes(FmhaBwdConfig config, index_t element_bytes) {
    pad_head_dims(config);
    const index_t held = (config.k_home == fmha_home::lds ? config.head_dim : 0) +
                         (config.v_home == fmha_home::lds ? config.head_dim_v : 0);
    const index_t stage = config.tile_q * (config.head_dim + config.head_dim_v) * element_bytes +
                          max(1024, config.warps * 256);
    return config.tile_k * (held + 2 * config.tile_q) * element_bytes + config.stages * stage;
}

} // namespace detail::fmha

/// The default configuration of `Problem` on `which`.
template <class Problem>
constexpr FmhaBwdConfig fmha_bwd_default_config(target which) {
    using namespace detail::fmha;
    constexpr index_t element_bytes = sizeof(typename Problem::element_type);
    constexpr FmhaFeatures features = Problem::features;
    // These keep more tiles of scores in registers.
    constexpr bool is_heavy = features.bias || features.alibi || features.soft_cap ||
                              features.unaligned ||
                              !std::is_same_v<typename Problem::variant_type, FmhaStandardVariant>;
    const target_traits traits = traits_of(which);
    FmhaBwdConfig config{.head_dim = Problem::head_dim, .head_dim_v = Problem::head_dim_v};
    pad_head_dims(config);
    const index_t columns = config.head_dim + config.head_dim_v;
    const auto fits = [&] {
        return multistage_lds_bytes(config, element_bytes) <= traits.lds_bytes;
    };
    if (traits.direct_load_bytes == 16 && !features.unaligned) config.method = load_method::direct;

    if (traits.matrix == matrix_unit::mfma) {
        // Two waves on each SIMD hide each other's softmax and LDS reads. Each has 256 registers,
        // of which 16 keys take `held`: their gradients, and K, its transpose and V.
        const index_t held = columns / 4 + (columns + config.head_dim) * element_bytes / 16;
        config.k_home = config.v_home = fmha_home::registers;
        config.warps = held <= (is_heavy                                 ? 64
                                : features.dropout || element_bytes == 2 ? 120
                                                                         : 160)
                           ? 8
                           : 4;
        config.tile_k = 16 * config.warps;
        config.tile_q = 32;
        config.stages = config.method == load_method::direct ? 3 : 2;
        // Twice the keys halve the LDS reads and the atomics for each product. They fit where the
        // head is short, or where LDS can hold K and read it transposed.
        if (!is_heavy && !features.dropout && element_bytes == 2 &&
            held <= (traits.has_transpose_load ? 112 : 56)) {
            config.tile_k = 256;
            if (held > 56) config.k_home = fmha_home::lds;
        }
        if (!fits() || (features.unaligned && columns > 256)) config.tile_q = 16;
        // Direct loads give every thread as many words.
        const index_t narrowest =
            detail::greatest_common_divisor(config.head_dim, config.head_dim_v);
        if (config.tile_q * narrowest * element_bytes % (256 * config.warps) != 0) {
            config.method = load_method::registers;
            config.stages = 2;
        }
        if (!fits()) config.stages -= 1;
    } else if (traits.matrix == matrix_unit::wgmma) {
        config.warps = 8;
        config.tile_k = 128;
        config.slices = columns > (is_heavy ? 256 : 320) ? 2 : 1;
        if (element_bytes == 2) {
            config.instruction = 64;
            config.tile_q = max(columns <= 128   ? 128 >> is_heavy
                                : columns <= 256 ? 64 >> is_heavy
                                                 : 0,
                                32);
        } else {
            config.form = mma_form::split_tf32;
            config.tile_q = 32;
            if (!fits() || features.unaligned) config.tile_q = 16;
            if (!fits()) config.warps = 4, config.tile_k = 64;
        }
    } else {
        // 256 registers in a wave of 32 hold the gradients of 16 keys, and little else.
        const bool multiplies_by_fma = traits.matrix == matrix_unit::none || element_bytes == 4;
        if (multiplies_by_fma) config.form = mma_form::fma_shuffle;
        config.hoists_addresses = columns <= 64;
        config.across_bytes = multiplies_by_fma ? 16 : columns <= 128 ? 8 : 4;
        config.tile_k = 64;
        config.tile_q = columns <= 128 && !is_heavy && !multiplies_by_fma ? 32 : 16;
        const index_t most_columns = is_heavy ? 128 : 256;
        while (columns > most_columns * config.slices) config.slices *= 2;
        if (!fits()) config.stages = 1;
        if (!fits()) config.v_home = fmha_home::global;
        if (!fits() || (features.unaligned && columns > 128)) {
            // With LDS to spare, more warps share the loads and so need fewer registers for them.
            config.k_home = config.v_home = fmha_home::global;
            config.warps = features.unaligned && element_bytes == 2 ? 16 : 8;
            config.tile_k = 16 * config.warps;
        }
    }
    pad_head_dims(config);
    return config;
}

} // namespace ck_tile
