#include "gemm/formats.hpp"

#include "common/program.hpp"

namespace gemm_example {
namespace {

using enum data_type;

struct Format {
    const char* name;
    std::optional<data_type> a = {}, b = {}; ///< Where absent, -prec gives the type.
    Scaling a_scaling = {}, b_scaling = {};
};

const std::vector<Format>& formats() {
    constexpr Scaling mx{e8m0, 1, ck_tile::mx_block_size};
    static const std::vector<Format> all{
        {"none"},
        {"fp8_block", fp8_ocp, fp8_ocp, {fp32, 1, 128}, {fp32, 128, 128}},
        {"mxfp8", fp8_ocp, fp8_ocp, mx, mx},
        {"mxfp4", fp4, fp4, mx, mx},
    };
    return all;
}

} // namespace

void declare_format_flags(ck_tile::ArgParser& flags) {
    std::string names;
    for (const Format& format : formats())
        names += (names.empty() ? "" : ", ") + std::string(format.name);
    flags.insert("quant", "none", "A and B with scales for their blocks:\n" + names)
        .insert("a_scales_layout", "R", "with -quant: R has A's scales adjacent along K, C along M")
        .insert("b_scales_layout", "R", "the same for B, along K or N");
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
    if (!format.b) return;
    example::require(flags.get_str("load").empty() && flags.get_str("save").empty(), flags, "quant",
                     "it cannot be used with -load or -save");
    if (format.a) example::note_unused(flags, {"prec"}, "with this -quant");
    problem.input = format.a.value_or(problem.input);
    problem.b_input = format.b;
    problem.rounds_weights = !format.a;
}

} // namespace gemm_example
