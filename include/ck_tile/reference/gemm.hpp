// The fp64 reference for GEMM, and the accuracy rule that results are held to.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <stdexcept>
#include <thread>
#include <vector>

namespace ck_tile::reference {

/// A product and the scale of its rounding errors, both dense and row major.
struct GemmResult {
    std::vector<double> value;
    std::vector<double> magnitude; ///< The sum of |a| |b|.
};

/// Multiplies `batch` pairs of dense row-major matrices, A[m, k] and B[k, n]. A float holds any
/// input type exactly.
inline GemmResult gemm(std::span<const float> a, std::span<const float> b, std::size_t m,
                       std::size_t n, std::size_t k, std::size_t batch = 1) {
    if (a.size() != batch * m * k || b.size() != batch * k * n)
        throw std::invalid_argument("ck_tile: reference::gemm: a must be m x k and b k x n");
    GemmResult c{std::vector<double>(batch * m * n), std::vector<double>(batch * m * n)};

    // A block of B stays in the cache while every row of A passes over it.
    constexpr std::size_t block = 256;
    const auto multiply_rows = [&](std::size_t first, std::size_t last) {
        for (std::size_t j0 = 0; j0 < n; j0 += block)
            for (std::size_t p0 = 0; p0 < k; p0 += block)
                for (std::size_t row = first; row < last; ++row) {
                    double* __restrict value = &c.value[row * n + j0];
                    double* __restrict magnitude = &c.magnitude[row * n + j0];
                    for (std::size_t p = p0; p < std::min(k, p0 + block); ++p) {
                        const double x = a[row * k + p];
                        const float* y = &b[(row / m * k + p) * n + j0];
                        for (std::size_t j = 0, count = std::min(block, n - j0); j < count; ++j) {
                            value[j] += x * y[j];
                            magnitude[j] += std::abs(x * y[j]);
                        }
                    }
                }
    };

    const std::size_t rows = batch * m;
    const std::size_t workers = std::clamp<std::size_t>(
        rows * n * k >> 24, 1, std::max(1U, std::thread::hardware_concurrency()));
    std::vector<std::thread> threads;
    for (std::size_t i = 1; i < workers; ++i)
        threads.emplace_back(multiply_rows, rows * i / workers, rows * (i + 1) / workers);
    multiply_rows(0, rows / workers);
    for (std::thread& thread : threads) thread.join();
    return c;
}

/// How far a sum in fp32 may be from the reference, as a fraction of its magnitude.
inline constexpr double gemm_tolerance = 2e-6;

/// Whether `actual` is the rounding of some value within `slack` of `expected`. `round` maps a
/// double to the output type's nearest value. With no slack this demands the exact result, rounded
/// once.
template <class Round>
bool rounds_from_within(double actual, double expected, double slack, Round round) {
    if (std::isnan(expected)) return std::isnan(actual);
    if (std::isinf(expected)) return actual == round(expected);
    return round(expected - slack) <= actual && actual <= round(expected + slack);
}

} // namespace ck_tile::reference
