#include "gemm/formats.hpp"

#include "common/program.hpp"

namespace gemm_example {
namespace {

using enum data_type;
using ck_tile::checkpoint_format;

struct Format {
    const char* name;
    std::optional<data_type> a = {}, b = {}; ///< Where absent, -prec gives the type.
    Scaling a_scaling = {}, b_scaling = {};
};

/// Weights alone, from a checkpoint.
Format weights(const char* name, checkpoint_format format) {
    if (format == checkpoint_format::mxfp4)
        return {name, {}, fp4, {}, {e8m0, 1, ck_tile::mx_block_size, {}, {}, format}};
    return {name, {}, int4, {}, {fp16, 1, 128, int8, {}, format}};
}

void read_checkpoint(const ck_tile::ArgParser& flags, Case& problem) {
    Scaling& scaling = problem.b_scaling;
    if (!scaling.checkpoint || scaling.type == e8m0) {
        example::note_unused(flags, {"group_size", "scale_prec", "zero_points", "g_idx"},
                             "with this -quant");
    } else {
        scaling.block_k = example::read_integer(flags, "group_size", 1, 1 << 30);
        scaling.type = example::read_choice<data_type>(
            flags, "scale_prec", {{"fp16", fp16}, {"bf16", bf16}, {"fp32", fp32}});
        if (!flags.get_bool("zero_points")) scaling.zero_points.reset();
        scaling.has_g_idx = flags.get_bool("g_idx");
    }
    if (!scaling.checkpoint) return;
    example::note_unused(flags, {"b_layout", "stride_b", "b_scales_layout"}, "with this -quant");
    problem.b = {gemm_layout::repacked};
}

const std::vector<Format>& formats() {
    constexpr Scaling mx{e8m0, 1, ck_tile::mx_block_size};
    static const std::vector<Format> all{
        {"none"},
        {"fp8_block", fp8_ocp, fp8_ocp, {fp32, 1, 128}, {fp32, 128, 128}},
        {"mxfp8", fp8_ocp, fp8_ocp, mx, mx},
        {"mxfp4", fp4, fp4, mx, mx},
        weights("mxfp4_weights", checkpoint_format::mxfp4),
        weights("awq", checkpoint_format::awq),
        weights("gptq", checkpoint_format::gptq),
        weights("compressed_tensors", checkpoint_format::compressed_tensors),
    };
    return all;
}

} // namespace

void declare_format_flags(ck_tile::ArgParser& flags) {
    std::string names;
    for (const Format& format : formats())
        names += (names.empty() ? "" : ", ") + std::string(format.name);
    flags
        .insert("quant", "none",
                "A and B with scales for their blocks:\n" + names +
                    "\nfp8_block is OCP, unless -prec says otherwise")
        .insert("a_scales_layout", "C", "with -quant: C has A's scales adjacent along M, R along K")
        .insert("b_scales_layout", "C", "the same for B, along N or K")
        .insert("group_size", "128", "of int4 weights: the values along K that share a scale")
        .insert("scale_prec", "fp16", "the type of those scales: fp16, bf16 or fp32")
        .insert("zero_points", "1", "0 makes them symmetric")
        .insert("g_idx", "0", "1 spreads each group over random rows, as GPTQ may");
}

void read_format(const ck_tile::ArgParser& flags, Case& problem) {
    example::Choices<const Format*> choices;
    for (const Format& format : formats()) choices.emplace_back(format.name, &format);
    const Format& format = *example::read_choice(flags, "quant", choices);
    const auto read_scaling = [&](const char* flag, Scaling scaling) {
        if (!scaling.is_present()) example::note_unused(flags, {flag}, "with this -quant");
        scaling.placement.layout = example::read_choice<gemm_layout>(
            flags, flag, {{"R", gemm_layout::row_major}, {"C", gemm_layout::column_major}});
        return scaling;
    };
    problem.a_scaling = read_scaling("a_scales_layout", format.a_scaling);
    problem.b_scaling = read_scaling("b_scales_layout", format.b_scaling);
    read_checkpoint(flags, problem);
    if (!format.b) return;
    example::require(flags.get_str("load").empty() && flags.get_str("save").empty(), flags, "quant",
                     "it cannot be used with -load or -save");
    problem.rounds_weights = !format.a;
    // Scales in fp32 go with either format of e4m3.
    if (format.a && format.a_scaling.type == fp32 && flags.was_set("prec")) return;
    if (format.a) example::note_unused(flags, {"prec"}, "with this -quant");
    problem.input = format.a.value_or(problem.input);
    problem.b_input = format.b;
}

} // namespace gemm_example
