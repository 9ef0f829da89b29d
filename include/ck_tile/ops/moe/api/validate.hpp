// The rules of the calls of a mixture of experts.
#pragma once

#include "ck_tile/host/overlap.hpp"
#include "ck_tile/ops/moe/api/arguments.hpp"

#include <initializer_list>

namespace ck_tile::detail {

struct moe_size {
    const char* name;
    long_index_t value, least, most, unit = 1;
};

inline status check_moe_sizes(const char* call, std::initializer_list<moe_size> sizes) {
    for (const moe_size& size : sizes) {
        CK_TILE_REQUIRE(size.value >= size.least && size.value <= size.most,
                        "%s: %s is %ld, but it must be from %ld to %ld", call, size.name,
                        size.value, size.least, size.most);
        CK_TILE_REQUIRE(size.value % size.unit == 0,
                        "%s: %s is %ld, but it must be a multiple of %ld", call, size.name,
                        size.value, size.unit);
    }
    return {};
}

/// Also fills in the stride.
inline status resolve_moe_route(MoeRouteArgs& args) {
    using enum data_type;
    const char* const call = "moe_route";
    if (args.logits_stride == 0) args.logits_stride = args.experts;
    CK_TILE_RETURN_IF_FAILED(check_moe_sizes(
        call, {{"tokens", args.tokens, 0, gemm_max_size},
               {"experts", args.experts, 1, moe_max_experts},
               {"top", args.top, 1, min(args.experts, moe_max_routed)},
               {"logits_stride", args.logits_stride, args.experts, gemm_max_size}}));
    CK_TILE_REQUIRE(args.type == fp32 || args.type == fp16 || args.type == bf16,
                    "moe_route: type is %s, but it must be fp32, fp16 or bf16", name_of(args.type));
    if (args.tokens == 0) return {};
    const long_index_t pairs = args.tokens * args.top;
    const memory_region logits{
        args.logits, size_of(args.type), {{args.tokens, args.logits_stride}, {args.experts, 1}}};
    using enum tensor_role;
    return check_tensors("moe_route: ",
                         {{"logits", input, logits},
                          {"topk_ids", output, {args.topk_ids, 4, {{pairs, 1}}}},
                          {"topk_weights", output, {args.topk_weights, 4, {{pairs, 1}}}}});
}

/// Checks all but the pointers, and fills in the defaults.
inline status resolve_moe(MoeArgs& args) {
    const char* const call = "fused_moe";
    // Lanes reach all of `x`, and all of one expert's `w1`, by 32-bit offsets.
    constexpr long_index_t most_elements = (1 << 30) - (1 << 13), longest = 1 << 20, vector = 8;
    CK_TILE_REQUIRE(args.type == data_type::fp16 || args.type == data_type::bf16,
                    "fused_moe: type is %s, but it must be fp16 or bf16", name_of(args.type));
    if (args.x_stride == 0) args.x_stride = args.hidden;
    if (args.out_stride == 0) args.out_stride = args.hidden;
    CK_TILE_RETURN_IF_FAILED(check_moe_sizes(
        call, {{"hidden", args.hidden, vector, longest, vector},
               {"intermediate", args.intermediate, vector, longest, vector},
               {"experts", args.experts, 1, moe_max_experts},
               {"top", args.top, 1, moe_max_experts},
               {"tokens", args.tokens, 0, gemm_max_size},
               {"x_stride", args.x_stride, args.hidden, most_elements, vector},
               {"out_stride", args.out_stride, args.hidden, most_elements, vector}}));
    CK_TILE_REQUIRE(args.tokens * args.top <= gemm_max_size,
                    "fused_moe: tokens times top must be at most 2^30");
    CK_TILE_REQUIRE(
        args.tokens * args.x_stride <= most_elements,
        "fused_moe: tokens is %ld, but x must span less than 2 GiB; pass at most %ld at a time",
        args.tokens, most_elements / args.x_stride);
    CK_TILE_REQUIRE(2 * args.intermediate * args.hidden <= most_elements,
                    "fused_moe: hidden and intermediate make one expert's w1 2 GiB or more");
    CK_TILE_RETURN_IF_FAILED(
        check_moe_sizes(call, {{"mapped_experts", args.mapped_experts, 0, moe_max_experts}}));
    CK_TILE_REQUIRE(args.limit >= 0,
                    "fused_moe: limit is %g, but it must be 0 (the default) or more", args.limit);
    if (args.limit == 0)
        args.limit = args.activation == moe_activation::gpt_oss ? 7 : __builtin_inff();
    return {};
}

inline status check_moe_pointers(const MoePlan& plan) {
    const MoeArgs& args = plan.args;
    CK_TILE_REQUIRE((args.expert_map != nullptr) == (args.mapped_experts > 0),
                    "fused_moe: expert_map and mapped_experts must be given together");
    CK_TILE_REQUIRE(args.workspace.bytes >= plan.workspace_bytes,
                    "fused_moe: workspace.bytes is %zu, but it needs %zu", args.workspace.bytes,
                    plan.workspace_bytes);
    CK_TILE_REQUIRE(!(args.w1 && args.quantized_w1) && !(args.w2 && args.quantized_w2),
                    "fused_moe: quantized_w1 and quantized_w2 take the places of w1 and w2, which "
                    "must then be null");
    const long_index_t pairs = args.tokens * args.top, per_expert = args.hidden * args.intermediate;
    const auto dense = [](const void* data, index_t bytes, long_index_t count) {
        return memory_region{data, bytes, {{count, 1}}};
    };
    const auto rows = [&](const void* data, long_index_t stride) {
        return memory_region{data, 2, {{args.tokens, stride}, {args.hidden, 1}}};
    };
    using enum tensor_role;
    const auto weights = [&](const char* name, const void* data, long_index_t count,
                             const char* other_name,
                             const std::optional<GemmInput>& other) -> named_tensor {
        if (!other) return {name, input, dense(data, 2, count), 16};
        return {other_name, input,
                dense(other->data, 1, args.experts * max(other->batch_stride, 1L)), 16};
    };
    const auto lacks_scales = [](const std::optional<GemmInput>& given) {
        return given && given->layout != gemm_layout::repacked && given->scales.data == nullptr;
    };
    CK_TILE_REQUIRE(!lacks_scales(args.quantized_w1) && !lacks_scales(args.quantized_w2),
                    "fused_moe: quantized_w%d.scales.data is null",
                    lacks_scales(args.quantized_w1) ? 1 : 2);
    return check_tensors(
        "fused_moe: ",
        {{"x", input, rows(args.x, args.x_stride), 16},
         weights("w1", args.w1, 2 * args.experts * per_expert, "quantized_w1", args.quantized_w1),
         weights("w2", args.w2, args.experts * per_expert, "quantized_w2", args.quantized_w2),
         {"topk_ids", input, dense(args.topk_ids, 4, pairs)},
         {"topk_weights", input, dense(args.topk_weights, 4, pairs)},
         {"bias1", input, dense(args.bias1, 2, 2 * args.experts * args.intermediate), 2, true},
         {"bias2", input, dense(args.bias2, 2, args.experts * args.hidden), 2, true},
         {"expert_map", input, dense(args.expert_map, 4, args.mapped_experts), 4, true},
         // The first product has read all of `x` before the last kernel writes `out`.
         {"out", output_in_place, rows(args.out, args.out_stride), 16},
         {"workspace.data", output,
          dense(args.workspace.data, 1, static_cast<long_index_t>(plan.workspace_bytes)), 16,
          plan.workspace_bytes == 0}});
}

} // namespace ck_tile::detail
