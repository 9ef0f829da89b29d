#include "moe/harness.hpp"

#include "gemm/checkpoint.hpp"
#include "moe/route.hpp"

#include "ck_tile/reference/moe.hpp"

#include <sstream>

namespace moe_example {
namespace {

namespace reference = ck_tile::reference;
using ck_tile::moe_activation, example::round_to;

template <class To>
std::vector<To> contents_of(const DeviceMatrix& matrix) {
    const std::vector<double> values = matrix.download().values;
    return {values.begin(), values.end()};
}

std::string mismatch(const char* name, std::size_t index, std::size_t columns, double actual,
                     double expected) {
    std::ostringstream text;
    text.precision(9);
    text << name << '[' << index / columns << ", " << index % columns << "] is " << actual
         << " instead of " << expected;
    return text.str();
}

/// Makes rows of `width` alternate between an expert's gates and its ups, or undoes that.
std::vector<float> reordered(const std::vector<float>& values, std::size_t gates, std::size_t width,
                             bool interleaves) {
    std::vector<float> result(values.size());
    for (std::size_t i = 0; i < values.size(); ++i) {
        const std::size_t row = i / width % (2 * gates);
        const std::size_t j = i + (row % gates * 2 + row / gates - row) * width;
        result[interleaves ? j : i] = values[interleaves ? i : j];
    }
    return result;
}

double activate(const ck_tile::MoeArgs& args, double gate, double up) {
    const bool is_gpt_oss = args.activation == moe_activation::gpt_oss;
    const double limit = args.limit != 0 ? args.limit : is_gpt_oss ? 7 : INFINITY;
    gate = std::min(gate, limit);
    up = std::clamp(up, -limit, limit);
    if (is_gpt_oss) return reference::silu(gate, 1.702) * (up + 1);
    if (args.activation == moe_activation::silu) return reference::silu(gate) * up;
    return (args.activation == moe_activation::gelu ? reference::gelu(gate)
                                                    : reference::gelu_tanh(gate)) *
           up;
}

bool is_fp8(const gemm_example::Scaling& scaling) {
    return scaling.is_present() && !scaling.checkpoint;
}

/// The product of rows of `type` and weights with `scaling`. Beside FNUZ weights, the rows stand
/// for the same numbers as in OCP.
reference::MoeProduct product_of(data_type type, const gemm_example::Scaling& scaling) {
    using gemm_example::summation_of, reference::ElementFormat, reference::ScaleRule;
    static const reference::Quantizer blocks{ElementFormat::e4m3_ocp(), 1, 128, ScaleRule::quotient,
                                             1e-4F},
        microscaled{ElementFormat::e4m3_ocp(), 1, 32, ScaleRule::rceil, 0};
    if (!is_fp8(scaling)) return {summation_of(type)};
    if (scaling.type == data_type::e8m0) return {summation_of(data_type::bf16), &microscaled};
    return {summation_of(data_type::fp8_ocp), &blocks};
}

} // namespace

std::vector<float> normal_values(long_index_t count, double deviation, data_type type,
                                 std::uint32_t seed) {
    std::vector<float> values =
        gemm_example::make_values(count, gemm_example::fill::random, data_type::fp32, seed);
    for (float& x : values)
        x = std::abs(x * deviation) < 0x1p-14 ? 0
                                              : static_cast<float>(round_to(type, x * deviation));
    return values;
}

Router::Router(const ck_tile::MoeRouteArgs& shape, std::vector<float> logits)
    : args(shape), values_(std::move(logits)),
      logits_(args.type, 1, args.tokens, args.experts,
              {.stride = args.logits_stride, .ends_flush = true}),
      ids_(data_type::int32, 1, args.tokens, args.top, {}),
      weights_(data_type::fp32, 1, args.tokens, args.top, {}) {
    logits_.upload(values_);
    args.logits = logits_.data();
    args.topk_ids = static_cast<std::int32_t*>(ids_.data());
    args.topk_weights = static_cast<float*>(weights_.data());
}

ck_tile::status Router::launch() const { return prebuilt::route_tokens(args); }
std::vector<std::int32_t> Router::ids() const { return contents_of<std::int32_t>(ids_); }
std::vector<float> Router::weights() const { return contents_of<float>(weights_); }

std::string Router::failure() const {
    const auto [ids, are_ids_alone] = ids_.download();
    const auto [weights, are_weights_alone] = weights_.download();
    if (!are_ids_alone || !are_weights_alone) return "bytes around the choices were overwritten";
    const reference::Routing expected =
        reference::route(values_, args.experts, args.top,
                         args.scoring == ck_tile::moe_scoring::sigmoid, args.renormalise);
    for (std::size_t i = 0; i < ids.size(); ++i) {
        if (ids[i] != expected.ids[i])
            return mismatch("topk_ids", i, args.top, ids[i], expected.ids[i]);
        // An exponential's argument is rounded, so its error grows with that argument.
        const double weight = expected.weights[i];
        const double slack = 0x1p-22 * (8 - std::log(weight + 0x1p-126)) * weight + 0x1p-126;
        if (!reference::rounds_from_within(weights[i], weight, slack, [](double x) { return x; }))
            return mismatch("topk_weights", i, args.top, weights[i], weight);
    }
    return {};
}

Layer::Layer(const ck_tile::MoeArgs& shape, Contents contents)
    : args(shape), shape_(shape), contents_(std::move(contents)), ids_(contents_.ids),
      out_(args.type, 1, args.tokens, args.hidden, {.stride = args.out_stride}) {
    const long_index_t hidden = args.hidden, gates = args.intermediate, experts = args.experts;
    auto next = [&, seed = 8 * contents_.seed](long_index_t count, double deviation) mutable {
        return normal_values(count, deviation, args.type, ++seed);
    };
    x_ = next(args.tokens * hidden, contents_.spread);
    w1_ = next(experts * 2 * gates * hidden, 1 / std::sqrt(hidden));
    w2_ = next(experts * hidden * gates, 1 / std::sqrt(gates));
    bias1_ = next(contents_.has_biases ? experts * 2 * gates : 0, 1);
    bias2_ = next(contents_.has_biases ? experts * hidden : 0, 1);

    args.x = place(args.type, args.tokens, hidden, x_, args.x_stride);
    if (contents_.w1_scaling.is_present()) {
        args.quantized_w1 = place_quantized(contents_.w1_scaling, 2 * gates, hidden, w1_);
        if (args.interleaved) w1_ = reordered(w1_, gates, hidden, false);
    } else {
        args.w1 = place(args.type, experts * 2 * gates, hidden,
                        args.interleaved ? reordered(w1_, gates, hidden, true) : w1_);
    }
    if (contents_.w2_scaling.is_present())
        args.quantized_w2 = place_quantized(contents_.w2_scaling, hidden, gates, w2_);
    else
        args.w2 = place(args.type, experts * hidden, gates, w2_);
    args.bias1 = place(args.type, experts, 2 * gates,
                       args.interleaved ? reordered(bias1_, gates, 1, true) : bias1_);
    args.bias2 = place(args.type, experts, hidden, bias2_);
    args.topk_ids = ids_.GetDeviceBuffer<std::int32_t>();
    args.topk_weights =
        static_cast<const float*>(place(data_type::fp32, args.tokens, args.top, contents_.weights));
    args.mapped_experts = std::ssize(contents_.expert_map);
    const std::vector<float> map(contents_.expert_map.begin(), contents_.expert_map.end());
    args.expert_map =
        static_cast<const std::int32_t*>(place(data_type::int32, 1, args.mapped_experts, map));
    args.out = out_.data();
}

const void* Layer::place(data_type type, long_index_t rows, long_index_t columns,
                         std::span<const float> values, long_index_t stride) {
    if (values.empty()) return nullptr;
    DeviceMatrix& matrix = tensors_.emplace_back(
        type, 1, rows, columns, gemm_example::Placement{.stride = stride, .ends_flush = true});
    matrix.upload(values);
    return matrix.data();
}

ck_tile::GemmInput Layer::place_quantized(const gemm_example::Scaling& scaling, long_index_t n,
                                          long_index_t k, std::vector<float>& values) {
    const data_type type = is_fp8(scaling)                   ? contents_.fp8_type
                           : scaling.type == data_type::e8m0 ? data_type::fp4
                                                             : data_type::int4;
    const gemm_example::Operand b{true, type, args.experts, n, k, scaling};
    const auto seed = static_cast<std::uint32_t>(contents_.seed + 64 * tensors_.size());
    std::mt19937 random(seed);
    const std::vector<float> codes =
        make_values(values.size(), gemm_example::fill::random, type, seed);
    gemm_example::Blocks blocks = b.make_blocks(false, random);
    for (float& scale : blocks.scales) scale = std::ldexp(scale, -2 - std::ilogb(k) / 2);
    const std::vector<float> exact = b.dequantize(codes, blocks);
    for (long_index_t i = 0; i < std::ssize(values); ++i)
        values[i] = exact[(i / (n * k) * k + i % k) * n + i / k % n];
    if (is_fp8(scaling)) {
        const gemm_example::Placement placement{.layout = ck_tile::gemm_layout::column_major,
                                                .ends_flush = true};
        ck_tile::GemmInput input = tensors_.emplace_back(b.upload(codes, placement)).input();
        b.upload(blocks, input, tensors_);
        return input;
    }
    for (float& value : values) value = static_cast<float>(round_to(args.type, value));
    return gemm_example::Checkpoint(b, codes, blocks)
        .repack(tensors_.emplace_back(type, 0, 0, 0, gemm_example::Placement{}));
}

void Layer::work_in_place() {
    args.out = tensors_.front().data();
    args.out_stride = args.x_stride;
}

ck_tile::status Layer::launch(ck_tile::MoeInstances instances, ck_tile::runtime::stream_t stream) {
    const ck_tile::MoePlan plan = fused_moe_plan(args, instances);
    if (!plan.outcome.ok()) return plan.outcome;
    if (const std::size_t bytes = plan.workspace_bytes; bytes > 0 && workspace_.data() == nullptr) {
        constexpr long_index_t guard = 64;
        workspace_words_ = {0, static_cast<long_index_t>(bytes / 4)};
        workspace_ = {data_type::fp32, {workspace_words_}, guard, guard};
        workspace_.write({}, {});
        args.workspace = {workspace_.data(), bytes};
    }
    return fused_moe(args, instances, stream);
}

std::vector<double> Layer::output() const {
    return (args.out == out_.data() ? out_ : tensors_.front()).download().values;
}

std::string Layer::failure() const {
    const auto [actual, is_intact] = (args.out == out_.data() ? out_ : tensors_.front()).download();
    if (!is_intact) return "bytes around the result were overwritten";
    if (!workspace_.is_intact_outside({&workspace_words_, 1}))
        return "bytes around the workspace were overwritten";

    const std::size_t hidden = shape_.hidden, gates = shape_.intermediate, count = shape_.experts;
    std::vector<reference::Expert> experts;
    for (std::size_t e = 0; e < count; ++e) {
        const auto own = [&](std::span<const float> all) {
            return all.subspan(e * all.size() / count, all.size() / count);
        };
        experts.push_back({hidden, gates, own(w1_), own(w2_), own(bias1_), own(bias2_)});
    }
    std::vector<std::int32_t> ids = contents_.ids;
    if (const std::vector<std::int32_t>& map = contents_.expert_map; !map.empty())
        for (std::int32_t& id : ids) id = id >= 0 && id < std::ssize(map) ? map[id] : -1;
    const auto round = [&](double x) { return round_to(shape_.type, x); };
    const reference::MoeArithmetic arithmetic{
        [&](double gate, double up) { return activate(shape_, gate, up); },
        round,
        product_of(shape_.type, contents_.w1_scaling),
        product_of(shape_.type, contents_.w2_scaling),
        shape_.type == data_type::fp16,
        ck_tile::runtime::current_device().traits().matrix_flushes_subnormals,
        args.is_quantized()};
    const std::vector<reference::Bounded> expected = mixture_of_experts(
        x_, experts, ids, contents_.weights, shape_.top, shape_.weigh_input, arithmetic);
    for (std::size_t i = 0; i < actual.size(); ++i)
        if (!reference::rounds_from_within(actual[i], expected[i].value, expected[i].slack, round))
            return mismatch("out", i, hidden, actual[i], expected[i].value);
    return {};
}

} // namespace moe_example
