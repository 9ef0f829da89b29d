// The default tuning of each pipeline, from what a target can do.
#pragma once

#include "ck_tile/ops/gemm/block/block_gemm.hpp"
#include "ck_tile/ops/gemm/config.hpp"

namespace ck_tile {
namespace detail {

struct gemm_facts {
    target_traits target;
    index_t element_bytes; ///< In LDS.
    bool on_vector_unit;
    bool is_widened;      ///< 8-bit floats that must be converted first.
    bool widens_both;     ///< A and B, which a square tile does least often.
    bool is_fp32;         ///< Or tf32 on a target that multiplies it as fp32.
    bool has_short_sums;  ///< Needs a second set of accumulators; see `GemmPolicy::promotes`.
    bool along_k;         ///< Both operands are K-contiguous.
    bool reads_any_major; ///< LDS is read at full width in either layout.
    bool is_preshuffled;
    bool transposes_8_bit_a; ///< Its narrow loads need more offsets than a ping-pong has room for.
    bool is_usual;           ///< The tile, the warps and the stages are all left open.
};

CK_TILE_HOST_DEVICE constexpr gemm_pipeline default_gemm_pipeline(const gemm_facts& facts,
                                                                  gemm_tile_class tile_class) {
    using enum gemm_pipeline;
    if (facts.is_preshuffled || tile_class == gemm_tile_class::unaligned) return memory;
    // Copies that bypass registers cannot transpose.
    const bool copies_directly = facts.target.direct_load_bytes == 16 && !facts.on_vector_unit &&
                                 !facts.is_widened && (facts.along_k || facts.reads_any_major);
    if (facts.target.has_bulk_copy && copies_directly) return producer_consumer;
    if (tile_class == gemm_tile_class::skinny) return memory;
    if (facts.is_fp32) return compute;
    // On an MI300X, AMD measured a higher clock with the 16x16 MFMA than with the 32x32, and more
    // speed with rows of a whole cache line.
    if (facts.target.matrix == matrix_unit::mfma && facts.target.direct_load_bytes < 16 &&
        facts.is_usual && !facts.on_vector_unit && !facts.transposes_8_bit_a)
        return staged_ping_pong;
    if (!copies_directly) return compute;
    return tile_class == gemm_tile_class::large ? ping_pong : async;
}

/// A tile whose K step is in bytes, so that one row serves every type.
struct gemm_tuning {
    index_t m, n, k_bytes;
    GemmWarps warps;
    index_t stages;
    index_t blocks_per_cu = 1;
    index_t cluster = 1;
};

// clang-format off
CK_TILE_HOST_DEVICE constexpr gemm_tuning default_gemm_tuning(const gemm_facts& facts,
                                                              gemm_tile_class tile_class,
                                                              gemm_pipeline pipeline) {
    using enum gemm_pipeline;
    const bool large = tile_class == gemm_tile_class::large;
    const bool skinny = tile_class == gemm_tile_class::skinny;
    const bool unaligned = tile_class == gemm_tile_class::unaligned;
    const index_t narrow_k = facts.element_bytes == 1 ? 32 : 64;
    const index_t depth = pipeline == compute ? 2 : 3;

    //                                             m    n    k bytes   warps   stages blocks
    if (facts.on_vector_unit) {
        if (unaligned)                     return {64,  64,  32,       {1, 4}, 1,     2};
        if (skinny)                        return {16,  64,  128,      {1, 4}, depth, 2};
        if (!large || facts.is_widened)    return {64,  64,  64,       {1, 4}, depth, 2};
        return                                    {128, 128, 64,       {1, 8}, pipeline == memory ? 2 : depth};
    }
    if (facts.target.matrix == matrix_unit::wgmma) {
        if (unaligned)                     return {64,  64,  narrow_k, {4, 2}, 1,     2};
        if (pipeline == producer_consumer) { //                                          cluster
            if (skinny)                    return {64,  64,  facts.along_k ? 256 : 128, {4, 1}, facts.along_k ? 6 : 12};
            if (!large)                    return {64,  128, 128,      {4, 1}, 8};
            return                                {128, 256, 128,      {8, 1}, 4,     1, 2};
        }
        if (pipeline != async && !skinny)  return {128, 128, 128,      {8, 1}, 2};
        if (pipeline != async)             return {64,  64,  128,      {4, 1}, depth, 2};
        if (skinny)                        return {64,  64,  128,      {4, 1}, 12};
        if (!large)                        return {64,  128, 128,      {4, 1}, 4,     2};
        if (facts.has_short_sums)          return {128, 128, 128,      {8, 1}, 6};
        return                                    {128, 256, 128,      {8, 1}, 4};
    }
    if (facts.target.matrix == matrix_unit::wmma) {
        if (unaligned)                     return {64,  64,  narrow_k, {2, 4}, 1,     2};
        if (skinny)                        return {16,  64,  128,      {1, 4}, depth, 2};
        if (facts.is_preshuffled)          return {64,  128, 64,       {1, 8}, 2};
        if (!large || pipeline == memory)  return {128, 128, 64,       {2, 4}, depth};
        if (facts.widens_both && facts.is_usual)
                                           return {256, 256, 64,       {4, 4}, 2};
        return                                    {128, 256, 64,       {2, 4}, 2};
    }
    // MFMA. With 64 KiB of LDS, two stages of a large tile leave 64 bytes for K.
    const bool roomy = facts.target.lds_bytes >= 160 * 1024;
    const index_t k = roomy ? 128 : 64;
    const bool small = !large || facts.is_fp32 || facts.is_widened;
    if (unaligned)                         return {64,  64,  narrow_k, {2, 2}, 1,     2};
    if (pipeline == staged_ping_pong) {
        if (!large)                        return {128, 128, 128,      {2, 4}, 2,     2};
        if (facts.transposes_8_bit_a)      return {256, 128, 128,      {4, 2}, 2};
        return                                    {256, 256, 128,      {2, 4}, 2};
    }
    if (skinny)                            return {32,  64,  256,      {1, 4}, pipeline == async && !roomy ? 2 : depth};
    if (facts.is_preshuffled)              return {128, 128, 128,      {1, 4}, 2,     2};
    if (pipeline == memory)                return {128, 128, 128,      {2, 4}, 3};
    if (pipeline == ping_pong)             return {256, small || !(facts.along_k || roomy) ? 128 : 256, k, {2, 4}, 2};
    if (pipeline == async && roomy && !small) return {256, 128, k,     {4, 2}, 3};
    if (pipeline == async)                 return {128, 128, k,        {2, 2}, 4};
    if (small)                             return {128, 128, k,        {2, 2}, 2,     2};
    if (roomy)                             return {256, 128, k,        {4, 2}, 2};
    return                                        {256, 256, k,        {2, 4}, 2};
}
// clang-format on

} // namespace detail

/// `config` with what it leaves open filled in for a target, an input type and the layouts.
template <target Target, class Input>
CK_TILE_HOST_DEVICE constexpr GemmConfig
resolve_gemm_config(GemmConfig config, gemm_layout a_layout, gemm_layout b_layout) {
    constexpr target_traits traits = traits_of(Target);
    using A = gemm_a_t<Input>;
    using B = gemm_b_t<Input>;
    using T = computed_t<Target, A, B>;
    constexpr index_t element_bytes = sizeof(storage_t<T>);
    constexpr bool has_wgmma = traits.matrix == matrix_unit::wgmma;
    detail::gemm_facts facts{
        .target = traits,
        .element_bytes = element_bytes,
        .on_vector_unit = multiplies_on_vector_unit<Target, T> || config.lane_shuffles,
        .is_widened = min(sizeof(storage_t<A>), sizeof(storage_t<B>)) < sizeof(storage_t<T>),
        .widens_both = max(sizeof(storage_t<A>), sizeof(storage_t<B>)) < sizeof(storage_t<T>),
        .is_fp32 = element_bytes == 4 && !(std::is_same_v<T, tf32_t> && traits.has_tf32),
        .has_short_sums = has_wgmma && is_8bit_float_v<T>,
        .along_k = a_layout == gemm_layout::row_major && b_layout != gemm_layout::row_major,
        .reads_any_major = has_wgmma ? element_bytes == 2 : has_transpose_load_v<T, Target>,
        .is_preshuffled = b_layout == gemm_layout::preshuffled,
        .transposes_8_bit_a = element_bytes == 1 && a_layout != gemm_layout::row_major,
        .is_usual = config.tile.m + config.tile.n + config.tile.k + config.warps.m +
                        config.warps.n + config.stages ==
                    0};
    if (config.pipeline == gemm_pipeline::automatic)
        config.pipeline = detail::default_gemm_pipeline(facts, config.tile_class);
    // Operands that are widened on their way into LDS are tuned as the 16-bit ones that they
    // become.
    if (stages_in_registers(config.pipeline)) facts.is_widened = false;
    if (facts.is_widened) facts.element_bytes = 1;

    const detail::gemm_tuning usual =
        detail::default_gemm_tuning(facts, config.tile_class, config.pipeline);
    const auto fill = [](index_t& field, index_t value) { field = field != 0 ? field : value; };
    // The usual occupancy may not be possible with another tile.
    fill(config.blocks_per_cu, facts.is_usual ? usual.blocks_per_cu : 1);
    fill(config.cluster, facts.is_usual && !config.is_flexible ? usual.cluster : 1);
    fill(config.tile.m, usual.m);
    fill(config.tile.n, usual.n);
    fill(config.tile.k, usual.k_bytes / facts.element_bytes);
    fill(config.warps.m, usual.warps.m);
    fill(config.warps.n, usual.warps.n);
    fill(config.stages, usual.stages);
    // A lane of wgmma holds runs of only two results; the other atoms give it 16 bytes.
    if (config.store == gemm_store::automatic)
        config.store = has_wgmma || config.tile_class != gemm_tile_class::large
                           ? gemm_store::lds
                           : gemm_store::direct;
    return config;
}

/// The same for a kernel whose warps all make the same calls.
template <target Target, class T>
CK_TILE_HOST_DEVICE constexpr GemmConfig
resolve_gemm_config_for_block(GemmConfig config, gemm_layout a_layout, gemm_layout b_layout) {
    if (config.pipeline == gemm_pipeline::automatic &&
        resolve_gemm_config<Target, T>(config, a_layout, b_layout).pipeline ==
            gemm_pipeline::producer_consumer)
        config.pipeline = gemm_pipeline::async;
    return resolve_gemm_config<Target, T>(config, a_layout, b_layout);
}

} // namespace ck_tile
