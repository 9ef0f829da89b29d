// -load and -save. Sequences of varying length lie end to end in a file, with batch size 1.
#include "common/program.hpp"
#include "common/safetensors.hpp"
#include "fmha/harness/inputs.hpp"
#include "fmha/harness/sizes.hpp"

#include <numeric>

namespace fmha_example {
namespace {

using ck_tile::data_type;
using Shape = std::vector<std::int64_t>;
using Strides = std::array<std::int64_t, 4>;

/// Of a dense four-dimensional tensor. A dimension of length 1 repeats, so its stride is 0.
Strides strides_of(const Shape& shape) {
    Strides strides{};
    std::int64_t elements = 1;
    for (int i = 3; i >= 0; elements *= shape[i--]) strides[i] = shape[i] == 1 ? 0 : elements;
    return strides;
}

/// Where the sequences lie along one dimension of a tensor in a file.
struct Axis {
    std::vector<int> lengths;
    std::vector<std::int64_t> starts;
    std::int64_t extent = 0;

    Axis(const Case& test, int width)
        : lengths(test.batch, width), starts(test.batch), extent(width) {}
    Axis(const Case& test, const Sequences& sequences) : Axis(test, sequences.longest) {
        lengths = sequences.used;
        if (!test.end_to_end) return;
        std::exclusive_scan(lengths.begin(), lengths.end(), starts.begin(), std::int64_t{0});
        extent = starts.back() + lengths.back();
    }
};

/// A four-dimensional tensor in a file.
struct Form {
    bool end_to_end;
    int batches, heads;
    Axis rows, columns;

    Form(const Case& test, int head_count, Axis row_axis, Axis column_axis)
        : end_to_end(test.end_to_end), batches(test.end_to_end ? 1 : test.batch), heads(head_count),
          rows(std::move(row_axis)), columns(std::move(column_axis)) {}

    /// A value for each row has no fourth dimension.
    Shape shape(bool has_columns = true) const {
        if (!has_columns) return {batches, heads, rows.extent};
        return {batches, heads, rows.extent, columns.extent};
    }

    /// Calls `visit(batch, head, row, column, position in the file)` for every element in use.
    template <class Visit>
    void for_each(const Strides& strides, Visit visit) const {
        for (int b = 0; b < std::ssize(rows.lengths); ++b)
            for (int h = 0; h < heads; ++h)
                for (int i = 0; i < rows.lengths[b]; ++i) {
                    const std::int64_t row =
                        b * strides[0] + h * strides[1] + (rows.starts[b] + i) * strides[2];
                    for (int j = 0; j < columns.lengths[b]; ++j)
                        visit(b, h, i, j, row + (columns.starts[b] + j) * strides[3]);
                }
    }
};

Form query_form(const Case& test, int width) {
    return {test, test.heads, {test, test.queries}, {test, width}};
}
Form key_form(const Case& test, int width) {
    return {test, test.heads_k, {test, test.keys}, {test, width}};
}
Form score_form(const Case& test) {
    return {test, test.heads, {test, test.queries}, {test, test.keys}};
}

void require(bool holds, const safetensors::Reader& file, const std::string& name,
             const std::string& rule) {
    if (!holds) file.refuse("tensor '" + name + "' " + rule);
}

void require_shape(const safetensors::Reader& file, const std::string& name, const Shape& found,
                   const Shape& expected) {
    require(found == expected, file, name,
            "is " + safetensors::to_string(found) + "; to match the others it must be " +
                safetensors::to_string(expected));
}

/// The lengths that `name`, a list of integers, gives: directly, or as its differences.
std::vector<int> read_lengths(const safetensors::Reader& file, const std::string& name,
                              bool is_cumulative, std::int64_t rows) {
    const safetensors::Tensor tensor = file.read(name, 1);
    require(tensor.dtype == "I32" || tensor.dtype == "I64", file, name,
            "must be I32, not " + tensor.dtype);
    const std::vector<double> values = tensor.values();
    for (const double x : values)
        require(x >= 0 && x <= static_cast<double>(rows), file, name,
                "must hold values from 0 to " + std::to_string(rows));
    std::vector<int> lengths(values.begin(), values.end());
    if (!is_cumulative) return lengths;
    require(lengths.size() > 1 && lengths[0] == 0 && lengths.back() == rows &&
                std::ranges::is_sorted(lengths),
            file, name, "must rise from 0 to the " + std::to_string(rows) + " rows of its tensors");
    std::adjacent_difference(lengths.begin(), lengths.end(), lengths.begin());
    return {lengths.begin() + 1, lengths.end()};
}

/// With `is_shared`, the keys take the queries' `cu_seqlens_q`.
Sequences read_sequences(const safetensors::Reader& file, const Case& test, const std::string& side,
                         const Shape& shape, bool is_shared = false) {
    Sequences sequences;
    if (test.end_to_end) {
        require(shape[0] == 1, file, side, "must have batch size 1, because there are cu_seqlens");
        const std::string name = "cu_seqlens_" + side;
        sequences.allocated = read_lengths(file, is_shared ? "cu_seqlens_q" : name, true, shape[2]);
    } else {
        sequences.allocated.assign(shape[0], static_cast<int>(shape[2]));
    }
    sequences.used = sequences.allocated;
    if (const std::string name = "seqused_" + side; file.contains(name)) {
        require(!test.end_to_end, file, name, "cannot be combined with cu_seqlens");
        sequences.used = read_lengths(file, name, false, shape[2]);
        require_shape(file, name, {std::ssize(sequences.used)}, {shape[0]});
    }
    return sequences;
}

/// [1, heads, rows, columns] in flash-attention's order for sequences that lie end to end.
Shape rows_first(const Shape& shape) { return {shape[2], shape[1], shape[3]}; }

/// The elements that `form` uses. Only a bias may hold -inf.
Heads gather(const safetensors::Reader& file, const std::string& name, const Form& form,
             const std::vector<double>& values, const Strides& strides) {
    Heads heads;
    for (std::size_t b = 0; b < form.rows.lengths.size(); ++b)
        heads.insert(heads.end(), form.heads,
                     Matrix(form.rows.lengths[b], form.columns.lengths[b]));
    form.for_each(strides, [&](int b, int h, int i, int j, std::int64_t at) {
        heads[b * form.heads + h](i, j) = values[at];
        if (std::isfinite(values[at]) || (name == "bias" && values[at] < 0)) return;
        require(false, file, name, "holds " + std::to_string(values[at]));
    });
    return heads;
}

Heads read_heads(const safetensors::Reader& file, const std::string& name, const Form& form,
                 bool has_columns = true) {
    const safetensors::Tensor tensor = file.read(name);
    Shape shape = form.shape(has_columns);
    Strides strides = strides_of(form.shape());
    // Sequences that lie end to end need no batch dimension.
    if (form.end_to_end && tensor.shape.size() + 1 == shape.size()) {
        if (has_columns) strides = {0, shape[3], shape[1] * shape[3], 1};
        shape = has_columns ? rows_first(shape) : Shape{shape[1], shape[2]};
    }
    require_shape(file, name, tensor.shape, shape);
    return gather(file, name, form, tensor.values(), strides);
}

/// What a bias adds to the scores, when the kernels hold it as `type`.
std::vector<double> bias_values(const safetensors::Reader& file, const safetensors::Tensor& bias,
                                data_type type) {
    std::vector<double> values = bias.values();
    if (bias.dtype == "BOOL") {
        for (double& x : values) x = x != 0 ? 0 : -INFINITY;
        return values;
    }
    require(bias.is_floating(), file, "bias",
            "is " + bias.dtype + "; it must be BOOL for a mask, or a float type to be added");
    // A mask is often the lowest finite value of a wider type. Unlike -inf, it leaves a row that
    // holds nothing else with a softmax.
    const double lowest = -largest_finite(type);
    const auto is_below = [&](double x) { return x < lowest && std::isfinite(x); };
    if (std::ranges::any_of(values, is_below))
        std::fprintf(stderr,
                     "note: values of 'bias' below %g, the lowest of %s, are raised to it\n",
                     lowest, name_of(type));
    std::ranges::replace_if(values, is_below, lowest);
    return values;
}

/// The bias is broadcast against the scores, by PyTorch's rule.
Heads read_bias(const safetensors::Reader& file, const Case& test, int& bias_heads) {
    const safetensors::Tensor bias = file.read("bias");
    Form form = score_form(test);
    Shape shape = bias.shape;
    while (shape.size() < 4) shape.insert(shape.begin(), 1);
    require(
        std::ranges::equal(shape, form.shape(), [](auto x, auto y) { return x == y || x == 1; }),
        file, "bias",
        "is " + safetensors::to_string(bias.shape) + "; it must broadcast to the scores, " +
            safetensors::to_string(form.shape()));
    if (shape[1] == 1) form.heads = 1;
    if (shape[0] == 1 && !test.end_to_end) {
        form.rows.lengths = {test.queries.longest};
        form.columns.lengths = {test.keys.longest};
    }
    bias_heads = form.heads;
    const double matrices = static_cast<double>(form.rows.lengths.size()) * form.heads;
    example::require_host_memory("the scores that 'bias' is broadcast to",
                                 32 * matrices * test.queries.longest * test.keys.longest);
    return gather(file, "bias", form, bias_values(file, bias, bias_type(test)), strides_of(shape));
}

} // namespace

OptionalInputs read_shape_from_file(Case& test, bool keep_type) {
    const safetensors::Reader file(test.load);
    test.end_to_end = file.contains("cu_seqlens_q") || file.contains("cu_seqlens_k");
    std::map<std::string, Shape> shapes;
    std::string dtype;
    for (const char* name : {"q", "k", "v"}) {
        const safetensors::Tensor tensor = file.read(name);
        Shape& shape = shapes[name] = tensor.shape;
        if (test.end_to_end && shape.size() == 3) shape = {1, shape[1], shape[0], shape[2]};
        require(shape.size() == 4, file, name,
                "is " + safetensors::to_string(shape) +
                    "; expected [batch, heads, rows, columns], or [rows, heads, columns] beside "
                    "'cu_seqlens_q' and 'cu_seqlens_k'");
        if (dtype.empty()) dtype = tensor.dtype;
        require(keep_type || tensor.dtype == dtype, file, name,
                "is " + tensor.dtype + ", but 'q' is " + dtype + "; -prec converts them all");
        require(shape[0] > 0 && shape[1] > 0 && shape[3] > 0 && shape[3] <= 576 &&
                    std::ranges::max(shape) <= most_rows && shape[0] * shape[1] <= 1 << 28,
                file, name,
                "is " + safetensors::to_string(tensor.shape) +
                    "; expected at least one head and 1 to 576 columns, and at most 2^28 rows");
    }
    if (!keep_type) {
        const bool is_fp8 = dtype.starts_with("F8_E4M3") && test.pass == Pass::forward;
        require(is_fp8 || dtype == "F32" || dtype == "F16" || dtype == "BF16", file, "q",
                "is " + dtype + "; expected F32, F16 or BF16, or give -prec to convert it");
        test.output_type = test.type = is_fp8           ? device_fp8()
                                       : dtype == "F32" ? data_type::fp32
                                       : dtype == "F16" ? data_type::fp16
                                                        : data_type::bf16;
    }
    const Shape &q = shapes["q"], &k = shapes["k"], &v = shapes["v"];
    const auto require_like = [&](const char* name, const Shape& expected) {
        if (shapes[name] == expected) return;
        const Shape found = file.read(name).shape;
        require_shape(file, name, found, found.size() == 3 ? rows_first(expected) : expected);
    };
    require_like("k", {q[0], k[1], k[2], q[3]});
    require_like("v", {k[0], k[1], k[2], v[3]});
    require(q[1] % k[1] == 0, file, "k", "must have a number of heads that divides that of 'q'");
    require_memory_for_heads(q[0], q[1]);
    test.heads = q[1];
    test.heads_k = k[1];
    test.head_dim = q[3];
    test.head_dim_v = v[3];
    test.queries = read_sequences(file, test, "q", q);
    const bool is_shared = test.end_to_end && !file.contains("cu_seqlens_k") && k[2] == q[2];
    test.keys = read_sequences(file, test, "k", k, is_shared);
    if (is_shared)
        std::fprintf(stderr, "note: %s has no 'cu_seqlens_k', so the keys take 'cu_seqlens_q'\n",
                     file.path().c_str());
    test.batch = test.queries.used.size();
    require(std::ssize(test.keys.used) == test.batch, file, "cu_seqlens_k",
            "must be as long as 'cu_seqlens_q'");

    return {file.contains("bias"), file.contains("alibi_slopes"), file.contains("sinks"),
            test.pass == Pass::backward && file.contains("dlse")};
}

void load_inputs(Inputs& inputs, const Case& test) {
    const safetensors::Reader file(test.load);
    inputs.q = read_heads(file, "q", query_form(test, test.head_dim));
    inputs.k = read_heads(file, "k", key_form(test, test.head_dim));
    inputs.v = read_heads(file, "v", key_form(test, test.head_dim_v));
    if (test.pass == Pass::backward)
        inputs.d_o = read_heads(file, "do", query_form(test, test.head_dim_v));
    if (test.d_lse && file.contains("dlse"))
        inputs.d_lse = read_heads(file, "dlse", query_form(test, 1), false);
    if (file.contains("bias")) inputs.bias = read_bias(file, test, inputs.bias_heads);
    if (file.contains("sinks")) {
        const safetensors::Tensor sinks = file.read("sinks");
        require_shape(file, "sinks", sinks.shape, {test.heads});
        inputs.sinks = sinks.values();
    }
    if (file.contains("alibi_slopes")) {
        const safetensors::Tensor slopes = file.read("alibi_slopes");
        require_shape(file, "alibi_slopes", slopes.shape,
                      slopes.shape.size() == 2 ? Shape{test.batch, test.heads} : Shape{test.heads});
        inputs.alibi_slopes = slopes.values();
    }
    file.note_unread({"cu_seqlens_q", "cu_seqlens_k", "seqused_q", "seqused_k"});
}

void save(const std::string& path, const Case& test, const Inputs& inputs,
          const AttentionResult& results) {
    using safetensors::Tensor;
    std::map<std::string, Tensor> tensors;
    const auto put = [&](const char* name, const Heads& heads, const Form& form, data_type type,
                         bool has_columns = true) {
        if (heads.empty()) return;
        std::vector<double> values(form.rows.extent * form.columns.extent * form.batches *
                                   form.heads);
        form.for_each(strides_of(form.shape()), [&](int b, int h, int i, int j, std::int64_t at) {
            values[at] = heads[(b * form.heads + h) % heads.size()](i, j);
        });
        tensors[name] =
            Tensor::from_values(safetensors::saved_dtype_of(type), form.shape(has_columns), values);
    };
    put("q", inputs.q, query_form(test, test.head_dim), test.type);
    put("k", inputs.k, key_form(test, test.head_dim), test.key_type());
    put("v", inputs.v, key_form(test, test.head_dim_v), test.key_type());
    put("o", results.o, query_form(test, test.head_dim_v), test.output_type);
    put("lse", results.lse, query_form(test, 1), data_type::fp32, false);
    put("do", inputs.d_o, query_form(test, test.head_dim_v), test.type);
    put("dlse", inputs.d_lse, query_form(test, 1), data_type::fp32, false);
    put("dq", results.d_q, query_form(test, test.head_dim), test.type);
    put("dk", results.d_k, key_form(test, test.head_dim), test.type);
    put("dv", results.d_v, key_form(test, test.head_dim_v), test.type);
    put("dbias", results.d_bias, score_form(test), test.type);

    Form bias = score_form(test);
    bias.heads = inputs.bias_heads;
    if (std::ssize(inputs.bias) == bias.heads) bias.batches = 1;
    put("bias", inputs.bias, bias, bias_type(test));

    if (inputs.dropout > 0) {
        Heads factors;
        for (int m = 0; m < test.batch * test.heads; ++m) {
            const int b = m / test.heads;
            const ck_tile::reference::DropoutMask mask(inputs.dropout, inputs.seed, inputs.offset,
                                                       b, m % test.heads);
            Matrix& matrix = factors.emplace_back(test.queries.used[b], test.keys.used[b]);
            for (int i = 0; i < matrix.rows; ++i)
                for (int j = 0; j < matrix.columns; ++j) matrix(i, j) = mask.factor(i, j);
        }
        put("dropout", factors, score_form(test), data_type::fp32);
    }
    if (!inputs.sinks.empty())
        tensors["sinks"] = Tensor::from_values("F32", {test.heads}, inputs.sinks);
    if (!results.d_sinks.empty())
        tensors["dsinks"] = Tensor::from_values("F32", {test.heads}, results.d_sinks[0].values);
    if (const std::int64_t count = std::ssize(inputs.alibi_slopes); count > 0) {
        tensors["alibi_slopes"] = Tensor::from_values(
            "F32", count == test.heads ? Shape{count} : Shape{test.batch, test.heads},
            inputs.alibi_slopes);
    }
    for (const auto& [side, sequences] :
         {std::pair{"q", test.queries}, std::pair{"k", test.keys}}) {
        std::vector<double> lengths(sequences.used.begin(), sequences.used.end());
        if (test.end_to_end) {
            lengths.insert(lengths.begin(), 0);
            std::partial_sum(lengths.begin(), lengths.end(), lengths.begin());
        } else if (sequences.used == sequences.allocated) {
            continue;
        }
        tensors[(test.end_to_end ? "cu_seqlens_" : "seqused_") + std::string(side)] =
            Tensor::from_values("I32", {std::ssize(lengths)}, lengths);
    }
    safetensors::write(path, tensors);
}

} // namespace fmha_example
