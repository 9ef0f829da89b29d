// What the small examples share: a limit on sizes, the check of a product, and the report.
#pragma once

#include "ck_tile/host.hpp"
#include "common/program.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <stdexcept>

namespace example {

/// Refuses, before anything is allocated, a tensor that is too large to check on the host.
inline void require_small(const char* what, double elements) {
    if (elements > 1 << 30)
        throw std::invalid_argument(std::string(what) + " must be at most 2^30 elements");
}

/// Whether each `c(i, j)` is the sum of the `k` small integers `product(i, j, l)`. gfx11 sums even
/// those inexactly, so there it is allowed the error that docs/gemm.md derives.
template <class Product>
bool holds_sums(const ck_tile::HostTensor<float>& c, int m, int n, int k, Product product) {
    const bool inexact = ck_tile::runtime::current_device().traits().has_inexact_products;
    ck_tile::HostTensor<float> expected({m, n});
    double most_slack = 0;
    for (int i = 0; i < m; ++i)
        for (int j = 0; j < n; ++j) {
            double slack = 0;
            for (int l = 0; l < k; ++l) {
                const auto term = static_cast<float>(product(i, j, l));
                expected(i, j) += term;
                slack += 0x1p-24 * (3 * std::abs(term) + std::abs(expected(i, j)));
            }
            most_slack = std::max(most_slack, slack);
        }
    return ck_tile::check_err(c, expected, "the product differs", 0, inexact ? most_slack : 0);
}

/// Prints the verdict, and on a GPU the speed. Returns the exit status.
inline int report(bool is_right, float milliseconds, double bytes) {
    if (milliseconds > 0)
        std::printf("%.4f ms, %.0f GB/s, ", milliseconds, bytes / milliseconds / 1e6);
    std::printf("valid:%c\n", is_right ? 'y' : 'n');
    return is_right ? 0 : other_failure;
}

} // namespace example
