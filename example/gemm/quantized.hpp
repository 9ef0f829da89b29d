// Operands with scales: their description, random values, bytes and exact meaning.
#pragma once

#include "gemm/device_matrix.hpp"

#include "ck_tile/ops/gemm/api/repacked.hpp"

#include <optional>
#include <random>

namespace gemm_example {

/// The scales of A or B, if `block_mn` is not 0.
struct Scaling {
    data_type type = data_type::fp32;
    int block_mn = 0, block_k = 0;
    std::optional<data_type> zero_points = {}; ///< Their type, if there are any.
    /// Of the matrix [block of M or N][block of K], and of the zero points.
    Placement placement = {.ends_flush = true};
    /// Of a 4-bit B that is repacked: the format that it comes in, which places all its tensors.
    std::optional<ck_tile::checkpoint_format> checkpoint = {};
    bool has_g_idx = false; ///< That checkpoint spreads each block over random rows.

    [[nodiscard]] bool is_present() const { return block_mn != 0; }
};

/// The scales and zero points of an operand, as [batch][block of M or N][block of K].
struct Blocks {
    std::vector<float> scales = {}, zero_points = {};
    /// With `has_g_idx`: each batch's values of k, block after block.
    std::vector<std::int32_t> k_order = {};
};

/// A, whose values are [count][mn][k], or B, whose values are [count][k][mn].
struct Operand {
    bool is_b;
    data_type type;
    long_index_t count, mn, k;
    Scaling scaling;

    [[nodiscard]] long_index_t block_rows() const;
    [[nodiscard]] long_index_t block_columns() const;

    /// Scales that vary from block to block. They are small integers, or have few enough bits for a
    /// float to hold their products with the values.
    [[nodiscard]] Blocks make_blocks(bool are_integers, std::mt19937& random) const;
    /// What `values` stand for.
    [[nodiscard]] std::vector<float> dequantize(const std::vector<float>& values,
                                                const Blocks& blocks) const;

    [[nodiscard]] DeviceMatrix upload(const std::vector<float>& values,
                                      const Placement& placement) const;
    /// Gives `input` its scales and zero points, without their pointers.
    void outline(ck_tile::GemmInput& input) const;
    /// Sets those pointers, to memory that is added to `owner`.
    void upload(const Blocks& blocks, ck_tile::GemmInput& input,
                std::vector<DeviceMatrix>& owner) const;
};

/// The value of `type`, which may have 4 bits, that is nearest to `value`.
float nearest_value(data_type type, float value);
/// The nibble of a value of fp4 or int4.
int code_of(data_type type, float value);
/// Scales as a `DeviceMatrix` of `type` takes them.
std::vector<float> as_stored(data_type type, std::vector<float> scales);

} // namespace gemm_example
