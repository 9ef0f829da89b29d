#include "gemm/device_matrix.hpp"

#include "ck_tile/core/numeric/portable_convert.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace gemm_example {
namespace {

constexpr std::size_t guard_bytes = 256;

/// Calls `function(T{})` with the type that stores elements of `type`.
template <class Function>
decltype(auto) with_storage(data_type type, Function function) {
    return ck_tile::visit_data_type(
        type, [&](auto id) { return function(ck_tile::storage_t<typename decltype(id)::type>{}); });
}

} // namespace

double round_to(data_type type, double value) {
    using ck_tile::detail::portable_convert;
    if (type == data_type::int32) return value;
    return with_storage(type, [&]<class T>(T) {
        return static_cast<double>(portable_convert<float>(portable_convert<T>(value)));
    });
}

DeviceMatrix::DeviceMatrix(data_type type, long_index_t batch, long_index_t rows,
                           long_index_t columns, const Placement& placement)
    : type_(type), batch_(batch), rows_(rows), columns_(columns), placement_(placement) {
    const int size = size_of(type);
    std::size_t length = placement.layout == gemm_layout::row_major ? columns : rows;
    lines_ = placement.layout == gemm_layout::row_major ? rows : columns;
    if (placement.layout == gemm_layout::preshuffled) {
        length = ck_tile::gemm_preshuffled_size(rows, columns, size);
        lines_ = 1;
    }
    if (length == 0) lines_ = 0;
    const std::size_t stride = placement.stride > 0 ? placement.stride : length;
    const std::size_t batch_stride =
        placement.batch_stride >= 0 ? placement.batch_stride : lines_ * stride;
    line_bytes_ = length * size;
    origin_ = guard_bytes + placement.misalignment * size;

    const auto start = [&](std::size_t line) {
        return origin_ + (line / lines_ * batch_stride + line % lines_ * stride) * size;
    };
    std::vector<std::size_t> order(batch * lines_);
    std::iota(order.begin(), order.end(), 0);
    std::sort(order.begin(), order.end(), [&](auto x, auto y) { return start(x) < start(y); });

    // Gaps of a few pages are cheaper to carry than to skip.
    constexpr std::size_t widest_carried_gap = 16384;
    segments_ = {{0, origin_ + guard_bytes}};
    line_in_image_.resize(order.size());
    for (const std::size_t line : order) {
        if (start(line) > segments_.back().end + widest_carried_gap) {
            image_bytes_ += segments_.back().end - segments_.back().begin;
            segments_.push_back({start(line) - guard_bytes, 0});
        }
        segments_.back().end = start(line) + line_bytes_ + guard_bytes;
        line_in_image_[line] = image_bytes_ + start(line) - segments_.back().begin;
    }
    if (placement.ends_flush) segments_.back().end -= guard_bytes;
    image_bytes_ += segments_.back().end - segments_.back().begin;
    memory_.Realloc(segments_.back().end);
    upload();
}

/// Calls `visit(index in logical order, offset in the image)`.
template <class Visit>
void DeviceMatrix::for_each_element(Visit visit) const {
    const int size = size_of(type_);
    const auto offset = [&](long_index_t batch, long_index_t row, long_index_t column) {
        const std::size_t* lines = &line_in_image_[batch * lines_];
        if (placement_.layout == gemm_layout::row_major) return lines[row] + column * size;
        if (placement_.layout == gemm_layout::column_major) return lines[column] + row * size;
        return lines[0] + ck_tile::gemm_preshuffled_offset(row, column, rows_, size) * size;
    };
    // Narrow strips keep a transposition within the cache.
    constexpr long_index_t strip = 64;
    for (long_index_t batch = 0; batch < batch_ && lines_ > 0; ++batch)
        for (long_index_t first = 0; first < columns_; first += strip)
            for (long_index_t row = 0; row < rows_; ++row)
                for (long_index_t column = first; column < std::min(columns_, first + strip);
                     ++column)
                    visit((batch * rows_ + row) * columns_ + column, offset(batch, row, column));
}

void DeviceMatrix::copy(std::byte* image, ck_tile::runtime::direction way) const {
    const bool up = way == ck_tile::runtime::direction::to_device;
    for (const auto& [begin, end] : segments_) {
        std::byte* device = memory_.GetDeviceBuffer<std::byte>() + begin;
        ck_tile::runtime::check(
            ck_tile::runtime::copy(up ? device : image, up ? image : device, end - begin, way),
            "copying a matrix");
        image += end - begin;
    }
}

std::byte DeviceMatrix::poison() const {
    if (type_ == data_type::int8 || type_ == data_type::int32) return std::byte{0x7b};
    return std::byte(type_ == data_type::fp8_fnuz || type_ == data_type::bf8_fnuz ? 0x80 : 0xff);
}

void DeviceMatrix::upload(std::span<const float> values) {
    std::vector<std::byte> image(image_bytes_, poison());
    if (!values.empty()) {
        if (placement_.layout == gemm_layout::preshuffled) // its padding is part of the format
            for (const std::size_t line : line_in_image_) std::memset(&image[line], 0, line_bytes_);
        with_storage(type_, [&]<class T>(T) {
            for_each_element([&](std::size_t index, std::size_t offset) {
                const T element = ck_tile::detail::portable_convert<T>(values[index]);
                std::memcpy(&image[offset], &element, sizeof element);
            });
        });
    }
    copy(image.data(), ck_tile::runtime::direction::to_device);
}

DeviceMatrix::Contents DeviceMatrix::download() const {
    std::vector<std::byte> image(image_bytes_);
    copy(image.data(), ck_tile::runtime::direction::to_host);
    std::vector<double> values(batch_ * rows_ * columns_);
    with_storage(type_, [&]<class T>(T element) {
        for_each_element([&](std::size_t index, std::size_t offset) {
            std::memcpy(&element, &image[offset], sizeof element);
            values[index] = ck_tile::detail::portable_convert<double>(element);
        });
    });
    const std::byte mark = poison();
    for (const std::size_t line : line_in_image_) std::fill_n(&image[line], line_bytes_, mark);
    return {std::move(values), std::ranges::all_of(image, [&](std::byte x) { return x == mark; })};
}

void* DeviceMatrix::data() const { return memory_.GetDeviceBuffer<std::byte>() + origin_; }

ck_tile::GemmInput DeviceMatrix::input() const {
    return {data(), type_, placement_.layout, placement_.stride, placement_.batch_stride};
}

ck_tile::GemmOutput DeviceMatrix::output() const {
    return {data(), type_, placement_.layout, placement_.stride, placement_.batch_stride};
}

} // namespace gemm_example
