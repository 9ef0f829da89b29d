// The examples' flow: read the flags, run, time, verify, save and report.
#include "common/program.hpp"
#include "ck_tile/ops/fmha/api/tuning_table.hpp"
#include "common/json.hpp"
#include "common/timing.hpp"
#include "fmha/harness/flags.hpp"
#include "fmha/harness/run.hpp"

#include <filesystem>

namespace fmha_example {
namespace {

using namespace ck_tile;

void throw_unless_ok(const status& outcome) {
    if (outcome.code() == status_code::invalid_argument)
        throw std::invalid_argument(outcome.message());
    if (outcome.ok()) return;
    const char* advice = outcome.code() != status_code::unsupported
                             ? ""
                             : "\nThis program has the instances that CK_TILE_INSTANCES, "
                               "CK_TILE_FMHA_TYPES and CK_TILE_FMHA_HEAD_DIMS selected.";
    throw std::runtime_error(outcome.message() + std::string(advice));
}

/// The matrix work on scores that the mask leaves visible. Of random blocks, it is the mean.
double flops_of(const Case& test) {
    double scores = 0;
    for (int b = 0; b < test.batch; ++b) {
        const std::int64_t keys = test.keys.used[b];
        const std::int64_t diagonal = test.mask.diagonal(test.queries.used[b], test.keys.used[b]);
        for (std::int64_t c = diagonal; c < diagonal + test.queries.used[b]; ++c) {
            const std::int64_t first =
                test.mask.left < 0 ? 0 : std::max<std::int64_t>(c - test.mask.left, 0);
            const std::int64_t end =
                test.mask.right < 0 ? keys : std::min(c + test.mask.right + 1, keys);
            scores += static_cast<double>(std::max<std::int64_t>(end - first, 0));
        }
    }
    if (test.blocks != Spread::none) scores *= test.block_density;
    const int d = test.head_dim, d_v = test.head_dim_v;
    return 2 * scores * test.heads * (test.pass == Pass::forward ? d + d_v : 3 * d + 2 * d_v);
}

/// Reading each input and writing each output once.
double bytes_of(const Case& test) {
    double column_bytes = 0;
    for (int b = 0; b < test.batch; ++b)
        column_bytes += 1.0 * test.heads * test.queries.used[b] * size_of(test.type) +
                        1.0 * test.heads_k * test.keys.used[b] * size_of(test.key_type());
    return column_bytes * (test.head_dim + test.head_dim_v) * (test.pass == Pass::forward ? 1 : 2);
}

std::string list(const std::vector<int>& lengths) {
    if (std::ranges::count(lengths, lengths[0]) == std::ssize(lengths))
        return std::to_string(lengths[0]);
    std::string text;
    for (std::size_t i = 0; i < lengths.size() && i < 8; ++i)
        text += (i > 0 ? "," : "") + std::to_string(lengths[i]);
    return lengths.size() > 8 ? text + ",..." : text;
}

void describe(const Case& test) {
    const runtime::device_info device = runtime::current_device();
    std::printf("attention %s on %s%s: %s, b=%d h=%d h_k=%d s=%s s_k=%s d=%d d_v=%d",
                test.pass == Pass::forward ? "forward" : "forward and backward", device.arch,
                runtime::is_emulated() ? " (emulated)" : "", name_of(test.type), test.batch,
                test.heads, test.heads_k, list(test.queries.used).c_str(),
                list(test.keys.used).c_str(), test.head_dim, test.head_dim_v);
    if (test.mask.enabled())
        std::printf(" mask=%c:%d,%d", test.mask.corner == fmha_corner::top_left ? 't' : 'b',
                    test.mask.left, test.mask.right);
    if (test.dropout.enabled()) std::printf(" p_drop=%g", test.dropout.probability);
    std::printf("\n");
    if (runtime::is_emulated() && flops_of(test) > 2e10)
        std::printf("This size suits a GPU. The emulator answers sooner with -b=1 -h=2 -s=300.\n");
    std::fflush(stdout);
}

void write_json(const std::string& path, const Case& test, const std::string& kernel,
                double milliseconds, const example::JsonValue& valid) {
    example::JsonFields fields{{"arch", std::string(runtime::current_device().arch)},
                               {"kernel", kernel},
                               {"prec", name_of(test.type)},
                               {"b", test.batch},
                               {"h", test.heads},
                               {"h_k", test.heads_k},
                               {"d", test.head_dim},
                               {"d_v", test.head_dim_v},
                               {"s", test.queries.used},
                               {"s_k", test.keys.used},
                               {"window", std::vector{test.mask.left, test.mask.right}},
                               {"p_drop", test.dropout.probability}};
    if (milliseconds > 0) {
        fields.emplace_back("ms", milliseconds);
        fields.emplace_back("tflops", flops_of(test) / milliseconds / 1e9);
        fields.emplace_back("gb_per_s", bytes_of(test) / milliseconds / 1e6);
    }
    fields.emplace_back("valid", valid);
    example::write_json(path, fields);
}

int run_example(Pass pass, const ArgParser& flags) {
    const bool verifies = flags.get_bool("v"), names_kernel = flags.get_bool("kname");
    const example::Timing timing = example::read_timing(flags);
    const std::string json_path = example::read_json_path(flags);
    const std::string save_path = example::read_output_path(flags, "save");
    Case test = read_case(flags, pass);
    note_unused_flags(flags, test);

    const bool tunes = flags.get_bool("tune");
    if (tunes && runtime::is_emulated())
        throw std::invalid_argument("-tune=1 needs a GPU: time means nothing on the emulator");
    std::string table_path =
        tunes ? example::read_output_path(flags, "table") : flags.get_str("table");
    if (tunes && table_path.empty()) table_path = "attention.tuning";
    FmhaTuningTable table;
    if (tunes ? std::filesystem::exists(table_path) : !table_path.empty())
        throw_unless_ok(table.load(table_path));
    for (const std::string& note : table.notes(linked_kernels().forward, linked_kernels().backward))
        std::fprintf(stderr, "note: %s\n", note.c_str());

    // A table has the splits too.
    if (pass == Pass::forward && !table_path.empty() && !flags.was_set("num_splits"))
        test.splits = 0;

    if (tunes) {
        Run trial(test);
        throw_unless_ok(trial.prepare());
        throw_unless_ok(trial.launch());
        table.insert(trial.tune([&](const auto& launch) {
            return example::mean_milliseconds(timing, std::ref(launch));
        }));
        throw_unless_ok(table.save(table_path));
        std::printf("wrote %s\n", table_path.c_str());
    }
    Run run(test);
    run.forward.tuning = run.backward.tuning = table.entries();
    throw_unless_ok(run.prepare());
    describe(test);
    if (names_kernel) std::printf("kernel: %s\n", run.kernel_name().c_str());
    throw_unless_ok(run.launch());
    runtime::check(runtime::synchronize(), "running the kernels");

    double milliseconds = 0;
    if (!runtime::is_emulated()) {
        milliseconds = example::mean_milliseconds(timing, [&] {
            throw_unless_ok(pass == Pass::forward ? run.launch_forward() : run.launch_backward());
        });
        std::printf("%s: %.4f ms, %.1f TFLOP/s, %.1f GB/s\n",
                    pass == Pass::forward ? "forward" : "backward", milliseconds,
                    flops_of(test) / milliseconds / 1e9, bytes_of(test) / milliseconds / 1e6);
    }
    if (!save_path.empty()) save(save_path, test, run.attended(), run.results());
    const Judgement judgement = verifies ? run.judge() : Judgement{};
    if (verifies) std::printf("%svalid:%c\n", judgement.text.c_str(), judgement.ok ? 'y' : 'n');
    example::JsonValue valid;
    if (verifies) valid = judgement.ok;
    if (!json_path.empty()) write_json(json_path, test, run.kernel_name(), milliseconds, valid);
    return judgement.ok ? 0 : example::other_failure;
}

} // namespace

int example_main(Pass pass, int argc, const char* const* argv) {
    return example::run(declare_flags(pass), argc, argv,
                        [pass](const ArgParser& flags) { return run_example(pass, flags); });
}

} // namespace fmha_example
