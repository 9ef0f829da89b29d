#include "gemm/files.hpp"

#include "common/safetensors.hpp"

#include <cmath>

namespace gemm_example {
namespace {

using ck_tile::ArgParser;
using Shape = std::vector<std::int64_t>;

/// Whether converting `value` to `type` only rounds it, and neither saturates nor overflows.
bool is_in_range(data_type type, double value) {
    if (type == data_type::int8) return value > -129 && value < 128;
    const double stored = round_to(type, value);
    if (!std::isfinite(value)) return stored == value || std::isnan(value);
    // Half of the value rounds in the same way, but is too small to saturate.
    return std::isfinite(stored) &&
           (std::abs(value) <= 1 || 2 * round_to(type, value / 2) == stored);
}

class InputFile {
public:
    explicit InputFile(const ArgParser& flags) : flags_(flags), file_(flags.get_str("load")) {}

    Inputs load(Case& problem) const {
        const safetensors::Tensor a = read_matrix("a"), b = read_matrix("b");
        const Shape a_shape = with_batch(a.shape), b_shape = with_batch(b.shape);
        const long_index_t batch = a.shape.size() == 3 ? a_shape[0] : b_shape[0];
        if (a_shape[2] != b_shape[1] || (b.shape.size() == 3 && b_shape[0] != batch))
            file_.refuse("a is " + safetensors::to_string(a.shape) + " and b is " +
                         safetensors::to_string(b.shape) + ", but they must be [m, k] and [k, n]");
        adopt("batch", problem.batch, batch);
        adopt("m", problem.m, a_shape[1]);
        adopt("n", problem.n, b_shape[2]);
        adopt("k", problem.k, a_shape[2]);
        if (!flags_.was_set("prec")) problem.input = input_type(a, b);
        adopt_extent("a_scale", problem.a_scale, extent::row, problem);
        adopt_extent("b_scale", problem.b_scale, extent::column, problem);
        adopt_extent("bias", problem.bias, extent::column, problem);
        problem.output = read_output_type(flags_, problem);
        require_host_memory(problem); // a small file can repeat a matrix over many batches

        Inputs inputs{values("a", a, problem.input, batch), values("b", b, problem.input, batch)};
        if (problem.beta != 0) {
            const safetensors::Tensor c = read_matrix("c_in");
            if (with_batch(c.shape) != Shape{batch, problem.m, problem.n})
                file_.refuse("c_in is " + safetensors::to_string(c.shape) +
                             ", but it must be [m, n]");
            inputs.c = values("c_in", c, problem.output, batch);
        }
        const auto extra = [&](const char* name, extent shape) {
            if (shape == extent::none) return std::vector<float>{};
            return values(name, file_.read(name), data_type::fp32, batch);
        };
        problem.fp32_bias = true;
        inputs.a_scale = extra("a_scale", problem.a_scale);
        inputs.b_scale = extra("b_scale", problem.b_scale);
        inputs.bias = extra("bias", problem.bias);
        file_.note_unread();
        return inputs;
    }

private:
    static Shape with_batch(Shape shape) {
        while (shape.size() < 3) shape.insert(shape.begin(), 1);
        return shape;
    }

    [[nodiscard]] safetensors::Tensor read_matrix(const std::string& name) const {
        safetensors::Tensor tensor = file_.read(name);
        if (tensor.shape.size() != 2 && tensor.shape.size() != 3)
            file_.refuse("tensor '" + name + "' is " + safetensors::to_string(tensor.shape) +
                         ", but it must be a matrix or a batch of them");
        return tensor;
    }

    void adopt(const std::string& flag, long_index_t& size, long_index_t in_file) const {
        if (flags_.was_set(flag) && size != in_file)
            file_.refuse("-" + flag + "=" + flags_.get_str(flag) +
                         " contradicts the file, which has " + std::to_string(in_file));
        size = in_file;
    }

    /// An extra input in the file is used unless its flag turns it off. A vector has the extent
    /// `usual`, unless the flag says row or column.
    void adopt_extent(const std::string& name, extent& shape, extent usual,
                      const Case& problem) const {
        if (shape == extent::none && (flags_.was_set(name) || !file_.contains(name))) return;
        const safetensors::Tensor tensor = file_.read(name);
        if (name == "bias" && tensor.dtype == "BOOL")
            file_.refuse("tensor 'bias' is BOOL, but a GEMM has no mask; it must hold numbers");
        if (shape == extent::row || shape == extent::column) usual = shape;
        Shape found = with_batch(tensor.shape);
        if (tensor.shape.size() == 1 && usual == extent::row) std::swap(found[1], found[2]);
        for (const extent option : {extent::tensor, extent::row, extent::column, extent::element}) {
            const auto [rows, columns] = shape_of(option, problem);
            if ((shape == extent::none || shape == option) && found.size() == 3 &&
                found[1] == rows && found[2] == columns &&
                (found[0] == 1 || found[0] == problem.batch)) {
                shape = option;
                return;
            }
        }
        file_.refuse("tensor '" + name + "' is " + safetensors::to_string(tensor.shape) +
                     ", but it must be [m or 1, n or 1] or " +
                     (usual == extent::row ? "[m]" : "[n]") + ", and agree with -" + name);
    }

    [[nodiscard]] data_type input_type(const safetensors::Tensor& a,
                                       const safetensors::Tensor& b) const {
        if (a.dtype != b.dtype)
            file_.refuse("a is " + a.dtype + " and b is " + b.dtype +
                         "; choose one type with -prec");
        // F32 also stands for tf32 and for dequantised fp8, which -save notes.
        const auto noted = file_.metadata().find("prec");
        for (const auto& [word, type] : input_types())
            if (a.dtype == "F32" && noted != file_.metadata().end() && noted->second == word)
                return type;
        for (const auto& [word, type] : input_types())
            if (a.dtype == safetensors::dtype_of(type)) return type;
        file_.refuse("a is " + a.dtype + ", which no kernel multiplies; convert it with -prec");
    }

    /// Rounded to `type`, and repeated if the tensor has no batches of its own.
    [[nodiscard]] std::vector<float> values(const std::string& name,
                                            const safetensors::Tensor& tensor, data_type type,
                                            long_index_t batch) const {
        const std::vector<double> given = tensor.values();
        std::vector<float> result(given.size() *
                                  (with_batch(tensor.shape)[0] == batch ? 1 : batch));
        bool changed = false;
        for (std::size_t i = 0; i < result.size(); ++i) {
            const double value = given[i % given.size()];
            if (!is_in_range(type, value))
                file_.refuse("tensor '" + name + "' holds " + example::number_text(value) +
                             ", beyond the range of " + name_of(type));
            result[i] = static_cast<float>(round_to(type, value));
            changed |= result[i] != value && value == value;
        }
        if (changed)
            std::fprintf(stderr, "note: %s was rounded from %s to %s\n", name.c_str(),
                         tensor.dtype.c_str(), name_of(type));
        return result;
    }

    const ArgParser& flags_;
    safetensors::Reader file_;
};

} // namespace

Inputs load_inputs(const ArgParser& flags, Case& problem) {
    for (const char* name : {"init", "seed"})
        example::require(!flags.was_set(name), flags, name,
                         "with -load, values come from the file");
    return InputFile(flags).load(problem);
}

void save_tensors(const std::string& path, const Case& problem, const Harness& run) {
    std::map<std::string, safetensors::Tensor> tensors;
    const auto add = [&](const char* name, data_type type, Extents size, const auto& values) {
        Shape shape{size.rows, size.columns};
        if (problem.batch != 1) shape.insert(shape.begin(), problem.batch);
        tensors[name] = safetensors::Tensor::from_values(safetensors::saved_dtype_of(type), shape,
                                                         {values.begin(), values.end()});
    };
    const auto add_extra = [&](const char* name, extent shape, const std::vector<float>& values) {
        if (shape != extent::none) add(name, data_type::fp32, shape_of(shape, problem), values);
    };
    const Inputs& inputs = run.inputs();
    add("a", problem.input, {problem.m, problem.k}, inputs.a);
    add("b", problem.input, {problem.k, problem.n}, inputs.b);
    add("c", problem.output, {problem.m, problem.n}, run.output());
    if (problem.beta != 0) add("c_in", problem.output, {problem.m, problem.n}, inputs.c);
    add_extra("a_scale", problem.a_scale, inputs.a_scale);
    add_extra("b_scale", problem.b_scale, inputs.b_scale);
    add_extra("bias", problem.bias, inputs.bias);
    const std::string type = name_of(problem.input);
    safetensors::write(path, tensors, {{"prec", type.substr(0, type.find('_'))}});
}

} // namespace gemm_example
