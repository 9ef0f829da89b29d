// Which flags the attention examples have.
#pragma once

#include "fmha/harness/case.hpp"

namespace fmha_example {

ck_tile::ArgParser declare_flags(Pass pass);

/// Names the flags that were given for a feature which `test` leaves off.
void note_unused_flags(const ck_tile::ArgParser& flags, const Case& test);

} // namespace fmha_example
