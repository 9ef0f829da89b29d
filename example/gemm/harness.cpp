#include "gemm/harness.hpp"

#include "gemm/checkpoint.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>
#include <sstream>

namespace gemm_example {
namespace {

using ck_tile::gemm_activation, ck_tile::reference::summation;

data_type bias_type(const Case& problem) {
    return problem.fp32_bias ? data_type::fp32 : problem.output;
}

std::vector<float> make_values(std::size_t count, fill init, data_type type, std::mt19937& random) {
    std::vector<float> values(count);
    // Box-Muller. The standard distribution is slow, and differs between standard libraries.
    const auto uniform = [&] { return (static_cast<float>(random() >> 9) + 0.5F) * 0x1p-23F; };
    const auto normal = [&] {
        const float radius = std::sqrt(-2 * std::log(uniform()));
        return radius * std::cos(2 * std::numbers::pi_v<float> * uniform());
    };
    for (std::size_t i = 0; i < count; ++i) {
        float value = 1;
        if (init == fill::ramp) value = static_cast<float>(i % 13) - 6;
        if (init == fill::integers) value = static_cast<float>(random() % 5) - 2;
        if (init == fill::random)
            value = type == data_type::int8 ? static_cast<float>(random() % 256) - 128 : normal();
        if (type == data_type::int4) value = 8 + (init == fill::random ? 4 * value : value);
        if (type == data_type::fp4 && init == fill::random) value *= 2;
        values[i] = nearest_value(type, value);
    }
    return values;
}

/// Batches that share their memory must share their values.
void repeat_first_batch(std::vector<float>& values, long_index_t batch) {
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = values[i % (values.size() / batch)];
}

double activate(gemm_activation activation, double x) {
    if (activation != gemm_activation::none && x == -INFINITY) return 0; // Each one's limit.
    switch (activation) {
    case gemm_activation::relu: return x < 0 ? 0 : x;
    case gemm_activation::gelu:
        return x / 2 *
               (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
    case gemm_activation::silu: return x / (1 + std::exp(-x));
    default: return x;
    }
}

bool are_integers(const std::vector<float>& values) {
    return std::ranges::all_of(values, [](float x) { return x == std::trunc(x); });
}

bool has_fp16_subnormals(const std::vector<float>& values) {
    return std::ranges::any_of(values, [](float x) { return x != 0 && std::abs(x) < 0x1p-14F; });
}

float largest(const std::vector<float>& values) {
    float result = 0;
    for (const float x : values) result = std::max(result, std::abs(x));
    return result;
}

} // namespace

summation summation_of(data_type input) {
    if (input == data_type::fp32 || input == data_type::int8) return summation::rounded;
    const ck_tile::target_traits traits = ck_tile::runtime::current_device().traits();
    if (traits.matrix == ck_tile::matrix_unit::wgmma)
        return size_of(input) == 1 ? summation::sm_90a_fp8 : summation::sm_90a;
    // gfx11 multiplies tf32 as fp32, on the vector unit.
    return traits.has_inexact_products && input != data_type::tf32 ? summation::gfx11
                                                                   : summation::rounded;
}

std::vector<float> make_values(std::size_t count, fill init, data_type type, std::uint32_t seed) {
    std::mt19937 random(seed);
    return make_values(count, init, type, random);
}

Extents shape_of(extent shape, const Case& problem) {
    if (shape == extent::none) return {0, 0};
    return {shape == extent::row || shape == extent::element ? problem.m : 1,
            shape == extent::column || shape == extent::element ? problem.n : 1};
}

std::string describe(const Case& p) {
    std::ostringstream text;
    text << name_of(p.input) << " to " << name_of(p.output) << ", " << p.batch << " x " << p.m
         << 'x' << p.n << 'x' << p.k;
    for (const Placement& matrix : {p.a, p.b, p.c})
        text << ", " << name_of(matrix.layout) << ' ' << matrix.stride << '/' << matrix.batch_stride
             << '+' << matrix.misalignment;
    text << ", init " << static_cast<int>(p.init) << " seed " << p.seed << ", alpha " << p.alpha
         << " beta " << p.beta << " scales " << static_cast<int>(p.a_scale)
         << static_cast<int>(p.b_scale) << " bias " << static_cast<int>(p.bias) << " activation "
         << static_cast<int>(p.activation) << ", split_k " << p.split_k
         << (p.stream_k ? " stream_k" : "") << (p.persistent ? " persistent " : " ")
         << name_of(p.pipeline) << ' ' << p.config;
    for (const std::int32_t end : p.group_ends) text << ' ' << end;
    return text.str();
}

ck_tile::GemmArgs outline(const Case& p) {
    ck_tile::GemmArgs args{
        .m = p.m,
        .n = p.n,
        .k = p.k,
        .batch = p.batch,
        .a = {nullptr, p.input, p.a.layout, p.a.stride, p.a.batch_stride},
        .b = {nullptr, p.b_operand().type, p.b.layout, p.b.stride, p.b.batch_stride},
        .c = {nullptr, p.output, p.c.layout, p.c.stride, p.c.batch_stride},
        .epilogue = {.alpha = p.alpha, .beta = p.beta, .activation = p.activation},
        .split_k = p.split_k,
        .pipeline = p.pipeline,
        .config = p.config.empty() ? nullptr : p.config.c_str(),
        .persistent = p.persistent,
        .stream_k = p.stream_k,
        .groups = {p.grouping}};
    p.a_operand().outline(args.a);
    p.b_operand().outline(args.b);
    return args;
}

ck_tile::target current_target() {
    const ck_tile::runtime::device_info device = ck_tile::runtime::current_device();
    if (const ck_tile::chip_traits* chip = device.chip()) return chip->family;
    throw std::runtime_error(ck_tile::runtime::explain_missing_code(device.arch));
}

Inputs make_inputs(const Case& p) {
    std::mt19937 random(p.seed != 0 ? p.seed : std::random_device{}());
    const auto extra = [&](extent shape, data_type type) {
        const auto [rows, columns] = shape_of(shape, p);
        return make_values(p.batch * rows * columns, p.init, type, random);
    };
    Inputs inputs{
        .a = make_values(p.count_of('a') * p.m * p.k, p.init, p.input, random),
        .b = make_values(p.count_of('b') * p.k * p.n, p.init, p.b_operand().type, random),
        .c = make_values(p.beta != 0 ? p.count_of('c') * p.m * p.n : 0, p.init, p.output, random),
        .a_scale = extra(p.a_scale, data_type::fp32),
        .b_scale = extra(p.b_scale, data_type::fp32),
        .bias = extra(p.bias, bias_type(p)),
        .a_blocks = p.a_operand().make_blocks(p.init != fill::random, random),
        .b_blocks = p.b_operand().make_blocks(p.init != fill::random, random)};
    // A scale of 0 would hide the product.
    std::ranges::replace(inputs.a_scale, 0.0F, 3.0F);
    std::ranges::replace(inputs.b_scale, 0.0F, 3.0F);
    if (p.a.batch_stride == 0) repeat_first_batch(inputs.a, p.count_of('a'));
    if (p.b.batch_stride == 0) repeat_first_batch(inputs.b, p.count_of('b'));
    return inputs;
}

Harness::Harness(Case problem, Inputs inputs)
    : problem_(std::move(problem)), inputs_(std::move(inputs)),
      a_(problem_.a_operand().upload(inputs_.a, problem_.a)),
      b_(problem_.b_operand().upload(inputs_.b, problem_.b)),
      c_(problem_.output, problem_.count_of('c'), problem_.m, problem_.n, problem_.c),
      group_ends_(problem_.group_ends) {
    reset_output();
    args = outline(problem_);
    args.a = a_.input();
    args.b = b_.input();
    args.c = c_.output();
    problem_.a_operand().upload(inputs_.a_blocks, args.a, extras_);
    if (problem_.b_scaling.checkpoint)
        args.b = Checkpoint(problem_.b_operand(), inputs_.b, inputs_.b_blocks).repack(b_);
    else
        problem_.b_operand().upload(inputs_.b_blocks, args.b, extras_);
    if (!problem_.group_ends.empty())
        args.groups.ends = group_ends_.GetDeviceBuffer<std::int32_t>();
    args.epilogue.a_scale = place(problem_.a_scale, data_type::fp32, inputs_.a_scale);
    args.epilogue.b_scale = place(problem_.b_scale, data_type::fp32, inputs_.b_scale);
    args.epilogue.bias = place(problem_.bias, bias_type(problem_), inputs_.bias);
}

ck_tile::GemmTensor Harness::place(extent shape, data_type type, const std::vector<float>& values) {
    if (shape == extent::none) return {};
    const auto [rows, columns] = shape_of(shape, problem_);
    DeviceMatrix& matrix =
        extras_.emplace_back(type, problem_.batch, rows, columns, Placement{.ends_flush = true});
    matrix.upload(values);
    return {matrix.data(), type, rows > 1 ? columns : 0, columns > 1 ? 1 : 0, rows * columns};
}

void Harness::reset_output() { c_.upload(inputs_.c); }

void Harness::provide_workspace(ck_tile::GemmInstances instances) {
    const std::size_t bytes = gemm_workspace_bytes(args, instances);
    if (bytes <= args.workspace.bytes) return;
    constexpr long_index_t guard = 64;
    workspace_words_ = {0, static_cast<long_index_t>((bytes + 3) / 4)};
    workspace_ = {data_type::fp32, {workspace_words_}, guard, guard};
    workspace_.write({}, {});
    args.workspace = {workspace_.data(), bytes};
}

ck_tile::status Harness::launch(ck_tile::GemmInstances instances,
                                ck_tile::runtime::stream_t stream) {
    provide_workspace(instances);
    return gemm(args, instances, stream);
}

Harness::Expected Harness::apply_epilogue(Expected product, std::size_t i) const {
    const Case& p = problem_;
    // A smooth activation has a slope of up to 1.13, and adds the errors of its exponential.
    const bool smooth =
        p.activation == gemm_activation::gelu || p.activation == gemm_activation::silu;
    const auto at = [&](extent shape, const std::vector<float>& values, double absent) {
        if (values.empty()) return absent;
        const auto [rows, columns] = shape_of(shape, p);
        return static_cast<double>(
            values[(i / p.n / p.m * rows + i / p.n % p.m % rows) * columns + i % p.n % columns]);
    };
    const double scale =
        p.alpha * at(p.a_scale, inputs_.a_scale, 1) * at(p.b_scale, inputs_.b_scale, 1);
    const double old = inputs_.c.empty() ? 0 : 1.0 * p.beta * inputs_.c[i % inputs_.c.size()];
    const double bias = at(p.bias, inputs_.bias, 0);
    const double linear = scale * product.value + old + bias;
    const double slack = std::abs(scale) * product.slack +
                         ck_tile::reference::gemm_tolerance * (std::abs(old) + std::abs(bias));
    return {activate(p.activation, linear), std::isfinite(linear) ? slack * (smooth ? 1.5 : 1) : 0};
}

std::vector<Harness::Part> Harness::multiply_parts(Multiply multiply, std::vector<float> a,
                                                   std::vector<float> b) const {
    const Case& p = problem_;
    if (p.input == data_type::tf32) {
        std::ranges::transform(a, a.begin(), ck_tile::round_to_tf32);
        std::ranges::transform(b, b.begin(), ck_tile::round_to_tf32);
    }
    const std::size_t m = p.m, n = p.n, k = p.k;
    std::vector<Part> parts;
    if (p.grouping == ck_tile::gemm_grouping::none)
        parts.push_back({multiply(a, b, m, n, k, p.batch), 0});

    const bool along_m = p.grouping == ck_tile::gemm_grouping::m;
    long_index_t begin = 0;
    for (std::size_t group = 0; group < p.group_ends.size(); ++group) {
        const std::size_t length =
            std::clamp<long_index_t>(p.group_ends[group], begin, along_m ? p.m : p.k) - begin;
        if (along_m && length > 0) {
            parts.push_back({multiply(std::span(a).subspan(begin * k, length * k),
                                      std::span(b).subspan(group * k * n, k * n), length, n, k, 1),
                             (group * m + begin) * n});
        } else if (!along_m) {
            std::vector<float> columns(m * length);
            for (std::size_t i = 0; i < columns.size(); ++i)
                columns[i] = a[i / length * k + begin + i % length];
            parts.push_back(
                {multiply(columns, std::span(b).subspan(begin * n, length * n), m, n, length, 1),
                 group * m * n});
        }
        begin += static_cast<long_index_t>(length);
    }
    return parts;
}

Verdict Harness::verify(Multiply multiply, const HostFunctor& functor) const {
    const Case& p = problem_;
    const auto [actual, intact] = c_.download();
    if (!intact) return {"bytes around C were overwritten"};
    if (!workspace_.is_intact_outside({&workspace_words_, 1}))
        return {"bytes around the workspace were overwritten"};

    // MX operands become bf16 on the targets whose sums depend on the type.
    const summation kind =
        summation_of(p.a_scaling.type == data_type::e8m0 ? data_type::bf16 : p.input);
    const std::vector<float> a = p.a_operand().dequantize(inputs_.a, inputs_.a_blocks),
                             b = p.b_operand().dequantize(inputs_.b, inputs_.b_blocks);
    const double weight_rounding = !p.rounds_weights            ? 0
                                   : p.input == data_type::bf16 ? 0x1p-8
                                                                : 0x1p-11;
    const double product = 1.0 * largest(a) * largest(b);
    const bool exact_sums = are_integers(a) && are_integers(b) && product * p.k < 0x1p24 &&
                            kind != summation::gfx11 &&
                            (kind != summation::sm_90a_fp8 || product <= 64);
    const double subnormal_slack =
        kind == summation::gfx11 && p.input != data_type::bf16 &&
                (has_fp16_subnormals(a) || has_fp16_subnormals(b))
            ? ck_tile::reference::gfx11_subnormal_slack(p.k, std::max(largest(a), largest(b)))
            : 0;
    const bool is_plain = args.epilogue.is_plain();
    Verdict verdict{.failure = {},
                    .exact = p.output == data_type::int32 || (exact_sums && is_plain)};

    std::size_t wrong = 0, computed = 0;
    std::ostringstream first;
    for (const auto& [sums, first_index] : multiply_parts(multiply, a, b))
        for (std::size_t own = 0; own < sums.value.size(); ++own) {
            const std::size_t i = first_index + own;
            const double result = actual[computed++];
            // Exact sums leave only the epilogue's own roundings.
            const double slack = exact_sums
                                     ? ck_tile::reference::gemm_tolerance * sums.magnitude[own]
                                     : gemm_slack(sums, own, kind) + subnormal_slack +
                                           weight_rounding * sums.magnitude[own];
            Expected expected{sums.value[own], verdict.exact ? 0 : slack};
            if (!is_plain) expected = apply_epilogue(expected, i);
            const double value = functor ? functor(expected.value, i) : expected.value;
            verdict.largest_error = std::max(verdict.largest_error, std::abs(result - value));
            if (ck_tile::reference::rounds_from_within(
                    result, value, expected.slack, [&](double x) { return round_to(p.output, x); }))
                continue;
            if (wrong++ > 0) continue;
            first.precision(9);
            first << "c[" << i / p.n / p.m << ", " << i / p.n % p.m << ", " << i % p.n << "] is "
                  << result << " instead of " << value;
        }
    for (std::size_t i = computed; i < actual.size(); ++i)
        if (inputs_.c.empty() ? !std::isnan(actual[i]) : actual[i] != inputs_.c[i])
            return {"a row after the last group was overwritten"};
    if (wrong > 0)
        verdict.failure = std::to_string(wrong) + " of " + std::to_string(actual.size()) +
                          " elements are wrong; " + first.str();
    return verdict;
}

} // namespace gemm_example
