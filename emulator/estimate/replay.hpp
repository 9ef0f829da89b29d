// Replays a trace on one compute unit: four SIMDs that choose among their waves every four cycles.
#pragma once

#include "estimate/cause.hpp"
#include "estimate/parameters.hpp"
#include "estimate/trace.hpp"

namespace ck_emu::estimate {

/// Cycles for each cause.
using Stalls = std::array<double, cause_names.size()>;

struct Replay {
    double cycles = 0;
    /// The cycles in which matrix units were idle, summed over the SIMDs, for each of the trace's
    /// operations. One more entry holds those that no instruction is to blame for.
    std::vector<Stalls> stalls;
};

/// Runs the sample's workgroups in order, `resident` at a time.
Replay replay(const Trace& trace, const Parameters& parameters, unsigned resident);

} // namespace ck_emu::estimate
