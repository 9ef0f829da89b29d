// Looks for hazards along every path of a kernel, whether or not a wave takes it. A compiler can
// leave too few wait states on one arm of a branch, and a test may never run that arm.
#pragma once

namespace ck_emu::engine {

class Dispatch;

/// Records the findings in `dispatch`. A kernel that has none is walked only once.
void check_all_paths(Dispatch& dispatch);

} // namespace ck_emu::engine
