// Hands the workgroups of a launch to the host's cores.
#include "engine/engine.hpp"

#include "engine/check/all_paths.hpp"
#include "engine/check/global_race.hpp"
#include "engine/machine/workgroup.hpp"

#include <sched.h>
#include <xmmintrin.h>

#include <thread>

namespace ck_emu {
namespace engine {
namespace {

/// How many waves may be resident while workgroups wait for each other: those of a large GPU at
/// two for each SIMD.
constexpr unsigned resident_waves = 2432;

/// Workgroup numbers in the order that the options ask for.
class WorkQueue {
public:
    WorkQueue(u64 count, const Options& options) : count_(count), options_(options) {}

    std::optional<u64> take() {
        const u64 position = next_++;
        if (position >= count_) return std::nullopt;
        if (options_.workgroup_order == Order::forward) return position;
        if (options_.workgroup_order == Order::reverse) return count_ - 1 - position;
        // A Feistel network permutes a power of four; walking its cycles permutes the rest.
        const unsigned half = (std::bit_width(count_) + 1) / 2;
        u64 number = position;
        do {
            for (u64 round = 0; round < 4; ++round) {
                const u64 low = field(number, 0, half);
                const u64 noise = scramble(scramble(options_.seed + 1) + 4 * low + round);
                number = low << half | field((number >> half) ^ noise, 0, half);
            }
        } while (number >= count_);
        return number;
    }

    /// Workers that have a workgroup which is doing more than poll.
    std::atomic<int> busy = 0;

private:
    u64 count_;
    const Options& options_;
    std::atomic<u64> next_ = 0;
};

/// One host thread. It runs a workgroup at a time, and admits more only while all of its own wait
/// for memory that another must write.
class Worker {
public:
    Worker(Dispatch& dispatch, WorkQueue& queue, unsigned capacity)
        : dispatch_(dispatch), queue_(queue),
          log_(*dispatch.shared_log.threads.emplace_back(
              std::make_unique<ThreadLog>(dispatch.shared_log))),
          capacity_(capacity) {}

    void run() {
        // The caller's thread may round differently or flush subnormals.
        const unsigned control = _mm_getcsr();
        _mm_setcsr(_MM_MASK_MASK);
        set_busy(true);
        try {
            while (admit() || resident_ > 0) run_resident();
        } catch (const Stop&) { // NOLINT(bugprone-empty-catch): the dispatch holds the reason.
        }
        set_busy(false);
        _mm_setcsr(control);
    }

    /// The first `resident_` are running; the rest are kept for reuse and for their counters.
    std::vector<std::unique_ptr<Workgroup>> groups;

private:
    bool admit() {
        admitted_ = false;
        if (resident_ == capacity_) return false;
        const std::optional<u64> number = queue_.take();
        if (!number) return false;
        set_busy(true);
        if (resident_ == groups.size())
            groups.push_back(std::make_unique<Workgroup>(dispatch_, log_));
        groups[resident_++]->start(*number);
        return admitted_ = true;
    }

    void run_resident() {
        bool moved = admitted_;
        for (std::size_t i = resident_; i-- > 0;) {
            Workgroup& group = *groups[i];
            const u64 idle_before = group.idle_instructions;
            const bool ended = group.run();
            if (ended || group.idle_instructions <= idle_before)
                moved = true;
            else
                idle_ += group.idle_instructions - idle_before;
            if (ended) std::swap(groups[i], groups[--resident_]);
        }
        set_busy(moved);
        if (moved)
            idle_ = 0;
        else
            stall();
    }

    void set_busy(bool busy) {
        if (busy != busy_) queue_.busy += busy ? 1 : -1;
        busy_ = busy;
    }

    /// Polling while another worker computes is no sign of a deadlock, and only wastes a core.
    void stall() {
        if (queue_.busy > 0) {
            std::this_thread::sleep_for(std::chrono::microseconds(200));
            idle_ = 0;
        }
        if (idle_ > dispatch_.options.instruction_limit)
            groups[0]->waiting_wave().stop(FindingKind::deadlock,
                                           "all resident workgroups have only polled memory for " +
                                               std::to_string(dispatch_.options.instruction_limit) +
                                               " instructions, the limit");
    }

    Dispatch& dispatch_;
    WorkQueue& queue_;
    ThreadLog& log_;
    std::size_t capacity_, resident_ = 0;
    bool admitted_ = false, busy_ = false;
    u64 idle_ = 0;
};

unsigned available_cores() {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

u64 median(const std::map<u64, u64>& histogram) {
    u64 total = 0, seen = 0;
    for (const auto& [value, count] : histogram) total += count;
    for (const auto& [value, count] : histogram) {
        seen += count;
        if (2 * seen > total) return value;
    }
    return 0;
}

void add_counters(Counters& sum, const std::vector<Worker>& workers) {
    std::map<u64, u64> load_cover;
    for (const Worker& worker : workers)
        for (const auto& group : worker.groups) {
            const Counters& part = group->counters;
            sum.matrix_flops += part.matrix_flops;
            sum.matrix_cycles += part.matrix_cycles;
            sum.lds_conflict_cycles += part.lds_conflict_cycles;
            sum.global_bytes += part.global_bytes;
            sum.atomic_bytes += part.atomic_bytes;
            sum.busiest_workgroup = std::max(sum.busiest_workgroup, group->busiest());
            for (std::size_t i = 0; i < sum.instructions.size(); ++i)
                sum.instructions[i] += part.instructions[i];
            for (const auto& [cycles, count] : group->load_cover) load_cover[cycles] += count;
        }
    sum.load_cover_cycles = median(load_cover);
}

} // namespace
} // namespace engine

Result run(const Launch& launch, const Options& options, Host& host) {
    using namespace engine;
    Dispatch dispatch(launch, options, host);
    if (const std::optional<std::string> obstacle = dispatch.obstacle()) {
        dispatch.record(FindingKind::unsupported, *obstacle, {}, 0, nullptr);
        return {Result::Status::unsupported, dispatch.take_findings(), {}};
    }
    const u64 count = u64{launch.grid[0]} * launch.grid[1] * launch.grid[2];
    const unsigned cores = options.threads != 0 ? options.threads : available_cores();
    const auto threads = static_cast<unsigned>(std::max<u64>(std::min<u64>(cores, count), 1));
    WorkQueue queue(count, options);
    std::vector<Worker> workers;
    workers.reserve(threads);
    for (unsigned i = 0; i < threads; ++i)
        workers.emplace_back(dispatch, queue,
                             std::max(resident_waves / dispatch.waves / threads, 1U));
    {
        std::vector<std::jthread> helpers;
        for (unsigned i = 1; i < threads; ++i) helpers.emplace_back([&, i] { workers[i].run(); });
        workers[0].run();
    }
    if (options.all_paths && options.checks.hazard) check_all_paths(dispatch);
    std::vector<const GlobalLog*> logs;
    for (const Worker& worker : workers)
        for (const auto& group : worker.groups) logs.push_back(&group->global_log);
    const bool all_reads_checked = find_global_races(dispatch, logs);
    Result result{dispatch.status(), dispatch.take_findings(), dispatch.resources(),
                  all_reads_checked};
    add_counters(result.counters, workers);
    return result;
}

std::string to_string(const Finding& finding) {
    const auto& [x, y, z] = finding.workgroup;
    std::string text = std::string(name(finding.kind)) + ": " + finding.message + "\n  kernel " +
                       finding.kernel + ", workgroup (" + std::to_string(x) + ", " +
                       std::to_string(y) + ", " + std::to_string(z) + "), wave " +
                       std::to_string(finding.wave);
    if (!finding.instruction.empty()) text += "\n  instruction " + finding.instruction;
    if (!finding.source_line.empty()) text += "\n  at " + finding.source_line;
    return text;
}

} // namespace ck_emu
