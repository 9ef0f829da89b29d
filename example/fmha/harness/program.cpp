// The examples' flow: read the flags, run, time, verify, save and report.
#include "fmha/harness/run.hpp"

#include <chrono>
#include <fstream>

namespace fmha_example {
namespace {

using namespace ck_tile;

constexpr int bad_arguments = -1, other_failure = -2;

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

/// The matrix work on scores that the mask leaves visible.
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
    const int d = test.head_dim, d_v = test.head_dim_v;
    return 2 * scores * test.heads * (test.pass == Pass::forward ? d + d_v : 3 * d + 2 * d_v);
}

/// Reading each input and writing each output once.
double bytes_of(const Case& test) {
    double rows = 0;
    for (int b = 0; b < test.batch; ++b)
        rows += 1.0 * test.heads * test.queries.used[b] + 1.0 * test.heads_k * test.keys.used[b];
    return rows * (test.head_dim + test.head_dim_v) * size_of(test.type) *
           (test.pass == Pass::forward ? 1 : 2);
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
                double milliseconds, const char* valid) {
    std::ofstream file(path);
    const auto array = [&](const char* name, const std::vector<int>& values) {
        file << ", \"" << name << "\": [";
        for (std::size_t i = 0; i < values.size(); ++i) file << (i > 0 ? ", " : "") << values[i];
        file << "]";
    };
    file << "{\"arch\": \"" << runtime::current_device().arch << "\", \"kernel\": \"" << kernel
         << "\", \"prec\": \"" << name_of(test.type) << "\", \"b\": " << test.batch
         << ", \"h\": " << test.heads << ", \"h_k\": " << test.heads_k
         << ", \"d\": " << test.head_dim << ", \"d_v\": " << test.head_dim_v;
    array("s", test.queries.used);
    array("s_k", test.keys.used);
    array("window", {test.mask.left, test.mask.right});
    file << ", \"p_drop\": " << test.dropout.probability;
    if (milliseconds > 0)
        file << ", \"ms\": " << milliseconds
             << ", \"tflops\": " << flops_of(test) / milliseconds / 1e9
             << ", \"gb_per_s\": " << bytes_of(test) / milliseconds / 1e6;
    file << ", \"valid\": " << valid << "}\n";
    if (!file.flush()) throw std::runtime_error("-jsonfile=" + path + ": it cannot be written");
}

template <class Launch>
double mean_milliseconds(int warmups, int repeats, bool on_gpu, Launch launch) {
    runtime::event_t start{}, stop{};
    runtime::check(runtime::create_event(&start), "making a timer");
    runtime::check(runtime::create_event(&stop), "making a timer");
    for (int i = 0; i < warmups; ++i) launch();
    runtime::check(runtime::synchronize(), "running the kernels");
    const auto began = std::chrono::steady_clock::now();
    runtime::check(runtime::record(start, nullptr), "timing");
    for (int i = 0; i < repeats; ++i) launch();
    runtime::check(runtime::record(stop, nullptr), "timing");
    runtime::check(runtime::synchronize(stop), "running the kernels");
    float total =
        std::chrono::duration<float, std::milli>(std::chrono::steady_clock::now() - began).count();
    if (on_gpu) runtime::check(runtime::elapsed_ms(&total, start, stop), "timing");
    return total / repeats;
}

int run_example(Pass pass, const ArgParser& flags) {
    const bool verifies = flags.get_bool("v"), names_kernel = flags.get_bool("kname"),
               writes_json = flags.get_bool("json");
    const int warmups = flags.get_int("warmup"), repeats = flags.get_int("repeat");
    const std::string timer = flags.get_str("timer"), saved = flags.get_str("save");
    if (warmups < 0) throw std::invalid_argument("-warmup must not be negative");
    if (repeats < 1) throw std::invalid_argument("-repeat must be at least 1");
    if (timer != "gpu" && timer != "cpu")
        throw std::invalid_argument("-timer=" + timer + ": expected gpu or cpu");
    if (flags.was_set("jsonfile") && !flags.was_set("json"))
        throw std::invalid_argument("-jsonfile needs -json=1");

    const Case test = read_case(flags, pass);
    Run run(test);
    throw_unless_ok(run.prepare());
    describe(test);
    if (names_kernel) std::printf("kernel: %s\n", run.kernel_name().c_str());
    throw_unless_ok(run.launch());
    runtime::check(runtime::synchronize(), "running the kernels");

    double milliseconds = 0;
    if (!runtime::is_emulated()) {
        milliseconds = mean_milliseconds(warmups, repeats, timer == "gpu", [&] {
            throw_unless_ok(pass == Pass::forward ? run.launch_forward() : run.launch_backward());
        });
        std::printf("%s: %.4f ms, %.1f TFLOP/s, %.1f GB/s\n",
                    pass == Pass::forward ? "forward" : "backward", milliseconds,
                    flops_of(test) / milliseconds / 1e9, bytes_of(test) / milliseconds / 1e6);
    }
    if (!saved.empty()) save(saved, test, run.attended(), run.results());
    const Judgement judgement = verifies ? run.judge() : Judgement{};
    if (verifies) std::printf("%svalid:%c\n", judgement.text.c_str(), judgement.ok ? 'y' : 'n');
    if (writes_json)
        write_json(flags.get_str("jsonfile"), test, run.kernel_name(), milliseconds,
                   !verifies      ? "null"
                   : judgement.ok ? "true"
                                  : "false");
    return judgement.ok ? 0 : other_failure;
}

} // namespace

int example_main(Pass pass, int argc, const char* const* argv) {
    try {
        ArgParser flags = declare_flags(pass);
        if (!flags.parse(argc, argv)) return flags.help_requested() ? 0 : bad_arguments;
        return run_example(pass, flags);
    } catch (const std::invalid_argument& refusal) {
        std::fprintf(stderr, "error: %s\n", refusal.what());
        return bad_arguments;
    } catch (const std::exception& failure) {
        std::fprintf(stderr, "error: %s\n", failure.what());
        return other_failure;
    }
}

} // namespace fmha_example
