#include "fmha/harness/inputs.hpp"

#include "ck_tile/host/fill.hpp"
#include "common/flags.hpp"

namespace fmha_example {
namespace {

using ck_tile::data_type;

/// Makes up values as `-init` says, different ones each time.
class Source {
public:
    explicit Source(const Case& test) : init_(test.init), seed_(test.seed * 0x9E3779B9U) {}

    Matrix matrix(int rows, int columns) {
        Matrix result(rows, columns);
        ++seed_;
        if (init_[0] == 'u') ck_tile::FillUniformDistribution<double>{-2, 2, seed_}(result.values);
        if (init_[0] == 'n') ck_tile::FillNormalDistribution<double>{0, 1, seed_}(result.values);
        double angle = seed_ % 1024;
        for (double& x : result.values) {
            if (init_[0] == 't') x = std::sin(angle += 1);
            if (init_[1] == 'i') x = std::round(x);
        }
        return result;
    }

    /// Makes up `tensor` unless it was loaded.
    void supply(Heads& tensor, const std::vector<int>& lengths, int heads, int columns) {
        if (!tensor.empty()) return;
        for (const int length : lengths)
            for (int head = 0; head < heads; ++head) tensor.push_back(matrix(length, columns));
    }

private:
    std::string init_;
    std::uint32_t seed_;
};

/// The scales that stretch each head, or the whole tensor, over the range of `type`.
std::vector<double> fit_scales(const Heads& tensor, std::size_t count, data_type type) {
    std::vector<double> scales(count);
    for (std::size_t m = 0; count > 0 && m < tensor.size(); ++m)
        for (const double x : tensor[m].values)
            scales[m % count] = std::max(scales[m % count], std::abs(x));
    for (double& scale : scales)
        scale = scale > 0 ? static_cast<float>(scale / largest_finite(type)) : 1;
    return scales;
}

/// Replaces `scales` by one under which `type` holds all of `tensor` exactly, if there is one. So
/// an fp8 file keeps its bits: the same byte is twice as large in OCP as in FNUZ.
void prefer_exact_scale(std::vector<double>& scales, const Heads& tensor, data_type type) {
    const ck_tile::reference::Precision round = precision_of(type);
    const double most = largest_finite(type);
    for (const double scale : {1.0, 2.0, 0.5}) {
        const auto is_exact = [&](double x) {
            return round(x / scale) == x / scale && std::abs(x / scale) <= most;
        };
        const auto holds = [&](const Matrix& m) { return std::ranges::all_of(m.values, is_exact); };
        if (scales.empty() || !std::ranges::all_of(tensor, holds)) continue;
        std::ranges::fill(scales, scale);
        return;
    }
}

/// Leaves the last `spared_rows` of each matrix as they are.
void round_to(const char* name, Heads& tensor, data_type type,
              const std::vector<double>& scales = {}, std::int64_t spared_rows = 0) {
    const ck_tile::reference::Precision round = precision_of(type);
    const double most = largest_finite(type);
    for (std::size_t m = 0; m < tensor.size(); ++m) {
        const double scale = scales.empty() ? 1 : scales[m % scales.size()];
        const std::int64_t rows = std::max<std::int64_t>(tensor[m].rows - spared_rows, 0);
        for (double& x : std::span(tensor[m].values).first(rows * tensor[m].columns)) {
            const double stored = round(x / scale);
            if (std::isfinite(stored) && std::abs(stored) > most)
                throw std::invalid_argument("tensor '" + std::string(name) + "' holds " +
                                            example::number_text(x) + ", beyond the range of " +
                                            name_of(type));
            x = stored * scale;
        }
    }
}

} // namespace

Heads first_columns(const Heads& tensor, int count) {
    Heads parts;
    for (const Matrix& whole : tensor) {
        Matrix& part = parts.emplace_back(whole.rows, count);
        for (std::int64_t i = 0; i < whole.rows; ++i)
            std::copy_n(whole.values.begin() + i * whole.columns, count, &part(i, 0));
    }
    return parts;
}

double largest_finite(data_type type) {
    return ck_tile::visit_data_type(type, [](auto id) {
        return static_cast<double>(ck_tile::numeric<typename decltype(id)::type>::max());
    });
}

void quantise(Inputs& inputs, const Case& test) {
    const auto count = [&](int heads) {
        return test.fp8_scales == Spread::none ? 0 : test.fp8_scales == Spread::shared ? 1 : heads;
    };
    const data_type key_type = test.key_type();
    // The append quantises the new rows of an fp8 cache itself.
    const int unquantised = test.fp8_cache ? test.new_keys : 0;
    if (unquantised > 0) {
        round_to("k", inputs.k, test.type);
        round_to("v", inputs.v, test.type);
    }
    inputs.q_scales = fit_scales(inputs.q, test.fp8_cache ? 0 : count(test.heads), test.type);
    inputs.k_scales = fit_scales(inputs.k, count(test.heads_k), key_type);
    inputs.v_scales =
        test.v_in_k ? inputs.k_scales : fit_scales(inputs.v, count(test.heads_k), key_type);
    if (test.output_type == key_type) {
        // O is a mean of V's rows, times dropout's factor.
        for (int head = 0; head < count(test.heads); ++head)
            inputs.o_scales.push_back(
                static_cast<float>(1.25 * test.dropout.rescale() *
                                   inputs.v_scales[head / (test.heads / test.heads_k)]));
    }
    if (!test.load.empty()) {
        prefer_exact_scale(inputs.q_scales, inputs.q, test.type);
        prefer_exact_scale(inputs.k_scales, inputs.k, key_type);
        prefer_exact_scale(inputs.v_scales, inputs.v, key_type);
    }
    round_to("q", inputs.q, test.type, inputs.q_scales);
    round_to("k", inputs.k, key_type, inputs.k_scales, unquantised);
    if (test.v_in_k) {
        inputs.v = first_columns(inputs.k, test.head_dim_v);
        inputs.v_scales = inputs.k_scales;
    } else {
        round_to("v", inputs.v, key_type, inputs.v_scales, unquantised);
    }
    round_to("bias", inputs.bias, bias_type(test));
    round_to("do", inputs.d_o, test.type);
    round_to("dlse", inputs.d_lse, data_type::fp32);
    for (double& x : inputs.sinks) x = static_cast<float>(x);
    for (double& x : inputs.alibi_slopes) x = static_cast<float>(x);
}

Inputs make_inputs(const Case& test) {
    Inputs inputs;
    inputs.heads = test.heads;
    inputs.heads_k = test.heads_k;
    inputs.scale = test.scale != 0 ? test.scale : 1 / std::sqrt(test.head_dim);
    inputs.soft_cap = test.soft_cap;
    inputs.bias_heads = test.bias == Spread::shared ? 1 : test.heads;
    inputs.window_left = test.mask.left;
    inputs.window_right = test.mask.right;
    inputs.top_left = test.mask.corner == ck_tile::fmha_corner::top_left;
    inputs.dropout = test.dropout.probability;
    inputs.seed = test.dropout.seed;
    inputs.offset = test.dropout.offset;
    inputs.wants_d_bias = test.d_bias;
    if (!test.load.empty()) load_inputs(inputs, test);
    if (test.v_in_k && !test.load.empty() && inputs.v != first_columns(inputs.k, test.head_dim_v))
        throw std::invalid_argument("-v_in_k=1: tensor 'v' is not the first columns of 'k'");

    Source source(test);
    source.supply(inputs.q, test.queries.used, test.heads, test.head_dim);
    source.supply(inputs.k, test.keys.used, test.heads_k, test.head_dim);
    source.supply(inputs.v, test.keys.used, test.heads_k, test.head_dim_v);
    if (test.pass == Pass::backward)
        source.supply(inputs.d_o, test.queries.used, test.heads, test.head_dim_v);
    if (test.d_lse) source.supply(inputs.d_lse, test.queries.used, test.heads, 1);
    if (test.bias != Spread::none) {
        const int batches = test.bias == Spread::per_batch_and_head ? test.batch : 1;
        source.supply(inputs.bias, std::vector(batches, test.queries.longest), inputs.bias_heads,
                      test.keys.longest);
    }
    if (test.sinks && inputs.sinks.empty()) {
        // Large enough to matter beside the sum over the keys.
        inputs.sinks = source.matrix(1, test.heads).values;
        for (double& sink : inputs.sinks) sink += std::log(1 + test.keys.longest / 4.0);
    }
    if (test.alibi != Spread::none && inputs.alibi_slopes.empty()) {
        for (int b = 0; b < (test.alibi == Spread::per_head ? 1 : test.batch); ++b)
            for (int head = 0; head < test.heads; ++head)
                inputs.alibi_slopes.push_back(std::exp2(-8.0 * (head + 1) / test.heads) *
                                              (1 + b % 4));
    }
    if (test.rotary_dim > 0) {
        const auto round = precision_of(test.type);
        inputs.cos = inputs.sin = Matrix(test.keys.longest, test.rotary_dim / 2);
        for (int position = 0; position < inputs.cos.rows; ++position) {
            for (int i = 0; i < inputs.cos.columns; ++i) {
                const double angle = position * std::pow(10000, -2.0 * i / test.rotary_dim);
                inputs.cos(position, i) = round(std::cos(angle));
                inputs.sin(position, i) = round(std::sin(angle));
            }
        }
    }
    make_block_lists(inputs, test);
    make_hard(inputs, test);
    quantise(inputs, test);
    return inputs;
}

} // namespace fmha_example
