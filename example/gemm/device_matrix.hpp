// A batch of matrices in device memory, with poison in every gap and guard bytes at both ends.
#pragma once

#include "ck_tile/host/device_memory.hpp"
#include "ck_tile/ops/gemm/api/arguments.hpp"

#include <cstddef>
#include <span>
#include <vector>

namespace gemm_example {

using ck_tile::data_type, ck_tile::gemm_layout, ck_tile::long_index_t;

/// The nearest value that `type` can store.
double round_to(data_type type, double value);

/// Where the elements lie.
struct Placement {
    gemm_layout layout = gemm_layout::row_major;
    long_index_t stride = 0;
    long_index_t batch_stride = ck_tile::gemm_dense_batches;
    int misalignment = 0;    ///< Elements between a 256-byte boundary and the first element.
    bool ends_flush = false; ///< The allocation ends with the last element.
};

/// Only the elements and their surroundings are touched, so huge strides cost no memory traffic.
class DeviceMatrix {
public:
    /// Starts as all poison: NaN, where the type has it.
    DeviceMatrix(data_type type, long_index_t batch, long_index_t rows, long_index_t columns,
                 const Placement& placement);

    /// `values` are [batch, rows, columns]. Without any, the elements become poison again.
    void upload(std::span<const float> values = {});

    struct Contents {
        std::vector<double> values;
        bool surroundings_intact;
    };
    [[nodiscard]] Contents download() const;

    [[nodiscard]] void* data() const;
    /// From `data()` to the end of the allocation.
    [[nodiscard]] std::size_t bytes() const { return memory_.GetBufferSize() - origin_; }
    [[nodiscard]] ck_tile::GemmInput input() const;
    [[nodiscard]] ck_tile::GemmOutput output() const;

private:
    /// Touched bytes. The host image is all the segments end to end.
    struct Segment {
        std::size_t begin, end;
    };

    template <class Visit>
    void for_each_element(Visit visit) const;
    void copy(std::byte* image, ck_tile::runtime::direction way) const;
    [[nodiscard]] std::byte poison() const;

    data_type type_;
    long_index_t batch_, rows_, columns_;
    Placement placement_;
    std::size_t lines_ = 0, line_bytes_ = 0, origin_ = 0, image_bytes_ = 0;
    std::vector<std::size_t> line_in_image_;
    std::vector<Segment> segments_;
    ck_tile::DeviceMem memory_;
};

} // namespace gemm_example
