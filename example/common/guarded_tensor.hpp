// A tensor in device memory that shows reads and writes outside its elements.
#pragma once

#include "ck_tile/host/data_type.hpp"
#include "ck_tile/host/device_memory.hpp"

#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

namespace example {

/// The nearest value that `type` can store.
double round_to(ck_tile::data_type type, double value);

/// `count` elements, `stride` apart, from the element at `offset`.
struct Line {
    std::int64_t offset, count, stride = 1;
};

/// Everything between and around the elements holds a filler, normally NaN, so a stray read spoils
/// the result and a stray write is found. An operator's harness says where its elements lie.
class GuardedTensor {
public:
    GuardedTensor() = default;

    /// Allocates room for `lines`, with `lead` elements before offset 0 and `trail` after the last.
    /// Wide gaps between lines are guarded only at their ends, so huge strides cost no traffic.
    GuardedTensor(ck_tile::data_type type, std::vector<Line> lines, std::int64_t lead,
                  std::int64_t trail);

    /// The address of offset 0, or null if nothing was allocated.
    [[nodiscard]] void* data() const;
    /// From `data()` to the end of the allocation.
    [[nodiscard]] std::size_t bytes() const;

    /// Sets everything to `filler`, and then the elements of `lines` to `values`, line by line.
    /// Each line must lie within one that was allocated. Integers have a large number for NaN.
    void write(std::span<const Line> lines, std::span<const float> values, double filler = NAN);

    /// The elements of `lines`, line by line.
    [[nodiscard]] std::vector<double> read(std::span<const Line> lines) const;

    /// Whether everything but the elements of `lines` is as it was last written.
    [[nodiscard]] bool is_intact_outside(std::span<const Line> lines) const;

private:
    /// Bytes of the allocation that are written and checked, and their place in the image.
    struct Segment {
        std::int64_t begin, end, in_image;
    };

    template <class Visit>
    void for_each_element(std::span<const Line> lines, Visit visit) const;
    void copy(std::byte* image, ck_tile::runtime::direction way) const;
    [[nodiscard]] std::vector<std::byte> download() const;

    ck_tile::data_type type_{};
    std::int64_t origin_ = 0;
    std::vector<Segment> segments_;
    std::vector<std::byte> image_; ///< The segments end to end, as they were last written.
    ck_tile::DeviceMem memory_;
};

} // namespace example
