// Turns made-up values into the kinds that are hard on the arithmetic.
#include "ck_tile/core/numeric/limits.hpp"
#include "fmha/harness/inputs.hpp"

namespace fmha_example {
namespace {

void multiply(Heads& tensor, double factor) {
    for (Matrix& matrix : tensor)
        for (double& x : matrix.values) x *= factor;
}

/// A causal mask over a sequence whose first eighth is padding, as transformers builds it.
void pad_on_the_left(Heads& bias, ck_tile::data_type type) {
    const double lowest = -largest_finite(type);
    for (Matrix& matrix : bias) {
        const std::int64_t padding = matrix.columns / 8;
        for (std::int64_t i = 0; i < matrix.rows; ++i)
            for (std::int64_t j = 0; j < matrix.columns; ++j)
                matrix(i, j) = j >= padding && j <= i * matrix.columns / matrix.rows ? 0 : lowest;
    }
}

} // namespace

void plant_sink(Inputs& inputs, std::int64_t key, double nats) {
    multiply(inputs.q, 0.3);
    for (Matrix& q : inputs.q)
        for (std::int64_t i = 0; i < q.rows; ++i) q(i, 0) = 8;
    for (Matrix& k : inputs.k) {
        for (std::int64_t j = 0; j < k.rows; ++j) k(j, 0) = 0;
        if (key >= k.rows) continue;
        std::fill_n(&k(key, 0), k.columns, 0);
        k(key, 0) = nats / (8 * inputs.scale);
    }
    for (Matrix& v : inputs.v) {
        for (double& x : v.values) x += 1;
        if (key < v.rows) std::fill_n(&v(key, 0), v.columns, 0);
    }
}

void make_hard(Inputs& inputs, const Case& test) {
    switch (test.values) {
    case Values::plain: return;
    case Values::sink: return plant_sink(inputs, 0, 11);
    case Values::small:
        // Each is mostly subnormal in fp16, but for the one that keeps the scores of ordinary size.
        multiply(test.seed % 2 == 0 ? inputs.q : inputs.k, 0x1p-13);
        multiply(test.seed % 2 == 0 ? inputs.k : inputs.q, 0x1p10);
        return multiply(inputs.v, 0x1p-13);
    case Values::small_d_o: multiply(inputs.d_lse, 0x1p-13); return multiply(inputs.d_o, 0x1p-13);
    case Values::large_d_o: return multiply(inputs.d_o, 64);
    case Values::huge_scores: multiply(inputs.q, 3000); return multiply(inputs.k, 3000);
    case Values::left_padded: return pad_on_the_left(inputs.bias, bias_type(test));
    }
}

} // namespace fmha_example
