#include "ck_tile/ops/gemm.hpp"

using namespace ck_tile;
using tensor_layout::gemm::Preshuffled, tensor_layout::gemm::RowMajor;

#if defined(PRESHUFFLED_COMPUTE)
using Pipeline = GemmPipeline<compiling_target, bf16_t, RowMajor, Preshuffled,
                              GemmConfig{.pipeline = gemm_pipeline::compute}>;
#elif defined(INTEGER_OUTPUT)
constexpr GemmProblem<bf16_t, int32_t> problem;
#elif defined(UNLIKE_INPUTS)
constexpr GemmProblem<GemmInputs<bf16_t, half_t>> problem;
#endif
