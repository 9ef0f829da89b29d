#include "gemm/quantized.hpp"

#include "gemm/checkpoint.hpp"

#include "ck_tile/reference/dequantize.hpp"
#include "ck_tile/reference/quantize.hpp"

#include <stdexcept>

namespace gemm_example {
namespace {

const ck_tile::reference::ElementFormat& e2m1() {
    static const auto format = ck_tile::reference::ElementFormat::e2m1();
    return format;
}

/// A guarded tensor takes such a byte as the int8 that it would be.
float as_int8(int byte) { return static_cast<float>(byte < 128 ? byte : byte - 256); }

} // namespace

float nearest_value(data_type type, float value) {
    if (type == data_type::int4) return std::clamp(std::round(value), 0.0F, 15.0F);
    if (type != data_type::fp4) return static_cast<float>(round_to(type, value));
    return std::copysign(static_cast<float>(e2m1().magnitudes[e2m1().nearest(value) % 8]), value);
}

int code_of(data_type type, float value) {
    return type == data_type::fp4 ? e2m1().nearest(value) : static_cast<int>(value);
}

std::vector<float> as_stored(data_type type, std::vector<float> scales) {
    if (type == data_type::e8m0)
        for (float& x : scales) x = as_int8(std::isnan(x) ? 255 : std::ilogb(x) + 127);
    return scales;
}

long_index_t Operand::block_rows() const {
    return scaling.is_present() ? (mn + scaling.block_mn - 1) / scaling.block_mn : 0;
}

long_index_t Operand::block_columns() const {
    return scaling.is_present() ? (k + scaling.block_k - 1) / scaling.block_k : 0;
}

Blocks Operand::make_blocks(bool are_integers, std::mt19937& random) const {
    Blocks blocks;
    const long_index_t each = block_rows() * block_columns();
    for (long_index_t i = 0; i < count * each; ++i) {
        const bool repeats = scaling.placement.batch_stride == 0 && i >= each;
        const int exponent = static_cast<int>(random() % (are_integers ? 3 : 6));
        float scale = std::ldexp(1.0F, are_integers ? exponent : exponent - 4);
        if (!are_integers && scaling.type != data_type::e8m0)
            scale = nearest_value(scaling.type,
                                  scale * (1 + static_cast<float>(random() % 32768) / 32768));
        blocks.scales.push_back(repeats ? blocks.scales[i % each] : scale);
        if (scaling.zero_points)
            blocks.zero_points.push_back(repeats ? blocks.zero_points[i % each]
                                                 : static_cast<float>(random() % 16));
    }
    for (long_index_t i = 0; i < count * k && scaling.has_g_idx; ++i) {
        blocks.k_order.push_back(static_cast<std::int32_t>(i % k));
        std::swap(blocks.k_order[i], blocks.k_order[i - random() % (i % k + 1)]);
    }
    return blocks;
}

std::vector<float> Operand::dequantize(const std::vector<float>& values,
                                       const Blocks& blocks) const {
    if (!scaling.is_present()) return values;
    std::vector<float> zero_points = blocks.zero_points;
    if (type == data_type::int4 && zero_points.empty()) zero_points.assign(blocks.scales.size(), 8);
    const long_index_t each = block_rows() * block_columns();
    std::vector<float> result(values.size()), rows(mn * k);
    for (long_index_t batch = 0; batch < count; ++batch) {
        const auto place = [&](long_index_t i) {
            const long_index_t row = scaling.has_g_idx ? blocks.k_order[batch * k + i % k] : i % k;
            return batch * mn * k + (is_b ? row * mn + i / k : i);
        };
        const auto own = [&](std::span<const float> all) {
            return all.empty() ? all : all.subspan(batch * each, each);
        };
        for (long_index_t i = 0; i < mn * k; ++i) rows[i] = values[place(i)];
        const std::vector<double> exact = ck_tile::reference::dequantize(
            rows, own(blocks.scales), own(zero_points), mn, k, scaling.block_mn, scaling.block_k);
        for (long_index_t i = 0; i < mn * k; ++i) {
            result[place(i)] = static_cast<float>(exact[i]);
            if (result[place(i)] != exact[i] && !std::isnan(exact[i]))
                throw std::logic_error("a float does not hold a value times its scale");
        }
    }
    return result;
}

DeviceMatrix Operand::upload(const std::vector<float>& values, const Placement& placement) const {
    if (scaling.checkpoint) return {type, 0, 0, 0, {}}; // A `Checkpoint` takes the values.
    const long_index_t depth = k / values_in(type);
    DeviceMatrix matrix(type, count, is_b ? depth : mn, is_b ? mn : depth, placement);
    if (values_in(type) == 1) {
        matrix.upload(values);
        return matrix;
    }
    const auto code = [&](long_index_t at) { return code_of(type, values[at]); };
    const long_index_t k_stride = is_b ? mn : 1;
    std::vector<float> bytes(values.size() / 2);
    for (long_index_t i = 0; i < std::ssize(bytes); ++i) {
        const long_index_t even = 2 * i - i % k_stride;
        bytes[i] = as_int8(code(even) + 16 * code(even + k_stride));
    }
    matrix.upload(bytes);
    return matrix;
}

void Operand::outline(ck_tile::GemmInput& input) const {
    if (!scaling.is_present()) return;
    if (scaling.checkpoint) {
        input = plan_repacking(*this).at(nullptr);
        return;
    }
    const Placement& placement = scaling.placement;
    const bool by_rows = placement.layout == gemm_layout::row_major;
    const long_index_t length = by_rows ? block_columns() : block_rows();
    const long_index_t stride = placement.stride > 0 ? placement.stride : length;
    input.scales = {nullptr,
                    scaling.type,
                    scaling.block_mn,
                    scaling.block_k,
                    by_rows ? stride : 1,
                    by_rows ? 1 : stride,
                    placement.batch_stride};
    if (!scaling.zero_points) return;
    input.zero_points = input.scales;
    input.zero_points.type = *scaling.zero_points;
}

void Operand::upload(const Blocks& blocks, ck_tile::GemmInput& input,
                     std::vector<DeviceMatrix>& owner) const {
    outline(input);
    const auto place = [&](ck_tile::GemmScales& scales, const std::vector<float>& values) {
        if (!scales.is_present()) return;
        owner.emplace_back(scales.type, count, block_rows(), block_columns(), scaling.placement)
            .upload(as_stored(scales.type, values));
        scales.data = owner.back().data();
    };
    place(input.scales, blocks.scales);
    place(input.zero_points, blocks.zero_points);
}

} // namespace gemm_example
