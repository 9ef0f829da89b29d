// Timing a call as -warmup, -repeat and -timer say.
#pragma once

#include "ck_tile/host/timer.hpp"
#include "common/flags.hpp"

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
    return ck_tile::mean_milliseconds({.cold_niters_ = timing.warmups,
                                       .nrepeat_ = timing.repeats,
                                       .is_gpu_timer_ = timing.on_gpu},
                                      launch);
}

} // namespace example
