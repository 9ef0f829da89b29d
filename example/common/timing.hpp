// Timing a call as -warmup, -repeat and -timer say.
#pragma once

#include "ck_tile/host/runtime.hpp"
#include "common/flags.hpp"

#include <chrono>

namespace example {

struct Timing {
    int warmups, repeats;
    bool on_gpu; ///< Events on the stream, or else the host's clock.
};

inline Timing read_timing(const ArgParser& flags) {
    constexpr int most_runs = 1000000;
    const Timing timing{read_integer(flags, "warmup", 0, most_runs),
                        read_integer(flags, "repeat", 1, most_runs),
                        read_choice<bool>(flags, "timer", {{"gpu", true}, {"cpu", false}})};
    if (ck_tile::runtime::is_emulated())
        note_unused(flags, {"warmup", "repeat", "timer"}, "on the emulator");
    return timing;
}

/// The mean time of `launch()`, which enqueues its work on the default stream.
template <class Launch>
double mean_milliseconds(const Timing& timing, Launch launch) {
    namespace runtime = ck_tile::runtime;
    const auto check = [](runtime::error_t error) { runtime::check(error, "timing the kernels"); };
    runtime::event_t start = nullptr, stop = nullptr;
    check(runtime::create_event(&start));
    check(runtime::create_event(&stop));
    for (int i = 0; i < timing.warmups; ++i) launch();
    if (!timing.on_gpu) check(runtime::synchronize());
    const auto began = std::chrono::steady_clock::now();
    check(runtime::record(start, nullptr));
    for (int i = 0; i < timing.repeats; ++i) launch();
    check(runtime::record(stop, nullptr));
    check(runtime::synchronize(stop));
    float elapsed =
        std::chrono::duration<float, std::milli>(std::chrono::steady_clock::now() - began).count();
    if (timing.on_gpu) check(runtime::elapsed_ms(&elapsed, start, stop));
    check(runtime::destroy(start));
    check(runtime::destroy(stop));
    return static_cast<double>(elapsed) / timing.repeats;
}

} // namespace example
