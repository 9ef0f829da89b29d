// The examples time only on a GPU, so this is the one run of their timer under the emulator.
#include "common/timing.hpp"

#include <gtest/gtest.h>

#include <thread>

TEST(ExampleTiming, WarmsUpAndThenTimesEveryRepeat) {
    for (const bool on_gpu : {false, true}) {
        int calls = 0;
        const double mean =
            example::mean_milliseconds({.warmups = 2, .repeats = 3, .on_gpu = on_gpu}, [&] {
                if (++calls > 2) std::this_thread::sleep_for(std::chrono::milliseconds(2));
            });
        EXPECT_EQ(calls, 5);
        EXPECT_GE(mean, on_gpu ? 0 : 2);
    }
}
