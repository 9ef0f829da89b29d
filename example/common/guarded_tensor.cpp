#include "common/guarded_tensor.hpp"

#include "ck_tile/core/numeric/portable_convert.hpp"

#include <algorithm>
#include <cstring>

namespace example {
namespace {

using ck_tile::data_type, ck_tile::detail::portable_convert;

/// Calls `function(T{})` with the type that stores elements of `type`.
template <class Function>
decltype(auto) with_storage(data_type type, Function function) {
    return ck_tile::visit_data_type(
        type, [&](auto id) { return function(ck_tile::storage_t<typename decltype(id)::type>{}); });
}

/// The byte that makes a NaN when it is repeated. No arithmetic gives the wider of these NaNs, so
/// even a stray write of a NaN is found.
std::byte poison(data_type type) {
    if (type == data_type::int8 || type == data_type::int32) return std::byte{0x7b};
    return std::byte(type == data_type::fp8_fnuz || type == data_type::bf8_fnuz ? 0x80 : 0xff);
}

} // namespace

double round_to(data_type type, double value) {
    if (type == data_type::int32) return value;
    return with_storage(type, [&]<class T>(T) {
        return static_cast<double>(portable_convert<float>(portable_convert<T>(value)));
    });
}

GuardedTensor::GuardedTensor(data_type type, std::vector<Line> lines, std::int64_t lead,
                             std::int64_t trail)
    : type_(type), origin_(lead * size_of(type)), segments_{{0, origin_, 0}} {
    // Gaps of a few pages are cheaper to carry than to skip.
    constexpr std::int64_t widest_carried_gap = 16384, guard = 256;
    const std::int64_t size = size_of(type);
    std::ranges::sort(lines, {}, &Line::offset);
    for (const auto& [offset, count, stride] : lines) {
        const std::int64_t begin = origin_ + offset * size;
        if (Segment& last = segments_.back(); begin > last.end + widest_carried_gap) {
            last.end += guard;
            segments_.push_back({begin - guard, begin, last.in_image + last.end - last.begin});
        }
        segments_.back().end =
            std::max(segments_.back().end, begin + ((count - 1) * stride + 1) * size);
    }
    Segment& last = segments_.back();
    last.end += trail * size;
    memory_.Realloc(last.end);
    image_.resize(last.in_image + last.end - last.begin);
}

void* GuardedTensor::data() const {
    return image_.empty() ? nullptr : memory_.GetDeviceBuffer<std::byte>() + origin_;
}

std::size_t GuardedTensor::bytes() const { return memory_.GetBufferSize() - origin_; }

/// Calls `visit(position in the image)`.
template <class Visit>
void GuardedTensor::for_each_element(std::span<const Line> lines, Visit visit) const {
    const std::int64_t size = size_of(type_);
    for (const auto& [offset, count, stride] : lines) {
        if (count == 0) continue;
        const std::int64_t begin = origin_ + offset * size;
        const auto next = std::ranges::upper_bound(segments_, begin, {}, &Segment::begin);
        const Segment& segment = next[-1];
        const std::int64_t first = segment.in_image + begin - segment.begin;
        for (std::int64_t i = 0; i < count; ++i) visit(first + i * stride * size);
    }
}

void GuardedTensor::copy(std::byte* image, ck_tile::runtime::direction way) const {
    if (image_.empty()) return;
    const bool up = way == ck_tile::runtime::direction::to_device;
    for (const auto& [begin, end, in_image] : segments_) {
        std::byte *device = memory_.GetDeviceBuffer<std::byte>() + begin, *host = image + in_image;
        ck_tile::runtime::check(
            ck_tile::runtime::copy(up ? device : host, up ? host : device, end - begin, way),
            "copying a tensor");
    }
}

void GuardedTensor::write(std::span<const Line> lines, std::span<const float> values,
                          double filler) {
    with_storage(type_, [&]<class T>(T) {
        const auto put = [image = image_.data()](std::int64_t at, T element) {
            std::memcpy(image + at, &element, sizeof element);
        };
        if (std::isnan(filler)) {
            std::ranges::fill(image_, poison(type_));
        } else {
            const T element = portable_convert<T>(filler);
            for (std::int64_t at = 0; at < std::ssize(image_); at += sizeof(T)) put(at, element);
        }
        const float* next = values.data();
        for_each_element(lines, [&](std::int64_t at) { put(at, portable_convert<T>(*next++)); });
    });
    copy(image_.data(), ck_tile::runtime::direction::to_device);
}

std::vector<std::byte> GuardedTensor::download() const {
    std::vector<std::byte> found(image_.size());
    copy(found.data(), ck_tile::runtime::direction::to_host);
    return found;
}

std::vector<double> GuardedTensor::read(std::span<const Line> lines) const {
    const std::vector<std::byte> found = download();
    std::size_t count = 0;
    for (const Line& line : lines) count += line.count;
    std::vector<double> values;
    values.reserve(count);
    with_storage(type_, [&]<class T>(T element) {
        for_each_element(lines, [&](std::int64_t at) {
            std::memcpy(&element, &found[at], sizeof element);
            values.push_back(portable_convert<double>(element));
        });
    });
    return values;
}

bool GuardedTensor::is_intact_outside(std::span<const Line> lines) const {
    std::vector<std::byte> found = download();
    with_storage(type_, [&]<class T>(T) {
        for_each_element(lines,
                         [&](std::int64_t at) { std::memcpy(&found[at], &image_[at], sizeof(T)); });
    });
    return found == image_;
}

} // namespace example
