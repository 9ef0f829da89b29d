// Sets up a router and a mixture of experts, runs them and checks them. The example and the tests
// share it.
#pragma once

#include "gemm/harness.hpp"

#include "ck_tile/ops/moe/api/calls.hpp"

namespace moe_example {

using ck_tile::data_type, ck_tile::long_index_t;
using gemm_example::DeviceMatrix;

/// A router on given logits, [tokens, experts].
class Router {
public:
    /// `shape` has no pointers yet.
    Router(const ck_tile::MoeRouteArgs& shape, std::vector<float> logits);

    [[nodiscard]] ck_tile::status launch() const;
    /// Empty if the choices are the reference's, and nothing around them was written.
    [[nodiscard]] std::string failure() const;
    [[nodiscard]] std::vector<std::int32_t> ids() const;
    [[nodiscard]] std::vector<float> weights() const;

    ck_tile::MoeRouteArgs args;

private:
    std::vector<float> values_;
    DeviceMatrix logits_, ids_, weights_;
};

/// What a layer has besides its sizes and options.
struct Contents {
    std::vector<std::int32_t> ids;
    std::vector<float> weights;
    std::vector<std::int32_t> expert_map = {};
    bool has_biases = false;
    float spread = 1; ///< Of the gates and ups.
    std::uint32_t seed = 1;
    /// A matrix whose scaling names a checkpoint has 4-bit weights, and one with any other scaling
    /// has weights of `fp8_type`.
    gemm_example::Scaling w1_scaling = {}, w2_scaling = {};
    data_type fp8_type = data_type::fp8_ocp;
};

/// A layer with random tokens and experts.
class Layer {
public:
    /// `shape` has no pointers yet.
    Layer(const ck_tile::MoeArgs& shape, Contents contents);

    /// Allocates the workspace that `instances` ask for, and enqueues the layer.
    ck_tile::status launch(ck_tile::MoeInstances instances,
                           ck_tile::runtime::stream_t stream = nullptr);
    /// Empty if the result is within the bound, and nothing around it was written.
    [[nodiscard]] std::string failure() const;
    [[nodiscard]] std::vector<double> output() const;
    /// Makes the next launch write its result over `x`.
    void work_in_place();

    ck_tile::MoeArgs args; ///< What `launch` passes. A caller may change it.

private:
    const void* place(data_type type, long_index_t rows, long_index_t columns,
                      std::span<const float> values, long_index_t stride = 0);
    /// Random quantised [experts, n, k] weights. `values` gets what a product takes them for.
    ck_tile::GemmInput place_quantized(const gemm_example::Scaling& scaling, long_index_t n,
                                       long_index_t k, std::vector<float>& values);

    ck_tile::MoeArgs shape_;
    Contents contents_;
    std::vector<float> x_, w1_, w2_, bias1_, bias2_;
    std::vector<DeviceMatrix> tensors_; ///< The first is `x`.
    ck_tile::DeviceMem ids_;
    DeviceMatrix out_;
    example::GuardedTensor workspace_;
    example::Line workspace_words_{};
};

/// Normal values that `type` stores, none of which is subnormal in fp16.
std::vector<float> normal_values(long_index_t count, double deviation, data_type type,
                                 std::uint32_t seed);

} // namespace moe_example
