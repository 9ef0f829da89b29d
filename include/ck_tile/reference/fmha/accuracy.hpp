// The accuracy that attention promises, as a check. docs/attention.md gives the rule.
#pragma once

#include "ck_tile/reference/fmha/attention.hpp"

#include <cstdio>
#include <string>

namespace ck_tile::reference {

/// The element of an output that comes nearest to its bound, or passes it furthest.
struct Verdict {
    std::string name;
    double actual = 0, expected = 0, error = 0, bound = 0;
    std::int64_t matrix = 0, row = 0, column = 0;
    std::int64_t failures = 0; ///< Elements beyond their bounds.

    bool ok() const { return failures == 0; }

    std::string to_string() const {
        char text[240];
        const int length = std::snprintf(text, sizeof text, "%s: error %.3g, bound %.3g",
                                         name.c_str(), error, bound);
        if (!ok()) {
            std::snprintf(text + length, sizeof text - length,
                          "; %lld wrong, worst %g for %g at batch * heads + head %lld, row %lld, "
                          "column %lld",
                          static_cast<long long>(failures), actual, expected,
                          static_cast<long long>(matrix), static_cast<long long>(row),
                          static_cast<long long>(column));
        }
        return text;
    }
};

/// Compares `actual` with `expected`, within `bound(matrix, element, expected value)`.
template <class Bound>
Verdict compare(const std::string& name, const Heads& actual, const Heads& expected, Bound bound) {
    Verdict verdict{name};
    double worst = 0;
    for (std::size_t m = 0; m < expected.size(); ++m) {
        for (std::size_t i = 0; i < expected[m].values.size(); ++i) {
            const double got = actual.at(m).values.at(i), want = expected[m].values[i];
            if (got == want || (std::isnan(got) && std::isnan(want))) continue;
            const double error = std::abs(got - want), allowed = bound(m, i, want);
            const double excess = std::isfinite(error / allowed) ? error / allowed : HUGE_VAL;
            const std::int64_t failures = verdict.failures + (excess > 1 ? 1 : 0);
            if (excess > worst) {
                worst = excess;
                const auto at = static_cast<std::int64_t>(i);
                verdict = {name,
                           got,
                           want,
                           error,
                           allowed,
                           static_cast<std::int64_t>(m),
                           at / expected[m].columns,
                           at % expected[m].columns};
            }
            verdict.failures = failures;
        }
    }
    return verdict;
}

/// The types in which a kernel worked.
struct AttentionTypes {
    Precision input;
    Precision output = input;
    double output_scale = 1; ///< The largest scale of an fp8 output.
};

namespace detail {

inline double largest(const Heads& heads) {
    double most = 0;
    for (const Matrix& matrix : heads)
        for (const double x : matrix.values) most = std::max(most, std::abs(x));
    return most;
}

inline double largest_difference(const Heads& a, const Heads& b) {
    double most = 0;
    for (std::size_t m = 0; m < a.size(); ++m)
        for (std::size_t i = 0; i < a[m].values.size(); ++i)
            most = std::max(most, std::abs(a[m].values[i] - b[m].values[i]));
    return most;
}

/// What storing an fp8 kernel's result of this size may change it by.
inline double output_rounding(const AttentionTypes& types, double size) {
    return types.output.unit_roundoff() * size + types.output_scale * types.output.ulp(0) / 2;
}

/// Holds the rows of an fp8 kernel's O that have flat tails to 5% of their norms.
inline Verdict compare_flat_tails(const Heads& actual, const Heads& exact, const Heads& is_flat,
                                  const AttentionTypes& types) {
    Heads errors = is_flat, zeros;
    for (std::size_t m = 0; m < errors.size(); ++m) {
        Matrix difference = actual.at(m);
        for (std::size_t i = 0; i < difference.values.size(); ++i)
            difference.values[i] -= exact[m].values[i];
        for (std::int64_t row = 0; row < errors[m].rows; ++row)
            if (is_flat[m](row, 0) != 0) errors[m](row, 0) = row_norm(difference, row);
        zeros.emplace_back(errors[m].rows, 1);
    }
    return compare("o over a flat tail", errors, zeros, [&](auto m, auto row, double) {
        const double norm = row_norm(exact[m], row), root = std::sqrt(exact[m].columns);
        return 0.05 * norm + root * output_rounding(types, norm / root);
    });
}

} // namespace detail

/// Judges each output that `actual` holds.
inline std::vector<Verdict> check_attention(const Attention& in, const AttentionResult& actual,
                                            const AttentionTypes& types) {
    const bool is_fp8 = types.input.mantissa_bits <= fp8_ocp_precision.mantissa_bits;
    const bool is_fp32 = types.input.mantissa_bits >= fp32_precision.mantissa_bits;
    AttentionSensitivity swing{.least_normal = std::exp2(types.input.least_exponent)};
    const AttentionResult exact = attention(in, {}, is_fp8 || !in.d_o.empty() ? &swing : nullptr);
    const AttentionResult plain = is_fp8 ? AttentionResult{} : attention(in, types.input);

    std::vector<Verdict> verdicts;
    const auto judge = [&](const char* name, Heads AttentionResult::* output, double times_plain,
                           const Heads& swings, double more = 0) {
        if ((actual.*output).empty()) return;
        const double most = detail::largest(exact.*output);
        const double bound =
            more + times_plain * detail::largest_difference(plain.*output, exact.*output) +
            (is_fp32
                 ? 2e-5 * (most + detail::largest(swings))
                 : types.input.ulp(most) + types.input.unit_roundoff() * detail::largest(swings));
        verdicts.push_back(
            compare(name, actual.*output, exact.*output, [&](auto...) { return bound; }));
    };

    if (!is_fp8) {
        judge("o", &AttentionResult::o, 2, {});
    } else if (!actual.o.empty()) {
        verdicts.push_back(compare("o", actual.o, exact.o, [&](auto m, auto i, double value) {
            const double unrounded = swing.o[m].values[i];
            return unrounded + detail::output_rounding(types, std::abs(value) + unrounded);
        }));
        if (detail::largest(swing.has_flat_tail) > 0)
            verdicts.push_back(
                detail::compare_flat_tails(actual.o, exact.o, swing.has_flat_tail, types));
    }
    if (!actual.lse.empty()) {
        verdicts.push_back(compare("lse", actual.lse, exact.lse, [](auto, auto, double value) {
            return 2e-3 * (1 + std::abs(value));
        }));
    }
    judge("dq", &AttentionResult::d_q, 3, swing.d_q);
    judge("dk", &AttentionResult::d_k, 3, swing.d_k);
    judge("dv", &AttentionResult::d_v, 3, {});
    judge("dbias", &AttentionResult::d_bias, 3, {});
    judge("dsinks", &AttentionResult::d_sinks, 3, swing.d_sinks,
          fp32_precision.unit_roundoff() * detail::largest(swing.d_sinks_by_lse));
    return verdicts;
}

} // namespace ck_tile::reference
