#include "runtime/settings.hpp"

#include <charconv>
#include <limits>
#include <stdexcept>

namespace ck_emu {
namespace {

using Text = std::string_view;
constexpr std::uint64_t any_number = std::numeric_limits<std::uint64_t>::max();

template <typename Enum>
Enum choice(Text value, std::span<const Text> names) {
    std::string expected;
    for (std::size_t i = 0; i < names.size(); ++i) {
        if (names[i] == value) return static_cast<Enum>(i);
        expected.append(i == 0 ? "one of " : ", ").append(names[i]);
    }
    throw std::invalid_argument(expected);
}

std::uint64_t number(Text value, std::uint64_t least, std::uint64_t most,
                     const std::string& alternative = "") {
    std::uint64_t result = 0;
    const auto [end, error] = std::from_chars(value.begin(), value.end(), result);
    if (error != std::errc{} || end != value.end() || result < least || result > most)
        throw std::invalid_argument(alternative + "a whole number from " + std::to_string(least) +
                                    " to " + std::to_string(most));
    return result;
}

std::optional<unsigned> wave(Text value) {
    if (value == "none") return std::nullopt;
    return number(value, 0, 31, "none or ");
}

constexpr std::array<Text, 4> wave_orders = {"forward", "reverse", "seeded", "lockstep"};
constexpr auto workgroup_orders = std::span(wave_orders).first<3>();
constexpr std::array<Text, 3> stream_orders = {"late", "issue", "seeded"};
constexpr std::array<Text, 2> landings = {"wait", "issue"};
/// In the order of the first six finding names.
constexpr std::array optional_checks = {
    &Options::Checks::missing_wait,  &Options::Checks::lds_race, &Options::Checks::global_race,
    &Options::Checks::out_of_bounds, &Options::Checks::hazard,   &Options::Checks::unportable};

constexpr Flag flag_table[] = {
    {"arch", "TARGET", "the chip to be, from the list below (required)",
     [](Settings& s, Text v) {
         std::array<Text, std::size(chips)> names;
         std::ranges::transform(chips, names.begin(), &Chip::name);
         s.chip = &chips[choice<std::size_t>(v, names)];
     }},
    {"report", "FILE", "write each launch's counters and findings as JSON",
     [](Settings& s, Text v) {
         if (v.empty() || v.find('\n') != Text::npos) throw std::invalid_argument("a file name");
         s.report = v;
         s.engine.detailed_counters = true;
     }},
    {"summary", "", "print each launch's counters to standard error",
     [](Settings& s, Text) { s.summary = s.engine.detailed_counters = true; }},
    {"estimate", "", "add estimated cycles and stalls to both (gfx942 and gfx950)",
     [](Settings& s, Text) { s.estimate.wanted = s.engine.detailed_counters = true; }},
    {"estimate-set", "NAME=VALUE", "set a parameter of the estimate to a number, low or high",
     [](Settings& s, Text v) { s.estimate.overrides.push_back(estimate::parse_override(v)); }},
    {"estimate-sweep", "", "also estimate with each uncertain parameter low, and high",
     [](Settings& s, Text) { s.estimate.sweep = true; }},
    {"no-checks", "", "turn off every check that a run can do without",
     [](Settings& s, Text) {
         for (const auto check : optional_checks) s.engine.checks.*check = false;
     }},
    {"no-check", "KIND",
     "turn off missing-wait, lds-race, global-race, out-of-bounds, hazard or unportable",
     [](Settings& s, Text v) {
         const auto names = std::span(finding_names).first(optional_checks.size());
         s.engine.checks.*optional_checks[choice<std::size_t>(v, names)] = false;
     }},
    {"all-paths", "", "also look for hazards on the paths that no wave takes",
     [](Settings& s, Text) { s.engine.all_paths = true; }},
    {"wave-order", "ORDER", "forward (default), reverse, seeded or lockstep",
     [](Settings& s, Text v) { s.engine.wave_order = choice<Order>(v, wave_orders); }},
    {"workgroup-order", "ORDER", "forward (default), reverse or seeded",
     [](Settings& s, Text v) { s.engine.workgroup_order = choice<Order>(v, workgroup_orders); }},
    {"stream-order", "WHEN", "run queued work late (default), at issue, or late and seeded",
     [](Settings& s, Text v) { s.stream_order = choice<StreamOrder>(v, stream_orders); }},
    {"seed", "N", "the seed of the seeded orders (default 0)",
     [](Settings& s, Text v) { s.engine.seed = number(v, 0, any_number); }},
    {"wave-ahead", "WAVE", "run this wave of each workgroup as far ahead as barriers allow",
     [](Settings& s, Text v) { s.engine.wave_ahead = wave(v); }},
    {"wave-behind", "WAVE", "hold this wave of each workgroup as far back as barriers allow",
     [](Settings& s, Text v) { s.engine.wave_behind = wave(v); }},
    {"async-landing", "WHEN", "loads land at their wait (default) or at issue",
     [](Settings& s, Text v) { s.engine.landing = choice<Options::Landing>(v, landings); }},
    {"instruction-limit", "N", "a wave that executes more is a deadlock (default 200000000)",
     [](Settings& s, Text v) { s.engine.instruction_limit = number(v, 1, any_number); }},
    {"threads", "N", "host threads that run workgroups (default: one for each core)",
     [](Settings& s, Text v) { s.engine.threads = number(v, 1, 512); }},
    {"compute-units", "N", "the multiProcessorCount to report (default: the chip's)",
     [](Settings& s, Text v) { s.compute_units = number(v, 1, 65535); }},
};

} // namespace

std::span<const Flag> flags() { return flag_table; }

const Flag& find_flag(std::string_view name) {
    for (const Flag& flag : flag_table)
        if (flag.name == name) return flag;
    throw std::invalid_argument("unknown flag --" + std::string(name));
}

void apply_flag(Settings& settings, std::string_view name, std::string_view value) {
    const Flag& flag = find_flag(name);
    try {
        if (flag.value.empty() && !value.empty()) throw std::invalid_argument("no value");
        flag.apply(settings, value);
    } catch (const std::invalid_argument& expected) {
        throw std::invalid_argument("--" + std::string(name) + " takes " + expected.what() +
                                    ", not '" + std::string(value) + "'");
    }
}

void check_estimate(const Settings& settings) {
    const estimate::Request& request = settings.estimate;
    if (!request.wanted && (request.sweep || !request.overrides.empty()))
        throw std::invalid_argument(request.sweep ? "--estimate-sweep needs --estimate"
                                                  : "--estimate-set needs --estimate");
    if (request.wanted && settings.chip != nullptr && !estimate::supports(settings.chip->arch))
        throw std::invalid_argument(
            "--estimate is for gfx942 and gfx950, on which its model was checked, and not for " +
            std::string(settings.chip->name));
}

} // namespace ck_emu
