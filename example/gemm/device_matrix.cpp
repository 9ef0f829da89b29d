#include "gemm/device_matrix.hpp"

#include <algorithm>

namespace gemm_example {

DeviceMatrix::DeviceMatrix(data_type type, long_index_t batch, long_index_t rows,
                           long_index_t columns, const Placement& placement)
    : type_(type), batch_(batch), rows_(rows), columns_(columns), placement_(placement) {
    long_index_t length = placement.layout == gemm_layout::row_major ? columns : rows;
    long_index_t count = placement.layout == gemm_layout::row_major ? rows : columns;
    if (placement.layout == gemm_layout::preshuffled) {
        length = ck_tile::gemm_preshuffled_size(rows, columns, size_of(type));
        count = 1;
    }
    stored_ = count * length;
    const long_index_t stride = placement.stride > 0 ? placement.stride : length;
    const long_index_t batch_stride =
        placement.batch_stride >= 0 ? placement.batch_stride : count * stride;
    for (long_index_t b = 0; b < batch && stored_ > 0; ++b)
        for (long_index_t line = 0; line < count; ++line)
            lines_.push_back({b * batch_stride + line * stride, length});

    const long_index_t guard = 256 / size_of(type);
    tensor_ = {type, lines_, guard + placement.misalignment, placement.ends_flush ? 0 : guard};
    upload();
}

/// Calls `visit(index in logical order, index in the order of the lines)`.
template <class Visit>
void DeviceMatrix::for_each_element(Visit visit) const {
    const auto stored_at = [&](long_index_t row, long_index_t column) {
        if (placement_.layout == gemm_layout::row_major) return row * columns_ + column;
        if (placement_.layout == gemm_layout::column_major) return column * rows_ + row;
        return ck_tile::gemm_preshuffled_offset(row, column, rows_, size_of(type_));
    };
    // Narrow strips keep a transposition within the cache.
    constexpr long_index_t strip = 64;
    for (long_index_t batch = 0; batch < batch_ && stored_ > 0; ++batch)
        for (long_index_t first = 0; first < columns_; first += strip)
            for (long_index_t row = 0; row < rows_; ++row)
                for (long_index_t column = first; column < std::min(columns_, first + strip);
                     ++column)
                    visit((batch * rows_ + row) * columns_ + column,
                          batch * stored_ + stored_at(row, column));
}

void DeviceMatrix::upload(std::span<const float> values) {
    if (values.empty()) return tensor_.write({}, {});
    std::vector<float> stored(batch_ * stored_); // A pre-shuffled matrix is padded with zeros.
    for_each_element([&](long_index_t index, long_index_t at) { stored[at] = values[index]; });
    tensor_.write(lines_, stored);
}

DeviceMatrix::Contents DeviceMatrix::download() const {
    const std::vector<double> stored = tensor_.read(lines_);
    std::vector<double> values(batch_ * rows_ * columns_);
    for_each_element([&](long_index_t index, long_index_t at) { values[index] = stored[at]; });
    return {std::move(values), tensor_.is_intact_outside(lines_)};
}

ck_tile::GemmInput DeviceMatrix::input() const {
    return {data(), type_, placement_.layout, placement_.stride, placement_.batch_stride};
}

ck_tile::GemmOutput DeviceMatrix::output() const {
    return {data(), type_, placement_.layout, placement_.stride, placement_.batch_stride};
}

} // namespace gemm_example
