// Finds global bytes that two workgroups of a launch touch, one writing, with no release and
// acquire between them. It runs when the launch has ended, so neither the order in which
// workgroups ran nor the thread that ran them plays a part.
#pragma once

#include "engine/check/global_log.hpp"

namespace ck_emu::engine {

/// Records the findings in `dispatch`. Returns false if a log had no room for some reads of an
/// allocation that the launch also wrote.
bool find_global_races(Dispatch& dispatch, std::span<const GlobalLog* const> logs);

} // namespace ck_emu::engine
