// 4-bit weights as checkpoints keep them, and as GEMM takes them. Plain C++.
#pragma once

#include "ck_tile/core/layout/repacked.hpp"
#include "ck_tile/host/overlap.hpp"
#include "ck_tile/ops/gemm/api/instance.hpp"

namespace ck_tile {

/// Who wrote a layer of `n` outputs, `k` inputs and g groups. Nibble 0 is a word's lowest.
enum class checkpoint_format {
    mxfp4,   ///< `blocks` [n, k / 2] bytes; `scales` [n, k / 32] in e8m0
    awq,     ///< `qweight` [k, n / 8]; `qzeros` [g, n / 8]; `scales` [g, n]
    gptq,    ///< `qweight` [k / 8, n]; `qzeros` [g, n / 8], each less one; `scales` [g, n]
    gptq_v2, ///< The same with the zero points themselves
    compressed_tensors, ///< `weight_packed` [n, k / 8]; `weight_zero_point` [n / 8, g];
                        ///< `weight_scale` [n, g]
};

/// A checkpoint's dense tensors, in device memory. With a `batch`, such as a layer's experts, each
/// has that as its first dimension.
struct GemmCheckpoint {
    checkpoint_format format = checkpoint_format::mxfp4;
    long_index_t n = 0, k = 0, batch = 1;
    /// Of K. MXFP4's is 32; int4's is a multiple of 32, or at least `k`. The last may be partial.
    long_index_t group_size = 32;
    const void* values = nullptr;
    const void* scales = nullptr;
    data_type scale_type = data_type::e8m0; ///< For int4: fp16, bf16 or fp32.
    const void* zero_points = nullptr;      ///< Of int4. Without any, they are 8.
    const std::int32_t* g_idx = nullptr;    ///< [k]: the group of each row of int4, or null.
};

/// What there is to know about repacked weights, besides their address. Each of the `batch`
/// matrices is a run of `bytes_each()`, and may be copied to any address that is a multiple of 16.
struct RepackedWeights {
    static constexpr long_index_t max_k = 1 << 22;

    data_type type = data_type::int4; ///< Or fp4.
    long_index_t n = 0, k = 0, batch = 1;
    index_t span = repacked::run; ///< The values along K for each scale that is kept.
    bool has_order = false;       ///< There is room for the order of K.
    bool is_reordered = false;    ///< And `g_idx` was not sorted.

    [[nodiscard]] long_index_t value_bytes() const {
        return repacked::panels(n) * repacked::panel * repacked::padded_k(k) / 2;
    }
    [[nodiscard]] long_index_t scale_words() const {
        return repacked::scale_words(k, span, type == data_type::fp4);
    }
    [[nodiscard]] long_index_t scale_bytes() const {
        return repacked::panels(n) * repacked::panel * scale_words() * 4;
    }
    [[nodiscard]] long_index_t bytes_each() const {
        return value_bytes() + scale_bytes() + (has_order ? 4 * repacked::padded_k(k) : 0);
    }
    [[nodiscard]] std::size_t bytes() const { return batch * bytes_each(); }

    /// For a description that was kept, or made by hand. `prefix` starts the message.
    [[nodiscard]] status validate(const char* prefix) const {
        const bool has_span =
            span == 32 || (type == data_type::int4 && (span == 64 || span == 128));
        CK_TILE_REQUIRE(values_in(type) == 2 && has_span && n > 0 && n <= gemm_max_size && k > 0 &&
                            k <= max_k && k % 8 == 0 && batch >= 0 && (has_order || !is_reordered),
                        "%sthe weights' description does not come from gemm_repack", prefix);
        return {};
    }

    /// The weights at `data` as a GEMM's B. For a plan, `data` may be null.
    [[nodiscard]] GemmInput at(const void* data) const {
        const auto after = [data](long_index_t bytes) -> const void* {
            return data != nullptr ? static_cast<const char*>(data) + bytes : nullptr;
        };
        const data_type scale_type = type == data_type::fp4 ? data_type::e8m0 : data_type::fp32;
        const index_t size = size_of(scale_type);
        return {.data = data,
                .type = type,
                .layout = gemm_layout::repacked,
                .batch_stride = bytes_each(),
                .scales = {after(value_bytes()), scale_type, 1, span, scale_words() * 4 / size, 1,
                           bytes_each() / size},
                .is_reordered = is_reordered};
    }
};

/// What `gemm_repack` will make of a checkpoint, but for `is_reordered`.
inline status gemm_repack_plan(const GemmCheckpoint& from, RepackedWeights& weights) {
    using enum checkpoint_format;
    const bool is_mx = from.format == mxfp4;
    CK_TILE_REQUIRE(from.n > 0 && from.n <= gemm_max_size && from.k > 0 &&
                        from.k <= RepackedWeights::max_k,
                    "gemm_repack: n is %ld and k is %ld, but they must be from 1 to 2^30 and 2^22",
                    from.n, from.k);
    CK_TILE_REQUIRE(from.batch > 0 && 1.0 * from.batch * (from.n + 128) * (from.k + 128) < 0x1p50,
                    "gemm_repack: batch is %ld, but it must be positive, and make fewer than 2^50 "
                    "weights",
                    from.batch);
    CK_TILE_REQUIRE(from.k % (is_mx ? 32 : 8) == 0,
                    "gemm_repack: k is %ld, but it must be a multiple of %d", from.k,
                    is_mx ? 32 : 8);
    CK_TILE_REQUIRE(from.n % 8 == 0 || is_mx || from.format == compressed_tensors,
                    "gemm_repack: n is %ld, but for AWQ and GPTQ it must be a multiple of 8",
                    from.n);
    const long_index_t group = from.group_size;
    if (is_mx) {
        CK_TILE_REQUIRE(group == mx_block_size && from.scale_type == data_type::e8m0,
                        "gemm_repack: group_size is %ld and scale_type is %s, but MXFP4 has 32 and "
                        "e8m0",
                        group, name_of(from.scale_type));
        CK_TILE_REQUIRE(!from.zero_points && !from.g_idx,
                        "gemm_repack: zero_points or g_idx is set, but MXFP4 has neither");
    } else {
        CK_TILE_REQUIRE(group >= from.k || (group > 0 && group % repacked::run == 0),
                        "gemm_repack: group_size is %ld, but it must be a multiple of 32, or at "
                        "least k",
                        group);
        CK_TILE_REQUIRE(from.scale_type == data_type::fp16 || from.scale_type == data_type::bf16 ||
                            from.scale_type == data_type::fp32,
                        "gemm_repack: scale_type is %s, but for int4 it must be fp16, bf16 or fp32",
                        name_of(from.scale_type));
    }
    index_t span = is_mx ? repacked::run : repacked::longest_span;
    while (group < from.k && group % span != 0) span /= 2;
    weights = {is_mx ? data_type::fp4 : data_type::int4,
               from.n,
               from.k,
               from.batch,
               span,
               from.g_idx != nullptr};
    return {};
}

namespace detail {

/// The shape of the repacked B of a call.
inline RepackedWeights repacked_weights_of(const GemmArgs& args) {
    return {
        args.b.type,        args.n, args.k, args.batch, args.b.scales.block_k, args.b.is_reordered,
        args.b.is_reordered};
}

/// Before the strides are resolved.
inline status check_repacked_weights(const GemmArgs& args) {
    const GemmInput& b = args.b;
    CK_TILE_REQUIRE(!args.a.is_reordered && !args.c.is_reordered &&
                        (!b.is_reordered || b.layout == gemm_layout::repacked),
                    "gemm: is_reordered is set, which only a repacked B can be");
    if (b.layout != gemm_layout::repacked) return {};
    const index_t span = b.scales.block_k;
    CK_TILE_REQUIRE(values_in(b.type) == 2 && (span == 32 || span == 64 || span == 128) &&
                        !b.zero_points.is_present(),
                    "gemm: b.layout is repacked, but b does not come from RepackedWeights::at");
    const RepackedWeights weights = repacked_weights_of(args);
    const GemmScales expected = weights.at(b.data).scales;
    CK_TILE_REQUIRE(
        args.n == 0 || (b.scales.data == expected.data && b.scales.mn_stride == expected.mn_stride),
        "gemm: n is %ld and k is %ld, but b was repacked with others", args.n, args.k);
    CK_TILE_REQUIRE(
        args.batch <= 1 || b.batch_stride == 0 || b.batch_stride >= weights.bytes_each(),
        "gemm: b.batch_stride is %ld, but for a repacked B it must be 0 or at least %ld",
        b.batch_stride, weights.bytes_each());
    return {};
}

/// The workspace for a copy of A with its columns in B's order. It follows the partial sums.
inline double gemm_reordered_bytes(const GemmArgs& args) {
    const bool is_shared = is_shared_by_groups('a', args.groups.along);
    return args.b.is_reordered ? 2.0 * args.m * args.k * (is_shared ? 1 : args.batch) : 0;
}

} // namespace detail
} // namespace ck_tile
