// -load and -save. A fault in a file throws std::invalid_argument, naming the tensor.
#pragma once

#include "gemm/options.hpp"

namespace gemm_example {

/// Takes the sizes, type and values from the file of `-load`, which the flags must not contradict.
Inputs load_inputs(const ck_tile::ArgParser& flags, Case& problem);

void save_tensors(const std::string& path, const Case& problem, const Harness& run);

} // namespace gemm_example
