// Values that are hard on the arithmetic, in either pass.
#include "fmha/support.hpp"

namespace fmha_test {
namespace {

void expect_every_instance_matches(const std::string& flags) {
    SCOPED_TRACE(flags);
    const Case test = narrow_case("-b=1 " + flags + (pass == Pass::forward ? " -lse=1" : ""));
    fmha_test::expect_every_instance_matches(test, make_inputs(test));
}

std::string scale(const std::string& value) {
    return (pass == Pass::forward ? " -scale_s=" : " -scale=") + value;
}

FMHA_TEST("fp16", Subnormals, SmallProbabilitiesCount) {
    expect_every_instance_matches("-h=1 -s=16 -s_k=1024 -values=sink");
}

// An even seed makes Q small, and an odd one K.
FMHA_TEST("fp16", Subnormals, SmallOperandsCount) {
    expect_every_instance_matches("-h=2 -h_k=1 -s=70 -s_k=150 -values=small -seed=2");
    expect_every_instance_matches("-h=2 -h_k=1 -s=70 -s_k=150 -values=small -seed=3 -mask=b:40,0");
}

FMHA_TEST("fp32 fp16 bf16", HugeScores, RowsMaskedWithTheLowestValueAreUniform) {
    expect_every_instance_matches("-h=1 -s=128 -bias=e -values=left_padded");
}

FMHA_TEST("fp32 fp16 bf16", HugeScores, GiveAOneHotSoftmax) {
    expect_every_instance_matches("-h=2 -s=150 -s_k=200 -values=huge_scores");
    expect_every_instance_matches("-h=1 -s=64" + scale("1e8"));
}

// The rule is loose where the unfused computation fails too, but a one-hot dV is a plain sum.
FMHA_TEST("fp32 fp16 bf16", HugeScores, EveryRowsProbabilitiesSumToOne) {
    const Case test = narrow_case("-b=1 -h=1 -s=300 -s_k=200 -mask=t -values=huge_scores");
    Inputs inputs = make_inputs(test);
    fill(inputs.v, 1);
    fill(inputs.d_o, 1);
    on_every_instance(test, inputs, [](const Run& run) {
        const AttentionResult results = run.results();
        EXPECT_TRUE(all_near(results.o, 1, 0x1p-7)) << run.kernel_name();
        if (pass == Pass::forward) return;
        double sum = 0;
        for (int key = 0; key < 200; ++key) sum += results.d_v[0](key, 0);
        EXPECT_NEAR(sum, 300, 0.01) << run.kernel_name();
    });
}

FMHA_TEST("fp32", HugeScores, AreJudgedByWhatFp32CanResolve) {
    expect_every_instance_matches("-h=1 -s=100" + scale("16"));
    const Case test = narrow_case("-b=1 -h=1 -s=100 -bias=e");
    Inputs inputs = make_inputs(test);
    std::fill_n(inputs.bias[0].values.begin(), 8 * 100, -1e4);
    fmha_test::expect_every_instance_matches(test, inputs);
}

FMHA_TEST(FMHA_EVERY_TYPE, Scale, MayBeNegative) {
    if (!device_has_type()) return;
    expect_every_instance_matches("-h=1 -s=270 -s_k=400 -mask=b" + scale("-0.125"));
}

} // namespace
} // namespace fmha_test
