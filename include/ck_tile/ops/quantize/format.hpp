// What a quantised matrix is made of: an element is its stored value times its block's scale.
#pragma once

#include "ck_tile/core/numeric/microscaling.hpp"

namespace ck_tile {

/// The stored values. Both fp8 types are e4m3, and fp4 is e2m1, two to a `pk_fp4_t`.
enum class quant_type { none, fp8_ocp, fp8_fnuz, int8, fp4 };

/// The elements that share a scale. Blocks at the edges may be partial.
enum class quant_scaling {
    per_token,     ///< A row, with an fp32 scale.
    block_1x128,   ///< 128 columns of a row, with an fp32 scale.
    block_128x128, ///< 128 columns of 128 rows, with an fp32 scale.
    mx,            ///< 32 columns of a row, with an `e8m0_t` scale.
};

/// The 128 of `block_1x128` and `block_128x128`.
inline constexpr index_t quant_block_size = 128;

struct quant_format {
    quant_type type = quant_type::none;
    quant_scaling scaling = quant_scaling::per_token;
    scale_rule rule = scale_rule::usual;
    /// `fp8_fnuz` stops at 224 and not 240. Values are then exactly half, and scales twice, those
    /// of `fp8_ocp`.
    bool halves_ocp = false;

    /// Whether rows share their scales.
    CK_TILE_HOST_DEVICE constexpr bool has_squares() const {
        return type != quant_type::none && scaling == quant_scaling::block_128x128;
    }

    /// The largest stored value. int8 is symmetric, and never holds -128.
    CK_TILE_HOST_DEVICE constexpr float largest() const {
        using enum quant_type;
        if (type == fp8_fnuz) return halves_ocp ? 224.0F : 240.0F;
        return type == fp8_ocp ? 448.0F : type == int8 ? 127.0F : 6.0F;
    }

    /// The bytes of a row of `n` values.
    CK_TILE_HOST_DEVICE constexpr long_index_t row_bytes(long_index_t n) const {
        return type == quant_type::fp4 ? n / 2 : n;
    }

    /// The shape of the scales of an `m` x `n` matrix, and the bytes of one.
    CK_TILE_HOST_DEVICE constexpr long_index_t scale_rows(long_index_t m) const {
        return has_squares() ? (m + quant_block_size - 1) / quant_block_size : m;
    }
    CK_TILE_HOST_DEVICE constexpr long_index_t scale_columns(long_index_t n) const {
        if (scaling == quant_scaling::per_token) return 1;
        const index_t block = scaling == quant_scaling::mx ? mx_block_size : quant_block_size;
        return (n + block - 1) / block;
    }
    CK_TILE_HOST_DEVICE constexpr index_t scale_bytes() const {
        return scaling == quant_scaling::mx ? 1 : 4;
    }
};

/// What a kernel needs of a format to find its scales. The host works it out once.
struct scale_constants {
    float largest, inverse_of_largest;
    /// A block's largest magnitude is taken to be at least this, so that no fp32 scale is zero.
    /// 1e-4 is the convention of DeepSeek's block format.
    float least_magnitude;
    scale_rule rule; ///< `usual` only for a scale that need not be a power of two.

    CK_TILE_HOST_DEVICE static constexpr scale_constants of(quant_format format) {
        const bool is_mx = format.scaling == quant_scaling::mx;
        const float least = is_mx                                        ? 0
                            : format.scaling == quant_scaling::per_token ? 0x1p-80F
                                                                         : 1e-4F;
        return {format.largest(), 1 / format.largest(), least,
                is_mx && format.rule == scale_rule::usual ? scale_rule::rceil : format.rule};
    }
};

/// Where a quantiser writes. The values are row major, and the scales may lie either way.
struct QuantizedMatrix {
    quant_format format = {};
    void* data = nullptr;
    void* scales = nullptr;
    long_index_t stride = 0;           ///< Bytes from row to row; 0 means dense.
    long_index_t scale_row_stride = 0; ///< In scales. If both are 0 they are dense and row major.
    long_index_t scale_column_stride = 0; ///< In scales.
};

} // namespace ck_tile
