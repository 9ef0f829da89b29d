// Timing work on a stream. Plain C++: nothing here compiles a kernel.
#pragma once

#include "ck_tile/core/container/number.hpp"
#include "ck_tile/host/runtime.hpp"

#include <ctime>

namespace ck_tile {

/// How `launch_kernel` runs and times. Callers fill it by position, so the order stays.
struct stream_config {
    runtime::stream_t stream_id_ = nullptr;
    bool time_kernel_ = false;
    int log_level_ = 0; ///< Above 0, each launch prints its grid and block.
    int cold_niters_ = 3;
    int nrepeat_ = 10;
    bool is_gpu_timer_ = true; ///< Events on the stream, or else the host's clock.
};

namespace detail {

/// Milliseconds that `work` keeps the stream busy.
template <class Work>
float time_on_stream(const stream_config& config, Work work) {
    const auto check = [](runtime::error_t error) { runtime::check(error, "timing kernels"); };
    if (!config.is_gpu_timer_) {
        const auto now = [&] {
            check(runtime::synchronize(config.stream_id_));
            timespec time{};
            clock_gettime(CLOCK_MONOTONIC, &time);
            return 1e3 * static_cast<double>(time.tv_sec) +
                   1e-6 * static_cast<double>(time.tv_nsec);
        };
        const double start = now();
        work();
        return static_cast<float>(now() - start);
    }
    struct marker {
        runtime::event_t event = nullptr;
        ~marker() {
            if (event != nullptr) static_cast<void>(runtime::destroy(event));
        }
    } start, stop;
    check(runtime::create_event(&start.event));
    check(runtime::create_event(&stop.event));
    check(runtime::record(start.event, config.stream_id_));
    work();
    check(runtime::record(stop.event, config.stream_id_));
    check(runtime::synchronize(stop.event));
    float milliseconds = 0;
    check(runtime::elapsed_ms(&milliseconds, start.event, stop.event));
    return milliseconds;
}

} // namespace detail

/// The mean time of `launch()`, which enqueues its work on the config's stream, once it is warm.
/// It times whatever `time_kernel_` says.
template <class Launch>
float mean_milliseconds(const stream_config& config, Launch launch) {
    const auto repeat = [&](int times) {
        for (int i = 0; i < times; ++i) launch();
    };
    const int repeats = max(config.nrepeat_, 1);
    repeat(config.cold_niters_);
    return detail::time_on_stream(config, [&] { repeat(repeats); }) / static_cast<float>(repeats);
}

} // namespace ck_tile
