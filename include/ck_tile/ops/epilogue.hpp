// What happens to a GEMM's sums on their way to memory.
#pragma once

#include "ck_tile/ops/epilogue/epilogue.hpp"
#include "ck_tile/ops/epilogue/writer.hpp"
