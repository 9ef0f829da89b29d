// What the values of a quantised matrix stand for, in fp64.
#pragma once

#include <cstddef>
#include <span>
#include <stdexcept>
#include <vector>

namespace ck_tile::reference {

/// (value - zero point) * scale for a dense `rows` x `k` matrix, which is A or the transpose of B.
/// `scales`, and `zero_points` unless it is empty, are dense and have one number for each block of
/// `block_rows` x `block_k`. The result is exact for every format.
inline std::vector<double> dequantize(std::span<const float> values, std::span<const float> scales,
                                      std::span<const float> zero_points, std::size_t rows,
                                      std::size_t k, std::size_t block_rows, std::size_t block_k) {
    if (block_rows == 0 || block_k == 0)
        throw std::invalid_argument("ck_tile: reference::dequantize: a block must not be empty");
    const std::size_t columns = (k + block_k - 1) / block_k;
    const std::size_t blocks = (rows + block_rows - 1) / block_rows * columns;
    if (values.size() != rows * k || scales.size() != blocks ||
        (!zero_points.empty() && zero_points.size() != blocks))
        throw std::invalid_argument("ck_tile: reference::dequantize: values must be rows x k, with "
                                    "one scale and at most one zero point for each block");
    std::vector<double> result(values.size());
    for (std::size_t row = 0; row < rows; ++row)
        for (std::size_t column = 0; column < k; ++column) {
            const std::size_t block = row / block_rows * columns + column / block_k;
            const double zero_point = zero_points.empty() ? 0 : zero_points[block];
            result[row * k + column] = (values[row * k + column] - zero_point) * scales[block];
        }
    return result;
}

} // namespace ck_tile::reference
