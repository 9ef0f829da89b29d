// A batch of matrices in a guarded tensor.
#pragma once

#include "ck_tile/ops/gemm/api/arguments.hpp"
#include "common/guarded_tensor.hpp"

#include <cstddef>
#include <span>
#include <vector>

namespace gemm_example {

using ck_tile::data_type, ck_tile::gemm_layout, ck_tile::long_index_t;
using example::round_to;

/// Where the elements lie.
struct Placement {
    gemm_layout layout = gemm_layout::row_major;
    long_index_t stride = 0;
    long_index_t batch_stride = ck_tile::gemm_dense_batches;
    int misalignment = 0;    ///< Elements between a 256-byte boundary and the first element.
    bool ends_flush = false; ///< The allocation ends with the last element.
};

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

    [[nodiscard]] void* data() const { return tensor_.data(); }
    /// From `data()` to the end of the allocation.
    [[nodiscard]] std::size_t bytes() const { return tensor_.bytes(); }
    [[nodiscard]] ck_tile::GemmInput input() const;
    [[nodiscard]] ck_tile::GemmOutput output() const;

private:
    template <class Visit>
    void for_each_element(Visit visit) const;

    data_type type_;
    long_index_t batch_, rows_, columns_;
    long_index_t stored_ = 0; ///< Elements in the lines of one matrix.
    Placement placement_;
    std::vector<example::Line> lines_;
    example::GuardedTensor tensor_;
};

} // namespace gemm_example
