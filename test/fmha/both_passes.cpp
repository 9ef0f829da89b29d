// Faults that users of attention libraries have met, in either pass.
#include "fmha/support.hpp"

#include <limits>
#include <thread>

namespace fmha_test {
namespace {

using namespace ck_tile;

constexpr double infinity = std::numeric_limits<double>::infinity();

FMHA_TEST("fp16", Long, MoreBatchesOrHeadsThanAGridDimensionHolds) {
    for (const std::string sizes : {"-b=65537 -h=1", "-b=1 -h=65537"}) {
        Run run(case_of(sizes + " -s=1 -s_k=2 -d=32"));
        if (!started(run)) return;
        EXPECT_TRUE(matches(run)) << sizes;
    }
}

FMHA_TEST("bf16", Field, EachTensorHasItsOwnStrides) {
    Case test = case_of("-b=2 -h=3 -s=62 -d=128 -operm=0");
    test.strides["v"] = {.batch = 62 * 3 * 3 * 128, .head = 128, .row = 3 * 3 * 128};
    test.strides["do"] = FmhaStrides::bhsd(3, 62, 136);
    Run run(test);
    if (!started(run)) return;
    EXPECT_TRUE(matches(run));
}

FMHA_TEST("bf16", Field, BiasHidesRowsAndTiles) {
    const Case test = case_of("-b=1 -h=2 -s=40 -s_k=300 -d=64 -bias=e");
    Inputs inputs = make_inputs(test);
    Matrix& bias = inputs.bias[0];
    fill(inputs.bias, 0);
    for (int key = 0; key < 300; ++key) {
        bias(3, key) = -infinity;
        if (key < 256) bias(5, key) = -infinity;
        if (key >= 44) bias(7, key) = -infinity;
        if (key != 299) bias(9, key) = -infinity;
    }
    Run run(test, inputs);
    if (!started(run)) return;
    EXPECT_TRUE(matches(run));
    const AttentionResult results = run.results();
    for (int column = 0; column < 64; ++column) {
        EXPECT_EQ(results.o[1](3, column), 0);
        EXPECT_EQ(results.o[1](9, column), inputs.v[1](299, column));
        if (pass == Pass::backward) {
            EXPECT_EQ(results.d_q[1](3, column), 0);
        }
    }
}

FMHA_TEST("fp16 bf16", Edges, NothingToAttendTo) {
    for (const std::string lengths :
         {"-s=5 -s_k=0", "-s=0 -s_k=5", "-s=0 -s_k=0", "-s=5 -s_k=0 -sinks=1",
          "-s=70 -s_k=3 -mask=b", "-mode=1 -s=0,0 -s_k=4,0",
          "-s=9 -s_k=20 -mask=b:2147483647,2147483647"}) {
        Run run(case_of("-b=2 -h=2 -d=64 " + lengths + (pass == Pass::forward ? " -lse=1" : "")));
        if (!started(run)) return;
        EXPECT_TRUE(matches(run)) << lengths;
    }
}

FMHA_TEST("bf16", Tuning, TheFastestCandidateIsTheOneThatRuns) {
    Case test = case_of("-b=1 -h=1 -s=20 -s_k=300 -d=128");
    test.splits = 0;
    Run trial(test);
    if (!started(trial)) return;
    // Each candidate runs, and the second is declared the fastest.
    int count = 0;
    const ck_tile::FmhaTuningEntry entry = trial.tune([&](const auto& launch) {
        launch();
        return ++count == 2 ? 1.0 : 2.0;
    });
    EXPECT_TRUE(matches(trial));

    Run run(test);
    run.forward.tuning = run.backward.tuning = {&entry, 1};
    ASSERT_TRUE(started(run));
    const std::string splits = " in " + std::to_string(entry.splits) + " splits";
    EXPECT_EQ(run.kernel_name(), entry.config + (entry.splits > 1 ? splits : ""));
    EXPECT_TRUE(matches(run));
}

// PyTorch runs the backward pass on a thread that may never have touched the device.
FMHA_TEST("bf16", Edges, FirstCallOnANewThread) {
    Run run(case_of("-b=1 -h=1 -s=200 -d=128"));
    ASSERT_TRUE(succeeded(run.prepare()));
    std::thread([&] { EXPECT_TRUE(succeeded(run.launch())); }).join();
    EXPECT_TRUE(matches(run));
}

} // namespace
} // namespace fmha_test
