#include "fmha/merge.hpp"

#include "ck_tile/host/device_memory.hpp"

#include <cmath>
#include <gtest/gtest.h>
#include <vector>

namespace fmha_test {
namespace {

TEST(MergeByLse, WeighsEachPartByItsDenominator) {
    constexpr float empty = -INFINITY;
    const float lses[merged_rows][2] = {
        {0, 0},          {1, 2},          {-3, 0.5F},  {empty, 2},  {2, empty},     {empty, empty},
        {-200, -201},    {300, 299},      {100, -100}, {-100, 100}, {-5e5F, -5e5F}, {7, 7.25F},
        {-1e30F, 1e30F}, {1e-3F, -1e-3F}, {20, 10},    {-10, -20}};
    std::vector<Partial> parts(2), merged(2);
    for (int part = 0; part < 2; ++part) {
        for (int row = 0; row < merged_rows; ++row) {
            parts[part].lse[row] = lses[row][part];
            for (int column = 0; column < merged_columns; ++column)
                parts[part].o[row][column] =
                    lses[row][part] == empty ? 0 : std::sin(1.0F + 7 * part + 16 * row + column);
        }
    }
    const ck_tile::DeviceMem device(parts);
    merge_partials(device.GetDeviceBuffer<Partial>());
    device.FromDevice(merged.data());

    for (int row = 0; row < merged_rows; ++row) {
        const double most = std::max(lses[row][0], lses[row][1]);
        if (most == empty) {
            EXPECT_EQ(merged[0].lse[row], empty);
            for (const float value : merged[0].o[row]) EXPECT_EQ(value, 0);
            continue;
        }
        const double first = std::exp(lses[row][0] - most), second = std::exp(lses[row][1] - most);
        const double lse = most + std::log(first + second);
        EXPECT_NEAR(merged[0].lse[row], lse, 1e-6 * (1 + std::abs(lse))) << row;
        for (int column = 0; column < merged_columns; ++column) {
            const double sum = first * parts[0].o[row][column] + second * parts[1].o[row][column];
            EXPECT_NEAR(merged[0].o[row][column], sum / (first + second), 1e-6) << row;
        }
    }
}

} // namespace
} // namespace fmha_test
