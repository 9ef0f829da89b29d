// The quantised formats that -quant names.
#pragma once

#include "gemm/harness.hpp"

#include "ck_tile/host/arg_parser.hpp"

namespace gemm_example {

void declare_format_flags(ck_tile::ArgParser& flags);

/// Sets the types and scales of A and B, if -quant is given. `problem.input` is that of -prec.
void read_format(const ck_tile::ArgParser& flags, Case& problem);

} // namespace gemm_example
