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

/// A product and the scales of its rounding errors, all dense and row major.
struct GemmResult {
    std::size_t k = 0;
    std::vector<double> value;
    std::vector<double> magnitude; ///< The sum of |a| |b|.
    std::vector<double> squares;   ///< The sum of the squares of the k running sums.
    std::vector<double> drift;     ///< The furthest that a plain fp32 sum strays on its way.

    GemmResult(std::size_t elements, std::size_t depth)
        : k(depth), value(elements), magnitude(elements), squares(elements), drift(elements) {}
};

/// `GemmResult::drift` is sampled after every so many products, and at the end.
inline constexpr std::size_t gemm_drift_interval = 256;

/// Multiplies `batch` pairs of dense row-major matrices, A[m, k] and B[k, n]. A float holds any
/// input type exactly.
inline GemmResult gemm(std::span<const float> a, std::span<const float> b, std::size_t m,
                       std::size_t n, std::size_t k, std::size_t batch = 1) {
    if (a.size() != batch * m * k || b.size() != batch * k * n)
        throw std::invalid_argument("ck_tile: reference::gemm: a must be m x k and b k x n");
    GemmResult c(batch * m * n, k);
    std::vector<float> plain_sums(batch * m * n);

    // A block of B stays in the cache while every row of A passes over it.
    constexpr std::size_t block = gemm_drift_interval;
    const auto multiply_rows = [&](std::size_t first, std::size_t last) {
        for (std::size_t j0 = 0; j0 < n; j0 += block)
            for (std::size_t p0 = 0; p0 < k; p0 += block)
                for (std::size_t row = first; row < last; ++row) {
                    const std::size_t at = row * n + j0, count = std::min(block, n - j0);
                    double* __restrict value = &c.value[at];
                    double* __restrict magnitude = &c.magnitude[at];
                    double* __restrict squares = &c.squares[at];
                    float* __restrict plain = &plain_sums[at];
                    for (std::size_t p = p0; p < std::min(k, p0 + block); ++p) {
                        const double x = a[row * k + p];
                        const float* y = &b[(row / m * k + p) * n + j0];
                        for (std::size_t j = 0; j < count; ++j) {
                            const double product = x * y[j];
                            value[j] += product;
                            magnitude[j] += std::abs(product);
                            squares[j] += value[j] * value[j];
                            plain[j] = static_cast<float>(plain[j] + product);
                        }
                    }
                    for (std::size_t j = 0; j < count; ++j)
                        if (std::isfinite(plain[j]))
                            c.drift[at + j] =
                                std::max(c.drift[at + j], std::abs(plain[j] - value[j]));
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

/// How far any sum in fp32 may be from the reference, as a fraction of its magnitude.
inline constexpr double gemm_tolerance = 2e-6;

/// How the hardware adds products into an fp32 sum.
enum class summation {
    rounded,    ///< To nearest.
    gfx11,      ///< WMMA and dot products, which truncate and are inexact even on small integers.
    sm_90a,     ///< The tensor cores, which truncate.
    sm_90a_fp8, ///< Their fp8 instructions keep 13 bits below the largest product.
};

/// How far element `i` of a product may be from the reference before it is rounded to C's type.
/// docs/gemm.md derives each term.
inline double gemm_slack(const GemmResult& c, std::size_t i, summation kind) {
    constexpr double roundoff = 0x1p-24;
    const double magnitude = c.magnitude[i];
    if (kind == summation::sm_90a_fp8) return 0x1p-12 * magnitude;
    const double rounding = std::max(4 * roundoff * std::sqrt(c.squares[i]), 2 * c.drift[i]);
    // At least the sum of the running sums' sizes, by the Cauchy-Schwarz inequality.
    const double path = std::sqrt(static_cast<double>(c.k) * c.squares[i]);
    const double truncation = kind == summation::gfx11    ? roundoff * (path / 4 + 3 * magnitude)
                              : kind == summation::sm_90a ? roundoff * path
                                                          : 0;
    return std::max(gemm_tolerance * magnitude, rounding + truncation);
}

/// What to add to that on gfx11 if an fp16 factor is subnormal, as it then sets the unit of its
/// step as if it were 2^-14. No factor is larger than `largest`.
inline double gfx11_subnormal_slack(std::size_t k, double largest) {
    constexpr double least_normal = 0x1p-14;
    const std::size_t steps = (k + 1) / 2;
    return 3 * 0x1p-24 * static_cast<double>(steps) * least_normal *
           std::max(largest, least_normal);
}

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
