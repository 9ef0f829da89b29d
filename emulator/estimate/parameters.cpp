#include "estimate/parameters.hpp"

#include <algorithm>
#include <charconv>
#include <stdexcept>

namespace ck_emu::estimate {
namespace {

#define NAMED(member) #member, &Parameters::member

/// Paths are in AMD's repository ROCm/gfx950-gluon-tutorials, whose figures are thread traces of an
/// MI355X unless they name gfx942. No value may be settled on one of this project's kernels.
constexpr Parameter table[] = {
    // gfx942: AMD's matrix instruction calculator. gfx950: kernels/attention/README.md, section 2.
    {NAMED(matrix_blocks_vector), {4}, {8}},
    // gfx942: assumed, a quarter of the plain rate. gfx950: the same section.
    {NAMED(transcendental_cycles), {16, 8, 16}, {8}},
    // Assumed: 32-bit integer multiplies run at the plain rate, as LLVM schedules them.
    {NAMED(multiply_cycles), {4, 4, 16}, {4, 4, 16}},
    // gfx942: assumed. gfx950: kernels/attention/mfma_coissue_scheduling.md.
    {NAMED(packed_delay), {0, 0, 12}, {12}},
    // These five are assumed.
    {NAMED(branch_cycles), {16, 8, 32}, {16, 8, 32}},
    {NAMED(wait_cycles), {4, 0, 4}, {4, 0, 4}},
    {NAMED(barrier_cycles), {8, 4, 32}, {8, 4, 32}},
    {NAMED(start_cycles), {500, 0, 2000}, {500, 0, 2000}},
    {NAMED(oldest_first), {1, 0, 1}, {1, 0, 1}},

    // gfx942: kernels/gemm/gfx942/intra_wave/README.md. gfx950: docs/lds_throughput.md.
    {NAMED(lds_rate), {128}, {256}},
    // gfx950: docs/lds_throughput.md, section 1.6, gives 50 to 70, and a queue of 8. gfx942 is
    // assumed to be the same.
    {NAMED(lds_latency), {60, 50, 100}, {60, 50, 70}},
    {NAMED(lds_queue), {8, 4, 16}, {8}},
    // gfx942: kernels/gemm/gfx942/intra_wave/README.md. gfx950 is assumed to be the same.
    {NAMED(lds_write_word_cycles), {4}, {4, 2, 4}},

    // These two are assumed.
    {NAMED(scalar_latency), {100, 40, 400}, {100, 40, 400}},
    {NAMED(first_level_latency), {120, 80, 200}, {120, 80, 200}},
    // gfx950: "about 400" in kernels/gemm/intra_wave/a16w16/README.md. gfx942 is assumed to be the
    // same.
    {NAMED(cache_latency), {400, 300, 700}, {400, 300, 700}},
    // These two are assumed.
    {NAMED(memory_latency), {800, 600, 1500}, {800, 600, 1500}},
    {NAMED(atomic_latency), {800, 400, 2000}, {800, 400, 2000}},
    // Both: kernels/gemm/intra_wave/a16w16/v8_sliceMN/README.md, section 4.
    {NAMED(memory_queue), {12}, {12}},
    {NAMED(in_flight_bytes), {32768}, {32768}},
    // One die's L2 holds 4 MiB. That a launch which fits finds its data there is assumed.
    {NAMED(cache_bytes), {4194304}, {4194304}},
    // gfx950: 44 KiB in 1000 cycles, traced on five tiles in docs/tcp_bound_tile_model.md. gfx942
    // is assumed to be the same.
    {NAMED(cache_rate), {45, 32, 64}, {45, 40, 64}},
    // Assumed: 80% of 5.3 TB/s among 304 units at 1.3 GHz, and of 8 TB/s among 256 at 1.5 GHz,
    // which are the clocks that these chips hold under matrix work.
    {NAMED(memory_rate), {10.7, 7, 13.4}, {16.7, 10.4, 20.8}},
    // Fitted to AITER's published attention backward rates at 8192 keys, with fp32 atomics over
    // those with bf16 atomics.
    {NAMED(atomic_rate), {3, 2.5, 4}, {3.1, 2.2, 4}},
    // Assumed: an atomic costs all of each 64 bytes that it touches.
    {NAMED(atomic_whole_requests), {1, 0, 1}, {1, 0, 1}},
};

#undef NAMED

/// What the model can run with, plausible or not.
struct Limits {
    double least, most;
    bool whole;
    std::string_view text;
};

Limits limits_of(const Parameter& parameter) {
    const auto member = parameter.member;
    if (member == &Parameters::oldest_first || member == &Parameters::atomic_whole_requests)
        return {0, 1, true, "0 or 1"};
    if (parameter.name.ends_with("_rate")) return {0.01, 1e6, false, "a number from 0.01 to 1e6"};
    if (parameter.name.ends_with("_queue")) return {1, 1024, true, "a whole number from 1 to 1024"};
    if (parameter.name.ends_with("_bytes")) return {0, 1e12, true, "a whole number from 0 to 1e12"};
    return {0, 1e6, false, "a number from 0 to 1e6"};
}

} // namespace

std::span<const Parameter> parameter_table() { return table; }

Override parse_override(std::string_view text) {
    const std::size_t equals = text.find('=');
    const Parameter* parameter = std::ranges::find(table, text.substr(0, equals), &Parameter::name);
    if (equals == std::string_view::npos || parameter == std::end(table)) {
        std::string expected = "NAME=VALUE, where NAME is one of ";
        for (const Parameter& known : table)
            expected.append(&known == table ? "" : ", ").append(known.name);
        throw std::invalid_argument(expected);
    }
    const std::string_view value = text.substr(equals + 1);
    if (value == "low") return {parameter, &Parameter::Values::low, 0};
    if (value == "high") return {parameter, &Parameter::Values::high, 0};

    const Limits limits = limits_of(*parameter);
    double number = 0;
    const auto [end, error] = std::from_chars(value.begin(), value.end(), number);
    const bool in_range = number >= limits.least && number <= limits.most;
    if (error != std::errc{} || end != value.end() || !in_range ||
        (limits.whole && number != static_cast<double>(static_cast<std::uint64_t>(number))))
        throw std::invalid_argument("for " + std::string(parameter->name) + " low, high, or " +
                                    std::string(limits.text));
    return {parameter, nullptr, number};
}

Parameters parameters_for(Arch arch, std::span<const Override> overrides) {
    Parameters parameters{};
    for (const Parameter& parameter : table)
        parameters.*parameter.member = parameter.on(arch).usual;
    for (const auto& [parameter, named, number] : overrides)
        parameters.*parameter->member = named != nullptr ? parameter->on(arch).*named : number;
    return parameters;
}

} // namespace ck_emu::estimate
