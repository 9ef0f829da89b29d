// The examples' guarded tensor, on which every check for stray writes rests.
#include "common/guarded_tensor.hpp"

#include <gtest/gtest.h>

#include <algorithm>

namespace {

using ck_tile::data_type, example::GuardedTensor, example::Line;

// The last line is so far off that the gap before it is not carried.
const std::vector<Line> lines{{0, 2, 3}, {8, 1}, {1 << 20, 2}};
const std::vector<float> values{1, -2, 3, 4, 6};

TEST(GuardedTensor, ReadsWhatWasWrittenAndHasNanElsewhere) {
    for (const data_type type : {data_type::fp32, data_type::bf16, data_type::fp8_fnuz}) {
        GuardedTensor tensor(type, lines, 4, 4);
        tensor.write(lines, values);
        EXPECT_TRUE(std::ranges::equal(tensor.read(lines), values)) << name_of(type);
        EXPECT_TRUE(tensor.is_intact_outside({}));
        const Line gap{1, 1};
        EXPECT_TRUE(std::isnan(tensor.read({&gap, 1})[0])) << name_of(type);
    }
}

TEST(GuardedTensor, FindsAWriteOutsideItsLines) {
    GuardedTensor tensor(data_type::fp32, lines, 4, 4);
    for (const int offset : {-4, 1, 3, 9, (1 << 20) - 1, (1 << 20) + 1, (1 << 20) + 5}) {
        tensor.write(lines, values);
        ck_tile::runtime::check(
            ck_tile::runtime::memset(static_cast<float*>(tensor.data()) + offset, 0, 4), "writing");
        const bool is_element = offset == 3 || offset == (1 << 20) + 1;
        EXPECT_EQ(tensor.is_intact_outside(lines), is_element) << offset;
        EXPECT_FALSE(tensor.is_intact_outside({})) << offset;
    }
}

} // namespace
