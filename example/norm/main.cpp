// tile_example_norm: runs, checks and times a norm or a quantiser through the host API.
#include "common/json.hpp"
#include "common/program.hpp"
#include "common/timing.hpp"
#include "norm/harness.hpp"
#include "prebuilt.hpp"

namespace norm_example {
namespace {

using ck_tile::ArgParser, example::note_unused, example::read_integer;

ArgParser declare_flags() {
    ArgParser flags;
    flags.insert("m", "64", "rows")
        .insert("n", "1000", "columns")
        .insert("norm", "rms", "rms, layer, or none for a quantiser by itself")
        .insert("prec", "bf16", "fp16, bf16 or fp32")
        .insert("eps", "1e-6", "added to the variance")
        .insert("backward", "0", "1: the gradients")
        .insert("residual", "0", "1: add a residual, or in the backward pass the sum's gradient")
        .insert("weight", "1", "1: multiply by a weight")
        .insert("bias", "0", "1: add a bias")
        .insert("fp32_weights", "0", "1: the weight and the bias are fp32")
        .insert("in_place", "0", "1: the outputs lie on the inputs")
        .insert("quant", "none", "none, fp8_ocp, fp8_fnuz, int8 or fp4")
        .insert("scaling", "per_token", "per_token, block_1x128, block_128x128 or mx")
        .insert("rule", "usual", "of the scales: usual, rceil or floor")
        .insert("column_major_scales", "0", "1: the scales of a column of blocks are adjacent")
        .insert("padding", "0", "elements between rows")
        .insert("offset", "0", "elements by which the tensors are misaligned")
        .insert("values", "normal", "normal, hard or not_finite")
        .insert("seed", "1", "of the inputs")
        .insert("v", "1", "1: verify against the fp64 reference")
        .insert("warmup", "5", "runs before the timing")
        .insert("repeat", "20", "timed runs")
        .insert("timer", "gpu", "gpu or cpu")
        .insert("json", "0", "1: write the results to -jsonfile")
        .insert("jsonfile", "norm.json", "where -json writes");
    return flags;
}

/// `words` are in the order of the enumerators.
template <class Enum>
Enum read_enum(const ArgParser& flags, const char* name, std::initializer_list<const char*> words) {
    example::Choices<int> choices;
    for (const char* word : words) choices.emplace_back(word, choices.size());
    return static_cast<Enum>(example::read_choice(flags, name, choices));
}

Case read_case(const ArgParser& flags) {
    const data_type types[] = {data_type::fp16, data_type::bf16, data_type::fp32};
    const Case c{
        .kind = read_enum<norm_kind>(flags, "norm", {"none", "rms", "layer"}),
        .type = types[read_enum<int>(flags, "prec", {"fp16", "bf16", "fp32"})],
        .m = read_integer(flags, "m", 0, 1 << 30),
        .n = read_integer(flags, "n", 0, 1 << 30),
        .eps = flags.get_float("eps"),
        .backward = flags.get_bool("backward"),
        .residual = flags.get_bool("residual"),
        .weight = flags.get_bool("weight"),
        .bias = flags.get_bool("bias"),
        .fp32_weights = flags.get_bool("fp32_weights"),
        .in_place = flags.get_bool("in_place"),
        .format = {read_enum<ck_tile::quant_type>(flags, "quant",
                                                  {"none", "fp8_ocp", "fp8_fnuz", "int8", "fp4"}),
                   read_enum<ck_tile::quant_scaling>(
                       flags, "scaling", {"per_token", "block_1x128", "block_128x128", "mx"}),
                   read_enum<ck_tile::scale_rule>(flags, "rule", {"usual", "rceil", "floor"})},
        .column_major_scales = flags.get_bool("column_major_scales"),
        .padding = read_integer(flags, "padding", 0, 1 << 30),
        .offset = read_integer(flags, "offset", 0, 255),
        .values = read_enum<Values>(flags, "values", {"normal", "hard", "not_finite"}),
        .seed = read_integer<unsigned>(flags, "seed", 0, ~0U)};
    const bool quantizes = c.format.type != ck_tile::quant_type::none;
    example::require(!quantizes || !c.backward, flags, "quant", "the backward pass has none");
    if (!quantizes)
        note_unused(flags, {"scaling", "rule", "column_major_scales"}, "without -quant");
    if (c.kind == norm_kind::none)
        note_unused(flags, {"eps", "weight", "bias", "fp32_weights"}, "with -norm=none");
    example::require_host_memory("-m and -n", 100.0 * c.m * (c.n + 1));
    return c;
}

/// Of the matrices, each of which is moved once.
double bytes_moved(const Case& c, const ck_tile::NormFwdArgs& forward) {
    const int matrices =
        c.backward ? 3 + c.residual : 1 + 2 * c.residual + (forward.y.data != nullptr);
    const double bytes = 1.0 * matrices * c.m * c.n * size_of(c.type);
    if (c.format.type == ck_tile::quant_type::none) return bytes;
    return bytes + 1.0 * c.m * c.format.row_bytes(c.n) +
           1.0 * c.format.scale_rows(c.m) * c.format.scale_columns(c.n) * c.format.scale_bytes();
}

int run_example(const ArgParser& flags) {
    const std::string json_path = example::read_json_path(flags);
    const example::Timing timing = example::read_timing(flags);
    const bool verifies = flags.get_bool("v");
    const Case problem = read_case(flags);
    Harness run(problem);
    run.forward_instances = prebuilt::instances<ck_tile::NormFwdInstance>();
    run.backward_instances = prebuilt::instances<ck_tile::NormBwdInstance>();
    const auto launch = [&] { example::require_success(run.launch()); };
    // Only the check needs the y that is quantised.
    const auto drop_y = [&] {
        if (problem.format.type != ck_tile::quant_type::none) run.forward.y = {};
    };

    if (!verifies) drop_y();
    launch();
    ck_tile::runtime::check(ck_tile::runtime::synchronize(), "running the kernel");
    const std::string failure = verifies ? run.verify() : "", config = run.instance_name();
    const char* const verdict = !verifies ? "skipped" : failure.empty() ? "pass" : "fail";
    const ck_tile::runtime::device_info device = ck_tile::runtime::current_device();
    example::JsonFields fields{{"name", "norm"},
                               {"target", std::string(device.arch)},
                               {"flags", describe(problem)},
                               {"config", config},
                               {"verification", verdict}};
    std::printf("%s\non %s, config: %s\n", describe(problem).c_str(), device.name, config.c_str());
    if (!ck_tile::runtime::is_emulated() && problem.m * problem.n > 0) {
        drop_y();
        const double time = example::mean_milliseconds(timing, launch);
        const double rate = 1e-6 * bytes_moved(problem, run.forward) / time;
        std::printf("%.4f ms, %.0f GB/s\n", time, rate);
        fields.emplace_back("time_ms", time);
        fields.emplace_back("gb_per_s", rate);
    }
    if (!failure.empty())
        std::printf("valid:n (%s)\n", failure.c_str());
    else if (verifies)
        std::puts("valid:y");
    if (!json_path.empty()) example::write_json(json_path, fields);
    return failure.empty() ? 0 : example::other_failure;
}

} // namespace
} // namespace norm_example

int main(int argc, char** argv) {
    return example::run(norm_example::declare_flags(), argc, argv, norm_example::run_example);
}
