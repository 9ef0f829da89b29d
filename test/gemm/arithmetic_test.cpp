// Edge values, long sums, and the bound that judges them.
#include "gemm/support.hpp"

#include <random>

namespace gemm_example {
namespace {

using ck_tile::gemm_activation;

TEST(Activations, ReachTheirLimitsAtHugeAndInfiniteValues) {
    const std::vector<float> huge{200, 1e13F, 1e20F, std::numeric_limits<float>::max(), INFINITY};
    // The product is zero, so the activation sees the bias.
    Inputs inputs{.a = std::vector<float>(8), .b = std::vector<float>(8 * 11), .bias = huge};
    for (const float x : huge) inputs.bias.push_back(-x);
    inputs.bias.push_back(NAN);
    for (const auto activation :
         {gemm_activation::relu, gemm_activation::gelu, gemm_activation::silu}) {
        const Case problem{.m = 1,
                           .n = 11,
                           .k = 8,
                           .output = data_type::fp32,
                           .bias = extent::column,
                           .activation = activation};
        Harness run(problem, inputs);
        EXPECT_TRUE(passes(run, problem));
        const std::vector<double> c = run.output();
        for (std::size_t i = 0; i < huge.size(); ++i) {
            EXPECT_EQ(c[i], huge[i]) << describe(problem);
            EXPECT_EQ(c[huge.size() + i], 0) << describe(problem);
        }
        EXPECT_TRUE(std::isnan(c.back()));
    }
}

TEST(Int8, TheLongestSumIsExactAndALongerOneIsRefused) {
    Case problem{.m = 1, .n = 1, .k = 131072, .input = data_type::int8};
    for (const data_type output : {data_type::fp32, data_type::int32}) {
        problem.output = output;
        const std::string refusal = gemm_plan(outline(problem), all_instances()).outcome.message();
        EXPECT_NE(refusal.find("at most 131071"), std::string::npos) << refusal;
    }
    problem.k -= 16;
    const std::vector<float> lowest(problem.k, -128);
    Harness run(problem, {lowest, lowest});
    ASSERT_TRUE(run.launch(all_instances()).ok());
    EXPECT_EQ(run.output()[0], 16384.0 * problem.k);
}

/// Values of one sign, so that the running sums and their rounding errors only grow.
Inputs uniform_inputs(const Case& p) {
    std::mt19937 random(p.seed);
    const auto draw = [&](long_index_t count) {
        std::vector<float> values(count);
        for (float& x : values) x = static_cast<float>(round_to(p.input, random() * 0x1p-32));
        return values;
    };
    return {draw(p.m * p.k), draw(p.k * p.n)};
}

TEST(LongSums, OfOneSignMeetTheBoundUnlessProductsAreLeftOut) {
    for (const data_type input : {data_type::fp32, data_type::bf16}) {
        const Case problem{.m = 8, .n = 8, .k = 65536, .input = input, .output = data_type::fp32};
        Harness run(problem, uniform_inputs(problem));
        EXPECT_TRUE(passes(run, problem));
        // Hardware that truncates 16-bit sums can itself lose a step's worth of products.
        run.args.a.stride = run.args.b.stride = problem.k;
        run.args.k -= input == data_type::fp32 ? 4 : 256;
        EXPECT_FALSE(passes(run, problem));
    }
}

// Only gfx11 may be inexact on small integers, and nowhere may a product be missing.
TEST(SmallIntegers, AreHeldToTheExactSumOrToGfx11sBound) {
    const Case problem{.m = 16, .n = 16, .k = 4096, .output = data_type::fp32};
    Harness run(problem);
    EXPECT_TRUE(passes(run, problem));
    EXPECT_NE(run.verify().exact,
              std::string_view(ck_tile::runtime::current_device().arch).starts_with("gfx11"));
    Inputs changed = run.inputs();
    changed.a[77] += 1;
    const Harness other(problem, changed);
    run.args.a = other.args.a;
    EXPECT_FALSE(passes(run, problem));
}

TEST(Fp16Subnormals, MeetTheBoundWhereTheyAreKept) {
    if (current_target() == ck_tile::target::gfx90a || current_target() == ck_tile::target::sm_90a)
        GTEST_SKIP() << "gfx90a flushes them, and how sm_90a aligns them is not known";
    const Case problem{.m = 16,
                       .n = 16,
                       .k = 64,
                       .input = data_type::fp16,
                       .output = data_type::fp32,
                       .init = fill::random};
    Inputs inputs = make_inputs(problem);
    for (float& x : inputs.a) x = static_cast<float>(round_to(data_type::fp16, x * 0x1p-22));
    Harness run(problem, inputs);
    EXPECT_TRUE(passes(run, problem));
    run.args.a.stride = run.args.b.stride = problem.k;
    run.args.k -= 8;
    EXPECT_FALSE(passes(run, problem));
}

TEST(LongSums, OfEqualProductsMeetTheBound) {
    const Case problem{
        .m = 1, .n = 8, .k = 8192, .input = data_type::fp32, .output = data_type::fp32};
    Inputs inputs{std::vector<float>(problem.k, 0.1F), std::vector<float>(problem.k * problem.n)};
    for (std::size_t i = 0; i < inputs.b.size(); ++i) inputs.b[i] = 0.1F * (1 + i % problem.n);
    Harness run(problem, inputs);
    EXPECT_TRUE(passes(run, problem));
}

TEST(LongSums, OfOperandsRoundedToFewerBitsAreRejected) {
    const Case problem{.m = 8,
                       .n = 8,
                       .k = 8192,
                       .input = data_type::fp32,
                       .output = data_type::fp32,
                       .init = fill::random};
    Harness run(problem);
    Inputs coarse = run.inputs();
    std::ranges::transform(coarse.a, coarse.a.begin(), ck_tile::round_to_tf32);
    const Harness other(problem, coarse);
    run.args.a = other.args.a;
    EXPECT_FALSE(passes(run, problem));
}

} // namespace
} // namespace gemm_example
