#include "runtime/estimate_report.hpp"

#include <cinttypes>
#include <cstdio>
#include <numeric>

namespace ck_emu {
namespace {

using estimate::cause_names;
using estimate::Estimate;

/// The summary leaves out smaller shares and changes, and later places.
constexpr double least_printed = 0.005;
constexpr std::size_t places_printed = 5;

void write_stalls(llvm::json::OStream& json, const char* key,
                  const std::vector<Estimate::Stall>& stalls) {
    json.attributeArray(key, [&] {
        for (const Estimate::Stall& stall : stalls)
            json.object([&] {
                json.attribute("share", stall.share);
                json.attribute("cause", std::string(name(stall.cause)));
                json.attribute("offset", stall.offset);
                json.attribute("instruction", as_utf8(stall.instruction));
                json.attribute("source_line", as_utf8(stall.source_line));
            });
    });
}

void print_causes(const Estimate& estimate) {
    std::array<std::size_t, cause_names.size()> order{};
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {},
                      [&](auto cause) { return std::pair(-estimate.by_cause[cause], cause); });
    std::fputs("  stalls       ", stderr);
    for (const std::size_t cause : order) {
        const bool first = cause == order[0];
        if (first || estimate.by_cause[cause] >= least_printed)
            std::fprintf(stderr, "%s %.1f%% %s", first ? "" : ",", 100 * estimate.by_cause[cause],
                         std::string(cause_names[cause]).c_str());
    }
    std::fputs("\n", stderr);
}

} // namespace

void write_estimate(llvm::json::OStream& json, const Estimate& estimate) {
    json.attribute("cycles", estimate.cycles);
    json.attribute("matrix_busy", estimate.matrix_busy);
    json.attribute("sampled", estimate.sampled);
    json.attribute("memory_bytes", estimate.memory_bytes);
    json.attributeObject("stalls", [&] {
        json.attributeObject("by_cause", [&] {
            for (std::size_t cause = 0; cause < cause_names.size(); ++cause)
                json.attribute(cause_names[cause], estimate.by_cause[cause]);
        });
        write_stalls(json, "by_instruction", estimate.by_instruction);
        write_stalls(json, "by_line", estimate.by_line);
    });
    if (estimate.sweep.empty()) return;
    json.attributeObject("sweep", [&] {
        for (const Estimate::Sensitivity& entry : estimate.sweep)
            json.attributeObject(entry.parameter, [&] {
                json.attribute("low", entry.low);
                json.attribute("high", entry.high);
            });
    });
}

void print_estimate(const Estimate& estimate) {
    std::fprintf(stderr,
                 "  estimate      %" PRIu64
                 " cycles on one compute unit; matrix units %.1f%% busy\n",
                 estimate.cycles, 100 * estimate.matrix_busy);
    print_causes(estimate);
    const std::span places = estimate.by_line.empty() ? estimate.by_instruction : estimate.by_line;
    for (const Estimate::Stall& stall : places.first(std::min(places.size(), places_printed))) {
        std::fprintf(stderr, "    %5.1f%% %-17s %+" PRId64 ": %s\n", 100 * stall.share,
                     std::string(name(stall.cause)).c_str(), stall.offset,
                     stall.instruction.c_str());
        if (!stall.source_line.empty())
            std::fprintf(stderr, "           at %s\n", stall.source_line.c_str());
    }
    for (const Estimate::Sensitivity& entry : estimate.sweep) {
        const double cycles = estimate.cycles, low = entry.low / cycles - 1,
                     high = entry.high / cycles - 1;
        if (std::max(std::abs(low), std::abs(high)) >= least_printed)
            std::fprintf(stderr, "  sweep         %s: %+.1f%% cycles when low, %+.1f%% when high\n",
                         std::string(entry.parameter).c_str(), 100 * low, 100 * high);
    }
}

} // namespace ck_emu
