// The rules for the scales and zero points of a GEMM's operands.
#pragma once

#include "ck_tile/host/overlap.hpp"
#include "ck_tile/ops/gemm/api/instance.hpp"

namespace ck_tile::detail {

/// Checks the scales or zero points of an operand of `mn` x `k` values, and replaces default and
/// unused strides by real ones.
inline status resolve_gemm_scales(char operand, const char* name, GemmScales& scales,
                                  long_index_t mn, long_index_t k, long_index_t batch) {
    if (!scales.is_present()) {
        CK_TILE_REQUIRE(!scales.data, "gemm: %c.%s.data is set, but its block_mn and block_k are 0",
                        operand, name);
        return {};
    }
    CK_TILE_REQUIRE(scales.block_mn > 0 && scales.block_k > 0,
                    "gemm: %c.%s has blocks of %d x %d, but block_mn and block_k must be positive",
                    operand, name, scales.block_mn, scales.block_k);
    CK_TILE_REQUIRE(scales.mn_stride >= 0 && scales.k_stride >= 0 &&
                        scales.batch_stride >= gemm_dense_batches,
                    "gemm: the strides of %c.%s must not be negative", operand, name);
    const long_index_t rows = gemm_parts(mn, scales.block_mn),
                       columns = gemm_parts(k, scales.block_k);
    if (scales.mn_stride == 0 && scales.k_stride == 0) {
        scales.mn_stride = columns;
        scales.k_stride = 1;
    }
    const double span = max(1.0 * rows * scales.mn_stride, 1.0 * columns * scales.k_stride);
    const double last = (rows - 1.0) * scales.mn_stride + (columns - 1.0) * scales.k_stride;
    CK_TILE_REQUIRE(last * size_of(scales.type) < 0x1p31 - 0x1p24,
                    "gemm: one batch of %c.%s must span less than 2 GiB; check its strides",
                    operand, name);
    const bool is_dense = scales.batch_stride == gemm_dense_batches;
    CK_TILE_REQUIRE(batch * (is_dense ? span : scales.batch_stride) < gemm_max_span,
                    "gemm: %c.%s spans more than 2^56 elements; check its strides", operand, name);
    if (batch <= 1)
        scales.batch_stride = 0;
    else if (is_dense)
        scales.batch_stride = static_cast<long_index_t>(span);
    // The stride of a single block is never used, so it must not rule out a kernel.
    if (rows == 1) scales.mn_stride = 0;
    if (columns == 1) scales.k_stride = 0;
    CK_TILE_REQUIRE(is_aligned(scales.data, size_of(scales.type)),
                    "gemm: %c.%s.data must be aligned to its %s elements", operand, name,
                    name_of(scales.type));
    return {};
}

/// The same for both of those of A or B, and the rules of 4-bit values.
inline status resolve_gemm_quantization(char name, GemmInput& input, long_index_t mn,
                                        const GemmArgs& args) {
    using enum data_type;
    GemmScales &scales = input.scales, &zero_points = input.zero_points;
    if (values_in(input.type) > 1) {
        CK_TILE_REQUIRE(scales.is_present(), "gemm: %c.type is %s, which needs %c.scales", name,
                        name_of(input.type), name);
        CK_TILE_REQUIRE(args.k % 2 == 0, "gemm: k is %ld, but for %s it must be even", args.k,
                        name_of(input.type));
        CK_TILE_REQUIRE((input.layout == gemm_layout::row_major) == (name == 'a'),
                        "gemm: %c.layout is %s, but the values of %s must be adjacent along K",
                        name, name_of(input.layout), name_of(input.type));
    }
    CK_TILE_REQUIRE(scales.type == fp32 || scales.type == fp16 || scales.type == bf16 ||
                        scales.type == e8m0,
                    "gemm: %c.scales.type is %s, but it must be fp32, fp16, bf16 or e8m0", name,
                    name_of(scales.type));
    if (zero_points.is_present()) {
        CK_TILE_REQUIRE(input.type == int4, "gemm: %c.type is %s, but %c.zero_points need int4",
                        name, name_of(input.type), name);
        CK_TILE_REQUIRE(zero_points.type == int8 || zero_points.type == fp16 ||
                            zero_points.type == bf16,
                        "gemm: %c.zero_points.type is %s, but it must be int8, fp16 or bf16", name,
                        name_of(zero_points.type));
        CK_TILE_REQUIRE(
            zero_points.block_mn == scales.block_mn && zero_points.block_k == scales.block_k,
            "gemm: %c.zero_points must have the block_mn and block_k of %c.scales", name, name);
    }
    const bool is_shared = is_shared_by_groups(name, args.groups.along);
    CK_TILE_REQUIRE(!is_shared || max(scales.batch_stride, zero_points.batch_stride) <= 0,
                    "gemm: groups along %s share %c.scales and %c.zero_points, so neither may have "
                    "a batch_stride",
                    name_of(args.groups.along), name, name);
    const long_index_t batch = is_shared ? 1 : args.batch;
    CK_TILE_RETURN_IF_FAILED(resolve_gemm_scales(name, "scales", scales, mn, args.k, batch));
    return resolve_gemm_scales(name, "zero_points", zero_points, mn, args.k, batch);
}

inline status resolve_gemm_quantization(GemmArgs& args) {
    for (const GemmScales& each : {args.c.scales, args.c.zero_points})
        CK_TILE_REQUIRE(!each.is_present() && !each.data,
                        "gemm: c.scales or c.zero_points is set, but only A and B can have them");
    CK_TILE_RETURN_IF_FAILED(resolve_gemm_quantization('a', args.a, args.m, args));
    return resolve_gemm_quantization('b', args.b, args.n, args);
}

/// For `args` that are resolved and not empty. `c` is the memory of C.
inline status check_gemm_scale_pointers(const GemmArgs& args, const memory_region& c) {
    const struct {
        const char* name;
        const GemmScales& scales;
        long_index_t mn;
    } all[] = {{"a.scales", args.a.scales, args.m},
               {"a.zero_points", args.a.zero_points, args.m},
               {"b.scales", args.b.scales, args.n},
               {"b.zero_points", args.b.zero_points, args.n}};
    for (const auto& [name, scales, mn] : all) {
        if (!scales.is_present()) continue;
        CK_TILE_REQUIRE(scales.data, "gemm: %s.data is null", name);
        CK_TILE_REQUIRE(!share_memory(c, {scales.data,
                                          size_of(scales.type),
                                          {{args.batch, scales.batch_stride},
                                           {gemm_parts(mn, scales.block_mn), scales.mn_stride},
                                           {gemm_parts(args.k, scales.block_k), scales.k_stride}}}),
                        "gemm: c.data overlaps %s", name);
    }
    return {};
}

} // namespace ck_tile::detail
