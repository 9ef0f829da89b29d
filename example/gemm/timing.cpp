#include "gemm/timing.hpp"

#include <algorithm>
#include <cstring>

namespace gemm_example {

namespace runtime = ck_tile::runtime;

Timer::Timer(const Harness& run, const TimingOptions& options) : options_(options) {
    constexpr std::size_t beyond_any_cache = std::size_t{512} << 20;
    const auto clone = [](const DeviceMatrix& matrix) {
        ck_tile::DeviceMem copy(matrix.bytes());
        runtime::check(runtime::copy(copy.GetDeviceBuffer(), matrix.data(), matrix.bytes(),
                                     runtime::direction::on_device),
                       "copying an input");
        return copy;
    };
    const std::size_t count =
        std::min<std::size_t>(std::min(options.most_copies, options.warmups + options.repeats),
                              beyond_any_cache / (run.a().bytes() + run.b().bytes()) + 1);
    while (count > 1 && copies_.size() < count) copies_.push_back({clone(run.a()), clone(run.b())});
}

double Timer::milliseconds(ck_tile::GemmArgs args, ck_tile::GemmInstances instances) const {
    std::size_t turn = 0;
    return example::mean_milliseconds(options_, [&] {
        if (!copies_.empty()) {
            const Copy& copy = copies_[turn++ % copies_.size()];
            args.a.data = copy.a.GetDeviceBuffer();
            if (args.b.layout == gemm_layout::repacked) // Its scales follow its values.
                args.b.scales.data =
                    copy.b.GetDeviceBuffer<char>() + (static_cast<const char*>(args.b.scales.data) -
                                                      static_cast<const char*>(args.b.data));
            args.b.data = copy.b.GetDeviceBuffer();
        }
        if (const ck_tile::status outcome = gemm(args, instances); !outcome.ok())
            throw std::runtime_error(outcome.message());
    });
}

ck_tile::GemmTuningEntry tune(Harness& run, ck_tile::GemmInstances instances, const Timer& timer) {
    const int demanded_split = run.args.split_k;
    ck_tile::GemmTuningEntry best{current_target(), run.args.m, run.args.n, run.args.k,
                                  run.args.batch,   1,          {}};
    double best_time = INFINITY;
    for (const ck_tile::GemmInstance& instance : instances) {
        const ck_tile::GemmInstances only(&instance, 1);
        // Double the split until it stops helping, or K runs out.
        double last_time = INFINITY;
        for (int split = std::max(demanded_split, 1);; split *= 2) {
            run.args.split_k = split;
            const ck_tile::GemmPlan plan = gemm_plan(run.args, only);
            if (!plan.outcome.ok()) break;
            run.provide_workspace(only);
            const double time = timer.milliseconds(run.args, only);
            std::printf("%10.4f ms  split_k=%-3d %s\n", time, plan.args.split_k,
                        instance.name().text);
            if (time < best_time) {
                best_time = time;
                best.split_k = plan.args.split_k;
                std::memcpy(best.config, instance.name().text, sizeof best.config);
            }
            if (demanded_split > 0 || time >= last_time || plan.args.split_k <= split / 2) break;
            last_time = time;
        }
    }
    run.args.split_k = demanded_split;
    run.reset_output();
    return best;
}

} // namespace gemm_example
