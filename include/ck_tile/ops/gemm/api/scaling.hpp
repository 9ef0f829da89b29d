// Which scales a compiled GEMM kernel takes.
#pragma once

#include "ck_tile/host/operator.hpp"
#include "ck_tile/ops/gemm/api/arguments.hpp"

namespace ck_tile {

/// The `Scaled` of an instance's A or B. The default stands for an operand without scales.
struct GemmScaling {
    data_type type = data_type::fp32;
    index_t block_mn = 0, block_k = 0; ///< The second may be from `any_multiple_of`.
    bool has_zero_points = false;
    data_type zero_point_type = data_type::int8;
    index_t alignment = 1; ///< As `ScaledLoader::scale_alignment`.

    [[nodiscard]] bool is_present() const { return block_mn != 0; }

    [[nodiscard]] bool takes(const GemmInput& input) const {
        const GemmScales& scales = input.scales;
        if (!is_present()) return !scales.is_present();
        return scales.type == type && scales.block_mn == block_mn &&
               (block_k < 0 ? scales.block_k % block_k == 0 : scales.block_k == block_k) &&
               (!input.zero_points.is_present() ||
                (has_zero_points && input.zero_points.type == zero_point_type));
    }

    [[nodiscard]] bool can_load(const GemmScales& scales, long_index_t mn) const {
        const index_t size = size_of(scales.type);
        if (!scales.is_present() || alignment <= size) return true;
        const auto address = reinterpret_cast<std::intptr_t>(scales.data);
        return scales.mn_stride == 1 &&
               (address | (mn | scales.k_stride | scales.batch_stride) * size) % alignment == 0;
    }

    /// Such as "fp8_ocp.fp32.1x128", or "int4.bf16.1x32n.zint8" for any multiple of 32 and zero
    /// points.
    [[nodiscard]] instance_name name(data_type element) const {
        instance_name name;
        name.append("%s", name_of(element));
        if (is_present())
            name.append(".%s.%dx%d%s", name_of(type), block_mn, block_k < 0 ? -block_k : block_k,
                        block_k < 0 ? "n" : "");
        if (has_zero_points) name.append(".z%s", name_of(zero_point_type));
        return name;
    }

    /// What `input` has.
    static GemmScaling of(const GemmInput& input) {
        return {input.scales.type, input.scales.block_mn, input.scales.block_k,
                input.zero_points.is_present(), input.zero_points.type};
    }
};

} // namespace ck_tile
