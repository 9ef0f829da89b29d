// The check that the small attention examples share.
#pragma once

#include "ck_tile/reference/fmha/accuracy.hpp"
#include "common/small_example.hpp"

namespace example {

/// Checks `o` against the fp64 reference, with the score function and the mask that `expected`
/// has. Tensors are [heads, rows, head_dim]. Prints the verdict and returns the exit status.
inline int report_attention(ck_tile::reference::Attention expected, int heads, int head_dim,
                            const std::vector<ck_tile::bf16_t>& q,
                            const std::vector<ck_tile::bf16_t>& k,
                            const std::vector<ck_tile::bf16_t>& v,
                            const std::vector<ck_tile::bf16_t>& o) {
    using namespace ck_tile::reference;
    const auto as_heads = [&](const std::vector<ck_tile::bf16_t>& tensor) {
        Heads result(heads, Matrix(static_cast<int>(tensor.size()) / heads / head_dim, head_dim));
        auto element = tensor.begin();
        for (Matrix& head : result)
            for (double& value : head.values) value = static_cast<float>(*element++);
        return result;
    };
    expected.heads = expected.heads_k = heads;
    expected.q = as_heads(q);
    expected.k = as_heads(k);
    expected.v = as_heads(v);
    expected.scale = 1 / std::sqrt(head_dim);
    AttentionResult actual;
    actual.o = as_heads(o);
    const Verdict verdict = check_attention(expected, actual, {bf16_precision}).front();
    std::printf("%s\n", verdict.to_string().c_str());
    return report(verdict.ok(), 0, 0);
}

/// `count` values from the standard normal distribution.
inline std::vector<ck_tile::bf16_t> normal_values(int count, std::uint32_t seed) {
    std::vector<ck_tile::bf16_t> values(count);
    ck_tile::FillNormalDistribution<ck_tile::bf16_t>{0, 1, seed}(values);
    return values;
}

} // namespace example
