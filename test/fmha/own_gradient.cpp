#include "fmha/own_gradient.hpp"

#include "ck_tile/host/device_memory.hpp"

#include <cmath>
#include <gtest/gtest.h>
#include <vector>

namespace fmha_test {
namespace {

TEST(BlockSoftmaxGradient, WritesDBiasFromTilesWithKeysAlongTheRows) {
    std::vector<float> d_bias(std::size_t{gradient_rows} * gradient_keys, NAN);
    const ck_tile::DeviceMem device(d_bias);
    write_own_d_bias(device.GetDeviceBuffer<float>());
    device.FromDevice(d_bias.data());
    for (int row = 0; row < gradient_rows; ++row)
        for (int key = 0; key < gradient_keys; ++key)
            EXPECT_EQ(d_bias[row * gradient_keys + key],
                      row / 16 == 1 ? (100 * row + key - 1) / 4.0 : 0)
                << row << ", " << key;
}

} // namespace
} // namespace fmha_test
