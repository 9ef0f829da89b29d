// Estimates the cycles that one compute unit would take for a launch, from what the engine
// executed.
#pragma once

#include "estimate/cause.hpp"
#include "estimate/parameters.hpp"

#include <functional>

namespace ck_emu::estimate {

/// Shares are of all the cycles of the four SIMDs.
struct Estimate {
    struct Stall {
        std::int64_t offset = 0; ///< In bytes from the kernel's first instruction.
        std::string instruction, source_line;
        Cause cause{};
        double share = 0;
    };
    struct Sensitivity {
        std::string_view parameter;
        std::uint64_t low = 0, high = 0; ///< The cycles at each end of the parameter's range.
    };

    std::uint64_t cycles = 0;
    double matrix_busy = 0;
    double sampled = 1; ///< The share of the launch's instructions that were replayed.
    std::uint64_t memory_bytes = 0;
    std::array<double, cause_names.size()> by_cause{};
    /// The largest first. An entry of `by_line` names the instruction with its largest part.
    std::vector<Stall> by_instruction, by_line;
    std::vector<Sensitivity> sweep;
};

class Recorder;

/// Listens to one launch, and then estimates it.
class Estimator {
public:
    /// Gives the source line of each address, or an empty string.
    using SourceLines = std::function<std::vector<std::string>(std::span<const std::uint64_t>)>;

    /// `resident` workgroups fit on a compute unit at once.
    Estimator(Arch arch, const Launch& launch, unsigned resident);
    ~Estimator();

    /// Called from several threads at once.
    std::unique_ptr<Listener> listen(std::uint64_t workgroup);
    /// Call it once, and only for a launch that completed.
    Estimate finish(const Counters& counters, const Request& request, const SourceLines& lines);

private:
    Arch arch_;
    const Launch& launch_;
    unsigned resident_;
    std::unique_ptr<Recorder> recorder_;
};

} // namespace ck_emu::estimate
