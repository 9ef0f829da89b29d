// A compiled attention kernel as a value, so that choosing one needs no template.
#pragma once

#include "ck_tile/host/operator.hpp"
#include "ck_tile/ops/fmha/api/arguments.hpp"
#include "ck_tile/ops/fmha/problem.hpp"

namespace ck_tile {

/// The calls that a kernel serves: an `FmhaProblem` as a value.
struct FmhaCoverage {
    data_type type = data_type::bf16;
    index_t head_dim = 0;
    index_t head_dim_v = head_dim;
    FmhaFeatures features{};
    bool has_variant = false;
    bool variant_has_members = false;
    bool any_page_size = false; ///< Serves `small_pages`, whatever `features` says.

    template <class Problem>
    static constexpr FmhaCoverage of() {
        using Variant = std::conditional_t<Problem::features.block_sparse, FmhaStandardVariant,
                                           typename Problem::variant_type>;
        return {.type = data_type_of<typename Problem::element_type>,
                .head_dim = Problem::head_dim,
                .head_dim_v = Problem::head_dim_v,
                .features = Problem::features,
                .has_variant = !std::is_same_v<Variant, FmhaStandardVariant>,
                .variant_has_members = !std::is_empty_v<Variant>};
    }
};

/// The first step of a block-sparse call. The pass then gets the tables as its `variant`.
using FmhaFillBlockTables = status (*)(const FmhaFwdArgs&, const FmhaBlockTables&,
                                       runtime::stream_t);

struct FmhaFwdPart;
struct FmhaFwdParts;

/// One forward kernel for one target.
///
/// Its functions get arguments that are valid, within `serves`, have a Q that is not empty, and
/// are normalised: `scores.scale` and `splits` are never 0, a side of the mask that can hide
/// nothing is -1, and the stride of a dimension of length 1 is aligned.
struct FmhaFwdInstance {
    const char* name = ""; ///< The schedule's. `fmha_name` adds the problem and the tile.
    target arch{};
    FmhaCoverage serves{};
    index_t tile_q = 0;                  ///< Query rows in a block.
    index_t tile_k = 0;                  ///< Keys in a step.
    index_t blocks_per_compute_unit = 1; ///< How many are resident at once.
    bool packs_heads = false; ///< The rows of a block run through all query heads of a group.
    bool can_split = false;   ///< Serves `splits` over 1.
    status (*accepts)(const FmhaFwdArgs&) = nullptr; ///< Optional: limits of this kernel's own.
    /// Optional.
    std::size_t (*workspace_bytes)(const FmhaFwdArgs&, const runtime::device_info&) = nullptr;
    status (*launch)(const FmhaFwdArgs&, runtime::stream_t) = nullptr;
    index_t cluster_size = 1; ///< The blocks that share one tile.
    /// Optional, and both or neither: they let the work follow each sequence's own lengths. The
    /// first launches this kernel alone, and the second all the kernels of a call.
    status (*launch_part)(const FmhaFwdArgs&, const FmhaFwdPart&, runtime::stream_t) = nullptr;
    status (*launch_parts)(const FmhaFwdArgs&, const FmhaFwdParts&, runtime::stream_t) = nullptr;
    FmhaFillBlockTables fill_block_tables = nullptr; ///< With `block_sparse`.
    /// A tile of packed heads takes longer than one of a single head, by the time of so many keys.
    index_t packing_keys = 0;
    double relative_time = 1; ///< Of a tile, over what its size and `serves` suggest.
    /// Where a kernel is listed only to waste fewer keys than another, that one's `tile_k`.
    index_t usual_tile_k = 0;
    bool shares_keys = false; ///< See `FmhaFwdConfig`. Such a kernel is bound by memory.
};

/// One backward pass for one target, with the kernels that run before and after the main one.
/// Its functions get what those of `FmhaFwdInstance` get, but there may be no queries or no keys.
struct FmhaBwdInstance {
    const char* name = "";
    target arch{};
    FmhaCoverage serves{};
    index_t tile_q = 0;            ///< Query rows in a step.
    index_t tile_k = 0;            ///< Keys in a block.
    bool is_deterministic = false; ///< Serves `deterministic`. Other calls prefer one that is not.
    status (*accepts)(const FmhaBwdArgs&) = nullptr;
    std::size_t (*workspace_bytes)(const FmhaBwdArgs&, const runtime::device_info&) = nullptr;
    status (*launch)(const FmhaBwdArgs&, runtime::stream_t) = nullptr;
    FmhaFillBlockTables fill_block_tables = nullptr; ///< With `block_sparse`.
};

/// The kernels among which a call chooses.
using FmhaFwdInstances = std::span<const FmhaFwdInstance>;
using FmhaBwdInstances = std::span<const FmhaBwdInstance>;

namespace detail::fmha {

/// From times on an H200. The copy engine cannot move the rows of packed heads, so one warp's lanes
/// load a tile's Q, and the consumers store its O.
inline constexpr index_t producer_packing_keys = 64;
/// From times on an H100, where the relay's 64 rows take 0.8 of the time of the other kernel's 16.
inline constexpr double relay_block_time = 0.5;

struct feature_entry {
    bool FmhaFeatures::* member;
    const char* name;
    const char* argument; ///< What in a call asks for it.
};

inline constexpr feature_entry feature_table[] = {
    {&FmhaFeatures::bias, "bias", "scores.bias"},
    {&FmhaFeatures::alibi, "alibi", "scores.alibi_slopes"},
    {&FmhaFeatures::soft_cap, "soft_cap", "scores.soft_cap"},
    {&FmhaFeatures::dropout, "dropout", "dropout.probability"},
    {&FmhaFeatures::paged, "paged", "cache.page_table"},
    {&FmhaFeatures::unaligned, "unaligned",
     "an address, stride or head dimension that is no multiple of 16 bytes"},
    {&FmhaFeatures::v_column_major, "v_column_major", "the layout of v"},
    {&FmhaFeatures::v_in_k, "v_in_k", "a v that is the first columns of k"},
    {&FmhaFeatures::fp8_cache, "fp8_cache", "cache_type"},
    {&FmhaFeatures::small_pages, "small_pages", "a cache.page_size that is no multiple of 16"},
    {&FmhaFeatures::block_sparse, "block_sparse", "blocks"},
};

} // namespace detail::fmha

/// An instance's full name, such as "multistage_bf16_d128x128_t256x64_dropout".
template <class Instance>
instance_name fmha_name(const Instance& instance) {
    const FmhaCoverage& serves = instance.serves;
    instance_name name;
    name.append("%s_%s", instance.name, name_of(serves.type));
    name.append("_d%dx%d_t%dx%d", serves.head_dim, serves.head_dim_v, instance.tile_q,
                instance.tile_k);
    for (const auto& feature : detail::fmha::feature_table)
        if (serves.features.*feature.member) name.append("_%s", feature.name);
    return name;
}

} // namespace ck_tile
