// HostTensor, the fills, check_err and ArgParser.
#include "ck_tile/host/arg_parser.hpp"
#include "ck_tile/host/check_err.hpp"
#include "ck_tile/host/fill.hpp"
#include "ck_tile/host/host_tensor.hpp"
#include "support/messages.hpp"

#include <gtest/gtest.h>

namespace {

using namespace ck_tile;
using Sizes = std::vector<std::size_t>;

TEST(HostTensor, IsDenseAndRowMajorByDefault) {
    const std::size_t rows = 3;
    HostTensor<int> tensor({2, rows, index_t{4}});
    EXPECT_EQ(tensor.get_strides(), (Sizes{12, 4, 1}));
    tensor(1, 2, 3) = 7;
    EXPECT_EQ(tensor.data()[23], 7);
    tensor.SetZero();
    EXPECT_EQ(tensor(1, 2, 3), 0);
}

TEST(HostTensor, FollowsItsStrides) {
    HostTensor<half_t> tensor({2, 3}, {1, 5});
    EXPECT_EQ(tensor.get_element_space_size_in_bytes(), 12 * sizeof(half_t));
    int count = 0;
    tensor.ForEach(
        [&](auto& self, const auto& index) { self(index) = type_convert<half_t>(++count); });
    EXPECT_EQ(tensor.CopyAsType<float>().mData,
              (std::vector<float>{1, 4, 0, 0, 0, 2, 5, 0, 0, 0, 3, 6}));
}

TEST(HostTensor, CanBeEmpty) {
    HostTensor<tf32_t> tensor({4, 0});
    static_assert(std::is_same_v<decltype(tensor.data()), float*>);
    EXPECT_EQ(tensor.size(), 0U);
    tensor.ForEach([](auto&, const auto&) { ADD_FAILURE(); });
}

TEST(HostTensor, RefusesImpossibleShapes) {
    EXPECT_THROW(HostTensor<float>({2, -1}), std::invalid_argument);
    EXPECT_THROW(HostTensor<float>({2, 2}, {1}), std::invalid_argument);
    EXPECT_THROW(HostTensor<float>({1LL << 32, 1LL << 32}), std::length_error);
}

template <class Fill>
std::vector<float> filled(const Fill& fill, std::size_t count) {
    std::vector<float> values(count);
    fill(values);
    return values;
}

void expect_moments(const std::vector<float>& values, double mean, double variance) {
    const auto count = static_cast<double>(values.size());
    double sum = 0;
    double squares = 0;
    for (const float x : values) {
        sum += x;
        squares += (x - mean) * (x - mean);
    }
    EXPECT_NEAR(sum / count, mean, 4 * std::sqrt(variance / count));
    EXPECT_NEAR(squares / count, variance, 4 * variance * std::sqrt(2 / count));
}

TEST(Fill, DrawsFromItsDistribution) {
    expect_moments(filled(FillUniformDistribution<float>{1, 4}, 40000), 2.5, 0.75);
    expect_moments(filled(FillUniformDistributionIntegerValue<float>{-1, 1}, 40000), 0, 2.0 / 3);
    expect_moments(filled(FillNormalDistribution<float>{3, 4}, 40000), 3, 4);
    expect_moments(filled(FillNormalDistributionIntegerValue<float>{0, 1}, 40000), 0, 13.0 / 12);
}

TEST(Fill, DependsOnTheSeed) {
    using Uniform = FillUniformDistribution<float>;
    EXPECT_EQ(filled(Uniform{0, 1, 5}, 8), filled(Uniform{0, 1, 5}, 8));
    EXPECT_NE(filled(Uniform{0, 1, 5}, 8), filled(Uniform{0, 1, 6}, 8));
    EXPECT_NE(filled(Uniform{0, 1, std::nullopt}, 8), filled(Uniform{0, 1, std::nullopt}, 8));
}

TEST(Fill, MakesPatterns) {
    EXPECT_EQ(filled(FillMonotonicSeq<float>{1, 2}, 3), (std::vector<float>{1, 3, 5}));
    EXPECT_EQ(filled(FillConstant<float>{2}, 2), (std::vector<float>{2, 2}));
    EXPECT_FLOAT_EQ(filled(FillTrigValue<float>{}, 3)[2], std::cos(2.0F));
}

bool close(double out, double ref, bool allow_infinity = false) {
    return check_err(std::vector{out}, std::vector{ref}, "expected:", 0.125, 0.5, allow_infinity);
}

TEST(CheckErr, AddsTheTwoTolerances) {
    EXPECT_TRUE(close(9.5, 8));
    EXPECT_FALSE(close(9.501, 8));
    EXPECT_FALSE(check_err(std::vector{1}, std::vector{2}));
    EXPECT_FALSE(check_err(std::vector{1}, std::vector{1, 1}));
}

TEST(CheckErr, DoesNotLetNanOrInfinityThrough) {
    EXPECT_FALSE(close(NAN, 1));
    EXPECT_FALSE(close(NAN, NAN, true));
    EXPECT_FALSE(close(INFINITY, 1));
    EXPECT_FALSE(close(INFINITY, INFINITY));
    EXPECT_FALSE(close(1, INFINITY, true));
    EXPECT_FALSE(close(-INFINITY, INFINITY, true));
    EXPECT_TRUE(close(-INFINITY, -INFINITY, true));
}

TEST(CheckErr, ComparesTensorsByIndex) {
    HostTensor<bf16_t> out({2, 2}, {1, 3});
    HostTensor<double> ref({2, 2});
    out.mData[2] = NAN; // between the columns
    out(0, 1) = ref(0, 1) = 1.001;
    EXPECT_TRUE(check_err(out, ref));
    out(1, 0) = 1;
    EXPECT_TRUE(mentions(standard_error_of([&] { EXPECT_FALSE(check_err(out, ref)); }), "[1, 0]"));
    EXPECT_FALSE(check_err(HostTensor<float>({2, 3}), HostTensor<float>({3, 2})));
}

class Flags : public testing::Test {
protected:
    Flags() {
        parser.insert("m", "8", "rows").insert("h", "1", "heads").insert("lens", "", "lengths");
    }

    bool parse(const char* word) {
        const char* argv[] = {"program", word};
        return parser.parse(2, argv);
    }
    std::string refusal(const char* word) {
        return standard_error_of([&] { EXPECT_FALSE(parse(word)); });
    }

    ArgParser parser;
};

TEST_F(Flags, GiveDefaultsAndValues) {
    EXPECT_EQ(parser.get_int("m"), 8);
    EXPECT_FALSE(parser.was_set("m"));
    EXPECT_TRUE(parser.get_int_vec("lens").empty());
    ASSERT_TRUE(parse("-m=-1.5e1") && parse("--h=false") && parse("-lens=3,-1,+2"));
    EXPECT_TRUE(parser.was_set("m"));
    EXPECT_EQ(parser.get_float("m"), -15);
    EXPECT_FALSE(parser.get_bool("h"));
    EXPECT_EQ(parser.get_int_vec("lens"), (std::vector{3, -1, 2}));
    ASSERT_TRUE(parse("-m=18446744073709551615"));
    EXPECT_EQ(parser.get_uint64("m"), ~0ULL);
}

TEST_F(Flags, AreRefusedByName) {
    EXPECT_TRUE(mentions(refusal("-rows=1"), "unknown flag -rows"));
    EXPECT_TRUE(mentions(refusal("-h"), "-h needs a value"));
    EXPECT_TRUE(mentions(refusal("-m="), "-m needs a value"));
    EXPECT_TRUE(mentions(refusal("m=1"), "'m=1'"));
    EXPECT_FALSE(parser.help_requested());
    EXPECT_FALSE(parse("-help"));
    EXPECT_TRUE(parser.help_requested());
}

TEST_F(Flags, RefuseMalformedNumbers) {
    for (const char* word : {"-m=12x", "-m=1.5", "-m=2147483648", "-m= 1", "-m=+-1"}) {
        ASSERT_TRUE(parse(word));
        EXPECT_TRUE(mentions(exception_of([&] { parser.get_int("m"); }), word));
    }
    ASSERT_TRUE(parse("-m=nan") && parse("-h=-1") && parse("-lens=1,,2"));
    EXPECT_THROW(parser.get_float("m"), std::invalid_argument);
    EXPECT_THROW(parser.get_bool("h"), std::invalid_argument);
    EXPECT_THROW(parser.get_uint32("h"), std::invalid_argument);
    EXPECT_THROW(parser.get_int_vec("lens"), std::invalid_argument);
}

} // namespace
