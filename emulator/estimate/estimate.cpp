#include "estimate/estimate.hpp"

#include "estimate/pipes.hpp"
#include "estimate/replay.hpp"

#include <cmath>

namespace ck_emu::estimate {
namespace {

using Stall = Estimate::Stall;

/// Keeps the report of a long program small.
constexpr std::size_t most_instructions = 200, most_lines = 40;

std::uint64_t entry_of(const Launch& launch) {
    return launch.descriptor + reinterpret_cast<const Descriptor*>(launch.descriptor)->entry_offset;
}

/// A sample may hold more than its share of the matrix work, but no launch is faster than that
/// work.
std::uint64_t scaled_cycles(const Replay& sample, const Trace& trace, const Counters& counters) {
    return std::max<std::uint64_t>(std::llround(sample.cycles * trace.scale),
                                   divide_up(counters.matrix_cycles, ComputeUnit::simds));
}

void keep_largest(std::vector<Stall>& stalls, std::size_t count) {
    std::ranges::sort(stalls, {}, [](const Stall& stall) {
        return std::tuple(-stall.share, stall.offset, stall.cause);
    });
    stalls.resize(std::min(stalls.size(), count));
}

/// `stalls` has the largest first.
std::vector<Stall> sum_by_line(const std::vector<Stall>& stalls) {
    std::vector<Stall> sums;
    std::map<std::pair<std::string_view, Cause>, std::size_t> places;
    for (const Stall& stall : stalls) {
        if (stall.source_line.empty()) continue;
        const auto [place, is_new] =
            places.try_emplace({stall.source_line, stall.cause}, sums.size());
        if (is_new)
            sums.push_back(stall);
        else
            sums[place->second].share += stall.share;
    }
    return sums;
}

/// Divides the share that is not matrix work as the sample's idle cycles were divided.
void add_stalls(Estimate& estimate, const Replay& sample, const Trace& trace, const Launch& launch,
                const Estimator::SourceLines& source_lines) {
    Stalls by_cause{};
    double idle = 0;
    for (const Stalls& stalls : sample.stalls)
        for (std::size_t cause = 0; cause < stalls.size(); ++cause) {
            by_cause[cause] += stalls[cause];
            idle += stalls[cause];
        }
    const double share_of_cycle = (1 - estimate.matrix_busy) / std::max(idle, 1.0);
    for (std::size_t cause = 0; cause < by_cause.size(); ++cause)
        estimate.by_cause[cause] = by_cause[cause] * share_of_cycle;

    const std::uint64_t entry = entry_of(launch);
    std::vector<Stall>& stalls = estimate.by_instruction;
    std::vector<std::uint64_t> addresses;
    for (std::size_t i = 0; i < trace.operations.size(); ++i)
        for (std::size_t cause = 0; cause < cause_names.size(); ++cause) {
            if (sample.stalls[i][cause] == 0) continue;
            addresses.push_back(trace.operations[i].pc);
            stalls.push_back({.offset = static_cast<std::int64_t>(addresses.back() - entry),
                              .cause = static_cast<Cause>(cause),
                              .share = sample.stalls[i][cause] * share_of_cycle});
        }
    std::vector<std::string> lines = source_lines(addresses);
    for (std::size_t i = 0; i < stalls.size(); ++i) stalls[i].source_line = std::move(lines[i]);

    keep_largest(stalls, stalls.size());
    estimate.by_line = sum_by_line(stalls);
    keep_largest(estimate.by_line, most_lines);
    keep_largest(stalls, most_instructions);
    for (std::vector<Stall>* list : {&stalls, &estimate.by_line})
        for (Stall& stall : *list)
            stall.instruction = launch.program->describe(entry + stall.offset).text;
}

} // namespace

Estimator::Estimator(Arch arch, const Launch& launch, unsigned resident)
    : arch_(arch), launch_(launch), resident_(std::max(resident, 1U)),
      recorder_(std::make_unique<Recorder>(
          launch, divide_up(launch.block[0] * launch.block[1] * launch.block[2], wave_size(arch)),
          resident_)) {}

Estimator::~Estimator() = default;

std::unique_ptr<Listener> Estimator::listen(std::uint64_t workgroup) {
    return recorder_->listen(workgroup);
}

Estimate Estimator::finish(const Counters& counters, const Request& request,
                           const SourceLines& lines) {
    const Trace trace = recorder_->finish();
    const Parameters parameters = parameters_for(arch_, request.overrides);
    const Replay sample = replay(trace, parameters, resident_);

    Estimate estimate{.cycles = scaled_cycles(sample, trace, counters),
                      .sampled = 1 / trace.scale,
                      .memory_bytes = memory_bytes(parameters, trace)};
    estimate.matrix_busy = static_cast<double>(counters.matrix_cycles) /
                           static_cast<double>(ComputeUnit::simds * estimate.cycles);
    add_stalls(estimate, sample, trace, launch_, lines);

    if (!request.sweep) return estimate;
    for (const Parameter& parameter : parameter_table()) {
        const Parameter::Values& values = parameter.on(arch_);
        if (values.low == values.high) continue;
        const auto cycles_at = [&](double value) {
            if (value == parameters.*parameter.member) return estimate.cycles;
            Parameters moved = parameters;
            moved.*parameter.member = value;
            return scaled_cycles(replay(trace, moved, resident_), trace, counters);
        };
        estimate.sweep.push_back({parameter.name, cycles_at(values.low), cycles_at(values.high)});
    }
    return estimate;
}

} // namespace ck_emu::estimate
