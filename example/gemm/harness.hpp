// Sets up a GEMM, runs it through the host API and checks it. The example and the tests share it.
#pragma once

#include "gemm/quantized.hpp"

#include "ck_tile/ops/gemm/api/calls.hpp"
#include "ck_tile/reference/gemm.hpp"

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace gemm_example {

enum class fill { random, ramp, ones, integers };

/// The shape of an extra input of the epilogue.
enum class extent { none, tensor, row, column, element };

struct Case {
    long_index_t m = 0, n = 0, k = 0, batch = 1;
    data_type input = data_type::bf16, output = data_type::bf16;
    Placement a = {}, b = {.layout = gemm_layout::column_major}, c = {};
    fill init = fill::integers;
    std::uint32_t seed = 1;

    float alpha = 1, beta = 0;
    extent a_scale = extent::none, b_scale = extent::none, bias = extent::none;
    bool fp32_bias = false; ///< Otherwise it has the type of C.
    ck_tile::gemm_activation activation = ck_tile::gemm_activation::none;

    int split_k = 1;
    ck_tile::gemm_pipeline pipeline = ck_tile::gemm_pipeline::automatic;
    std::string config = {};
    bool persistent = false;
    bool stream_k = false;

    ck_tile::gemm_grouping grouping = ck_tile::gemm_grouping::none;
    std::vector<std::int32_t> group_ends = {}; ///< One for each batch.

    std::optional<data_type> b_input = {}; ///< The type of B, if it is not `input`.
    Scaling a_scaling = {}, b_scaling = {};
    bool rounds_weights = false; ///< The kernel may round B's scaled values to the type of A.

    /// How many there are of matrix 'a', 'b' or 'c': groups share two of them.
    [[nodiscard]] long_index_t count_of(char matrix) const {
        return ck_tile::detail::is_shared_by_groups(matrix, grouping) ? 1 : batch;
    }
    [[nodiscard]] Operand a_operand() const {
        return {false, input, count_of('a'), m, k, a_scaling};
    }
    [[nodiscard]] Operand b_operand() const {
        return {true, b_input.value_or(input), count_of('b'), n, k, b_scaling};
    }
};

struct Extents {
    long_index_t rows, columns;
};

/// The size of one batch of an extra input.
Extents shape_of(extent shape, const Case& problem);

/// Every field that differs between cases, for a failure's message.
std::string describe(const Case& problem);

/// The arguments without their pointers: enough to be refused before anything is allocated.
ck_tile::GemmArgs outline(const Case& problem);

/// The target of the current device.
ck_tile::target current_target();

/// How the current device sums products of `input`.
ck_tile::reference::summation summation_of(data_type input);

std::vector<float> make_values(std::size_t count, fill init, data_type type, std::uint32_t seed);

/// The host's copy of the inputs, in logical order and already rounded to their types.
struct Inputs {
    std::vector<float> a = {}, b = {}, c = {}, a_scale = {}, b_scale = {}, bias = {};
    Blocks a_blocks = {}, b_blocks = {};
};

Inputs make_inputs(const Case& problem);

/// `reference::gemm`, or a stand-in with its signature.
using Multiply = decltype(&ck_tile::reference::gemm);

/// A user's epilogue on the host: maps a value and its index in C to the result.
using HostFunctor = std::function<double(double, std::size_t)>;

struct Verdict {
    std::string failure; ///< Empty if all is well.
    bool exact = false;  ///< Whether the exact result, rounded once, was demanded.
    double largest_error = 0;
};

/// One GEMM's device memory.
class Harness {
public:
    explicit Harness(const Case& problem) : Harness(problem, make_inputs(problem)) {}
    Harness(Case problem, Inputs inputs);

    /// Allocates the workspace that `instances` ask for and enqueues the GEMM.
    ck_tile::status launch(ck_tile::GemmInstances instances,
                           ck_tile::runtime::stream_t stream = nullptr);
    void provide_workspace(ck_tile::GemmInstances instances);
    /// Puts C back as it was before any launch.
    void reset_output();

    /// Compares C with the fp64 reference, and looks at every guard byte.
    [[nodiscard]] Verdict verify(Multiply multiply = ck_tile::reference::gemm,
                                 const HostFunctor& functor = {}) const;
    [[nodiscard]] std::vector<double> output() const { return c_.download().values; }
    [[nodiscard]] const Inputs& inputs() const { return inputs_; }
    [[nodiscard]] const DeviceMatrix& a() const { return a_; }
    [[nodiscard]] const DeviceMatrix& b() const { return b_; }

    ck_tile::GemmArgs args; ///< What `launch` passes. A caller may change it.

private:
    /// An element of C in fp64, and how far the kernel may be from it before rounding.
    struct Expected {
        double value, slack;
    };

    /// Products of one size, and their place among the elements of all the batches.
    struct Part {
        ck_tile::reference::GemmResult sums;
        std::size_t first;
    };

    [[nodiscard]] std::vector<Part> multiply_parts(Multiply multiply, std::vector<float> a,
                                                   std::vector<float> b) const;
    ck_tile::GemmTensor place(extent shape, data_type type, const std::vector<float>& values);
    [[nodiscard]] Expected apply_epilogue(Expected product, std::size_t index) const;

    Case problem_;
    Inputs inputs_;
    DeviceMatrix a_, b_, c_;
    std::vector<DeviceMatrix> extras_;
    ck_tile::DeviceMem group_ends_;
    example::GuardedTensor workspace_;
    example::Line workspace_words_{};
};

} // namespace gemm_example
