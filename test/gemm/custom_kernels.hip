#include "gemm/custom_kernels.hpp"

#include "ck_tile/ops/gemm.hpp"

namespace gemm_example {

using namespace ck_tile;
using tensor_layout::gemm::ColumnMajor, tensor_layout::gemm::RowMajor;

struct Gated {
    using Inputs = EpilogueInputs<float, bf16_t>;
    float weight;

    CK_TILE_DEVICE float operator()(float value, float gate, bf16_t residual) const {
        return value * gate + weight * type_convert<float>(residual);
    }
};

GemmInstances gated_instances() {
    using Problem = GemmProblem<bf16_t, bf16_t, RowMajor, ColumnMajor, ColumnMajor, Gated>;
    return gemm_instances<Problem, GemmConfig{.tile_class = gemm_tile_class::skinny,
                                              .stages = 2,
                                              .store = gemm_store::direct}>();
}

GemmFunctorArgs gated_functor(float weight, const GemmTensor& gate, const GemmTensor& residual) {
    return make_gemm_functor(Gated{weight}, gate, residual);
}

template <target Target>
struct MultiplyTwice {
    using Pipeline =
        GemmPipeline<Target, bf16_t, RowMajor, ColumnMajor,
                     GemmConfig{.tile_class = gemm_tile_class::medium, .tile = {64, 64}}>;
    using ASource = typename Pipeline::ALoader::source;
    using BSource = typename Pipeline::BLoader::source;
    static constexpr target kTarget = Target;
    static constexpr index_t kBlockSize = Pipeline::kBlockSize, kLdsBytes = Pipeline::kLdsBytes;

    CK_TILE_DEVICE void operator()(const ASource& a, const BSource& b, float* c, index_t m,
                                   index_t n, index_t k) const {
        Pipeline pipeline(get_block_lds<kLdsBytes>());
        typename Pipeline::c_tile sum{};
        CK_TILE_NO_UNROLL
        for (index_t i = 0; i < 2; ++i)
            tile_elementwise_inout(
                [](float& x, float y) { x += y; }, sum,
                pipeline(a, b, {.row = 0, .column = 0, .k_begin = 0, .k_end = k}));
        store_tile(make_tile_window(make_matrix_view(c, m, n, n), sum.get_lengths(), {0, 0}), sum);
    }
};

status multiply_twice_in_one_block(const GemmArgs& args) {
    return dispatch_target([&](auto where) {
        using Kernel = MultiplyTwice<decltype(where)::value>;
        const index_t m = args.m, n = args.n, k = args.k;
        typename Kernel::ASource a;
        typename Kernel::BSource b;
        CK_TILE_RETURN_IF_FAILED(make_tile_source<typename Kernel::Pipeline::ALoader>(
            a, matrix_batch<const bf16_t>{static_cast<const bf16_t*>(args.a.data), m, k, k}));
        CK_TILE_RETURN_IF_FAILED(make_tile_source<typename Kernel::Pipeline::BLoader>(
            b, matrix_batch<const bf16_t>{static_cast<const bf16_t*>(args.b.data), n, k, k}));
        return make_kernel(Kernel{}, 1, Kernel::kBlockSize, 0, a, b,
                           static_cast<float*>(args.c.data), m, n, k)
            .enqueue(nullptr);
    });
}

status preshuffle_bf16(void* shuffled, const GemmArgs& args) {
    return gemm_preshuffle<bf16_t>(shuffled, args.b, args.k, args.n, args.batch);
}

} // namespace gemm_example
