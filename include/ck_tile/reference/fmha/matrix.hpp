// The little linear algebra and rounding that the attention reference needs, in fp64.
#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstdint>
#include <thread>
#include <vector>

namespace ck_tile::reference {

/// A dense row-major matrix, at first all zero.
struct Matrix {
    std::int64_t rows = 0;
    std::int64_t columns = 0;
    std::vector<double> values;

    Matrix() = default;
    Matrix(std::int64_t row_count, std::int64_t column_count)
        : rows(row_count), columns(column_count), values(row_count * column_count) {}

    double& operator()(std::int64_t i, std::int64_t j) { return values[i * columns + j]; }
    const double& operator()(std::int64_t i, std::int64_t j) const {
        return values[i * columns + j];
    }
    bool operator==(const Matrix&) const = default;
};

/// A matrix for each sequence and head, at `batch * heads + head`. Sequences may differ in length.
using Heads = std::vector<Matrix>;

/// The precision of a binary floating-point format. The default is fp64's.
struct Precision {
    int mantissa_bits = 52;
    int least_exponent = -1022; ///< Of a normal number.

    /// The distance between neighbouring numbers of the magnitude of `x`.
    double ulp(double x) const {
        const auto exponent =
            static_cast<int>(std::bit_cast<std::uint64_t>(x) >> 52 & 0x7ff) - 1023;
        return power_of_two(std::max(exponent, least_exponent)) * power_of_two(-mantissa_bits);
    }
    double unit_roundoff() const { return power_of_two(-mantissa_bits - 1); }

    /// The nearest number, ties to even. Nothing overflows.
    double operator()(double x) const {
        if (mantissa_bits == 52 || !std::isfinite(x)) return x;
        const double shifter = 0x1.8p52 * ulp(x); // its own last place is `ulp(x)`
        return std::copysign((x + shifter) - shifter, x);
    }

private:
    static double power_of_two(int exponent) {
        return std::bit_cast<double>(static_cast<std::uint64_t>(exponent + 1023) << 52);
    }
};

inline constexpr Precision fp32_precision{23, -126};
inline constexpr Precision fp16_precision{10, -14};
inline constexpr Precision bf16_precision{7, -126};
inline constexpr Precision fp8_ocp_precision{3, -6};
inline constexpr Precision fp8_fnuz_precision{3, -7};

namespace detail {

template <class Function>
Matrix mapped(Matrix matrix, Function function) {
    for (double& x : matrix.values) x = function(x);
    return matrix;
}

inline Matrix transposed(const Matrix& matrix) {
    Matrix result(matrix.columns, matrix.rows);
    for (std::int64_t i = 0; i < matrix.rows; ++i)
        for (std::int64_t j = 0; j < matrix.columns; ++j) result(j, i) = matrix(i, j);
    return result;
}

/// A matrix from row `i` and column `j` on.
template <class M>
struct corner {
    M& matrix;
    std::int64_t i = 0;
    std::int64_t j = 0;

    auto* row(std::int64_t r) const { return matrix.values.data() + (i + r) * matrix.columns + j; }
};

/// c[m, n] += a[m, k] b[k, n]
inline void add_product(corner<Matrix> c, corner<const Matrix> a, corner<const Matrix> b,
                        std::int64_t m, std::int64_t n, std::int64_t k) {
    constexpr std::int64_t strip = 128; // keeps the rows of c in cache
    for (std::int64_t j0 = 0; j0 < n; j0 += strip) {
        const std::int64_t width = std::min(strip, n - j0);
        for (std::int64_t p = 0; p < k; p += 4) {
            const double* in[4];
            for (int t = 0; t < 4; ++t) in[t] = b.row(std::min(p + t, k - 1)) + j0;
            for (std::int64_t i = 0; i < m; ++i) {
                double x[4];
                for (int t = 0; t < 4; ++t) x[t] = p + t < k ? a.row(i)[p + t] : 0;
                double* __restrict__ out = c.row(i) + j0;
                for (std::int64_t j = 0; j < width; ++j)
                    out[j] += x[0] * in[0][j] + x[1] * in[1][j] + x[2] * in[2][j] + x[3] * in[3][j];
            }
        }
    }
}

/// The same with every partial sum rounded to fp32.
inline void add_fp32_product(corner<Matrix> c, corner<const Matrix> a, corner<const Matrix> b,
                             std::int64_t m, std::int64_t n, std::int64_t k) {
    for (std::int64_t i = 0; i < m; ++i) {
        double* __restrict__ out = c.row(i);
        for (std::int64_t p = 0; p < k; ++p) {
            const double x = a.row(i)[p], *in = b.row(p);
            for (std::int64_t j = 0; j < n; ++j) out[j] = static_cast<float>(out[j] + x * in[j]);
        }
    }
}

inline double row_norm(const Matrix& matrix, std::int64_t row) {
    double squares = 0;
    for (std::int64_t j = 0; j < matrix.columns; ++j) squares += matrix(row, j) * matrix(row, j);
    return std::sqrt(squares);
}

/// Calls `function(i)` for every `i` under `count`, on all cores.
template <class Function>
void for_each_on_all_cores(std::size_t count, Function function) {
    std::atomic<std::size_t> next = 0;
    const auto work = [&] {
        for (std::size_t i = next++; i < count; i = next++) function(i);
    };
    std::vector<std::thread> helpers;
    while (helpers.size() + 1 < std::min<std::size_t>(count, std::thread::hardware_concurrency()))
        helpers.emplace_back(work);
    work();
    for (std::thread& helper : helpers) helper.join();
}

} // namespace detail
} // namespace ck_tile::reference
