#include "gemm/options.hpp"

#include "common/safetensors.hpp"
#include "gemm/instances.hpp"

#include <algorithm>

namespace gemm_example {
namespace {

using ck_tile::ArgParser, ck_tile::gemm_activation, ck_tile::gemm_pipeline;
using Shape = std::vector<std::int64_t>;

/// A target without 8-bit floats widens whichever format the build chose.
bool fp8_is_fnuz() {
    const ck_tile::target here = current_target();
    return traits_of(here).fp8 == ck_tile::fp8_format::fnuz ||
           std::ranges::any_of(prebuilt_instances(), [&](const ck_tile::GemmInstance& instance) {
               return instance.where == here && instance.input == data_type::fp8_fnuz;
           });
}

std::vector<std::pair<std::string, data_type>> input_types() {
    using enum data_type;
    const bool fnuz = fp8_is_fnuz();
    std::vector<std::pair<std::string, data_type>> types{{"fp8", fnuz ? fp8_fnuz : fp8_ocp},
                                                         {"bf8", fnuz ? bf8_fnuz : bf8_ocp}};
    for (const data_type type :
         {fp32, tf32, fp16, bf16, int8, fp8_fnuz, bf8_fnuz, fp8_ocp, bf8_ocp})
        types.emplace_back(name_of(type), type);
    return types;
}

data_type read_output_type(const ArgParser& flags, const Case& problem) {
    using enum data_type;
    data_type usual = size_of(problem.input) == 1 ? fp16 : problem.input;
    if (problem.input == tf32) usual = fp32;
    if (problem.input == int8) {
        const bool plain = outline(problem).epilogue.is_plain() && problem.bias == extent::none &&
                           problem.a_scale == extent::none && problem.b_scale == extent::none;
        usual = plain ? int32 : fp32;
    }
    return read_choice<data_type>(
        flags, "out_prec",
        {{"auto", usual}, {"fp32", fp32}, {"fp16", fp16}, {"bf16", bf16}, {"int32", int32}});
}

Placement read_placement(const ArgParser& flags, const std::string& matrix) {
    using enum gemm_layout;
    std::vector<std::pair<std::string, gemm_layout>> layouts{{"R", row_major}, {"C", column_major}};
    if (matrix == "b") layouts.emplace_back("P", preshuffled);
    return {read_choice(flags, matrix + "_layout", layouts),
            read_integer(flags, "stride_" + matrix, 0, long_index_t{1} << 48)};
}

extent read_extent(const ArgParser& flags, const std::string& name) {
    using enum extent;
    return read_choice<extent>(flags, name,
                               {{"none", none},
                                {"tensor", tensor},
                                {"row", row},
                                {"column", column},
                                {"element", element}});
}

const char* dtype_of(data_type type) {
    return ck_tile::visit_data_type(
        type, [](auto id) { return safetensors::dtype_of<typename decltype(id)::type>(); });
}

class InputFile {
public:
    explicit InputFile(const ArgParser& flags) : flags_(flags), file_(flags.get_str("load")) {}

    Inputs load(Case& problem) const {
        const safetensors::Tensor a = read_matrix("a"), b = read_matrix("b");
        const Shape a_shape = with_batch(a.shape), b_shape = with_batch(b.shape);
        const long_index_t batch = a.shape.size() == 3 ? a_shape[0] : b_shape[0];
        if (a_shape[2] != b_shape[1] || (b.shape.size() == 3 && b_shape[0] != batch))
            refuse("a is " + safetensors::to_string(a.shape) + " and b is " +
                   safetensors::to_string(b.shape) + ", but they must be [m, k] and [k, n]");
        adopt("batch", problem.batch, batch);
        adopt("m", problem.m, a_shape[1]);
        adopt("n", problem.n, b_shape[2]);
        adopt("k", problem.k, a_shape[2]);
        if (!flags_.was_set("prec")) problem.input = input_type(a, b);
        adopt_extent("a_scale", problem.a_scale, problem);
        adopt_extent("b_scale", problem.b_scale, problem);
        adopt_extent("bias", problem.bias, problem);
        problem.output = read_output_type(flags_, problem);

        Inputs inputs{values("a", a, problem.input, batch), values("b", b, problem.input, batch)};
        if (problem.beta != 0) {
            const safetensors::Tensor c = read_matrix("c_in");
            if (with_batch(c.shape) != Shape{batch, problem.m, problem.n})
                refuse("c_in is " + safetensors::to_string(c.shape) + ", but it must be [m, n]");
            inputs.c = values("c_in", c, problem.output, batch);
        }
        const auto extra = [&](const char* name, extent shape) {
            if (shape == extent::none) return std::vector<float>{};
            return values(name, read_matrix(name), data_type::fp32, batch);
        };
        problem.fp32_bias = true;
        inputs.a_scale = extra("a_scale", problem.a_scale);
        inputs.b_scale = extra("b_scale", problem.b_scale);
        inputs.bias = extra("bias", problem.bias);
        return inputs;
    }

private:
    [[noreturn]] void refuse(const std::string& reason) const {
        throw std::invalid_argument(file_.path() + ": " + reason);
    }

    static Shape with_batch(Shape shape) {
        if (shape.size() == 2) shape.insert(shape.begin(), 1);
        return shape;
    }

    [[nodiscard]] safetensors::Tensor read_matrix(const std::string& name) const {
        safetensors::Tensor tensor = file_.read(name);
        if (name == "bias" && tensor.shape.size() == 1)
            tensor.shape.insert(tensor.shape.begin(), 1);
        if (tensor.shape.size() != 2 && tensor.shape.size() != 3)
            refuse("tensor '" + name + "' is " + safetensors::to_string(tensor.shape) +
                   ", but it must be a matrix or a batch of them");
        return tensor;
    }

    void adopt(const std::string& flag, long_index_t& size, long_index_t in_file) const {
        if (flags_.was_set(flag) && size != in_file)
            refuse("-" + flag + "=" + flags_.get_str(flag) + " contradicts the file, which has " +
                   std::to_string(in_file));
        size = in_file;
    }

    /// An extra input in the file is used unless its flag turns it off.
    void adopt_extent(const std::string& name, extent& shape, const Case& problem) const {
        if (shape == extent::none && (flags_.was_set(name) || !file_.contains(name))) return;
        const Shape found = with_batch(read_matrix(name).shape);
        for (const extent option : {extent::tensor, extent::row, extent::column, extent::element}) {
            const auto [rows, columns] = shape_of(option, problem);
            if ((shape == extent::none || shape == option) && found[1] == rows &&
                found[2] == columns && (found[0] == 1 || found[0] == problem.batch)) {
                shape = option;
                return;
            }
        }
        refuse("tensor '" + name + "' is " + safetensors::to_string(found) +
               ", but it must be [m or 1, n or 1] and agree with -" + name);
    }

    [[nodiscard]] data_type input_type(const safetensors::Tensor& a,
                                       const safetensors::Tensor& b) const {
        if (a.dtype != b.dtype)
            refuse("a is " + a.dtype + " and b is " + b.dtype + "; choose one type with -prec");
        // F32 also stands for tf32 and for dequantised fp8, which -save notes.
        const auto noted = file_.metadata().find("prec");
        for (const auto& [word, type] : input_types())
            if (a.dtype == "F32" && noted != file_.metadata().end() && noted->second == word)
                return type;
        for (const auto& [word, type] : input_types())
            if (a.dtype == dtype_of(type)) return type;
        refuse("a is " + a.dtype + ", which no kernel multiplies; convert it with -prec");
    }

    /// Rounded to `type`, and repeated if the tensor has no batches of its own.
    static std::vector<float> values(const std::string& name, const safetensors::Tensor& tensor,
                                     data_type type, long_index_t batch) {
        const std::vector<double> given = tensor.values();
        std::vector<float> result(given.size() *
                                  (with_batch(tensor.shape)[0] == batch ? 1 : batch));
        bool changed = false;
        for (std::size_t i = 0; i < result.size(); ++i) {
            const double value = given[i % given.size()];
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

ArgParser declare_flags() {
    const std::string extents = ": none, tensor, row, column or element";
    ArgParser flags;
    flags.insert("m", "3840", "rows of A and C")
        .insert("n", "4096", "columns of B and C")
        .insert("k", "2048", "columns of A and rows of B")
        .insert("batch", "1", "number of products")
        .insert("a_layout", "R", "R row major, C column major")
        .insert("b_layout", "C", "R, C, or P for pre-shuffled")
        .insert("c_layout", "R", "R or C")
        .insert("stride_a", "0", "elements between rows (R) or columns (C); 0 is dense")
        .insert("stride_b", "0", "the same for B")
        .insert("stride_c", "0", "the same for C")
        .insert("prec", "fp16", "type of A and B: fp32, tf32, fp16, bf16, fp8, bf8 or int8")
        .insert("out_prec", "auto",
                "type of C: fp32, fp16, bf16 or int32\nauto is -prec, but fp16 for fp8 and bf8 and "
                "int32 for int8")
        .insert("alpha", "1", "factor on the product")
        .insert("beta", "0", "factor on the old C, which is added")
        .insert("a_scale", "none", "fp32 factors on the product" + extents)
        .insert("b_scale", "none", "the same again")
        .insert("bias", "none", "an addend" + extents)
        .insert("activation", "none", "none, relu, gelu or silu")
        .insert("pipeline", "auto", "auto, memory, compute, async, ping_pong or producer_consumer")
        .insert("config", "", "run this instance, named as -list shows it")
        .insert("list", "0",
                "1 lists the instances for this device, narrowed by -prec, -pipeline,\n-a_layout "
                "and -b_layout")
        .insert("split_k", "1", "blocks that share each tile's K; 0 lets the library choose")
        .insert("persistent", "0", "1 launches only as many blocks as run at once")
        .insert("tune", "0", "1 times every instance and split, and adds the best to -table")
        .insert("table", "", "tuning table to use; with -tune, to update (gemm.tuning if empty)")
        .insert("init", "0", "0 random, 1 ramp, 2 ones, 3 random integers from -2 to 2")
        .insert("seed", "11939", "for the random values; 0 is unseeded")
        .insert("load", "", "safetensors file with a [m, k] and b [k, n]")
        .insert("save", "", "safetensors file to write a, b and c to")
        .insert("v", "2", "check against fp64: 0 no, 1 on the CPU, 2 on the GPU (CPU if emulated)")
        .insert("warmup", "50", "runs before timing")
        .insert("repeat", "100", "timed runs")
        .insert("timer", "gpu", "gpu or cpu")
        .insert("flush_cache", "true",
                "rotate timed runs over copies of A and B that outgrow the caches")
        .insert("rotating_count", "1000", "the most copies to rotate over")
        .insert("json", "0", "1 also writes the result to -jsonfile")
        .insert("jsonfile", "gemm.json", "where -json writes");
    return flags;
}

long_index_t read_integer(const ArgParser& flags, const std::string& name, long_index_t least,
                          long_index_t most) {
    const long_index_t value = flags.get_int64(name);
    if (value < least || value > most)
        throw std::invalid_argument("-" + name + "=" + flags.get_str(name) + ": expected " +
                                    std::to_string(least) + " to " + std::to_string(most));
    return value;
}

Case read_case(const ArgParser& flags) {
    using enum gemm_pipeline;
    using enum gemm_activation;
    std::vector<std::pair<std::string, gemm_pipeline>> pipelines;
    for (const auto pipeline : {automatic, memory, compute, async, ping_pong, producer_consumer})
        pipelines.emplace_back(name_of(pipeline), pipeline);

    Case problem{
        .m = read_integer(flags, "m", 0),
        .n = read_integer(flags, "n", 0),
        .k = read_integer(flags, "k", 0),
        .batch = read_integer(flags, "batch", 0),
        .input = read_choice(flags, "prec", input_types()),
        .a = read_placement(flags, "a"),
        .b = read_placement(flags, "b"),
        .c = read_placement(flags, "c"),
        .init = static_cast<fill>(read_integer(flags, "init", 0, 3)),
        .seed = flags.get_uint32("seed"),
        .alpha = flags.get_float("alpha"),
        .beta = flags.get_float("beta"),
        .a_scale = read_extent(flags, "a_scale"),
        .b_scale = read_extent(flags, "b_scale"),
        .bias = read_extent(flags, "bias"),
        .activation = read_choice<gemm_activation>(
            flags, "activation", {{"none", none}, {"relu", relu}, {"gelu", gelu}, {"silu", silu}}),
        .split_k = static_cast<int>(read_integer(flags, "split_k", 0)),
        .pipeline = read_choice(flags, "pipeline", pipelines),
        .config = flags.get_str("config"),
        .persistent = flags.get_bool("persistent")};
    problem.output = read_output_type(flags, problem);
    return problem;
}

Inputs load_inputs(const ArgParser& flags, Case& problem) {
    for (const std::string flag : {"init", "seed"})
        if (flags.was_set(flag))
            throw std::invalid_argument("-" + flag +
                                        " makes values, but -load takes them from a file");
    return InputFile(flags).load(problem);
}

void save_tensors(const std::string& path, const Case& problem, const Harness& run) {
    std::map<std::string, safetensors::Tensor> tensors;
    const auto add = [&](const char* name, data_type type, Extents size, const auto& values) {
        Shape shape{size.rows, size.columns};
        if (problem.batch != 1) shape.insert(shape.begin(), problem.batch);
        const bool is_fp8 = size_of(type) == 1 && type != data_type::int8;
        tensors[name] = safetensors::Tensor::from_values(is_fp8 ? "F32" : dtype_of(type), shape,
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
