// Chooses a kernel and a split for a GEMM call, or says why there is none.
#pragma once

#include "ck_tile/ops/gemm/api/cost_model.hpp"
#include "ck_tile/ops/gemm/api/tilings.hpp"
#include "ck_tile/ops/gemm/api/validate.hpp"

namespace ck_tile::detail {

/// The first test that an instance fails. The one that gets furthest explains a refusal.
enum class gemm_mismatch {
    target,
    grouping,
    input_type,
    b_type,
    scales,
    output_type,
    layout,
    functor,
    pipeline,
    config,
    persistent,
    widening,
    alignment,
    stride,
    scale_alignment,
    none,
};

/// `copy` is the one that will be made of `input`, if any.
inline gemm_mismatch find_mismatch(const GemmInstance& instance, const GemmInput& input,
                                   long_index_t rows, long_index_t columns,
                                   const gemm_copy_size& copy) {
    if (copy.stride == 0 && !is_aligned_for(instance, input, rows, columns))
        return gemm_mismatch::alignment;
    const index_t lines_per_stride = input.layout == gemm_layout::repacked ? repacked::panel
                                     : has_panels(input.layout) ? gemm_preshuffled_columns
                                                                : 1;
    const long_index_t stride = copy.stride != 0 ? copy.stride : input.stride / lines_per_stride;
    const index_t size = instance.config.widens_first ? 2 : size_of(input.type);
    return stride * size > instance.max_stride_bytes ? gemm_mismatch::stride : gemm_mismatch::none;
}

inline gemm_mismatch find_mismatch(const GemmInstance& instance, const GemmArgs& args,
                                   ck_tile::target family, double workspace_limit) {
    using enum gemm_mismatch;
    if (instance.where != family) return target;
    if (instance.grouping != args.groups.along) return grouping;
    if (instance.input != args.a.type) return input_type;
    if (instance.b_input != args.b.type) return b_type;
    if (!instance.a_scaling.takes(args.a) || !instance.b_scaling.takes(args.b)) return scales;
    if (args.c.type != instance.output && args.c.type != data_type::fp32 &&
        (args.c.type != data_type::int32 || instance.input != data_type::int8))
        return output_type;
    if (instance.a_layout != args.a.layout || instance.b_layout != args.b.layout) return layout;
    if (instance.functor != args.epilogue.functor.identity) return functor;
    if (args.pipeline != gemm_pipeline::automatic && instance.config.pipeline != args.pipeline)
        return pipeline;
    if (args.config && __builtin_strcmp(instance.name().text, args.config) != 0) return config;
    if (args.persistent && !instance.can_persist) return persistent;
    if (args.m == 0 || args.n == 0 || args.k == 0 || args.batch == 0) return none;
    gemm_copies copies = gemm_copies::of(instance, args);
    if (copies.end(0) > workspace_limit) copies = {};
    if (instance.config.widens_first && copies.count() == 0) return widening;
    const gemm_mismatch a = find_mismatch(instance, args.a, args.m, args.k, copies.a);
    const gemm_mismatch b = find_mismatch(instance, args.b, args.k, args.n, copies.b);
    if (a != none || b != none) return a < b ? a : b;
    const bool loads_scales = instance.a_scaling.can_load(args.a.scales, args.m) &&
                              instance.b_scaling.can_load(args.b.scales, args.n);
    return loads_scales ? none : scale_alignment;
}

inline bool is_computed_transposed(const GemmArgs& args) {
    return args.c.layout == gemm_layout::column_major && !has_panels(args.b.layout);
}

/// `args` is as the caller gave it, and `closest` is null if no instance is for this device.
inline status explain_gemm_refusal(gemm_mismatch mismatch, const GemmInstance* closest,
                                   const GemmArgs& args, const char* arch) {
    using enum gemm_mismatch;
    constexpr status_code code = status_code::unsupported;
    if (!closest) return {code, "gemm: no instance was built for this device, %s", arch};
    if (const char* obstacle = gemm_pipeline_obstacle(closest->where, args.pipeline))
        return {code, "gemm: %s cannot run pipeline %s: %s", arch, name_of(args.pipeline),
                obstacle};
    // A scaled kernel may take a type that the target cannot multiply as it is.
    if ((mismatch == input_type || mismatch == b_type || mismatch == scales) &&
        size_of(args.a.type) == size_of(args.b.type) && !args.b.scales.is_present())
        for (const char name : {'a', 'b'}) {
            const data_type type = name == 'a' ? args.a.type : args.b.type;
            if (const char* obstacle = gemm_type_obstacle(closest->where, type))
                return {code, "gemm: %c.type is %s, which %s cannot multiply: %s",
                        name, name_of(type),
                        arch, obstacle};
        }

    char problem[192];
    std::snprintf(problem, sizeof problem, "%.44s A %s, %.44s B %s and %s C %s on %s",
                  GemmScaling::of(args.a).name(args.a.type).text, name_of(args.a.layout),
                  GemmScaling::of(args.b).name(args.b.type).text, name_of(args.b.layout),
                  name_of(args.c.type), name_of(args.c.layout), arch);
    switch (mismatch) {
    case grouping:
        return {code, "gemm: groups.along is %s, which no instance has; see GroupedGemmProblem",
                name_of(args.groups.along)};
    case input_type:
    case b_type: {
        // The instances see A and B exchanged if they compute the transpose of C.
        const char name =
            args.a.type == args.b.type || (mismatch == input_type) != is_computed_transposed(args)
                ? 'a'
                : 'b';
        return {code, "gemm: no instance takes this %c.type: %s", name, problem};
    }
    case scales:
        return {code,
                "gemm: no instance takes the types and blocks of these a.scales, b.scales and "
                "zero points: %s",
                problem};
    case scale_alignment:
        return {code,
                "gemm: %s needs a.scales and b.scales with an mn_stride of 1, and their data, "
                "their other strides, m and n to be multiples of %d",
                closest->name().text,
                max(closest->a_scaling.alignment, closest->b_scaling.alignment)};
    case output_type: return {code, "gemm: no instance writes this c.type: %s", problem};
    case layout: return {code, "gemm: no instance has these layouts: %s", problem};
    case functor:
        return {code, "gemm: epilogue.functor must be of the type that the GemmProblem names"};
    case pipeline:
        return {code, "gemm: pipeline %s was not built for %s", name_of(args.pipeline), problem};
    case config: return {code, "gemm: config '%.144s' was not built for %s", args.config, problem};
    case persistent:
        return {code, "gemm: persistent is set, but %s takes one tile a block",
                closest->name().text};
    case widening:
        return {code,
                "gemm: workspace.bytes is %zu, too little for the widened copies that %s reads",
                args.workspace.bytes, closest->name().text};
    case alignment:
        return {
            code,
            "gemm: %s needs the data, strides and contiguous lengths of a and b to be multiples "
            "of 16 bytes; allow an instance of gemm_tile_class::unaligned%s",
            closest->name().text,
            can_copy_operands(args) ? ", or give a workspace for copies" : ""};
    default:
        return {code, "gemm: a.stride and b.stride must be at most %ld bytes for %s",
                closest->max_stride_bytes, closest->name().text};
    }
}

/// A GEMM as `choose_instance` sees it.
struct gemm_call {
    static constexpr const char* prefix = "gemm: ";

    const GemmArgs& given;
    GemmPlan& plan;
    double workspace_limit; ///< Bounds copies, and the splits that are not demanded.
    runtime::device_info device{};
    target family{};

    struct way {
        double cost = __builtin_inf(), partial_bytes = 0;
        index_t split_k = 1;
        stream_k cut{};
        GemmTiling tiling{}; ///< If it is not the instance's own.
    };

    status validate() {
        CK_TILE_RETURN_IF_FAILED(resolve_gemm_args(plan.args));
        if (is_computed_transposed(given)) plan.args = transposed(plan.args);
        return {};
    }
    static bool is_empty() { return false; }
    [[nodiscard]] gemm_mismatch mismatch(const GemmInstance& instance) const {
        return find_mismatch(instance, plan.args, family, workspace_limit);
    }
    [[nodiscard]] bool is_measured_by(const GemmTuningEntry& entry) const {
        return entry.m == given.m && entry.n == given.n && entry.k == given.k &&
               entry.batch == given.batch && entry.split_k > 0 && !given.stream_k;
    }

    way cost(const GemmInstance& instance, const GemmTuningEntry* entry) {
        if (given.groups.along != gemm_grouping::none) return cost_in_groups(instance);
        way best;
        if (!given.stream_k && (given.split_k > 0 || entry != nullptr)) {
            consider(best, instance, given.split_k > 0 ? given.split_k : entry->split_k);
            return best;
        }
        if (instance.config.is_flexible && !given.stream_k) return cost_of_flexible(instance);
        // A copy engine's several tile widths fill the last round without a second launch.
        if (given.stream_k || !traits_of(family).has_bulk_copy)
            for (index_t pieces = 2; pieces <= 64; pieces *= 2) consider(best, instance, 1, pieces);
        // Splitting helps only while some compute unit would be idle in the last round or two.
        const double tiles = tiles_of(instance.config);
        for (index_t splits = 1; !given.stream_k && splits <= 256; splits += 1 + splits / 4) {
            consider(best, instance, splits);
            if (tiles * splits >= 2 * device.compute_units) break;
            if (long_index_t{splits} * instance.config.tile.k >= plan.args.k) break;
        }
        return best;
    }

    status explain(gemm_mismatch mismatch, const GemmInstance* nearest) const {
        CK_TILE_REQUIRE(mismatch != gemm_mismatch::none,
                        "gemm: m, n, batch and split_k make more tiles than one launch can take");
        return explain_gemm_refusal(mismatch, nearest, given, device.arch);
    }

    status adopt(const way& best) {
        plan.args.split_k = best.split_k;
        const gemm_copies copies = gemm_copies::of(*plan.instance, plan.args);
        const auto whole = [](double bytes) { return static_cast<std::size_t>(bytes); };
        plan.a_copy = {whole(copies.a_offset(best.partial_bytes)), copies.a.stride};
        plan.b_copy = {whole(copies.b_offset(best.partial_bytes)), copies.b.stride};
        plan.workspace_bytes = whole(copies.end(best.partial_bytes) + gemm_reordered_bytes(given));
        plan.compute_units = device.compute_units;
        plan.chiplets = device.chiplets;
        plan.estimated_cycles = best.cost;
        plan.cut = best.cut;
        plan.tiling = best.tiling.m > 0 ? best.tiling : GemmTiling::of(plan.instance->config);
        for (index_t i = 0; i < plan.instance->functor_input_count; ++i) {
            const GemmTensor& input = given.epilogue.functor.inputs[i];
            CK_TILE_REQUIRE(input.type == plan.instance->functor_inputs[i],
                            "gemm: epilogue.functor.inputs[%d] is %s, but the functor takes %s", i,
                            name_of(input.type), name_of(plan.instance->functor_inputs[i]));
        }
        return {};
    }

    [[nodiscard]] double tiles_of(const GemmConfig& config) const {
        return 1.0 * gemm_parts(plan.args.m, config.tile.m) *
               gemm_parts(plan.args.n, config.tile.n) * given.batch;
    }

    /// Each split has many tilings to price, so this stops once two in a row have not helped.
    way cost_of_flexible(const GemmInstance& instance) {
        way best;
        consider(best, instance, 1);
        const double most = min(device.compute_units / max(tiles_of(instance.config), 1.0),
                                1.0 * plan.args.k / instance.config.tile.k);
        for (index_t splits = 2, misses = 0; splits <= most && misses < 2;
             splits += 1 + splits / 5) {
            const double before = best.cost;
            consider(best, instance, splits);
            misses = best.cost < before ? 0 : misses + 1;
        }
        return best;
    }

    /// The sizes are not known here, so this prices equal groups that are a quarter larger than the
    /// mean, as unequal ones leave more tiles partly empty.
    [[nodiscard]] way cost_in_groups(const GemmInstance& instance) const {
        const GemmConfig& config = instance.config;
        GemmArgs equal = plan.args;
        equal.split_k = 1;
        const bool along_m = equal.groups.along == gemm_grouping::m;
        if (along_m) equal.batch = min(equal.batch, equal.m);
        const double most_tiles =
            along_m ? (1.0 * equal.m / config.tile.m + equal.batch * config.cluster) *
                          gemm_parts(equal.n, config.tile.n)
                    : tiles_of(config);
        if (most_tiles > (instance.can_persist ? gemm_max_size : gemm_max_blocks)) return {};
        if (equal.m == 0 || equal.n == 0 || equal.batch == 0) return {.cost = 0};
        long_index_t& length = along_m ? equal.m : equal.k;
        length = min(length, gemm_parts(5 * length, 4 * equal.batch));
        return {estimate_gemm_cycles(instance, equal, gemm_parts(equal.k, config.tile.k),
                                     device.compute_units, {})};
    }

    /// Makes `best` use `splits` if they fit and beat it. With `most_pieces`, the last round is cut
    /// by stream-K.
    void consider(way& best, const GemmInstance& instance, long_index_t splits,
                  index_t most_pieces = 0) {
        GemmArgs& args = plan.args;
        const GemmConfig& config = instance.config;
        const long_index_t all_steps = gemm_parts(args.k, config.tile.k);
        const long_index_t steps = gemm_parts(all_steps, splits);
        args.split_k = steps == 0 ? 1 : static_cast<index_t>(gemm_parts(all_steps, steps));
        const double blocks = tiles_of(config) * args.split_k;
        const index_t most_blocks = instance.can_persist ? gemm_max_size : gemm_max_blocks;
        const index_t cluster = max(config.cluster, 1);
        stream_k cut;
        if (most_pieces > 0 && blocks <= most_blocks)
            cut = plan_stream_k(
                gemm_tile_order(args, GemmTiling::of(config)).size(), static_cast<index_t>(steps),
                max(device.compute_units * config.blocks_per_cu / cluster, 1), most_pieces);
        const double bytes =
            args.split_k == 1
                ? 4.0 * cut.size() * cluster * config.tile.m * config.tile.n
                : 4.0 * args.split_k * args.batch * args.m * gemm_partial_stride(args.n);
        const bool is_demanded = given.stream_k || given.split_k > 0;
        // Unasked, stream-K must promise a twentieth more speed.
        const double margin = most_pieces > 0 && !is_demanded ? 1.05 : 1;
        const gemm_copies copies = gemm_copies::of(instance, args);
        priced_tiling priced{.cycles = 0};
        if (blocks > 0 && blocks <= gemm_most_flexible_tiles && config.is_flexible &&
            most_pieces == 0)
            priced = choose_gemm_tiling(instance, args, steps, device.compute_units);
        else if (blocks > 0)
            priced.cycles = estimate_gemm_cycles(instance, args, steps, device.compute_units, cut);
        double cycles =
            margin * priced.cycles + estimate_copy_cycles(instance, copies, device.compute_units);
        // A demanded split that does not fit is the last resort, and the call then says what it
        // needs.
        const bool fits = copies.end(bytes) == 0 ||
                          copies.end(bytes) + gemm_reordered_bytes(given) <= workspace_limit;
        if (!fits) cycles *= 0x1p40;
        if (blocks + cut.size() <= most_blocks && cycles < best.cost &&
            (fits || (is_demanded && copies.end(bytes) <= gemm_max_span)))
            best = {cycles, bytes, args.split_k, cut, priced.tiling};
    }
};

} // namespace ck_tile::detail
