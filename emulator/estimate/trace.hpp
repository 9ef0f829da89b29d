// Records what a launch executed: totals for all workgroups, and every step of a sample.
#pragma once

#include "estimate/footprint.hpp"

#include <atomic>
#include <map>
#include <mutex>
#include <unordered_map>

namespace ck_emu::estimate {

/// One executed instruction.
struct Step {
    std::uint32_t operation; ///< Its index in `Trace::operations`.
    std::uint8_t pieces;     ///< The lines that a load touches, or else the requests.
    std::uint8_t fetched;    ///< The lines that a load does not find in the first-level cache.
    std::uint16_t amount;    ///< The cycles lost to bank conflicts, or the bytes of an atomic.
};

struct WorkgroupTrace {
    std::uint64_t number = 0;
    std::vector<std::vector<Step>> waves;

    std::uint64_t steps() const;
};

struct Trace {
    std::vector<Operation> operations;
    std::vector<WorkgroupTrace> sample; ///< In the order of their numbers.
    /// The instructions of the whole launch over those of the sample.
    double scale = 1;
    std::vector<Traffic> traffic; ///< For each operation.
};

/// The sample depends only on the workgroups' numbers and lengths, so neither the order in which
/// they run nor the number of host threads changes it. Thread-safe.
class Recorder {
public:
    /// `resident` workgroups of `waves` waves fit on a compute unit.
    Recorder(const Launch& launch, unsigned waves, unsigned resident);

    std::unique_ptr<Listener> listen(std::uint64_t workgroup);
    /// Call it once, after every workgroup has ended.
    Trace finish();

private:
    class WorkgroupRecorder;

    /// The index of the instruction at `pc`, and its kind.
    std::pair<std::uint32_t, Operation::Kind> look_up(std::uint64_t pc);
    void add_to_sample(WorkgroupTrace workgroup);

    const Launch& launch_;
    const unsigned waves_, resident_;

    std::mutex mutex_;
    Trace trace_;
    std::unordered_map<std::uint64_t, std::uint32_t> indices_;
    Footprint footprint_;
    std::uint64_t steps_ = 0, sampled_steps_ = 0;
    /// The workgroups whose scrambled numbers are lowest; all of those are below `sample_end_`.
    std::map<std::uint64_t, WorkgroupTrace> sample_;
    std::atomic<std::uint64_t> sample_end_ = ~std::uint64_t{0};
};

} // namespace ck_emu::estimate
