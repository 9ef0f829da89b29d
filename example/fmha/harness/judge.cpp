// A run's results, and their comparison with the reference.
#include "ck_tile/reference/fmha/accuracy.hpp"
#include "fmha/harness/run.hpp"

namespace fmha_example {

using namespace ck_tile;

namespace {

/// Gives each element of `tensor` the value that an fp8 cache of `type` keeps of it. Unless it
/// `rounds`, it only saturates.
void store_as_fp8(Heads& tensor, data_type type, const std::vector<double>& scales, bool rounds) {
    const double most = largest_finite(type);
    const reference::Precision round = precision_of(type);
    for (std::size_t m = 0; m < tensor.size(); ++m) {
        const double scale = scale_of(scales, m);
        for (double& x : tensor[m].values) {
            x = std::clamp(x, -most * scale, most * scale);
            if (rounds) x = round(static_cast<float>(x / scale)) * scale;
        }
    }
}

} // namespace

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

Heads Run::read_cache(bool values) const {
    const Heads rows = tensor(values && tensors_.contains("v") ? "v" : "k").read();
    const int first = values && test_.kv_in_row ? test_.head_dim : 0;
    Heads parts;
    for (std::size_t m = 0; m < rows.size(); ++m) {
        const double scale = scale_of(values ? inputs_.v_scales : inputs_.k_scales, m);
        Matrix& part = parts.emplace_back(rows[m].rows, values ? test_.head_dim_v : test_.head_dim);
        for (std::int64_t i = 0; i < part.rows; ++i)
            for (std::int64_t j = 0; j < part.columns; ++j)
                part(i, j) = scale * rows[m](i, first + j);
    }
    return parts;
}

Inputs Run::attended() const {
    Inputs seen = inputs_;
    if (!test_.appends()) return seen;
    runtime::check(runtime::synchronize(), "running the kernels");
    seen.k = with_unseen_rows(read_cache(false), inputs_.k);
    seen.v = with_unseen_rows(read_cache(true), inputs_.v);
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
        Heads q = inputs_.q, k = inputs_.k, v = inputs_.v;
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
        const auto rounded = [&](data_type type, const std::vector<double>& scales) {
            return [&, precision = precision_of(type)](std::size_t m, auto, double x) {
                const double scale = scale_of(scales, m);
                return test_.rotary_dim > 0 ? scale * precision.ulp(x / scale) / 2 + products : 0;
            };
        };
        if (test_.fp8_cache) {
            store_as_fp8(k, test_.key_type(), inputs_.k_scales, test_.rotary_dim == 0);
            store_as_fp8(v, test_.key_type(), inputs_.v_scales, true);
        }
        verdicts.push_back(
            reference::compare("rotated q", seen.q, q, rounded(test_.type, inputs_.q_scales)));
        verdicts.push_back(
            reference::compare("cached k", seen.k, k, rounded(test_.key_type(), inputs_.k_scales)));
        if (!test_.v_in_k)
            verdicts.push_back(
                reference::compare("cached v", seen.v, v, [](auto...) { return 0; }));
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
