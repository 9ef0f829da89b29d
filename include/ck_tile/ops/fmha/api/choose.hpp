// Picks the instance for a call, or says which argument has none.
#pragma once

#include "ck_tile/ops/fmha/api/instance.hpp"
#include "ck_tile/ops/fmha/api/validate.hpp"

namespace ck_tile::detail::fmha {

constexpr long_index_t blocks_of(long_index_t length, long_index_t tile) {
    return (length + tile - 1) / tile;
}

// ---- Settling: one spelling for calls that mean the same

/// Frameworks leave anything in the stride of a dimension of length 1. Returns whether the tensor
/// can then be moved in 16-byte pieces.
template <class Tensor>
bool settle_tensor(Tensor& tensor, extents size, data_type type) {
    if (size.empty()) return true;
    const index_t vector = 16 / size_of(type);
    FmhaStrides& strides = tensor.strides;
    const bool by_rows = strides.column == 1;
    const long_index_t run = by_rows ? size.columns : size.rows;
    long_index_t& pitch = by_rows ? strides.row : strides.column;
    if (by_rows && size.rows == 1) pitch = blocks_of(run, vector) * vector;
    if (size.heads == 1) strides.head = pitch;
    if (size.batch == 1) strides.batch = pitch;
    return is_multiple(tensor.data, 16) && run % vector == 0 && pitch % vector == 0 &&
           strides.head % vector == 0 && strides.batch % vector == 0;
}

/// Settles `args` and returns the least that a kernel must serve.
inline FmhaCoverage settle(FmhaFwdArgs& args) {
    const FmhaShape& shape = args.shape;
    if (args.scores.scale == 0)
        args.scores.scale = static_cast<float>(1 / __builtin_sqrt(shape.head_dim));

    // No key is further than this from a query's place on the diagonal, whatever the lengths.
    const bool top_left = args.mask.corner == fmha_corner::top_left;
    if (args.mask.left >= (top_left ? shape.seqlen_q : shape.seqlen_k) - 1) args.mask.left = -1;
    if (args.mask.right >= (top_left ? shape.seqlen_k : shape.seqlen_q) - 1) args.mask.right = -1;

    const index_t d = shape.head_dim, d_v = shape.head_dim_v;
    const bool v_column_major = args.v.strides.column != 1;
    bool aligned = !(v_column_major && args.keys.vary());
    aligned &= settle_tensor(args.q, query_extents(args, d), args.type);
    aligned &= settle_tensor(args.k, key_extents(args, d), args.type);
    aligned &= settle_tensor(args.v, key_extents(args, d_v), args.type);
    aligned &= settle_tensor(args.o, query_extents(args, d_v), args.output_type);
    aligned &= !v_column_major || shape.seqlen_k * size_of(args.type) % 16 == 0;
    aligned &= d * size_of(args.type) % 16 == 0 && d_v * size_of(args.type) % 16 == 0;
    return {.type = args.type,
            .head_dim = d,
            .head_dim_v = d_v,
            .features = {.bias = args.scores.bias.data != nullptr,
                         .alibi = args.scores.alibi_slopes.data != nullptr,
                         .soft_cap = args.scores.soft_cap > 0,
                         .dropout = args.dropout.enabled(),
                         .paged = args.cache.paged(),
                         .unaligned = !aligned,
                         .v_column_major = v_column_major},
            .has_variant = args.variant != nullptr};
}

inline FmhaCoverage settle(FmhaBwdArgs& args) {
    FmhaFwdArgs& forward = args.forward;
    FmhaCoverage needs = settle(forward);
    const index_t d = forward.shape.head_dim, d_v = forward.shape.head_dim_v;
    bool aligned = settle_tensor(args.d_o, query_extents(forward, d_v), forward.type);
    aligned &= settle_tensor(args.d_q, query_extents(forward, d), forward.type);
    aligned &= settle_tensor(args.d_k, key_extents(forward, d), forward.type);
    aligned &= settle_tensor(args.d_v, key_extents(forward, d_v), forward.type);
    needs.features.unaligned |= !aligned;
    return needs;
}

// ---- Matching

/// The first need that an instance fails to meet. The instance that gets furthest explains a
/// refusal.
struct shortfall {
    int rank = -1;
    const char* argument = nullptr; ///< Null if it meets them all.
};

inline shortfall find_shortfall(const FmhaCoverage& serves, const FmhaCoverage& needs) {
    if (serves.type != needs.type) return {0, "type"};
    if (serves.head_dim < needs.head_dim) return {1, "shape.head_dim"};
    if (serves.head_dim_v < needs.head_dim_v) return {2, "shape.head_dim_v"};
    if (needs.has_variant ? !serves.has_variant : serves.variant_has_members) return {3, "variant"};
    if (serves.features.v_column_major != needs.features.v_column_major)
        return {4, "the layout of v"};
    int rank = 5;
    for (const feature_entry& feature : feature_table) {
        if (needs.features.*feature.member && !(serves.features.*feature.member))
            return {rank, feature.argument};
        ++rank;
    }
    return {rank, nullptr};
}

inline const char* missing_mode(const FmhaFwdInstance& instance, const FmhaFwdArgs& args) {
    return args.splits > 1 && !instance.can_split ? "splits" : nullptr;
}

inline const char* missing_mode(const FmhaBwdInstance& instance, const FmhaBwdArgs& args) {
    return args.deterministic && !instance.is_deterministic ? "deterministic" : nullptr;
}

inline status no_instance(const char* argument, const FmhaCoverage& needs, const char* arch) {
    const bool is_float = needs.type == data_type::fp32;
    FmhaName problem;
    problem.append("%s%s, %d, %d, FmhaFeatures{", is_float ? "float" : name_of(needs.type),
                   is_float ? "" : "_t", (needs.head_dim + 15) / 16 * 16,
                   (needs.head_dim_v + 15) / 16 * 16);
    const char* comma = "";
    for (const feature_entry& feature : feature_table) {
        if (!(needs.features.*feature.member)) continue;
        problem.append("%s.%s = true", comma, feature.name);
        comma = ", ";
    }
    problem.append("}%s", needs.has_variant ? ", Variant" : "");
    return {status_code::unsupported, "no %s instance serves %s; instantiate FmhaProblem<%s>", arch,
            argument, problem.text};
}

// ---- Preference

/// Relative time for a block's pair of one query and one key.
inline double pair_cost(const FmhaCoverage& serves) {
    double cost = serves.head_dim + serves.head_dim_v;
    for (const feature_entry& feature : feature_table)
        if (serves.features.*feature.member)
            cost *= feature.member == &FmhaFeatures::unaligned ? 4 : 1.1;
    return cost;
}

/// Streaming one operand past a block costs about as much as this many more rows in the block.
inline constexpr index_t streaming_rows = 64;

inline long_index_t block_count(const FmhaFwdInstance& instance, const FmhaShape& shape) {
    const long_index_t packed = instance.packs_heads ? shape.group_size() : 1;
    return shape.batch * (shape.heads / packed) *
           blocks_of(shape.seqlen_q * packed, instance.tile_q);
}

inline double cost_of(const FmhaFwdInstance& instance, const FmhaFwdArgs& args) {
    return pair_cost(instance.serves) * static_cast<double>(block_count(instance, args.shape)) *
           (instance.tile_q + streaming_rows);
}

inline double cost_of(const FmhaBwdInstance& instance, const FmhaBwdArgs& args) {
    const long_index_t blocks = blocks_of(args.forward.shape.seqlen_k, instance.tile_k);
    return pair_cost(instance.serves) * static_cast<double>(blocks) *
           (instance.tile_k + streaming_rows) * (instance.is_deterministic ? 2 : 1);
}

/// The cheapest instance that serves the settled `args` on `device`; the first, among equals.
template <class Instance, class Args>
status choose(const Instance*& chosen, std::span<const Instance> instances, const Args& args,
              const FmhaCoverage& needs, const runtime::device_info& device) {
    chosen = nullptr;
    const chip_traits* const chip = device.chip();
    if (chip == nullptr)
        return {status_code::unsupported, "%s", runtime::explain_missing_code(device.arch)};
    shortfall nearest;
    status declined;
    for (const Instance& instance : instances) {
        if (instance.arch != chip->family) continue;
        shortfall lack = find_shortfall(instance.serves, needs);
        if (lack.argument == nullptr) lack.argument = missing_mode(instance, args);
        if (lack.argument != nullptr) {
            if (lack.rank > nearest.rank) nearest = lack;
        } else if (const status own = instance.accepts ? instance.accepts(args) : status{};
                   !own.ok()) {
            declined = own;
        } else if (chosen == nullptr || cost_of(instance, args) < cost_of(*chosen, args)) {
            chosen = &instance;
        }
    }
    if (chosen != nullptr) return {};
    if (!declined.ok()) return declined;
    if (is_fp8(needs.type)) {
        const fp8_format format =
            needs.type == data_type::fp8_ocp ? fp8_format::ocp : fp8_format::fnuz;
        if (traits_of(chip->family).fp8 != format)
            return {status_code::unsupported, "type is %s, a format that %s does not have",
                    name_of(needs.type), device.arch};
    }
    if (nearest.argument != nullptr) return no_instance(nearest.argument, needs, device.arch);
    return {status_code::unsupported,
            "no instance was built for this device; add %s to GPU_TARGETS or CK_TILE_TARGETS",
            device.arch};
}

/// The number of parts that finishes soonest. Splitting fills idle compute units, but each part
/// pays for a prologue, and for writing a result that must be read again.
inline index_t choose_splits(const FmhaFwdInstance& instance, const FmhaFwdArgs& args,
                             index_t compute_units) {
    const long_index_t blocks = block_count(instance, args.shape);
    const long_index_t resident = long_index_t{compute_units} * instance.blocks_per_compute_unit;
    if (!instance.can_split || blocks >= 2 * resident) return 1;
    long_index_t keys = args.shape.seqlen_k;
    if (args.mask.left >= 0 && (args.mask.right >= 0 || args.shape.seqlen_q == 1)) {
        const long_index_t band = args.mask.left + args.mask.right + 1 + instance.tile_q;
        keys = band < keys ? band : keys;
    }
    const long_index_t steps = blocks_of(keys, instance.tile_k);
    const long_index_t overhead_keys = 128 + 2 * instance.tile_q;
    index_t best = 1;
    double best_time = 0;
    for (index_t splits = 1; splits <= most_splits && splits <= steps; ++splits) {
        const auto time =
            static_cast<double>(blocks_of(blocks * splits, resident) *
                                    (blocks_of(steps, splits) * instance.tile_k + overhead_keys) +
                                (splits > 1 ? 2 * overhead_keys : 0));
        if (splits == 1 || time < 0.92 * best_time) {
            best = splits;
            best_time = time;
        }
    }
    return best;
}

} // namespace ck_tile::detail::fmha
