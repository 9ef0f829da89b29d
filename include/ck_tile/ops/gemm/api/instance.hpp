// A compiled GEMM kernel as a plain record, and which problems it serves.
#pragma once

#include "ck_tile/core/layout/repacked.hpp"
#include "ck_tile/core/pipeline/work/tile_work.hpp"
#include "ck_tile/host/operator.hpp"
#include "ck_tile/ops/gemm/api/scaling.hpp"

namespace ck_tile {

struct GemmPlan;

/// One kernel for one target. `gemm_instances` makes these.
struct GemmInstance {
    target where;
    GemmConfig config;              ///< With every default filled in.
    data_type input, b_input;       ///< Of A and B, when C is row major.
    data_type output;               ///< Of C. Every instance also writes fp32, and int32 from int8.
    gemm_layout a_layout, b_layout; ///< When C is row major.
    gemm_grouping grouping;
    const void* functor; ///< As `GemmFunctorArgs::identity`.
    data_type functor_inputs[GemmFunctorArgs::max_inputs];
    index_t functor_input_count;
    index_t threads, lds_bytes;
    index_t alignment;             ///< In bytes, of the pointers and strides of A and B.
    bool has_ragged_rows;          ///< Contiguous lengths need not be multiples of `alignment`.
    bool can_persist;              ///< A block can take many tiles.
    long_index_t max_stride_bytes; ///< Of A and B: offsets within a tile are 32-bit.
    status (*launch)(const GemmPlan&, runtime::stream_t);
    GemmScaling a_scaling = {}, b_scaling = {}; ///< When C is row major.

    /// Such as "bf16_bf16_rc_ping_pong_256x256x64_w2x4_s2_direct": the input and output types, the
    /// layouts of A and B, then the configuration. Inputs that differ are written as
    /// "fp16xfp8_ocp", and a kernel for groups starts with "grouped_m_" or "grouped_k_".
    [[nodiscard]] instance_name name() const {
        instance_name name;
        if (grouping != gemm_grouping::none) name.append("grouped_%s_", name_of(grouping));
        char cluster[16] = "";
        if (config.cluster > 1) std::snprintf(cluster, sizeof cluster, "_c%d", config.cluster);
        const instance_name a = a_scaling.name(input), b = b_scaling.name(b_input);
        const bool is_mixed = __builtin_strcmp(a.text, b.text) != 0;
        name.append(
            "%s%s%s_%s_%c%c_%s_%dx%dx%d_w%dx%d_s%d%s_%s%s%s%s%s%s", a.text, is_mixed ? "x" : "",
            is_mixed ? b.text : "", name_of(output), *name_of(a_layout),
            b_layout == gemm_layout::repacked ? 'q' : *name_of(b_layout), name_of(config.pipeline),
            config.tile.m, config.tile.n, config.tile.k, config.warps.m, config.warps.n,
            config.stages, cluster, name_of(config.store), config.is_flexible ? "_flexible" : "",
            config.lane_shuffles ? "_shuffles" : "", config.scale_words ? "_words" : "",
            config.tile_class == gemm_tile_class::unaligned ? "_unaligned" : "",
            config.widens_first ? "_widened" : "");
        return name;
    }
};

using GemmInstances = std::span<const GemmInstance>;

/// A copy of A or B in the workspace: aligned, with zeros after each line, and widened if the
/// instance `widens_first`. Its batches follow one another.
struct GemmCopy {
    std::size_t offset = 0;  ///< In bytes.
    long_index_t stride = 0; ///< In elements. 0 for an operand that is read where it is.
};

/// What a call will launch. Its `args` are transposed if that makes C row major, and their
/// `split_k` is the number of parts that are not empty.
struct GemmPlan : operator_plan<GemmArgs, GemmInstance> {
    index_t compute_units = 0, chiplets = 1;
    double estimated_cycles = 0; ///< The cost model's figure. It ranks plans and predicts no time.
    stream_k cut = {};           ///< The tiles that stream-K cuts, if any.
    GemmCopy a_copy = {}, b_copy = {}; ///< They lie after the partial sums.
    GemmTiling tiling = {};
};

/// Why `where` cannot multiply `type`, or null if it can.
constexpr const char* gemm_type_obstacle(target where, data_type type) {
    using enum data_type;
    const fp8_format format = traits_of(where).fp8;
    if (type == int32) return "int32 is only an output";
    if (type == e8m0) return "e8m0 is only a scale";
    if (size_of(type) > 1 || type == int8 || values_in(type) > 1) return nullptr;
    if (format == fp8_format::none) return nullptr; // They are widened to 16 bits.
    const bool fnuz = type == fp8_fnuz || type == bf8_fnuz;
    if (fnuz == (format == fp8_format::fnuz)) return nullptr;
    return fnuz ? "its 8-bit floats are OCP" : "its 8-bit floats are FNUZ";
}

namespace detail {

constexpr long_index_t gemm_parts(long_index_t length, long_index_t part) {
    return (length + part - 1) / part;
}

/// The tiles of a launch, each a whole cluster's. Their number must fit in an `index_t`.
constexpr tile_order gemm_tile_order(const GemmArgs& args, const GemmTiling& tiling) {
    return {static_cast<index_t>(gemm_parts(args.m, tiling.rows())),
            static_cast<index_t>(gemm_parts(args.n, tiling.n)),
            static_cast<index_t>(args.batch * args.split_k)};
}

/// Rows of partial sums are padded so that vectors of them stay aligned.
constexpr long_index_t gemm_partial_stride(long_index_t n) { return gemm_parts(n, 8) * 8; }

/// HIP counts a grid's threads in 32 bits. A kernel that can persist takes more tiles than this.
inline constexpr index_t gemm_max_blocks = 1 << 21;

/// No address space is this large, and sums of such spans cannot overflow.
inline constexpr double gemm_max_span = 0x1p56;

/// Whether all groups share the matrix that `name` stands for.
constexpr bool is_shared_by_groups(char name, gemm_grouping along) {
    return along != gemm_grouping::none && name != (along == gemm_grouping::m ? 'b' : 'c');
}

/// A matrix as lines of contiguous elements.
struct gemm_lines {
    long_index_t count, length;
};

constexpr gemm_lines lines_of(gemm_layout layout, long_index_t rows, long_index_t columns,
                              data_type type) {
    if (layout == gemm_layout::row_major) return {rows, columns / values_in(type)};
    if (layout == gemm_layout::column_major) return {columns, rows / values_in(type)};
    if (layout == gemm_layout::repacked)
        return {repacked::panels(columns), repacked::panel * repacked::padded_k(rows) / 2};
    return {gemm_parts(columns, gemm_preshuffled_columns),
            gemm_preshuffled_size(rows / values_in(type), 1, size_of(type))};
}

inline bool is_aligned(const void* pointer, long_index_t bytes) {
    return reinterpret_cast<std::uintptr_t>(pointer) % bytes == 0;
}

} // namespace detail
} // namespace ck_tile
