// The steps from which an attention kernel of one's own is built. docs/pipeline.md describes them.
#pragma once

#include "ck_tile/ops/fmha/block/dropout.hpp"
#include "ck_tile/ops/fmha/block/mask.hpp"
#include "ck_tile/ops/fmha/block/query_rows.hpp"
#include "ck_tile/ops/fmha/block/scores.hpp"
#include "ck_tile/ops/fmha/block/softmax.hpp"
#include "ck_tile/ops/gemm/block/block_gemm.hpp"
