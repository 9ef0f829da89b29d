// The rules of a norm's or a quantiser's call that hold whatever kernel runs it.
#pragma once

#include "ck_tile/host/overlap.hpp"
#include "ck_tile/ops/norm/api/instance.hpp"

namespace ck_tile::detail {

/// The tensors of one call. Adding one checks it, and replaces a default stride by the real one.
class norm_tensors {
public:
    using role = tensor_role;

    /// The most elements that every row starts and ends on a multiple of, up to 8.
    index_t vector = 8;
    long_index_t widest_stride_bytes = 0;

    template <class Args>
    status start(const char* prefix, const Args& args) {
        using enum data_type;
        prefix_ = prefix;
        checker_ = tensor_checker(prefix);
        m_ = args.m;
        n_ = args.n;
        bytes_ = size_of(args.type);
        weight_bytes_ = args.fp32_weights ? 4 : bytes_;
        CK_TILE_REQUIRE(args.kind >= norm_kind::none && args.kind <= norm_kind::layer,
                        "%skind is %d, which is no norm_kind", prefix, static_cast<int>(args.kind));
        CK_TILE_REQUIRE(args.type == fp16 || args.type == bf16 || args.type == fp32,
                        "%stype is %s, but it must be fp16, bf16 or fp32", prefix,
                        name_of(args.type));
        CK_TILE_REQUIRE(m_ >= 0 && m_ <= 1 << 30, "%sm is %ld, but it must be from 0 to 2^30",
                        prefix, m_);
        CK_TILE_REQUIRE(n_ >= 0 && n_ <= 1 << 30, "%sn is %ld, but it must be from 0 to 2^30",
                        prefix, n_);
        CK_TILE_REQUIRE(args.eps == 0 || (args.eps >= 0x1p-126F && args.eps <= 0x1p60F),
                        "%seps is %g, but it must be 0, or from 2^-126 to 2^60", prefix, args.eps);
        while (n_ % vector != 0) vector /= 2;
        return {};
    }

    template <class Void>
    status add(const char* name, NormMatrix<Void>& matrix, bool is_required = false) {
        CK_TILE_RETURN_IF_FAILED(require(name, ".data", matrix.data, is_required));
        return add_rows(name, std::is_const_v<Void> ? role::input : role::output_in_place,
                        matrix.data, m_, n_, matrix.stride, bytes_);
    }

    template <class Void>
    status add_weights(const char* name, Void* data) {
        long_index_t stride = 0;
        return add_rows(name, std::is_const_v<Void> ? role::input : role::output, data, 1, n_,
                        stride, weight_bytes_);
    }

    status add(QuantizedMatrix& out) {
        const quant_format format = out.format;
        if (format.type == quant_type::none) {
            CK_TILE_REQUIRE(out.data == nullptr && out.scales == nullptr,
                            "%squantized has memory, but its format.type is none", prefix_);
            return {};
        }
        CK_TILE_REQUIRE(format.type > quant_type::none && format.type <= quant_type::fp4 &&
                            format.scaling >= quant_scaling::per_token &&
                            format.scaling <= quant_scaling::mx &&
                            format.rule >= scale_rule::usual && format.rule <= scale_rule::floor,
                        "%squantized.format has a value that its enum does not", prefix_);
        CK_TILE_REQUIRE(format.type != quant_type::int8 || format.scaling != quant_scaling::mx,
                        "%squantized.format: mx scaling takes fp8 or fp4, not int8", prefix_);
        CK_TILE_REQUIRE(!format.halves_ocp || (format.type == quant_type::fp8_fnuz &&
                                               format.rule != scale_rule::floor),
                        "%squantized.format.halves_ocp takes fp8_fnuz, and not the floor rule",
                        prefix_);
        CK_TILE_REQUIRE(format.type != quant_type::fp4 || n_ % 2 == 0,
                        "%sn is %ld, but fp4 has two values in a byte, so it must be even", prefix_,
                        n_);
        CK_TILE_RETURN_IF_FAILED(require("quantized", ".data", out.data, true));
        CK_TILE_RETURN_IF_FAILED(require("quantized", ".scales", out.scales, true));
        CK_TILE_RETURN_IF_FAILED(
            add_rows("quantized", role::output, out.data, m_, format.row_bytes(n_), out.stride, 1));

        const long_index_t rows = format.scale_rows(m_), columns = format.scale_columns(n_);
        if (out.scale_row_stride == 0 && out.scale_column_stride == 0) {
            out.scale_row_stride = columns;
            out.scale_column_stride = 1;
        }
        const memory_region scales{
            out.scales,
            format.scale_bytes(),
            {{rows, out.scale_row_stride}, {columns, out.scale_column_stride}}};
        CK_TILE_RETURN_IF_FAILED(add_region("quantized.scales", role::output, scales));
        CK_TILE_REQUIRE(m_ == 0 || n_ == 0 || !repeats_elements(scales),
                        "%squantized.scale_row_stride is %ld and scale_column_stride %ld, which "
                        "makes some of the %ld x %ld scales meet",
                        prefix_, out.scale_row_stride, out.scale_column_stride, rows, columns);
        return {};
    }

    status add_region(const char* name, role use, const memory_region& region) {
        if (region.data == nullptr) return {};
        const auto& [rows, columns, unused, unused_too] = region.dimensions;
        CK_TILE_REQUIRE(
            rows.stride >= 0 && columns.stride >= 0 &&
                1.0 * rows.length * rows.stride + 1.0 * columns.length * columns.stride < 0x1p56,
            "%sthe strides of %s must not be negative, or span 2^56 elements", prefix_, name);
        return checker_.add({name, use, region});
    }

private:
    static long_index_t address_of(const void* data) {
        return reinterpret_cast<std::intptr_t>(data);
    }

    status require(const char* name, const char* member, const void* data, bool is_required) const {
        CK_TILE_REQUIRE(data != nullptr || !is_required || m_ == 0 || n_ == 0, "%s%s%s is null",
                        prefix_, name, member);
        return {};
    }

    status add_rows(const char* name, role use, const void* data, long_index_t rows,
                    long_index_t columns, long_index_t& stride, index_t bytes) {
        if (data == nullptr) return {};
        CK_TILE_REQUIRE(stride == 0 || stride >= (rows > 1 ? columns : 0),
                        "%s%s.stride is %ld, but it must be 0 (dense) or at least %ld", prefix_,
                        name, stride, columns);
        // The stride of a single row is never used, so it must not rule out a kernel.
        if (stride == 0 || rows <= 1) stride = columns;
        CK_TILE_RETURN_IF_FAILED(
            add_region(name, use, {data, bytes, {{rows, stride}, {columns, 1}}}));
        if (rows > 1) widest_stride_bytes = max(widest_stride_bytes, stride * bytes);
        const auto access_bytes = [&] {
            return min(max(columns < n_ ? vector / 2 : vector * bytes, 1), 16);
        };
        while ((address_of(data) | stride * bytes) % access_bytes() != 0) vector /= 2;
        return {};
    }

    const char* prefix_ = "";
    long_index_t m_ = 0, n_ = 0;
    index_t bytes_ = 0, weight_bytes_ = 0;
    tensor_checker checker_;
};

inline status validate_norm(const char* prefix, NormFwdArgs& args, norm_tensors& tensors) {
    CK_TILE_RETURN_IF_FAILED(tensors.start(prefix, args));
    const bool normalises = args.kind != norm_kind::none;
    const bool quantizes = args.quantized.format.type != quant_type::none;
    CK_TILE_REQUIRE(normalises || (!args.weight && !args.bias && !args.y.data),
                    "%skind is none, which takes no weight, bias or y", prefix);
    CK_TILE_REQUIRE(args.residual.data || !args.sum.data, "%ssum needs a residual", prefix);
    CK_TILE_REQUIRE(!args.quantized.format.has_squares() || (!normalises && !args.residual.data),
                    "%squantized.format.scaling is block_128x128, which takes no norm or residual",
                    prefix);
    CK_TILE_RETURN_IF_FAILED(tensors.add("x", args.x, true));
    CK_TILE_RETURN_IF_FAILED(tensors.add("residual", args.residual));
    CK_TILE_RETURN_IF_FAILED(tensors.add_weights("weight", args.weight));
    CK_TILE_RETURN_IF_FAILED(tensors.add_weights("bias", args.bias));
    CK_TILE_RETURN_IF_FAILED(tensors.add("y", args.y, normalises && !quantizes));
    CK_TILE_RETURN_IF_FAILED(tensors.add("sum", args.sum, !normalises && !quantizes));
    return tensors.add(args.quantized);
}

inline status validate_norm(const char* prefix, NormBwdArgs& args, norm_tensors& tensors) {
    CK_TILE_RETURN_IF_FAILED(tensors.start(prefix, args));
    CK_TILE_REQUIRE(args.kind != norm_kind::none, "%skind must be rms or layer", prefix);
    // One grid sums the weights' gradients.
    CK_TILE_REQUIRE(args.n <= 1 << 26, "%sn is %ld, but it must be at most 2^26", prefix, args.n);
    CK_TILE_RETURN_IF_FAILED(tensors.add("x", args.x, true));
    CK_TILE_RETURN_IF_FAILED(tensors.add("d_y", args.d_y, true));
    CK_TILE_RETURN_IF_FAILED(tensors.add("d_sum", args.d_sum));
    CK_TILE_RETURN_IF_FAILED(tensors.add_weights("weight", args.weight));
    CK_TILE_RETURN_IF_FAILED(tensors.add("d_x", args.d_x, true));
    // The kernel that writes these takes any alignment.
    const index_t vector = tensors.vector;
    CK_TILE_RETURN_IF_FAILED(tensors.add_weights("d_weight", args.d_weight));
    CK_TILE_RETURN_IF_FAILED(tensors.add_weights("d_bias", args.d_bias));
    tensors.vector = vector;
    return {};
}

} // namespace ck_tile::detail
