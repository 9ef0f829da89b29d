#include "fmha/harness/device_tensor.hpp"

namespace fmha_example {

double scale_of(const std::vector<double>& scales, std::size_t matrix) {
    return scales.empty() ? 1 : scales[matrix % scales.size()];
}

DeviceTensor::DeviceTensor(const Layout& layout, Placement placement)
    : layout_(layout), placement_(std::move(placement)) {
    const auto& [batches, heads, rows, columns] = layout.extents;
    if (batches * heads * rows * columns == 0) return;
    const ck_tile::FmhaStrides& strides = layout.strides;
    const std::int64_t last =
        strides.offset(batches - 1, heads - 1, rows - 1) + (columns - 1) * strides.column;
    tensor_ = {layout.type, {{0, last + 1}}, layout.lead, layout.trail};
}

void DeviceTensor::add_lines(Lines& lines, int matrix, std::int64_t rows,
                             std::int64_t columns) const {
    for (std::int64_t row = 0; row < rows; ++row) {
        const auto [entry, place] = placement_.locate(matrix / placement_.heads, row);
        lines.push_back({layout_.strides.offset(entry, matrix % placement_.heads, place), columns,
                         layout_.strides.column});
    }
}

DeviceTensor::Lines DeviceTensor::lines_in_use() const {
    Lines lines;
    for (int m = 0; m < placement_.batches * placement_.heads; ++m)
        add_lines(lines, m, placement_.rows(m / placement_.heads),
                  placement_.columns(m / placement_.heads));
    return lines;
}

void DeviceTensor::write(const Heads& values, const std::vector<double>& scales) {
    Lines lines;
    std::vector<float> stored;
    for (int m = 0; m < std::ssize(values); ++m) {
        add_lines(lines, m, values[m].rows, values[m].columns);
        const double scale = scale_of(scales, m);
        for (const double x : values[m].values) stored.push_back(static_cast<float>(x / scale));
    }
    tensor_.write(lines, stored, layout_.filler);
}

Heads DeviceTensor::read(const std::vector<double>& scales) const {
    const std::vector<double> stored = tensor_.read(lines_in_use());
    auto next = stored.begin();
    Heads values;
    for (int m = 0; m < placement_.batches * placement_.heads; ++m) {
        const int batch = m / placement_.heads;
        const double scale = scale_of(scales, m);
        Matrix& matrix = values.emplace_back(placement_.rows(batch), placement_.columns(batch));
        for (double& x : matrix.values) x = scale * *next++;
    }
    return values;
}

bool DeviceTensor::was_damaged(bool elements_may_change) const {
    return !tensor_.is_intact_outside(elements_may_change ? lines_in_use() : Lines{});
}

} // namespace fmha_example
