// Picks the instance for a call, or says which argument has none.
#pragma once

#include "ck_tile/ops/fmha/api/block_sparse.hpp"
#include "ck_tile/ops/fmha/api/fwd_parts.hpp"

namespace ck_tile::detail::fmha {

constexpr long_index_t blocks_of(long_index_t length, long_index_t tile) {
    return (length + tile - 1) / tile;
}

// ---- Normalising: one spelling for calls that mean the same

/// Frameworks leave anything in the stride of a dimension of length 1. Returns whether the tensor
/// can then be moved in 16-byte pieces.
template <class Tensor>
bool normalise_strides(Tensor& tensor, extents size, data_type type) {
    if (size.empty()) return true;
    const index_t vector = 16 / size_of(type);
    FmhaStrides& strides = tensor.strides;
    const bool by_rows = strides.column == 1;
    const long_index_t run = by_rows ? size.columns : size.rows;
    long_index_t& pitch = by_rows ? strides.row : strides.column;
    if (by_rows && size.rows == 1) pitch = blocks_of(run, vector) * vector;
    if (size.heads == 1) strides.head = pitch;
    if (size.batch == 1) strides.batch = pitch;
    return is_multiple(tensor.data, 16) &&
           ((run | pitch | strides.head | strides.batch) & (vector - 1)) == 0;
}

/// Normalises `args` and returns the least that a kernel must serve.
inline FmhaCoverage normalise(FmhaFwdArgs& args) {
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
    aligned &= normalise_strides(args.q, query_extents(args, d), args.type);
    aligned &= normalise_strides(args.k, key_extents(args, d), key_type_of(args));
    aligned &= normalise_strides(args.v, key_extents(args, d_v), key_type_of(args));
    aligned &= normalise_strides(args.o, query_extents(args, d_v), args.output_type);
    aligned &= !v_column_major || shape.seqlen_k * size_of(key_type_of(args)) % 16 == 0;
    aligned &= (d | d_v) * size_of(key_type_of(args)) % 16 == 0;
    return {.type = args.type,
            .head_dim = d,
            .head_dim_v = d_v,
            .features = {.bias = args.scores.bias.data != nullptr,
                         .alibi = args.scores.alibi_slopes.data != nullptr,
                         .soft_cap = args.scores.soft_cap > 0,
                         .dropout = args.dropout.enabled(),
                         .paged = args.cache.paged(),
                         .unaligned = !aligned,
                         .v_column_major = v_column_major,
                         .v_in_k = d > most_head_dim,
                         .fp8_cache = key_type_of(args) != args.type,
                         .small_pages = args.cache.page_size % 16 != 0,
                         .block_sparse = args.blocks.enabled()},
            .has_variant = args.variant != nullptr};
}

inline FmhaCoverage normalise(FmhaBwdArgs& args) {
    FmhaFwdArgs& forward = args.forward;
    FmhaCoverage needs = normalise(forward);
    const index_t d = forward.shape.head_dim, d_v = forward.shape.head_dim_v;
    bool aligned = normalise_strides(args.d_o, query_extents(forward, d_v), forward.type);
    aligned &= normalise_strides(args.d_q, query_extents(forward, d), forward.type);
    aligned &= normalise_strides(args.d_k, key_extents(forward, d), forward.type);
    aligned &= normalise_strides(args.d_v, key_extents(forward, d_v), forward.type);
    needs.features.unaligned |= !aligned;
    return needs;
}

// ---- Matching

/// The first test that an instance fails. Those of `feature_table` follow `feature`, in its order.
enum class fmha_mismatch {
    target,
    type,
    head_dim,
    head_dim_v,
    variant,
    v_layout,
    feature,
    mode = feature + sizeof feature_table / sizeof(feature_entry),
    config,
    own_limit,
    none,
};

inline fmha_mismatch find_mismatch(const FmhaCoverage& serves, const FmhaCoverage& needs) {
    using enum fmha_mismatch;
    if (serves.type != needs.type || (serves.features.fp8_cache && !needs.features.fp8_cache))
        return type;
    if (serves.features.block_sparse && !needs.features.block_sparse) return type;
    if (serves.head_dim < needs.head_dim) return head_dim;
    if (serves.head_dim_v < needs.head_dim_v) return head_dim_v;
    if (needs.has_variant ? !serves.has_variant : serves.variant_has_members) return variant;
    if (serves.features.v_column_major != needs.features.v_column_major) return v_layout;
    for (const feature_entry& entry : feature_table)
        if (needs.features.*entry.member && !(serves.features.*entry.member) &&
            !(entry.member == &FmhaFeatures::small_pages && serves.any_page_size))
            return static_cast<fmha_mismatch>(static_cast<int>(feature) + (&entry - feature_table));
    return none;
}

// NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): no caller passes a temporary
inline const FmhaFwdArgs& forward_of(const FmhaFwdArgs& args) { return args; }
inline const FmhaFwdArgs& forward_of(const FmhaBwdArgs& args) { return args.forward; }

/// All but the shape that a tuning entry is for, such as "fwd_bf16_dropout_mask-1,0".
template <class Args>
instance_name describe_call(const Args& args, const FmhaCoverage& needs) {
    constexpr bool is_forward = std::is_same_v<Args, FmhaFwdArgs>;
    const FmhaFwdArgs& forward = forward_of(args);
    instance_name name;
    name.append("%s_%s%s%s", is_forward ? "fwd" : "bwd", name_of(needs.type),
                needs.has_variant ? "_variant" : "",
                forward.queries.vary() || forward.keys.vary() ? "_varlen" : "");
    for (const feature_entry& feature : feature_table)
        if (needs.features.*feature.member) name.append("_%s", feature.name);
    if constexpr (!is_forward)
        if (args.deterministic) name.append("_deterministic");
    if (const FmhaMask& mask = forward.mask; mask.enabled())
        name.append("_mask%d,%d%s", mask.left, mask.right,
                    mask.corner == fmha_corner::top_left ? "_top_left" : "");
    return name;
}

inline status no_instance(const char* argument, const FmhaCoverage& needs, const char* arch) {
    const bool is_float = needs.type == data_type::fp32;
    instance_name problem;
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

/// The tiles of one sequence of the call, if it has so many queries.
inline long_index_t sequence_tiles(const FmhaFwdInstance& instance, const FmhaFwdArgs& args,
                                   index_t queries) {
    const long_index_t packed = instance.packing_keys > 0 ? packed_heads_of(args, instance)
                                : instance.packs_heads    ? args.shape.group_size()
                                                          : 1;
    return args.shape.heads / packed * blocks_of(queries * packed, instance.tile_q);
}

inline long_index_t block_count(const FmhaFwdInstance& instance, const FmhaFwdArgs& args) {
    return args.shape.batch * sequence_tiles(instance, args, args.shape.seqlen_q);
}

inline index_t resident_tiles(const FmhaFwdInstance& instance, index_t compute_units) {
    return max(compute_units * instance.blocks_per_compute_unit / instance.cluster_size, 1);
}

inline double tile_cost(const FmhaFwdInstance& instance) {
    return pair_cost(instance.serves) * (instance.tile_q + streaming_rows) * instance.relative_time;
}

/// The time of a kernel with shorter steps over that of the usual one. Each step also costs as much
/// as `step_keys` more keys, so they win only if they are about as few.
inline double short_steps_factor(const FmhaFwdInstance& instance, const FmhaFwdArgs& args) {
    if (instance.usual_tile_k == 0) return 1;
    constexpr index_t step_keys = 64;
    const auto time = [&](index_t tile_k) {
        const double steps =
            args.keys.vary() || args.deterministic
                ? 1.0 / tile_k
                : static_cast<double>(blocks_of(max(args.shape.seqlen_k, 1), tile_k));
        return steps * (tile_k + step_keys);
    };
    return time(instance.tile_k) / time(instance.usual_tile_k);
}

/// What a deterministic call chooses by must not depend on the lengths, so they count as long.
inline double cost_of(const FmhaFwdInstance& instance, const FmhaFwdArgs& args) {
    const double cost = tile_cost(instance) * short_steps_factor(instance, args);
    if (args.deterministic) return cost / instance.tile_q;
    return cost * static_cast<double>(block_count(instance, args));
}

/// Of a sequence with a single query.
inline double decoding_cost(const FmhaFwdInstance& instance, const FmhaFwdArgs& args) {
    return tile_cost(instance) * static_cast<double>(sequence_tiles(instance, args, 1));
}

/// Up to how many queries a sequence costs `small` no more than one tile of each matrix costs
/// `large`.
inline index_t most_queries_for(const FmhaFwdInstance& small, const FmhaFwdInstance& large,
                                const FmhaFwdArgs& args) {
    const index_t in_small = packed_heads_of(args, small);
    const index_t in_large = packed_heads_of(args, large);
    const double tiles =
        __builtin_floor(tile_cost(large) * in_small / (tile_cost(small) * in_large));
    return static_cast<index_t>(
        min<double>(tiles * small.tile_q / in_small, max(large.tile_q / in_large, 1)));
}

inline double cost_of(const FmhaBwdInstance& instance, const FmhaBwdArgs& args) {
    const long_index_t blocks = blocks_of(args.forward.shape.seqlen_k, instance.tile_k);
    return pair_cost(instance.serves) * static_cast<double>(blocks) *
           (instance.tile_k + streaming_rows) * (instance.is_deterministic ? 2 : 1);
}

/// The number of parts that finishes soonest. Splitting fills idle compute units, but each part
/// pays for a prologue, and for writing a result that must be read again.
inline index_t choose_splits(const FmhaFwdInstance& instance, const FmhaFwdArgs& args,
                             index_t compute_units) {
    const long_index_t blocks = block_count(instance, args);
    const long_index_t resident = resident_tiles(instance, compute_units);
    if (blocks >= 2 * resident) return 1;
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

/// Either pass as `choose_instance` sees it.
template <class Args, class Instance>
struct attention_call {
    static constexpr const char* prefix = "";
    static constexpr bool is_forward = std::is_same_v<Args, FmhaFwdArgs>;

    using Plan = std::conditional_t<is_forward, FmhaFwdPlan, operator_plan<Args, Instance>>;

    Plan& plan;
    std::size_t workspace_in_hand; ///< A call does without a list that it has no room for.
    Args& args = plan.args;
    runtime::device_info device{};
    target family{};
    FmhaCoverage needs{};
    bool may_split = false;
    const Instance* decoder = nullptr; ///< The best so far for the sequences with few queries.

    struct way {
        double cost = __builtin_inf();
        index_t splits = 0; ///< 0 leaves them to be chosen, for the best instance alone.
    };

    status validate() {
        CK_TILE_RETURN_IF_FAILED(check_arguments(args));
        if constexpr (is_forward) {
            may_split = args.splits == 0;
            if (may_split) args.splits = 1;
        }
        if (!is_empty()) needs = normalise(args);
        return {};
    }

    [[nodiscard]] bool is_empty() const {
        if (!query_extents(forward_of(args), 1).empty()) return false;
        if constexpr (is_forward)
            return true;
        else
            return key_extents(args.forward, 1).empty() && args.d_sinks == nullptr;
    }

    /// Most instances fail here, where a function call for each would be a sixth of a plan's time.
    [[nodiscard, gnu::always_inline]] fmha_mismatch mismatch(const Instance& instance) const {
        if (instance.arch != family) return fmha_mismatch::target;
        const fmha_mismatch found = find_mismatch(instance.serves, needs);
        return found != fmha_mismatch::none ? found : mismatch_beyond_coverage(instance);
    }

    [[nodiscard]] fmha_mismatch mismatch_beyond_coverage(const Instance& instance) const {
        using enum fmha_mismatch;
        if constexpr (is_forward) {
            if (needs.features.fp8_cache && key_type_of(args) != cache_type_of(family)) return type;
            if (instance.serves.features.v_in_k && !v_is_in_k(args)) return type;
            if (args.splits > 1 && !instance.can_split) return mode;
        } else {
            if (args.deterministic && !instance.is_deterministic) return mode;
        }
        if (args.config && __builtin_strcmp(fmha_name(instance).text, args.config) != 0)
            return config;
        return instance.accepts && !instance.accepts(args).ok() ? own_limit : none;
    }

    [[nodiscard]] bool is_measured_by(const FmhaTuningEntry& entry) const {
        return __builtin_memcmp(&entry.shape, &forward_of(args).shape, sizeof entry.shape) == 0 &&
               __builtin_strcmp(entry.call, describe_call(args, needs).text) == 0;
    }

    way cost(const Instance& instance, const FmhaTuningEntry* entry) {
        if constexpr (is_forward) {
            if ((args.queries.vary() || args.deterministic) && instance.launch_part != nullptr &&
                (decoder == nullptr ||
                 decoding_cost(instance, args) < decoding_cost(*decoder, args)))
                decoder = &instance;
            if (args.deterministic && entry != nullptr) return {}; // It is for one batch's shape.
        }
        return {cost_of(instance, args), entry != nullptr ? entry->splits : 0};
    }

    status explain(fmha_mismatch mismatch, const Instance* nearest) const {
        constexpr status_code code = status_code::unsupported;
        if (mismatch == fmha_mismatch::own_limit) return nearest->accepts(args);
        if (mismatch == fmha_mismatch::config)
            return {code, "config '%.160s' names no %s instance that serves this call", args.config,
                    device.arch};
        const auto format = needs.type == data_type::fp8_ocp ? fp8_format::ocp : fp8_format::fnuz;
        if (is_fp8(needs.type) && traits_of(family).fp8 != format)
            return {code, "type is %s, a format that %s does not have", name_of(needs.type),
                    device.arch};
        CK_TILE_RETURN_IF_FAILED(check_cache_format(forward_of(args), device));
        if (nearest == nullptr)
            return {
                code,
                "no instance was built for this device; add %s to GPU_TARGETS or CK_TILE_TARGETS",
                device.arch};
        if (mismatch >= fmha_mismatch::mode)
            return no_instance(is_forward ? "splits" : "deterministic", needs, device.arch);
        const char* const names[] = {
            "", "type", "shape.head_dim", "shape.head_dim_v", "variant", "the layout of v"};
        const int rank = static_cast<int>(mismatch),
                  first = static_cast<int>(fmha_mismatch::feature);
        return no_instance(rank < first ? names[rank] : feature_table[rank - first].argument, needs,
                           device.arch);
    }

    status adopt([[maybe_unused]] const way& best) {
        if constexpr (is_forward) {
            const bool is_free = may_split && plan.instance->can_split && !args.deterministic;
            if (is_free && best.splits > 1) {
                args.splits = best.splits;
                may_split = false;
                // A table may ask for more parts than a call may have.
                if (!check_arguments(args).ok() || !is_accepted()) args.splits = 1;
            }
            if (adopt_parts()) return {};
            if (is_free && best.splits == 0) {
                args.splits = choose_splits(*plan.instance, args, device.compute_units);
                if (!is_accepted()) args.splits = 1;
            }
        }
        if (plan.instance->workspace_bytes)
            plan.workspace_bytes = plan.instance->workspace_bytes(args, device);
        return {};
    }

    [[nodiscard]] bool is_accepted() const {
        return !plan.instance->accepts || plan.instance->accepts(args).ok();
    }

    /// Plans a forward call whose work depends on each sequence's own lengths. False for others.
    bool adopt_parts() {
        // With lists of blocks too, only the device knows what an item costs.
        const bool lengths_vary = args.queries.vary() || args.keys.vary() || args.blocks.enabled();
        if (plan.instance->launch_part == nullptr || !(lengths_vary || args.deterministic))
            return false;
        // A large tile of packed heads reads a decoding sequence's keys only once, so it takes
        // those too.
        const bool takes_all = plan.instance->packs_heads && plan.instance->tile_q > 64 &&
                               !args.deterministic &&
                               packed_heads_of(args, *plan.instance) == args.shape.group_size();
        index_t few = !takes_all && decoder != nullptr && decoder->tile_q < plan.instance->tile_q
                          ? most_queries_for(*decoder, *plan.instance, args)
                          : 0;
        if (args.deterministic && few > 0 && args.shape.seqlen_q <= few) plan.instance = decoder;
        if (args.shape.seqlen_q <= few || !args.queries.vary()) few = 0;

        const Instance* const kernels[] = {plan.instance, decoder};
        FmhaFwdParts unlisted{few > 0 ? 2 : 1};
        for (index_t i = 0; i < unlisted.count; ++i) {
            unlisted.parts[i] = whole_call(args, kernels[i]->tile_q, kernels[i]->tile_k,
                                           kernels[i]->packs_heads, kernels[i]->packing_keys);
            unlisted.launches[i] = kernels[i]->launch_part;
        }
        unlisted.parts[0].least_queries = args.queries.vary() ? few + 1 : args.shape.seqlen_q;
        unlisted.parts[1].most_queries = few;

        using enum fmha_split_rule;
        plan.parts = unlisted;
        bool has_list = true;
        for (index_t i = 0; i < unlisted.count; ++i) {
            FmhaFwdPart& part = plan.parts.parts[i];
            part.offset = plan.workspace_bytes;
            has_list &= list_part(part, args,
                                  !may_split || !kernels[i]->can_split ? fixed
                                  : args.deterministic                 ? by_sequence
                                                                       : by_batch,
                                  resident_tiles(*kernels[i], device.compute_units),
                                  kernels[i]->shares_keys);
            has_list &= lengths_vary || (may_split && part.partial_rows > 0);
            plan.workspace_bytes = workspace_end(args, part);
        }
        // Without its list, a deterministic call would split the keys differently.
        const bool needs_workspace =
            args.splits > 1 || args.blocks.enabled() || (may_split && args.deterministic);
        if (has_list && (needs_workspace || plan.workspace_bytes <= workspace_in_hand)) return true;
        plan.parts = args.deterministic ? unlisted : FmhaFwdParts{};
        plan.workspace_bytes = workspace_end(args, unlisted.parts[0]);
        return true;
    }
};

} // namespace ck_tile::detail::fmha
