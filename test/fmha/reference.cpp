// The fp64 reference and the accuracy rule, which everything else trusts.
#include "ck_tile/ops/fmha/dropout_mask.hpp"
#include "ck_tile/reference/fmha/accuracy.hpp"
#include "fmha/harness/inputs.hpp"

#include <Random123/philox.h>
#include <gtest/gtest.h>

namespace {

using namespace ck_tile::reference;
using namespace fmha_example;

Inputs inputs_of(const std::string& flags, Pass pass = Pass::backward) {
    return make_inputs(read_case("-init=nf " + flags, pass));
}

TEST(Reference, MatchesAWorkedExample) {
    // Scores ln 1, ln 3 and a hidden one; the sink weighs 4.
    Attention in{.q = {Matrix(1, 1)}, .k = {Matrix(3, 1)}, .v = {Matrix(3, 1)}};
    in.q[0].values = {1};
    in.k[0].values = {0, std::log(3), 50};
    in.v[0].values = {8, 16, 1000};
    in.sinks = {std::log(4)};
    in.window_right = 1;
    in.top_left = true;
    const AttentionResult out = attention(in);
    EXPECT_NEAR(out.o[0](0, 0), 7, 1e-14);
    EXPECT_NEAR(out.lse[0](0, 0), std::log(8), 1e-14);
}

TEST(Reference, GradientsMatchFiniteDifferences) {
    for (const std::string flags : {"-mask=0", "-mask=b:3,1 -logits_soft_cap=1.5 -p_drop=0.3",
                                    "-mask=t -sinks=1 -p_drop=0.5", "-mask=b -s_qpad=99"}) {
        Inputs in = inputs_of(
            "-mode=1 -s=35,4 -s_k=6,9 -h=4 -h_k=2 -d=3 -d_v=2 -bias=ea -dbias=1 -dlse=1 " + flags);
        if (in.sinks.empty() && in.soft_cap > 0) {
            in.score = [](double s, ScorePosition at) { return s * s * s + at.column; };
            in.score_derivative = [](double s, ScorePosition) { return 3 * s * s; };
            in.is_visible = [](ScorePosition at) { return (at.row + at.column + at.head) % 3 > 0; };
        }
        const AttentionResult exact = attention(in);
        const Heads d_o = std::exchange(in.d_o, {});
        const auto loss = [&] {
            const AttentionResult out = attention(in);
            double sum = 0;
            for (std::size_t m = 0; m < d_o.size(); ++m) {
                for (std::size_t i = 0; i < d_o[m].values.size(); ++i)
                    sum += d_o[m].values[i] * out.o[m].values[i];
                for (std::size_t i = 0; i < out.lse[m].values.size(); ++i)
                    if (std::isfinite(out.lse[m].values[i]))
                        sum += in.d_lse[m].values[i] * out.lse[m].values[i];
            }
            return sum;
        };
        const auto slope = [&](double& x) {
            const double middle = x, step = 1e-5;
            x = middle + step;
            const double above = loss();
            x = middle - step;
            const double below = loss();
            x = middle;
            return (above - below) / (2 * step);
        };
        for (const auto& [input, gradient] :
             {std::pair{&in.q, &exact.d_q}, {&in.k, &exact.d_k}, {&in.v, &exact.d_v}})
            for (std::size_t m = 0; m < input->size(); ++m)
                for (std::size_t i = 0; i < (*input)[m].values.size(); i += 2)
                    ASSERT_NEAR((*gradient)[m].values[i], slope((*input)[m].values[i]), 1e-6)
                        << flags;
        for (int head = 0; head < 4; ++head) {
            // Both sequences read this head's bias.
            ASSERT_NEAR(exact.d_bias[head](3, 2) + exact.d_bias[4 + head](3, 2),
                        slope(in.bias[head](3, 2)), 1e-6)
                << flags;
            ASSERT_NEAR(exact.d_bias[head](34, 4), slope(in.bias[head](34, 4)), 1e-6) << flags;
            if (in.sinks.empty()) continue;
            ASSERT_NEAR(exact.d_sinks[0](0, head), slope(in.sinks[head]), 1e-6) << flags;
        }
    }
}

TEST(Reference, RoundsToNearestEven) {
    EXPECT_EQ(bf16_precision(1 + 0x1p-8), 1);
    EXPECT_EQ(bf16_precision(1 + 0x3p-8), 1 + 0x1p-6);
    EXPECT_EQ(bf16_precision(-1 - 0x1.01p-8), -1 - 0x1p-7);
    EXPECT_EQ(fp16_precision(0x3p-25), 0x1p-23);
    EXPECT_EQ(fp8_ocp_precision(0x1p-10), 0);
    EXPECT_EQ(fp8_fnuz_precision(0x1p-10), 0x1p-10);
    EXPECT_EQ(fp32_precision(0.1), 0.1F);
}

TEST(Dropout, FollowsItsDefinitionInRandom123) {
    const DropoutMask mask(76.25 / 256, 0x123456789abcdef0, 0xfedcba9876543210, 70000, 5);
    const auto w =
        r123::Philox4x32_R<10>()({{0x76543210, 0xfedcba98, 70000, 5}}, {{0x9abcdef0, 0x12345678}});
    const auto group = [](std::uint32_t x) { return 4 * (x >> 4) + ((x & 7) >> 1); };
    const auto place = [](std::uint32_t x) { return (x & 1) + 2 * ((x >> 3) & 1); };
    double sum = 0;
    for (std::uint32_t i = 0; i < 300; ++i) {
        for (std::uint32_t j = 1 << 20; j < (1 << 20) + 300; ++j) {
            const auto r =
                r123::Philox4x32_R<7>()({{group(j), group(i), w[2], w[3]}}, {{w[0], w[1]}});
            const std::uint32_t least = r[0] + r[1] + r[2] < 1U << 30 ? 77 : 76;
            ASSERT_DOUBLE_EQ(mask.factor(i, j),
                             (r[place(i)] >> 8 * place(j) & 255) >= least ? 256 / 179.75 : 0);
            sum += mask.factor(i, j);
        }
    }
    EXPECT_NEAR(sum / (300 * 300), 1, 0.01); // 4.5 standard deviations
}

// Counting drops would take 10^9 scores to resolve 0.5% of 1e-4. The share of the groups that round
// up tells the same from fewer, as each byte is uniform.
TEST(Dropout, RealisesTheRateThatIsAskedFor) {
    for (const float p : {1e-4F, 1e-3F, 0.005F, 0.01F, 0.1F, 0.999F}) {
        const ck_tile::FmhaDropoutMask mask(ck_tile::FmhaDropout{p}.threshold(), 7, 9, 0, 0);
        constexpr int side = 2560;
        double least_kept = 0;
        for (int i = 0; i < side * side; ++i)
            least_kept += mask.rounds_up(mask.random_bytes(i / side, i % side));
        const double rate = (std::floor(256.0 * p) + least_kept / (side * side)) / 256;
        EXPECT_NEAR(rate / p, 1, 0.005) << p;
        EXPECT_NEAR((1 - rate) * ck_tile::FmhaDropout{p}.rescale(), 1, 0.005) << p;
    }
}

TEST(Dropout, DropsAboutOneScoreInAThousand) {
    const ck_tile::FmhaDropoutMask mask(ck_tile::FmhaDropout{1e-3F}.threshold(), 7, 9, 0, 0);
    const DropoutMask reference(1e-3F, 7, 9, 0, 0);
    int dropped = 0;
    for (int i = 0; i < 1000 * 1000; ++i) {
        ASSERT_EQ(mask.keeps(i / 1000, i % 1000), reference.factor(i / 1000, i % 1000) > 0);
        dropped += mask.keeps(i / 1000, i % 1000) ? 0 : 1;
    }
    EXPECT_NEAR(dropped, 1000, 130); // 4 standard deviations
}

/// The outputs that fail when a kernel that is otherwise exact computes `faulty` for `in`.
std::string failures(const Attention& in, const Attention& faulty, AttentionTypes types) {
    AttentionResult out = attention(faulty);
    for (Heads* heads : {&out.o, &out.d_q, &out.d_k, &out.d_v})
        for (Matrix& matrix : *heads) matrix = detail::mapped(matrix, types.output);
    std::string names;
    for (const Verdict& verdict : check_attention(in, out, types))
        names += verdict.ok() ? "" : verdict.name + " ";
    return names;
}

TEST(AccuracyRule, PlantedFaultsFail) {
    for (const Precision precision :
         {fp32_precision, fp16_precision, bf16_precision, fp8_ocp_precision}) {
        const bool is_fp8 = precision.mantissa_bits == 3;
        const Attention in = inputs_of("-prec=bf16 -b=1 -h=1 -s=150 -d=64 -mask=b -p_drop=0.1",
                                       is_fp8 ? Pass::forward : Pass::backward);
        const std::string gradients = is_fp8 ? "" : "dq dk dv ";
        const auto with = [&](auto plant) {
            Attention faulty = in;
            plant(faulty);
            return failures(in, faulty, {precision});
        };
        EXPECT_EQ(with([](Attention&) {}), "");
        EXPECT_EQ(with([](Attention& a) { a.window_right = 1; }), "o lse " + gradients);
        EXPECT_EQ(with([](Attention& a) { a.window_left = 120; }), "o lse " + gradients);
        EXPECT_EQ(with([](Attention& a) { a.scale *= 1.25; }), "o lse " + gradients);
        EXPECT_EQ(with([](Attention& a) { ++a.offset; }), "o " + gradients);
        const auto scale_values = [](Attention& a) {
            for (double& x : a.v[0].values) x *= 1.25;
        };
        EXPECT_EQ(with(scale_values), is_fp8 ? "o " : "o dq dk ");
    }
}

TEST(AccuracyRule, LosingATenthOfASinksTailFailsInFp8) {
    const Attention in =
        inputs_of("-prec=bf16 -b=1 -h=1 -s=2 -s_k=8300 -d=64 -values=sink", Pass::forward);
    Attention faulty = in;
    EXPECT_EQ(failures(in, faulty, {fp8_ocp_precision, bf16_precision}), "");
    std::fill_n(faulty.v[0].values.begin(), 830 * 64, 0);
    EXPECT_EQ(failures(in, faulty, {fp8_ocp_precision, bf16_precision}), "o over a flat tail ");
}

TEST(AccuracyRule, FlushingSubnormalProbabilitiesFailsInFp16) {
    const Attention in =
        inputs_of("-prec=fp16 -b=1 -h=1 -s=2 -s_k=4096 -d=64 -values=sink", Pass::forward);
    Attention faulty = in;
    std::ranges::fill(faulty.v[0].values, 0);
    EXPECT_EQ(failures(in, faulty, {fp16_precision}), "o ");
}

// Such a row's dV is that of P = 1 for 1 / n, as if its dO were n times as large.
TEST(AccuracyRule, ANormaliserLostInTheLseFails) {
    for (const auto& [type, precision] :
         {std::pair{"fp32", fp32_precision}, {"bf16", bf16_precision}}) {
        const Attention in = inputs_of(
            std::string("-b=1 -h=1 -s=128 -d=64 -bias=e -values=left_padded -prec=") + type);
        Attention faulty = in;
        for (int column = 0; column < 64; ++column) faulty.d_o[0](3, column) *= 128;
        EXPECT_EQ(failures(in, faulty, {precision}), "dq dk dv ") << type;
    }
}

TEST(AccuracyRule, NanAndInfinityFail) {
    const Attention in = inputs_of("-b=1 -h=1 -s=4 -s_k=2 -d=8 -mask=b", Pass::forward);
    AttentionResult out = attention(in);
    ASSERT_EQ(out.lse[0](0, 0), -HUGE_VAL);
    out.o[0](3, 1) = NAN;
    out.o[0](3, 2) = HUGE_VAL;
    out.lse[0](0, 0) = -1e30;
    const std::vector<Verdict> verdicts = check_attention(in, out, {fp16_precision});
    EXPECT_EQ(verdicts.at(0).failures, 2);
    EXPECT_EQ(verdicts.at(1).failures, 1);
}

} // namespace
