#include "gemm/options.hpp"

#include "common/program.hpp"
#include "gemm/formats.hpp"
#include "prebuilt.hpp"

#include <algorithm>

namespace gemm_example {
namespace {

using ck_tile::ArgParser, ck_tile::gemm_activation, ck_tile::gemm_pipeline;
using example::Choices, example::read_choice, example::read_integer;

/// A target without 8-bit floats widens whichever format the build chose.
bool fp8_is_fnuz() {
    const ck_tile::target here = current_target();
    return traits_of(here).fp8 == ck_tile::fp8_format::fnuz ||
           std::ranges::any_of(prebuilt::instances<ck_tile::GemmInstance>(),
                               [&](const ck_tile::GemmInstance& instance) {
                                   return instance.where == here &&
                                          instance.input == data_type::fp8_fnuz;
                               });
}

Placement read_placement(const ArgParser& flags, const std::string& matrix) {
    using enum gemm_layout;
    Choices<gemm_layout> layouts{{"R", row_major}, {"C", column_major}};
    if (matrix == "b") layouts.emplace_back("P", preshuffled);
    return {read_choice(flags, matrix + "_layout", layouts),
            read_integer<long_index_t>(flags, "stride_" + matrix, 0, long_index_t{1} << 48)};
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

long_index_t read_size(const ArgParser& flags, const std::string& name) {
    return read_integer<long_index_t>(flags, name, 0, ck_tile::gemm_max_size);
}

/// The groups' sizes give the number of batches, and their sum the divided length unless that is
/// set.
void read_groups(const ArgParser& flags, Case& problem) {
    using ck_tile::gemm_grouping;
    if (flags.get_str("groups").empty())
        return example::note_unused(flags, {"groups_along"}, "without -groups");
    problem.grouping = read_choice<gemm_grouping>(
        flags, "groups_along", {{"m", gemm_grouping::m}, {"k", gemm_grouping::k}});
    long_index_t end = 0;
    for (const int size : flags.get_int_vec("groups")) {
        end += size;
        example::require(size >= 0 && end <= ck_tile::gemm_max_size, flags, "groups",
                         "expected sizes of 0 or more that add up to at most 2^30");
        problem.group_ends.push_back(static_cast<std::int32_t>(end));
    }
    example::require(!flags.was_set("batch"), flags, "batch",
                     "-groups gives the number of products");
    problem.batch = std::ssize(problem.group_ends);
    long_index_t& length = problem.grouping == gemm_grouping::m ? problem.m : problem.k;
    if (!flags.was_set(name_of(problem.grouping))) length = end;
    example::require(end <= length, flags, "groups",
                     std::string("they add up to more than -") + name_of(problem.grouping));
}

} // namespace

ArgParser declare_flags() {
    const std::string extents = ": none, tensor, row, column or element";
    ArgParser flags;
    flags.insert("m", "3840", "rows of A and C")
        .insert("n", "4096", "columns of B and C")
        .insert("k", "2048", "columns of A and rows of B")
        .insert("batch", "1", "number of products")
        .insert("groups", "",
                "sizes such as 100,0,28: they divide M, or K with -groups_along=k, among as many "
                "products")
        .insert("groups_along", "m", "m or k; k takes -a_layout=C -b_layout=R")
        .insert("a_layout", "R", "R row major, C column major")
        .insert("b_layout", "C", "R, C, or P for pre-shuffled")
        .insert("c_layout", "R", "R or C")
        .insert("stride_a", "0", "elements between rows (R) or columns (C); 0 is dense")
        .insert("stride_b", "0", "the same for B")
        .insert("stride_c", "0", "the same for C")
        .insert("prec", "fp16", "type of A and B: fp32, tf32, fp16, bf16, fp8, bf8 or int8")
        .insert("out_prec", "auto",
                "type of C: fp32, fp16, bf16 or int32\nauto is -prec, but fp16 for fp8 and bf8, "
                "int32 for int8,\nand bf16 where A has scales")
        .insert("alpha", "1", "factor on the product")
        .insert("beta", "0", "factor on the old C, which is added")
        .insert("a_scale", "none", "fp32 factors on the product" + extents)
        .insert("b_scale", "none", "the same again")
        .insert("bias", "none", "an addend" + extents)
        .insert("activation", "none", "none, relu, gelu or silu")
        .insert("pipeline", "auto",
                "auto, memory, compute, async, ping_pong, staged_ping_pong or producer_consumer")
        .insert("config", "", "run this instance, named as -list shows it")
        .insert("list", "0",
                "1 lists the instances for this device and -groups, narrowed by -prec, "
                "-pipeline,\n-a_layout "
                "and -b_layout")
        .insert("split_k", "1", "blocks that share each tile's K; 0 lets the library choose")
        .insert("stream_k", "0", "1 shares the K of the last round's tiles among all blocks")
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
    declare_format_flags(flags);
    return flags;
}

Choices<data_type> input_types() {
    using enum data_type;
    const bool fnuz = fp8_is_fnuz();
    Choices<data_type> types{{"fp8", fnuz ? fp8_fnuz : fp8_ocp},
                             {"bf8", fnuz ? bf8_fnuz : bf8_ocp}};
    for (const data_type type :
         {fp32, tf32, fp16, bf16, int8, fp8_fnuz, bf8_fnuz, fp8_ocp, bf8_ocp})
        types.emplace_back(name_of(type), type);
    return types;
}

data_type read_output_type(const ArgParser& flags, const Case& problem) {
    using enum data_type;
    data_type usual = size_of(problem.input) == 1 ? fp16 : problem.input;
    if (problem.a_scaling.is_present()) usual = bf16;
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

Case read_case(const ArgParser& flags) {
    using enum gemm_pipeline;
    using enum gemm_activation;
    Choices<gemm_pipeline> pipelines;
    for (const auto pipeline :
         {automatic, memory, compute, async, ping_pong, staged_ping_pong, producer_consumer})
        pipelines.emplace_back(name_of(pipeline), pipeline);

    Case problem{
        .m = read_size(flags, "m"),
        .n = read_size(flags, "n"),
        .k = read_size(flags, "k"),
        .batch = read_size(flags, "batch"),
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
        .split_k = static_cast<int>(read_size(flags, "split_k")),
        .pipeline = read_choice(flags, "pipeline", pipelines),
        .config = flags.get_str("config"),
        .persistent = flags.get_bool("persistent"),
        .stream_k = flags.get_bool("stream_k")};
    read_format(flags, problem);
    problem.output = read_output_type(flags, problem);
    read_groups(flags, problem);
    if (problem.init == fill::ramp || problem.init == fill::ones)
        example::note_unused(flags, {"seed"}, "with -init=1 or -init=2");
    return problem;
}

void require_host_memory(const Case& p) {
    double bytes = 18.0 * p.k * (1.0 * p.count_of('a') * p.m + 1.0 * p.count_of('b') * p.n) +
                   60.0 * p.count_of('c') * p.m * p.n;
    for (const extent shape : {p.a_scale, p.b_scale, p.bias}) {
        const auto [rows, columns] = shape_of(shape, p);
        bytes += 12.0 * p.batch * rows * columns;
    }
    example::require_host_memory("-m, -n, -k and -batch", bytes);
}

} // namespace gemm_example
