// tile_example_gemm_universal: runs, checks, times and tunes any GEMM through the host API.
#include "common/json.hpp"
#include "common/program.hpp"
#include "gemm/device_reference.hpp"
#include "gemm/files.hpp"
#include "gemm/timing.hpp"
#include "prebuilt.hpp"

#include "ck_tile/ops/gemm/api/tuning_table.hpp"

#include <filesystem>

namespace gemm_example {
namespace {

using ck_tile::ArgParser, ck_tile::GemmInstance, ck_tile::GemmInstances;
using example::note_unused, example::read_integer, example::read_output_path,
    example::require_success;

void list_instances(const ArgParser& flags, const Case& problem, GemmInstances instances) {
    const auto passes = [&](const char* flag, bool same) { return same || !flags.was_set(flag); };
    for (const GemmInstance& instance : instances)
        if (instance.where == current_target() && instance.grouping == problem.grouping &&
            passes("prec", instance.input == problem.input) &&
            passes("quant", instance.b_scaling.takes(outline(problem).b) &&
                                instance.a_scaling.takes(outline(problem).a) &&
                                instance.b_input == problem.b_input.value_or(instance.b_input)) &&
            passes("a_layout", instance.a_layout == problem.a.layout) &&
            passes("b_layout", instance.b_layout == problem.b.layout) &&
            (problem.pipeline == ck_tile::gemm_pipeline::automatic ||
             problem.pipeline == instance.config.pipeline))
            std::puts(instance.name().text);
}

TimingOptions read_timing(const ArgParser& flags) {
    const int copies = read_integer(flags, "rotating_count", 1, 1 << 30);
    const bool rotates = flags.get_bool("flush_cache");
    if (ck_tile::runtime::is_emulated())
        note_unused(flags, {"flush_cache", "rotating_count"}, "on the emulator");
    else if (!rotates)
        note_unused(flags, {"rotating_count"}, "with -flush_cache=false");
    return {example::read_timing(flags), rotates ? copies : 1};
}

struct Result {
    std::string config;
    int split_k;
    std::optional<Verdict> verdict;
    std::optional<double> milliseconds;
};

double teraflops(const Case& p, double milliseconds) {
    return 2e-9 * p.m * p.n * p.k * p.count_of('a') / milliseconds;
}

double gigabytes_per_second(const Case& p, double milliseconds) {
    double bytes = 1.0 * p.count_of('c') * p.m * p.n * size_of(p.output);
    for (const Operand& x : {p.a_operand(), p.b_operand()})
        bytes += 1.0 * x.count * x.mn * x.k * size_of(x.type) / values_in(x.type) +
                 1.0 * x.count * x.block_rows() * x.block_columns() * size_of(x.scaling.type);
    return 1e-6 * bytes / milliseconds;
}

void write_json(const std::string& path, const Case& p, const Result& result) {
    example::JsonFields fields{{"name", "gemm"},
                               {"target", std::string(ck_tile::runtime::current_device().arch)},
                               {"prec", name_of(p.input)},
                               {"out_prec", name_of(p.output)},
                               {"a_layout", name_of(p.a.layout)},
                               {"b_layout", name_of(p.b.layout)},
                               {"c_layout", name_of(p.c.layout)},
                               {"m", p.m},
                               {"n", p.n},
                               {"k", p.k},
                               {"batch", p.batch},
                               {"config", result.config},
                               {"split_k", result.split_k},
                               {"verification", !result.verdict                   ? "skipped"
                                                : result.verdict->failure.empty() ? "pass"
                                                                                  : "fail"}};
    if (const auto time = result.milliseconds) {
        fields.emplace_back("time_ms", *time);
        fields.emplace_back("tflops", teraflops(p, *time));
        fields.emplace_back("gb_per_s", gigabytes_per_second(p, *time));
    }
    example::write_json(path, fields);
}

void print(const Case& p, const Result& result) {
    std::printf("gemm %s m=%ld n=%ld k=%ld", name_of(p.input), p.m, p.n, p.k);
    if (p.batch != 1) std::printf(" batch=%ld", p.batch);
    std::printf(" on %s\nconfig: %s, split_k=%d\n", ck_tile::runtime::current_device().name,
                result.config.c_str(), result.split_k);
    if (const auto time = result.milliseconds)
        std::printf("%.4f ms, %.1f TFLOP/s, %.0f GB/s\n", *time, teraflops(p, *time),
                    gigabytes_per_second(p, *time));
    if (!result.verdict) return;
    if (!result.verdict->failure.empty())
        std::printf("valid:n (%s)\n", result.verdict->failure.c_str());
    else if (result.verdict->exact)
        std::puts("valid:y (exact)");
    else
        std::printf("valid:y (largest error %.3g)\n", result.verdict->largest_error);
}

int run_example(const ArgParser& flags) {
    const GemmInstances instances = prebuilt::instances<ck_tile::GemmInstance>();
    const bool emulated = ck_tile::runtime::is_emulated(), tuning = flags.get_bool("tune");
    const std::string json_path = example::read_json_path(flags),
                      save_path = read_output_path(flags, "save");
    const int check = read_integer(flags, "v", 0, 2);
    const TimingOptions timing = read_timing(flags);
    Case problem = read_case(flags);
    if (flags.get_bool("list")) {
        note_unused(flags, {"config", "tune", "table", "load", "save", "json"}, "with -list=1");
        list_instances(flags, problem, instances);
        return 0;
    }
    if (tuning && problem.stream_k)
        throw std::invalid_argument(
            "-tune=1 cannot take -stream_k=1, which a table does not record");
    if (tuning && emulated)
        throw std::invalid_argument("-tune=1 needs a GPU: time means nothing on the emulator");

    std::string table_path = tuning ? read_output_path(flags, "table") : flags.get_str("table");
    ck_tile::GemmTuningTable table;
    if (tuning && table_path.empty()) table_path = "gemm.tuning";
    if (!table_path.empty()) {
        if (!tuning || std::filesystem::exists(table_path)) require_success(table.load(table_path));
        for (const std::string& note : table.notes(instances))
            std::fprintf(stderr, "note: %s\n", note.c_str());
        if (!flags.was_set("split_k")) problem.split_k = 0; // the table has the split too
    }

    example::require(problem.group_ends.empty() ||
                         (save_path.empty() && flags.get_str("load").empty()),
                     flags, "groups", "it cannot be used with -load or -save");
    std::optional<Inputs> loaded;
    if (!flags.get_str("load").empty()) loaded = load_inputs(flags, problem);
    require_success(gemm_plan(outline(problem), instances).outcome);
    require_host_memory(problem);
    Harness run(problem, loaded ? std::move(*loaded) : make_inputs(problem));
    require_success(gemm_plan(run.args, instances).outcome);

    std::optional<Timer> timer;
    if (!emulated && problem.m > 0 && problem.n > 0 && problem.batch > 0)
        timer.emplace(run, timing);
    if (tuning && !timer) throw std::invalid_argument("-tune=1 has nothing to time: C is empty");
    if (tuning && timer) {
        table.insert(tune(run, instances, *timer));
        require_success(table.save(table_path));
        std::printf("wrote %s\n", table_path.c_str());
    }
    run.args.tuning = table.entries();

    require_success(run.launch(instances));
    ck_tile::runtime::check(ck_tile::runtime::synchronize(), "running the GEMM");
    const ck_tile::GemmPlan plan = gemm_plan(run.args, instances);
    Result result{plan.instance->name().text, plan.args.split_k, {}, {}};
    if (check != 0)
        result.verdict =
            run.verify(check == 2 && !emulated ? multiply_on_device : ck_tile::reference::gemm);
    if (!save_path.empty()) save_tensors(save_path, problem, run);
    if (timer) result.milliseconds = timer->milliseconds(run.args, instances);

    print(problem, result);
    if (!json_path.empty()) write_json(json_path, problem, result);
    return result.verdict && !result.verdict->failure.empty() ? example::other_failure : 0;
}

} // namespace
} // namespace gemm_example

int main(int argc, char** argv) {
    return example::run(gemm_example::declare_flags(), argc, argv, gemm_example::run_example);
}
