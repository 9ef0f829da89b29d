// The cycles that an LDS access loses to bank conflicts.
#pragma once

#include "engine/engine.hpp"
#include "engine/types.hpp"

namespace ck_emu::engine {

/// The LDS serves one group of lanes at a time. A group takes as many cycles as its busiest bank
/// has distinct words; this sums the cycles beyond the first.
unsigned bank_conflict_cycles(Arch arch, bool is_write, const Row& address, u64 lanes,
                              unsigned bytes);

} // namespace ck_emu::engine
