// The prebuilt kernels, in groups that each compile in one file.
#pragma once

#include "ck_tile/ops/gemm/api/instance.hpp"

namespace gemm_example {

/// Receives the instances of one problem.
using Collect = void (*)(ck_tile::GemmInstances);

void collect_demo(Collect collect);
void collect_smoke(Collect collect);
void collect_bf16_pipelines(Collect collect);
void collect_bf16_layouts(Collect collect);
void collect_fp16(Collect collect);
void collect_fp8(Collect collect);
void collect_bf8_and_int8(Collect collect);
void collect_fp32_and_tf32(Collect collect);

} // namespace gemm_example
