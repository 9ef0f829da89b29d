// The fp64 references for a mixture of experts, and the accuracy rule that results are held to.
#pragma once

#include "ck_tile/reference/gemm.hpp"
#include "ck_tile/reference/quantize.hpp"

#include <cstdint>
#include <functional>
#include <numbers>
#include <numeric>
#include <tuple>

namespace ck_tile::reference {

struct Routing {
    std::vector<std::int32_t> ids;
    std::vector<double> weights;
};

/// The `top` largest of each row of `logits`, a NaN first and the lower expert first among equals.
inline Routing route(std::span<const float> logits, std::size_t experts, std::size_t top,
                     bool by_sigmoid, bool renormalise) {
    Routing routing;
    for (; !logits.empty(); logits = logits.subspan(experts)) {
        std::vector<std::int32_t> order(experts);
        std::iota(order.begin(), order.end(), 0);
        std::ranges::sort(order, {}, [&](std::int32_t i) {
            const bool is_number = !std::isnan(logits[i]);
            return std::tuple(is_number, is_number ? -logits[i] : 0, i);
        });
        const auto score = [&](std::size_t slot) {
            const double logit = logits[order[slot]];
            return by_sigmoid ? 1 / (1 + std::exp(-logit)) : std::exp(logit - logits[order[0]]);
        };
        double sum = 0;
        for (std::size_t slot = 0; slot < (renormalise ? top : experts); ++slot) sum += score(slot);
        for (std::size_t slot = 0; slot < top; ++slot) {
            routing.ids.push_back(order[slot]);
            routing.weights.push_back(score(slot) / (by_sigmoid && !renormalise ? 1 : sum));
        }
    }
    return routing;
}

inline double silu(double x, double slope = 1) { return x / (1 + std::exp(-slope * x)); }
inline double gelu(double x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); }
inline double gelu_tanh(double x) {
    return silu(x, 2 * std::sqrt(2 / std::numbers::pi) * (1 + 0.044715 * x * x));
}

/// A value, and how far a kernel may be from it.
struct Bounded {
    double value = 0, slack = 0;
};

/// One expert, with dense row-major matrices.
struct Expert {
    std::size_t hidden, intermediate;
    std::span<const float> w1; ///< [2 intermediate, hidden], all gates before all ups
    std::span<const float> w2; ///< [hidden, intermediate]
    std::span<const float> bias1 = {}, bias2 = {};
};

/// What rows of `k` values may stand for once `quantizer` has been applied to each. A block's scale
/// and a value's code are both monotonic, so the ends of the bounds give the ends of the result's.
inline std::vector<Bounded> quantized(std::span<const Bounded> x, std::size_t k,
                                      const Quantizer& quantizer) {
    const ElementFormat& format = quantizer.element;
    const auto nearest = [&](double quotient) {
        const std::uint8_t code = format.nearest(std::abs(static_cast<float>(quotient)));
        return std::copysign(format.magnitudes[code], quotient);
    };
    std::vector<Bounded> result;
    while (result.size() < x.size()) {
        const std::size_t first = result.size();
        const auto block = x.subspan(first, std::min(quantizer.block_columns, k - first % k));
        double least = 0, most = 0;
        for (const Bounded& each : block) {
            least = std::max(least, std::abs(each.value) - each.slack);
            most = std::max(most, std::abs(each.value) + each.slack);
        }
        const double scales[] = {quantizer.scale_for(least), quantizer.scale_for(most)};
        for (const Bounded& each : block) {
            double low = INFINITY, high = -INFINITY;
            for (const double value : {each.value - each.slack, each.value + each.slack})
                for (const double divisor : scales)
                    for (const double factor : scales) {
                        low = std::min(low, nearest(value / divisor) * factor);
                        high = std::max(high, nearest(value / divisor) * factor);
                    }
            // A product takes its operands as floats, which do not hold a code times its scale.
            const double middle = static_cast<float>((low + high) / 2);
            result.push_back({middle, std::max(high - middle, middle - low)});
        }
    }
    return result;
}

/// How one of a layer's two products computes.
struct MoeProduct {
    summation kind = summation::rounded;
    const Quantizer* quantizer = nullptr; ///< Of its input, if its weights are fp8.
};

/// How a layer computes.
struct MoeArithmetic {
    std::function<double(double gate, double up)> activation;
    std::function<double(double)> round; ///< To the stored type.
    MoeProduct first = {}, second = {};
    bool is_fp16 = false;
    bool flushes_subnormals = false; ///< Its fp16 products take them as zero.
    bool stores_gates = false;       ///< The first product is rounded before its bias is added.

    /// The stored values that `x` may become, as their middle and half their spread.
    [[nodiscard]] Bounded stored(Bounded x) const {
        const double low = round(x.value - x.slack), high = round(x.value + x.slack);
        return {(low + high) / 2, (high - low) / 2};
    }

    /// `scales[row]` times `x` times the transpose of `w`, plus `bias`.
    [[nodiscard]] std::vector<Bounded>
    linear(const MoeProduct& product, std::span<const Bounded> given, std::span<const float> w,
           std::span<const float> bias, std::size_t n, std::span<const float> scales = {}) const {
        const std::size_t k = w.size() / n, m = given.size() / k;
        const summation kind = product.kind;
        const std::vector<Bounded> x = product.quantizer != nullptr
                                           ? quantized(given, k, *product.quantizer)
                                           : std::vector(given.begin(), given.end());
        std::vector<float> values(m * k), doubts(m * k), columns(k * n);
        double largest = 0;
        for (std::size_t i = 0; i < m * k; ++i) {
            const double size = std::abs(x[i].value);
            const bool may_flush = is_fp16 && flushes_subnormals && size - x[i].slack < 0x1p-14;
            values[i] = static_cast<float>(x[i].value);
            doubts[i] = static_cast<float>(x[i].slack + (may_flush ? size : 0));
            largest = std::max(largest, size);
        }
        for (std::size_t i = 0; i < k * n; ++i) {
            columns[i % k * n + i / k] = w[i];
            largest = std::max<double>(largest, std::abs(w[i]));
        }
        const GemmResult sums = gemm(values, columns, m, n, k),
                         doubt = gemm(doubts, columns, m, n, k);
        const double subnormal_slack =
            is_fp16 && kind == summation::gfx11 ? gfx11_subnormal_slack(k, largest) : 0;
        std::vector<Bounded> y(m * n);
        for (std::size_t i = 0; i < m * n; ++i) {
            const double scale = scales.empty() ? 1 : scales[i / n],
                         addend = bias.empty() ? 0 : bias[i % n];
            y[i] = {scale * sums.value[i] + addend,
                    std::abs(scale) *
                            (gemm_slack(sums, i, kind) + doubt.magnitude[i] + subnormal_slack) +
                        gemm_tolerance * std::abs(addend)};
        }
        return y;
    }

    [[nodiscard]] std::vector<Bounded> gates_and_ups(const Expert& expert,
                                                     std::span<const Bounded> x,
                                                     std::span<const float> scales) const {
        const std::size_t n = 2 * expert.intermediate;
        if (!stores_gates) return linear(first, x, expert.w1, expert.bias1, n, scales);
        std::vector<Bounded> both = linear(first, x, expert.w1, {}, n);
        for (std::size_t i = 0; i < both.size(); ++i) {
            const Bounded sum = stored(both[i]);
            const double scale = scales.empty() ? 1 : scales[i / n],
                         addend = expert.bias1.empty() ? 0 : expert.bias1[i % n];
            both[i] = {scale * sum.value + addend,
                       std::abs(scale) * sum.slack +
                           0x1p-23 * (std::abs(scale * sum.value) + std::abs(addend))};
        }
        return both;
    }

    /// The stored results of `expert` for the rows `x`, each first multiplied by its one of
    /// `scales`.
    [[nodiscard]] std::vector<Bounded> apply(const Expert& expert, std::span<const Bounded> x,
                                             std::span<const float> scales = {}) const {
        const std::size_t width = expert.intermediate;
        const std::vector<Bounded> both = gates_and_ups(expert, x, scales);
        std::vector<Bounded> joined(both.size() / 2);
        for (std::size_t i = 0; i < joined.size(); ++i) {
            const Bounded gate = both[i / width * width + i],
                          up = both[i / width * width + i + width];
            Bounded exact{activation(gate.value, up.value)};
            for (const double g : {gate.value - gate.slack, gate.value + gate.slack})
                for (const double u : {up.value - up.slack, up.value + up.slack})
                    exact.slack = std::max(exact.slack, std::abs(activation(g, u) - exact.value));
            // A sigmoid below fp32's least normal number is zero.
            exact.slack +=
                gemm_tolerance * std::abs(exact.value) + 0x1p-119 * (std::abs(up.value) + 1);
            joined[i] = stored(exact);
        }
        std::vector<Bounded> results =
            linear(second, joined, expert.w2, expert.bias2, expert.hidden);
        for (Bounded& result : results) result = stored(result);
        return results;
    }
};

/// Each token's weighted sum over its `top` slots, before it is rounded. A slot whose id names none
/// of `experts` is skipped.
inline std::vector<Bounded> mixture_of_experts(std::span<const float> x,
                                               std::span<const Expert> experts,
                                               std::span<const std::int32_t> ids,
                                               std::span<const float> weights, std::size_t top,
                                               bool weigh_input, const MoeArithmetic& arithmetic) {
    std::vector<Bounded> out(x.size());
    for (std::size_t e = 0; e < experts.size(); ++e) {
        const std::size_t hidden = experts[e].hidden;
        std::vector<std::size_t> pairs;
        std::vector<Bounded> rows;
        std::vector<float> scales;
        for (std::size_t pair = 0; pair < ids.size(); ++pair) {
            if (ids[pair] != static_cast<std::int32_t>(e)) continue;
            pairs.push_back(pair);
            scales.push_back(weigh_input ? weights[pair] : 1);
            for (const float value : x.subspan(pair / top * hidden, hidden))
                rows.push_back({value});
        }
        if (pairs.empty()) continue;
        const std::vector<Bounded> results = arithmetic.apply(experts[e], rows, scales);
        for (std::size_t i = 0; i < results.size(); ++i) {
            const std::size_t pair = pairs[i / hidden];
            const double weight = weigh_input ? 1 : weights[pair], term = weight * results[i].value;
            Bounded& sum = out[pair / top * hidden + i % hidden];
            sum.value += term;
            sum.slack += std::abs(weight) * results[i].slack +
                         static_cast<double>(top + 1) * 0x1p-24 * std::abs(term);
        }
    }
    return out;
}

} // namespace ck_tile::reference
