// An attention tensor's sequences and heads, in a guarded tensor.
#pragma once

#include "common/guarded_tensor.hpp"
#include "fmha/harness/inputs.hpp"

#include <functional>

namespace fmha_example {

/// That of matrix `batch * heads + head`, where there are none, one, or one for each head.
double scale_of(const std::vector<double>& scales, std::size_t matrix);

/// Which elements of a device tensor are in use, and where.
struct Placement {
    int batches = 1, heads = 1;
    std::function<std::int64_t(int batch)> rows, columns;
    /// The first and third index in the device tensor of a sequence's row.
    std::function<std::pair<std::int64_t, std::int64_t>(int batch, std::int64_t row)> locate;
};

class DeviceTensor {
public:
    struct Layout {
        ck_tile::data_type type{};
        std::array<std::int64_t, 4> extents{};
        ck_tile::FmhaStrides strides;
        std::int64_t lead = 0, trail = 0; ///< Elements before the first and after the last.
        double filler = 0;                ///< What everything holds at first.
    };

    DeviceTensor() = default;
    DeviceTensor(const Layout& layout, Placement placement);

    /// Null for a tensor without elements.
    void* data() const { return tensor_.data(); }
    ck_tile::FmhaInput input() const { return {data(), layout_.strides}; }
    ck_tile::FmhaOutput output() const { return {data(), layout_.strides}; }
    template <class Float>
    ck_tile::FmhaRowValues<Float> row_values() const {
        return {static_cast<Float*>(data()), layout_.strides.batch, layout_.strides.head};
    }

    /// Sets all to the filler, and then the rows that `values` has, divided by their heads' scales.
    void write(const Heads& values, const std::vector<double>& scales = {});

    Heads read(const std::vector<double>& scales = {}) const;

    /// Whether the device changed anything, or with `elements_may_change` anything else.
    bool was_damaged(bool elements_may_change) const;

private:
    using Lines = std::vector<example::Line>;

    /// Adds a line for each row of matrix `batch * heads + head`.
    void add_lines(Lines& lines, int matrix, std::int64_t rows, std::int64_t columns) const;
    Lines lines_in_use() const;

    Layout layout_;
    Placement placement_;
    example::GuardedTensor tensor_;
};

} // namespace fmha_example
