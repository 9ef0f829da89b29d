#include "fmha/steps.hpp"

#include <cmath>
#include <gtest/gtest.h>

namespace fmha_test {
namespace {

TEST(BlockScores, TheDefaultScaleIsOneOverTheRootOfTheHeadDimension) {
    EXPECT_EQ(default_scores(), std::vector(256, 0.5F));
}

TEST(Variant, HooksApplyAsTemplatesAsOverloadsAndInFinalClasses) {
    std::vector<float> expected(256);
    for (int i = 0; i < 256; ++i) expected[i] = i % 16 <= i / 16 ? 0.5F + i % 16 : -INFINITY;
    EXPECT_EQ(scores_of_variants(), std::vector(3, expected));
}

} // namespace
} // namespace fmha_test
