// The sizes of a case: reading them from the flags, and refusing those that are too large.
#pragma once

#include "fmha/harness/case.hpp"

#include <random>

namespace fmha_example {

constexpr int most_rows = 1 << 28;

/// `random` spreads lengths about their average.
void read_sizes(Case& test, const ck_tile::ArgParser& flags, std::mt19937& random);

/// For sizes that came from a file.
void require_sizes_agree(const Case& test, const ck_tile::ArgParser& flags);

/// Separates the rows in use from those allocated, and sets the longest.
void read_padding(Case& test, const ck_tile::ArgParser& flags);

/// Even empty sequences take memory, so this comes before any list of them is made.
void require_memory_for_heads(double batch, double heads);
void require_memory_for(const Case& test, bool is_saved);

} // namespace fmha_example
