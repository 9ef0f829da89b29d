#include "fmha/harness/device_tensor.hpp"

#include <cstring>

namespace fmha_example {
namespace {

/// Calls `function` with `bytes` as a pointer to elements of `type`.
template <class Function>
void with_elements(ck_tile::data_type type, std::byte* bytes, Function function) {
    using namespace ck_tile;
    switch (type) {
    case data_type::fp16: return function(reinterpret_cast<half_t*>(bytes));
    case data_type::bf16: return function(reinterpret_cast<bf16_t*>(bytes));
    case data_type::fp8_ocp: return function(reinterpret_cast<fp8_ocp_t*>(bytes));
    case data_type::fp8_fnuz: return function(reinterpret_cast<fp8_fnuz_t*>(bytes));
    default: return function(reinterpret_cast<float*>(bytes));
    }
}

} // namespace

DeviceTensor::DeviceTensor(const Layout& layout, Placement placement)
    : layout_(layout), placement_(std::move(placement)) {
    const auto& [batches, heads, rows, columns] = layout.extents;
    if (batches * heads * rows * columns == 0) return;
    const ck_tile::FmhaStrides& strides = layout.strides;
    const std::int64_t last =
        strides.offset(batches - 1, heads - 1, rows - 1) + (columns - 1) * strides.column;
    image_.resize((layout.lead + last + 1 + layout.trail) * size_of(layout.type));
    memory_.Realloc(image_.size());
}

void* DeviceTensor::data() const {
    if (image_.empty()) return nullptr;
    return memory_.GetDeviceBuffer<std::byte>() + layout_.lead * size_of(layout_.type);
}

std::int64_t DeviceTensor::row_offset(int batch, int head, std::int64_t row) const {
    const auto [entry, place] = placement_.locate(batch, row);
    return layout_.lead + layout_.strides.offset(entry, head, place);
}

std::vector<std::byte> DeviceTensor::download() const {
    std::vector<std::byte> bytes(image_.size());
    memory_.FromDevice(bytes.data());
    return bytes;
}

void DeviceTensor::write(const Heads& values, const std::vector<double>& scales) {
    with_elements(layout_.type, image_.data(), [&]<class T>(T* elements) {
        std::fill_n(elements, image_.size() / sizeof(T),
                    static_cast<T>(static_cast<float>(layout_.filler)));
        for (int m = 0; m < std::ssize(values); ++m) {
            const double scale = scales.empty() ? 1 : scales[m % scales.size()];
            for (std::int64_t i = 0; i < values[m].rows; ++i) {
                const std::int64_t row = row_offset(m / placement_.heads, m % placement_.heads, i);
                for (std::int64_t j = 0; j < values[m].columns; ++j)
                    elements[row + j * layout_.strides.column] =
                        static_cast<T>(static_cast<float>(values[m](i, j) / scale));
            }
        }
    });
    memory_.ToDevice(image_.data());
}

Heads DeviceTensor::read(const std::vector<double>& scales) const {
    std::vector<std::byte> bytes = download();
    Heads values;
    with_elements(layout_.type, bytes.data(), [&](const auto* elements) {
        for (int m = 0; m < placement_.batches * placement_.heads; ++m) {
            const int batch = m / placement_.heads;
            const double scale = scales.empty() ? 1 : scales[m % scales.size()];
            Matrix& matrix = values.emplace_back(placement_.rows(batch), placement_.columns(batch));
            for (std::int64_t i = 0; i < matrix.rows; ++i) {
                const std::int64_t row = row_offset(batch, m % placement_.heads, i);
                for (std::int64_t j = 0; j < matrix.columns; ++j)
                    matrix(i, j) =
                        scale * static_cast<float>(elements[row + j * layout_.strides.column]);
            }
        }
    });
    return values;
}

bool DeviceTensor::was_damaged(bool elements_may_change) const {
    std::vector<std::byte> bytes = download();
    const std::size_t size = size_of(layout_.type);
    for (int m = 0; elements_may_change && m < placement_.batches * placement_.heads; ++m) {
        const int batch = m / placement_.heads;
        const std::int64_t rows = placement_.rows(batch), columns = placement_.columns(batch);
        for (std::int64_t i = 0; i < rows; ++i) {
            const std::int64_t row = row_offset(batch, m % placement_.heads, i);
            for (std::int64_t j = 0; j < columns; ++j) {
                const std::size_t at = (row + j * layout_.strides.column) * size;
                std::memcpy(&bytes[at], &image_[at], size);
            }
        }
    }
    return bytes != image_;
}

} // namespace fmha_example
