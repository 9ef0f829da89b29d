#include "runtime/report.hpp"

#include "runtime/estimate_report.hpp"
#include "runtime/json.hpp"

#include <atomic>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <fcntl.h>
#include <set>
#include <unistd.h>

namespace ck_emu {
namespace {

std::atomic<unsigned long> findings{0};

/// One write to a file opened for appending, so that the lines of several processes never mix.
void record(Record kind, const std::string& text = {}) {
    const char* const path = std::getenv(journal_variable);
    const std::string line = static_cast<char>(kind) + text + '\n';
    const int file = path == nullptr ? -1 : open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (file < 0 || write(file, line.data(), line.size()) != std::ssize(line)) {
        // Going on could end in a status of 0 despite findings.
        std::perror("ck-emu: cannot reach the launcher");
        std::_Exit(2);
    }
    close(file);
}

void say(const std::string& text) { std::fprintf(stderr, "ck-emu: %s\n", text.c_str()); }

void count_finding() {
    if (findings++ == 0) record(Record::finding);
}

std::string to_json(const Launch& launch, const Kernel& kernel, const Result& result,
                    const std::optional<estimate::Estimate>& estimate) {
    std::string text;
    llvm::raw_string_ostream stream(text);
    llvm::json::OStream json(stream);
    const auto string = [&](const char* key, std::string_view value) {
        json.attribute(key, as_utf8(value));
    };
    const auto triple = [&](const char* key, const std::array<std::uint32_t, 3>& values) {
        json.attribute(key, llvm::json::Array(values));
    };
    const Counters& counters = result.counters;
    json.object([&] {
        string("kernel", launch.kernel);
        string("symbol", kernel.name);
        triple("grid", launch.grid);
        triple("block", launch.block);
        json.attribute("completed", result.status == Result::Status::completed);
        json.attribute("vgprs", kernel.vgprs());
        json.attribute("agprs", kernel.agprs);
        json.attribute("scratch_bytes", counters.scratch_bytes);
        json.attribute("lds_bytes", counters.lds_bytes);
        json.attribute("occupancy", counters.occupancy);
        json.attribute("matrix_flops", counters.matrix_flops);
        json.attribute("matrix_cycles", counters.matrix_cycles);
        json.attribute("lds_conflict_cycles", counters.lds_conflict_cycles);
        json.attribute("global_bytes", counters.global_bytes);
        json.attribute("atomic_bytes", counters.atomic_bytes);
        json.attribute("load_cover_cycles", counters.load_cover_cycles);
        json.attribute("busiest_workgroup", counters.busiest_workgroup);
        json.attributeObject("instructions", [&] {
            for (std::size_t i = 0; i < instruction_classes.size(); ++i)
                json.attribute(instruction_classes[i], counters.instructions[i]);
        });
        if (estimate) json.attributeObject("estimate", [&] { write_estimate(json, *estimate); });
        json.attributeArray("findings", [&] {
            for (const Finding& finding : result.findings)
                json.object([&] {
                    string("kind", name(finding.kind));
                    string("message", finding.message);
                    triple("workgroup", finding.workgroup);
                    json.attribute("wave", finding.wave);
                    string("instruction", finding.instruction);
                    string("source_line", finding.source_line);
                });
        });
    });
    return text;
}

void print_summary(const Launch& launch, const Kernel& kernel, const Counters& counters) {
    std::string mix;
    for (std::size_t i = 0; i < instruction_classes.size(); ++i)
        mix.append(i == 0 ? "" : ", ")
            .append(std::to_string(counters.instructions[i]))
            .append(" ")
            .append(instruction_classes[i]);
    std::fprintf(stderr,
                 "ck-emu summary of %s (counts, not times)\n"
                 "  launch        %u x %u x %u workgroups of %u x %u x %u\n"
                 "  resources     %u VGPRs, %u AGPRs, %u B scratch, %u B LDS: %u waves per SIMD\n"
                 "  instructions  %s; %" PRIu64 " in the busiest workgroup\n"
                 "  matrix        %" PRIu64 " FLOPs in %" PRIu64 " cycles\n"
                 "  LDS           %" PRIu64 " bank-conflict cycles\n"
                 "  global        %" PRIu64 " B, and of atomics %" PRIu64
                 " B; loads covered by %" PRIu64 " matrix cycles (median)\n",
                 launch.kernel.c_str(), launch.grid[0], launch.grid[1], launch.grid[2],
                 launch.block[0], launch.block[1], launch.block[2], kernel.vgprs(), kernel.agprs,
                 counters.scratch_bytes, counters.lds_bytes, counters.occupancy, mix.c_str(),
                 counters.busiest_workgroup, counters.matrix_flops, counters.matrix_cycles,
                 counters.lds_conflict_cycles, counters.global_bytes, counters.atomic_bytes,
                 counters.load_cover_cycles);
}

} // namespace

void report_start() { record(Record::started); }

void report_note(const std::string& text) { say("note: " + text); }

void report_failure(const std::string& text) {
    say(text);
    count_finding();
}

void report_unsupported(const std::string& what) { report_failure("unsupported: " + what); }

void report_launch(const Launch& launch, const Kernel& kernel, const Result& result,
                   const std::optional<estimate::Estimate>& estimate, const Settings& settings) {
    // A kernel that is launched in a loop says each thing once.
    static auto& said = *new std::set<std::tuple<std::string, FindingKind, std::uint64_t>>;
    for (const Finding& finding : result.findings) {
        if (said.emplace(kernel.name, finding.kind, finding.pc).second) say(to_string(finding));
        count_finding();
    }
    // An estimate that no report takes is printed.
    if (settings.summary || (estimate && settings.report.empty())) {
        print_summary(launch, kernel, result.counters);
        if (estimate) print_estimate(*estimate);
    }
    if (!settings.report.empty()) record(Record::launch, to_json(launch, kernel, result, estimate));
}

unsigned long finding_count() { return findings; }

} // namespace ck_emu
