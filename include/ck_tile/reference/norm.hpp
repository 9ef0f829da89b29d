// The fp64 reference for RMSNorm and LayerNorm, and the accuracy rule that results are held to.
#pragma once

#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

namespace ck_tile::reference {

/// Dense and row major. An empty span is an absent tensor.
struct NormInputs {
    std::size_t m, n;
    bool subtracts_mean;
    double eps;
    std::span<const float> x, weight, bias, d_y, d_sum;
};

/// An exact result, and the sum of the magnitudes of the terms that it is made of.
struct NormValue {
    double value = 0, magnitude = 0;

    /// The most that a result may differ by, in a type whose step above 1 is `epsilon` and whose
    /// least positive value is `tiniest`: fp32's error, and then one rounding.
    [[nodiscard]] double bound(double epsilon, double tiniest) const {
        const double arithmetic = 0x1p-19 * magnitude;
        return arithmetic + epsilon / 2 * (std::abs(value) + arithmetic) + tiniest;
    }
};

/// The gradients are empty unless they were asked for.
struct NormResult {
    std::vector<NormValue> y, d_x, d_weight, d_bias;
};

inline NormResult norm(const NormInputs& in, bool backward) {
    const std::size_t n = in.n;
    NormResult out;
    if (backward) out.d_weight = out.d_bias = std::vector<NormValue>(n);
    const auto mean_of = [n](auto term) {
        double sum = 0;
        for (std::size_t j = 0; j < n; ++j) sum += term(j);
        return sum / n;
    };
    const auto weight = [&](std::size_t j) { return in.weight.empty() ? 1.0 : in.weight[j]; };
    const double centring = in.subtracts_mean ? 1 : 0;

    for (std::size_t first = 0; first < in.m * n; first += n) {
        const float* const x = &in.x[first];
        const double mean = in.subtracts_mean ? mean_of([&](auto j) { return x[j]; }) : 0;
        const double deviation =
            std::sqrt(mean_of([&](auto j) { return (x[j] - mean) * (x[j] - mean); }) + in.eps);
        const auto h = [&](std::size_t j) { return (x[j] - mean) / deviation; };
        // LayerNorm's mean is good to a share of the deviation, however large the mean is. An
        // element far below its row's deviation may be subnormal in fp32.
        const auto h_size = [&](std::size_t j) { return std::abs(h(j)) + centring + 0x1p-90; };
        for (std::size_t j = 0; j < n; ++j) {
            const double bias = in.bias.empty() ? 0 : in.bias[j];
            out.y.push_back(
                {h(j) * weight(j) + bias, h_size(j) * std::abs(weight(j)) + std::abs(bias)});
        }
        if (!backward) continue;

        const float* const d_y = &in.d_y[first];
        const auto g = [&](std::size_t j) { return d_y[j] * weight(j); };
        const double mean_g = centring * mean_of(g),
                     mean_g_size = centring * mean_of([&](auto j) { return std::abs(g(j)); }),
                     mean_g_h = mean_of([&](auto j) { return g(j) * h(j); }),
                     mean_g_h_size = mean_of([&](auto j) { return std::abs(g(j)) * h_size(j); });
        for (std::size_t j = 0; j < n; ++j) {
            const double d_sum = in.d_sum.empty() ? 0 : in.d_sum[first + j];
            out.d_x.push_back(
                {(g(j) - mean_g - h(j) * mean_g_h) / deviation + d_sum,
                 (std::abs(g(j)) + mean_g_size + h_size(j) * mean_g_h_size) / deviation +
                     std::abs(d_sum)});
            out.d_weight[j].value += d_y[j] * h(j);
            out.d_weight[j].magnitude += std::abs(d_y[j]) * h_size(j);
            out.d_bias[j].value += d_y[j];
            out.d_bias[j].magnitude += std::abs(d_y[j]);
        }
    }
    return out;
}

} // namespace ck_tile::reference
