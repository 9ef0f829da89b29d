// GEMM at every level: one warp, one block, a whole pipeline, and the one-call host API.
#pragma once

#include "ck_tile/ops/gemm/api/activations.hpp"
#include "ck_tile/ops/gemm/api/instances.hpp"
#include "ck_tile/ops/gemm/block/batched_gemm.hpp"
#include "ck_tile/ops/gemm/block/block_gemm.hpp"
#include "ck_tile/ops/gemm/pipeline/pipeline.hpp"
#include "ck_tile/ops/gemm/warp/warp_gemm.hpp"
