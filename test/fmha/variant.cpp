#include "fmha/variant.hpp"

#include "fmha/harness/run.hpp"

#include <gtest/gtest.h>

namespace {

using namespace fmha_example;
using ck_tile::reference::ScorePosition;

TEST(Variant, BothPassesMatchTheReference) {
    const fmha_test::VariantSettings settings{.curve = 0.125F, .stripe = 256};
    for (const std::string flags :
         {"-s=300 -s_k=800", "-s=3 -s_k=800 -deterministic=1 -bias=e",
          "-b=1 -s=70 -s_k=600 -bias=e -dbias=1",
          "-mode=1 -s=150,9 -s_k=530,300 -mask=b -logits_soft_cap=2 -p_drop=0.2"}) {
        const Case test =
            read_case("-prec=bf16 -init=nf -h=4 -h_k=2 -d=64 " + flags, Pass::backward);
        Inputs inputs = make_inputs(test);
        inputs.score = [](double s, ScorePosition at) { return s + s * s / 8 + at.column / 100.0; };
        inputs.score_derivative = [](double s, ScorePosition) { return 1 + s / 4; };
        inputs.is_visible = [](ScorePosition at) {
            return (at.column / 256 + at.head + at.batch) % 2 == 0 && at.column != 7;
        };
        fmha_example::Run run(test, inputs);
        EXPECT_NE(std::string(run.prepare().message()).find("serves variant"), std::string::npos);
        run.forward.variant = &settings;
        run.forward.splits = test.deterministic ? 3 : 1;
        ASSERT_STREQ(run.prepare().message(), "");
        ASSERT_STREQ(run.launch().message(), "");
        const Judgement judgement = run.judge();
        EXPECT_TRUE(judgement.ok) << flags << "\n" << judgement.text;
    }
}

} // namespace
