// A run's results, and their comparison with the reference.
#include "ck_tile/reference/fmha/accuracy.hpp"
#include "fmha/harness/run.hpp"

namespace fmha_example {

using namespace ck_tile;

void Run::write_reference_outputs() {
    reference::Attention without_gradients = inputs_;
    without_gradients.d_o.clear();
    const AttentionResult exact = reference::attention(without_gradients);
    tensors_["o"].write(exact.o);
    tensors_["lse"].write(exact.lse);
}

AttentionResult Run::results() const {
    runtime::check(runtime::synchronize(), "running the kernels");
    const auto read = [&](const char* name) {
        return tensors_.contains(name) ? tensor(name).read() : Heads{};
    };
    return {tensor("o").read(inputs_.o_scales),
            read("lse"),
            read("dq"),
            read("dk"),
            read("dv"),
            read("dbias"),
            read("dsinks")};
}

Inputs Run::attended() const {
    Inputs seen = inputs_;
    if (!test_.appends()) return seen;
    runtime::check(runtime::synchronize(), "running the kernels");
    seen.k = with_unseen_rows(tensor("k").read(inputs_.k_scales), inputs_.k);
    seen.v = test_.v_in_k ? first_columns(seen.k, test_.head_dim_v)
                          : with_unseen_rows(tensor("v").read(inputs_.v_scales), inputs_.v);
    if (test_.rotary_dim == 0) return seen;
    const Heads rotated = tensor("rotated_q").read();
    for (std::size_t m = 0; m < seen.q.size(); ++m)
        std::copy_n(rotated[m].values.begin(), seen.q[m].values.size(), seen.q[m].values.begin());
    return seen;
}

Judgement Run::judge() const {
    const Inputs seen = attended();
    const double o_scale = inputs_.o_scales.empty() ? 1 : std::ranges::max(inputs_.o_scales);
    std::vector<reference::Verdict> verdicts = reference::check_attention(
        seen, results(), {precision_of(test_.type), precision_of(test_.output_type), o_scale});
    if (test_.appends()) {
        Heads q = inputs_.q, k = inputs_.k;
        const auto rotate = [&](double& row, std::int64_t position) {
            reference::rotate(&row, inputs_.cos, inputs_.sin,
                              std::min(position, inputs_.cos.rows - 1), test_.rotary_interleaved);
        };
        for (Matrix& keys : k)
            for (std::int64_t j = std::max<std::int64_t>(keys.rows - test_.new_keys, 0);
                 j < keys.rows; ++j)
                rotate(keys(j, 0), j);
        for (int m = 0; m < std::ssize(q); ++m)
            for (std::int64_t i = 0; i < q[m].rows; ++i)
                rotate(q[m](i, 0), std::max(test_.keys.used[m / test_.heads] - test_.new_keys, 0) +
                                       (append.queries_advance ? i : 0));
        // A rotation is two fp32 products and their sum, rounded to the type. A copy is exact.
        const double products =
            0x1p-22 * std::max(reference::detail::largest(q), reference::detail::largest(k));
        const auto rounded = [&, precision = precision_of(test_.type)](auto, auto, double x) {
            return test_.rotary_dim > 0 ? precision.ulp(x) / 2 + products : 0;
        };
        verdicts.push_back(reference::compare("rotated q", seen.q, q, rounded));
        verdicts.push_back(reference::compare("cached k", seen.k, k, rounded));
        if (!test_.v_in_k)
            verdicts.push_back(
                reference::compare("cached v", seen.v, inputs_.v, [](auto...) { return 0; }));
    }

    Judgement judgement;
    for (const reference::Verdict& verdict : verdicts) {
        judgement.ok &= verdict.ok();
        judgement.text += verdict.to_string() + "\n";
    }
    for (const auto& [name, device] : tensors_) {
        if (!device.was_damaged(is_written(name))) continue;
        judgement.ok = false;
        judgement.text += name + (is_written(name) ? ": written outside its elements\n"
                                                   : ": an input was written\n");
    }
    return judgement;
}

} // namespace fmha_example
