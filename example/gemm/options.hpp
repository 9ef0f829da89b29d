// The command line and tensor files of tile_example_gemm_universal.
// Faults in either throw std::invalid_argument, naming the flag or tensor.
#pragma once

#include "gemm/harness.hpp"

#include "ck_tile/host/arg_parser.hpp"

namespace gemm_example {

ck_tile::ArgParser declare_flags();

/// The problem that the flags describe, without reading any file.
Case read_case(const ck_tile::ArgParser& flags);

/// Takes the sizes, type and values from the file of `-load`, which the flags must not contradict.
Inputs load_inputs(const ck_tile::ArgParser& flags, Case& problem);

void save_tensors(const std::string& path, const Case& problem, const Harness& run);

/// The value of a flag that must lie in [`least`, `most`].
long_index_t read_integer(const ck_tile::ArgParser& flags, const std::string& name,
                          long_index_t least, long_index_t most = ck_tile::gemm_max_size);

/// The value that goes with a flag's word.
template <class T>
T read_choice(const ck_tile::ArgParser& flags, const std::string& name,
              const std::vector<std::pair<std::string, T>>& choices) {
    std::string words;
    for (const auto& [word, value] : choices) {
        if (word == flags.get_str(name)) return value;
        words += (words.empty() ? "" : ", ") + word;
    }
    throw std::invalid_argument("-" + name + "=" + flags.get_str(name) + ": expected one of " +
                                words);
}

} // namespace gemm_example
