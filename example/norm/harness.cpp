#include "norm/harness.hpp"

#include "ck_tile/reference/norm.hpp"
#include "ck_tile/reference/quantize.hpp"

namespace norm_example {
namespace {

namespace reference = ck_tile::reference;
using ck_tile::quant_scaling, ck_tile::quant_type, ck_tile::scale_rule, example::round_to;

class Random {
public:
    explicit Random(unsigned seed) : state_(seed) {}

    /// From 0 to below 1.
    double uniform() {
        state_ = state_ * 6364136223846793005ULL + 1442695040888963407ULL;
        return static_cast<double>(state_ >> 11) * 0x1p-53;
    }
    /// Roughly normal, and from -3 to 3.
    double normal() { return 2 * (uniform() + uniform() + uniform()) - 3; }

private:
    std::uint64_t state_;
};

struct Limits {
    double epsilon, tiniest, largest;
};

Limits limits_of(data_type type) {
    if (type == data_type::fp16) return {0x1p-10, 0x1p-24, 65504};
    return type == data_type::bf16 ? Limits{0x1p-7, 0x1p-133, 0x1.fep127}
                                   : Limits{0x1p-23, 0x1p-149, 0x1.fffffep127};
}

/// Element `j` of a row of one `sort`, given a `size` from 0 to 1 that the whole row shares.
double hard_value(long_index_t sort, long_index_t j, double size, Limits limits, Random& random) {
    const double span = std::log2(limits.largest) - 3, x = random.normal();
    switch (sort % 10) {
    case 0: return (1 + x * limits.epsilon * 4) * std::exp2(span * size);
    case 1: return x * limits.largest / 3;
    case 2: return x * limits.tiniest * std::exp2(span * size * size);
    case 3: return std::copysign(0.0, x);
    case 4: return -limits.largest * size;
    case 5: return j == 1 ? 1000 * (1 + limits.epsilon) : 1000;
    case 6: return j % 97 == 0 ? 3000 : x;
    case 7: return x * std::exp2((j / 32 * 37 % 64 - 32) * span / 32);
    // With such largest values, many quotients lie halfway between two codes.
    case 8: return j % 32 == 0 ? 7 : std::round(x * 64) / 32;
    default: return j % 32 == 0 ? 127.0 / 16 : std::round(x * 64) / 32;
    }
}

std::vector<float> make_x(const Case& c, Random& random) {
    std::vector<float> x(c.m * c.n);
    for (long_index_t i = 0; i < c.m && c.n > 0; ++i) {
        const double size = random.uniform();
        for (long_index_t j = 0; j < c.n; ++j)
            x[i * c.n + j] =
                round_to(c.type, c.values == Values::normal
                                     ? (random.normal() + size - 0.5) * (size + 0.25)
                                     : hard_value(i + c.seed, j, size, limits_of(c.type), random));
        const float poisons[] = {NAN, INFINITY, -INFINITY};
        if (c.values == Values::not_finite && i % 4 < 3 && i < 128)
            x[i * c.n + static_cast<long_index_t>(random.uniform() * c.n)] = poisons[i % 4];
    }
    return x;
}

Matrix make_matrix(data_type type, long_index_t rows, long_index_t columns, long_index_t stride,
                   long_index_t offset, long_index_t step = 1) {
    Matrix matrix{.stride = stride};
    for (long_index_t i = 0; i < rows && columns > 0; ++i)
        matrix.lines.push_back({i * stride, columns, step});
    matrix.tensor = {type, matrix.lines, 256 + offset, 256};
    return matrix;
}

bool is_same(double left, double right) {
    return left == right || (std::isnan(left) && std::isnan(right));
}

std::string difference(const char* name, std::size_t at, double found, double expected) {
    ck_tile::instance_name text;
    text.append("element %zu of %s is %.9g, but should be %.9g", at, name, found, expected);
    return text.text;
}

std::string compare(const char* name, const Matrix& matrix, data_type type,
                    const std::vector<reference::NormValue>& expected) {
    const std::vector<double> found = matrix.read();
    const Limits limits = limits_of(type);
    for (std::size_t i = 0; i < found.size(); ++i) {
        const double exact = expected[i].value;
        const double bound = expected[i].bound(limits.epsilon, limits.tiniest);
        // A result within the bound may lie beyond the type's range.
        const bool may_overflow =
            std::isinf(found[i]) && std::copysign(1.0, found[i]) * exact + bound > limits.largest;
        if (!(std::abs(found[i] - exact) <= bound) && !is_same(found[i], exact) && !may_overflow)
            return difference(name, i, found[i], exact);
    }
    return "";
}

reference::Quantizer quantizer_of(ck_tile::quant_format format, std::size_t n) {
    using Element = reference::ElementFormat;
    using Rule = reference::ScaleRule;
    const Element element = format.type == quant_type::fp8_ocp    ? Element::e4m3_ocp()
                            : format.type == quant_type::fp8_fnuz ? Element::e4m3_fnuz()
                            : format.type == quant_type::int8     ? Element::int8()
                                                                  : Element::e2m1();
    const bool is_mx = format.scaling == quant_scaling::mx;
    const Rule rule = format.rule == scale_rule::floor            ? Rule::floor
                      : format.rule == scale_rule::rceil || is_mx ? Rule::rceil
                                                                  : Rule::quotient;
    if (is_mx) return {element, 1, 32, rule, 0};
    if (format.scaling == quant_scaling::per_token) return {element, 1, n, rule, 0x1p-80};
    return {element, format.scaling == quant_scaling::block_1x128 ? 1U : 128U, 128, rule, 1e-4F};
}

} // namespace

std::string describe(const Case& c) {
    const char* const kinds[] = {"none", "rms", "layer"};
    const char* const types[] = {"none", "fp8_ocp", "fp8_fnuz", "int8", "fp4"};
    const char* const scalings[] = {"per_token", "block_1x128", "block_128x128", "mx"};
    const char* const rules[] = {"usual", "rceil", "floor"};
    const char* const values[] = {"normal", "hard", "not_finite"};
    char text[400];
    std::snprintf(
        text, sizeof text,
        "-norm=%s -prec=%s -m=%ld -n=%ld -eps=%g -backward=%d -residual=%d -weight=%d "
        "-bias=%d -fp32_weights=%d -in_place=%d -quant=%s -scaling=%s -rule=%s "
        "-column_major_scales=%d -padding=%ld -offset=%ld -values=%s -seed=%u",
        kinds[static_cast<int>(c.kind)], name_of(c.type), c.m, c.n, c.eps, c.backward, c.residual,
        c.weight, c.bias, c.fp32_weights, c.in_place, types[static_cast<int>(c.format.type)],
        scalings[static_cast<int>(c.format.scaling)], rules[static_cast<int>(c.format.rule)],
        c.column_major_scales, c.padding, c.offset, values[static_cast<int>(c.values)], c.seed);
    return text;
}

void Matrix::reset() {
    tensor.write(values.empty() ? std::span<const example::Line>() : lines, values);
}

Harness::Harness(const Case& c) : case_(c) {
    Random random(c.seed);
    const data_type weight_type = c.fp32_weights ? data_type::fp32 : c.type;
    const auto rows = [&] { return make_matrix(c.type, c.m, c.n, c.n + c.padding, c.offset); };
    const auto weights = [&] { return make_matrix(weight_type, 1, c.n, c.n, c.offset); };
    const auto filled = [&](Matrix matrix, data_type type) {
        matrix.values.resize(matrix.lines.size() * c.n);
        for (float& value : matrix.values) value = round_to(type, random.normal());
        return matrix;
    };
    const auto input = [](const Matrix& matrix) {
        return ck_tile::NormInput{matrix.tensor.data(), matrix.stride};
    };
    const auto output = [](const Matrix& matrix) {
        return ck_tile::NormOutput{matrix.tensor.data(), matrix.stride};
    };
    const bool normalises = c.kind != norm_kind::none;

    x_ = rows();
    x_.values = make_x(c, random);
    if (c.residual) residual_ = filled(rows(), c.type);
    if (c.weight && normalises) weight_ = filled(weights(), weight_type);
    if (normalises && !c.in_place) result_ = rows();
    if (c.backward) {
        d_y_ = filled(rows(), c.type);
        if (c.weight) d_weight_ = weights();
        if (c.bias) d_bias_ = weights();
        backward = {.kind = c.kind,
                    .type = c.type,
                    .m = c.m,
                    .n = c.n,
                    .eps = c.eps,
                    .x = input(x_),
                    .d_y = input(d_y_),
                    .d_sum = input(residual_),
                    .weight = weight_.tensor.data(),
                    .fp32_weights = c.fp32_weights,
                    .d_x = output(c.in_place ? d_y_ : result_),
                    .d_weight = d_weight_.tensor.data(),
                    .d_bias = d_bias_.tensor.data()};
    } else {
        if (c.bias && normalises) bias_ = filled(weights(), weight_type);
        if (c.residual && !c.in_place) sum_ = rows();
        forward = {.kind = c.kind,
                   .type = c.type,
                   .m = c.m,
                   .n = c.n,
                   .eps = c.eps,
                   .x = input(x_),
                   .residual = input(residual_),
                   .weight = weight_.tensor.data(),
                   .bias = bias_.tensor.data(),
                   .fp32_weights = c.fp32_weights,
                   .y = output(c.in_place && normalises ? x_ : result_),
                   .sum = output(c.in_place ? residual_ : sum_)};
    }
    if (c.format.type != quant_type::none) {
        const long_index_t bytes = c.format.row_bytes(c.n), down = c.format.scale_rows(c.m),
                           across = c.format.scale_columns(c.n);
        const long_index_t row_stride = c.column_major_scales ? 1 : across + c.padding % 64,
                           column_stride = c.column_major_scales ? down + c.padding % 64 : 1;
        codes_ = make_matrix(data_type::int8, c.m, bytes, bytes + c.padding, c.offset);
        scales_ = make_matrix(c.format.scale_bytes() == 1 ? data_type::int8 : data_type::fp32,
                              c.n > 0 ? down : 0, across, row_stride, c.offset, column_stride);
        forward.quantized = {c.format,      codes_.tensor.data(), scales_.tensor.data(),
                             codes_.stride, row_stride,           column_stride};
    }
    reset();
}

std::string Harness::instance_name() const {
    const auto name = [](const auto& plan) -> std::string {
        return plan.outcome.ok() && plan.instance ? plan.instance->name().text : "";
    };
    return case_.backward ? name(norm_bwd_plan(backward, backward_instances))
                          : name(norm_fwd_plan(forward, forward_instances));
}

ck_tile::status Harness::launch(ck_tile::runtime::stream_t stream) {
    const ck_tile::NormFwdArgs& f = forward;
    if (!case_.backward && f.kind == norm_kind::none && !case_.residual)
        return ck_tile::quantize({f.type, f.m, f.n, f.x, f.quantized}, forward_instances, stream);
    if (!case_.backward) return norm_fwd(forward, forward_instances, stream);
    if (workspace_.tensor.data() == nullptr) {
        const std::size_t bytes = norm_bwd_workspace_bytes(backward, backward_instances);
        workspace_ = make_matrix(data_type::fp32, 1, bytes / sizeof(float), 0, 0);
        workspace_.reset();
        backward.workspace = {workspace_.tensor.data(), bytes};
    }
    return norm_bwd(backward, backward_instances, stream);
}

void Harness::reset() {
    for (Matrix* matrix : {&x_, &residual_, &weight_, &bias_, &d_y_, &result_, &sum_, &codes_,
                           &scales_, &d_weight_, &d_bias_, &workspace_})
        matrix->reset();
}

std::vector<double> Harness::outputs() const {
    std::vector<double> all;
    for (const Matrix* matrix :
         {&codes_, &scales_, &d_weight_, &d_bias_, &sum_, &result_, &x_, &d_y_})
        for (const double value : matrix->read()) all.push_back(value);
    return all;
}

std::string Harness::verify() const {
    const Case& c = case_;
    const bool normalises = c.kind != norm_kind::none;
    const Matrix& result = !c.in_place || !normalises ? result_ : c.backward ? d_y_ : x_;
    const Matrix& sum = c.in_place && !c.backward ? residual_ : sum_;
    for (const Matrix* matrix : {&x_, &residual_, &weight_, &bias_, &d_y_, &result_, &sum_, &codes_,
                                 &scales_, &d_weight_, &d_bias_, &workspace_}) {
        const bool is_output = matrix->values.empty() || matrix == &result || matrix == &sum;
        if (!matrix->tensor.is_intact_outside(is_output ? matrix->lines
                                                        : std::span<const example::Line>()))
            return "something was written outside the outputs";
    }

    std::vector<float> x = x_.values;
    if (c.residual && !c.backward) {
        const std::vector<double> found = sum.read();
        for (std::size_t i = 0; i < x.size(); ++i) {
            x[i] = round_to(c.type, x[i] + residual_.values[i]);
            if (!is_same(found[i], x[i])) return difference("sum", i, found[i], x[i]);
        }
    }
    if (!normalises) return verify_quantized({x.begin(), x.end()});

    const reference::NormResult expected = reference::norm(
        {static_cast<std::size_t>(c.m), static_cast<std::size_t>(c.n), c.kind == norm_kind::layer,
         c.eps, x, weight_.values, bias_.values, d_y_.values, residual_.values},
        c.backward);
    const data_type weight_type = c.fp32_weights ? data_type::fp32 : c.type;
    if (!c.backward) {
        const std::string failure = compare("y", result, c.type, expected.y);
        return failure.empty() ? verify_quantized(result.read()) : failure;
    }
    std::string failure = compare("d_x", result, c.type, expected.d_x);
    if (failure.empty()) failure = compare("d_weight", d_weight_, weight_type, expected.d_weight);
    if (failure.empty()) failure = compare("d_bias", d_bias_, weight_type, expected.d_bias);
    return failure;
}

std::string Harness::verify_quantized(const std::vector<double>& source) const {
    const ck_tile::quant_format format = case_.format;
    if (format.type == quant_type::none) return "";
    const reference::Quantized expected =
        reference::quantize(source, case_.m, case_.n, quantizer_of(format, case_.n));
    const auto byte = [](double stored) { return static_cast<int>(stored) & 255; };

    const std::vector<double> scales = scales_.read(), codes = codes_.read();
    for (std::size_t i = 0; i < expected.scales.size(); ++i) {
        double scale = scales[i];
        if (format.scaling == quant_scaling::mx)
            scale = byte(scale) == 255 ? NAN : std::ldexp(1.0, byte(scale) - 127);
        if (!is_same(scale, expected.scales[i]))
            return difference("the scales", i, scale, expected.scales[i]);
    }
    for (std::size_t i = 0; i < expected.codes.size(); ++i) {
        const int code =
            format.type == quant_type::fp4 ? byte(codes[i / 2]) >> i % 2 * 4 & 15 : byte(codes[i]);
        if (code != expected.codes[i]) return difference("the codes", i, code, expected.codes[i]);
    }
    return "";
}

} // namespace norm_example
