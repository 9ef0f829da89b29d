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

/// The whole of a program that checks `attend(queries, keys, q, k, v, o)`: one causal head of 128
/// columns, on random data.
template <class Attend>
int run_causal_head(int argc, char** argv, Attend attend) {
    const auto body = [&](const ArgParser& flags) {
        const int m = read_integer(flags, "s", 1, 8192), n = read_integer(flags, "s_k", 1, 8192);
        auto q = normal_values(m * 128, 1), k = normal_values(n * 128, 2),
             v = normal_values(n * 128, 3), o = q;
        const ck_tile::DeviceMem on_q(q), on_k(k), on_v(v), on_o(o);
        const auto at = [](const ck_tile::DeviceMem& memory) {
            return memory.GetDeviceBuffer<ck_tile::bf16_t>();
        };
        const ck_tile::status outcome = attend(m, n, at(on_q), at(on_k), at(on_v), at(on_o));
        if (!outcome.ok()) throw std::runtime_error(outcome.message());
        on_o.FromDevice(o.data());
        ck_tile::reference::Attention causal;
        causal.is_visible = [&](ck_tile::reference::ScorePosition s) {
            return s.column <= s.row + n - m;
        };
        return report_attention(causal, 1, 128, q, k, v, o);
    };
    return run(ArgParser().insert("s", "270", "queries").insert("s_k", "330", "keys"), argc, argv,
               body);
}

} // namespace example
