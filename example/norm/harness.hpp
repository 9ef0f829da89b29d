// Runs one norm or quantiser on guarded tensors, and holds it to the reference.
#pragma once

#include "ck_tile/ops/norm/api/calls.hpp"
#include "common/guarded_tensor.hpp"

#include <string>

namespace norm_example {

using ck_tile::data_type, ck_tile::long_index_t, ck_tile::norm_kind;

/// What x holds.
enum class Values {
    normal,
    /// Rows that take turns: a large mean, huge, tiny, zero, constant, one outlier, and ties.
    hard,
    /// As `hard`, with a NaN or an infinity in most rows.
    not_finite,
};

struct Case {
    norm_kind kind = norm_kind::rms;
    data_type type = data_type::bf16;
    long_index_t m = 1, n = 1;
    float eps = 1e-6F;
    bool backward = false;
    bool residual = false; ///< In the backward pass, `d_sum`.
    bool weight = true, bias = false, fp32_weights = false;
    bool in_place = false; ///< y lies on x and sum on the residual, or d_x on d_y.
    ck_tile::quant_format format = {};
    bool column_major_scales = false;
    long_index_t padding = 0; ///< Elements between rows.
    long_index_t offset = 0;  ///< Elements by which every tensor misses 256-byte alignment.
    Values values = Values::normal;
    unsigned seed = 1;
};

/// One line that names everything about a case.
std::string describe(const Case& problem);

/// A matrix on the device, and what it starts with.
struct Matrix {
    std::vector<example::Line> lines;
    example::GuardedTensor tensor;
    long_index_t stride = 0;
    std::vector<float> values; ///< Empty for an output.

    void reset();
    [[nodiscard]] std::vector<double> read() const { return tensor.read(lines); }
};

class Harness {
public:
    explicit Harness(const Case& problem);

    /// Those of the case's pass are filled in. A quantised norm also writes y, to be checked.
    ck_tile::NormFwdArgs forward;
    ck_tile::NormBwdArgs backward;
    ck_tile::NormFwdInstances forward_instances;
    ck_tile::NormBwdInstances backward_instances;

    /// The name of the instance that will run, or nothing.
    [[nodiscard]] std::string instance_name() const;
    /// The first call allocates the workspace.
    ck_tile::status launch(ck_tile::runtime::stream_t stream = nullptr);
    /// Restores the inputs and spoils the outputs.
    void reset();
    /// What is wrong with the outputs, or nothing.
    [[nodiscard]] std::string verify() const;
    /// Every output's elements, one after another.
    [[nodiscard]] std::vector<double> outputs() const;

private:
    [[nodiscard]] std::string verify_quantized(const std::vector<double>& source) const;

    Case case_;
    Matrix x_, residual_, weight_, bias_, d_y_, result_, sum_, codes_, scales_, d_weight_, d_bias_,
        workspace_;
};

} // namespace norm_example
