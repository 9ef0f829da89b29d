// Times a GEMM on a real GPU, and finds the fastest instance by timing them all.
#pragma once

#include "common/timing.hpp"
#include "gemm/harness.hpp"

namespace gemm_example {

struct TimingOptions : example::Timing {
    int most_copies; ///< Of A and B, which timed runs rotate over so that no cache holds them.
};

class Timer {
public:
    Timer(const Harness& run, const TimingOptions& options);

    /// The mean time of one call with `args`, whose A and B are replaced by the copies.
    [[nodiscard]] double milliseconds(ck_tile::GemmArgs args,
                                      ck_tile::GemmInstances instances) const;

private:
    struct Copy {
        ck_tile::DeviceMem a, b;
    };

    TimingOptions options_;
    std::vector<Copy> copies_;
};

/// Prints the time of each instance that serves `run.args`, at each promising split if its
/// `split_k` is 0, and returns the fastest.
ck_tile::GemmTuningEntry tune(Harness& run, ck_tile::GemmInstances instances, const Timer& timer);

} // namespace gemm_example
