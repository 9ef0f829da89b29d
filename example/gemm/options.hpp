// The command line of tile_example_gemm_universal.
#pragma once

#include "common/flags.hpp"
#include "gemm/harness.hpp"

namespace gemm_example {

ck_tile::ArgParser declare_flags();

/// The problem that the flags describe, without reading any file.
Case read_case(const ck_tile::ArgParser& flags);

/// The words of -prec on the current device.
example::Choices<data_type> input_types();

/// -out_prec, whose default depends on the rest of `problem`.
data_type read_output_type(const ck_tile::ArgParser& flags, const Case& problem);

/// Refuses a problem that the host cannot hold, before filling any memory.
void require_host_memory(const Case& problem);

} // namespace gemm_example
