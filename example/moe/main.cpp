// tile_example_moe: routes random tokens through a mixture of experts, checks the result and times
// it.
#include "common/program.hpp"
#include "common/timing.hpp"
#include "moe/harness.hpp"
#include "prebuilt.hpp"

namespace moe_example {
namespace {

using ck_tile::ArgParser, ck_tile::moe_activation, ck_tile::moe_scoring;
using example::read_choice, example::read_integer, example::require_success;

ArgParser declare_flags() {
    ArgParser flags;
    flags.insert("tokens", "128", "rows of the input")
        .insert("hidden", "512", "columns of the input and the result")
        .insert("intermediate", "256", "gates of an expert")
        .insert("experts", "8", "experts of the layer")
        .insert("held", "0", "the first so many experts are here and the rest elsewhere; 0 is all")
        .insert("top", "2", "experts for each token")
        .insert("prec", "bf16", "fp16 or bf16")
        .insert("quant", "none",
                "the experts' format: none; fp8_block, fp8_block_fnuz (gfx942) or mxfp8;\n"
                "mxfp4; or awq, gptq or compressed_tensors in groups of 128")
        .insert("scoring", "softmax", "softmax or sigmoid")
        .insert("renormalise", "1", "1 makes each token's weights add up to 1")
        .insert("activation", "silu", "silu, gelu, gelu_tanh or gpt_oss")
        .insert("limit", "0", "clamps gates and ups; 0 is 7 for gpt_oss, and otherwise no limit")
        .insert("interleaved", "0", "1 stores each gate beside its up")
        .insert("bias", "0", "1 gives both products a bias")
        .insert("weigh_input", "0", "1 applies the weights to the input, and not to the results")
        .insert("seed", "11939", "for the random values")
        .insert("v", "1", "1 checks against fp64")
        .insert("warmup", "10", "runs before timing")
        .insert("repeat", "50", "timed runs")
        .insert("timer", "gpu", "gpu or cpu");
    return flags;
}

gemm_example::Scaling read_scaling(const ArgParser& flags) {
    using enum ck_tile::checkpoint_format;
    const auto int4 = [](ck_tile::checkpoint_format format) {
        return gemm_example::Scaling{data_type::fp16, 1, 128, data_type::int8, {}, format};
    };
    const gemm_example::Scaling squares{data_type::fp32, 128, 128};
    return read_choice<gemm_example::Scaling>(
        flags, "quant",
        {{"none", {}},
         {"fp8_block", squares},
         {"fp8_block_fnuz", squares},
         {"mxfp8", {data_type::e8m0, 1, ck_tile::mx_block_size}},
         {"mxfp4", {data_type::e8m0, 1, ck_tile::mx_block_size, {}, {}, mxfp4}},
         {"awq", int4(awq)},
         {"gptq", int4(gptq)},
         {"compressed_tensors", int4(compressed_tensors)}});
}

int run_example(const ArgParser& flags) {
    const auto size = [&](const char* name, long_index_t least,
                          long_index_t most = ck_tile::gemm_max_size) {
        return read_integer<long_index_t>(flags, name, least, most);
    };
    const ck_tile::MoeInstances instances = prebuilt::instances<ck_tile::MoeInstance>();
    const example::Timing timing = example::read_timing(flags);
    const long_index_t experts = size("experts", 1, ck_tile::moe_max_experts),
                       held = size("held", 0, experts);
    const ck_tile::MoeArgs shape{
        .tokens = size("tokens", 0),
        .hidden = size("hidden", 0),
        .intermediate = size("intermediate", 0),
        .experts = held > 0 ? held : experts,
        .top = size("top", 1, std::min(experts, ck_tile::moe_max_routed)),
        .type = read_choice<data_type>(flags, "prec",
                                       {{"fp16", data_type::fp16}, {"bf16", data_type::bf16}}),
        .activation = read_choice<moe_activation>(flags, "activation",
                                                  {{"silu", moe_activation::silu},
                                                   {"gelu", moe_activation::gelu},
                                                   {"gelu_tanh", moe_activation::gelu_tanh},
                                                   {"gpt_oss", moe_activation::gpt_oss}}),
        .limit = flags.get_float("limit"),
        .interleaved = flags.get_bool("interleaved"),
        .weigh_input = flags.get_bool("weigh_input")};
    const ck_tile::MoeRouteArgs routing{
        .tokens = shape.tokens,
        .experts = experts,
        .top = shape.top,
        .scoring = read_choice<moe_scoring>(
            flags, "scoring",
            {{"softmax", moe_scoring::softmax}, {"sigmoid", moe_scoring::sigmoid}}),
        .renormalise = flags.get_bool("renormalise")};
    const bool checks = flags.get_bool("v");
    const std::uint32_t seed = flags.get_uint32("seed");
    const gemm_example::Scaling scaling = read_scaling(flags);
    require_success(fused_moe_plan(shape, instances).outcome);
    example::require_host_memory(
        "-tokens, -hidden, -intermediate and -experts",
        48.0 * shape.experts * shape.hidden * shape.intermediate + 16.0 * shape.tokens * experts +
            100.0 * shape.tokens * shape.top * (shape.hidden + shape.intermediate));

    const Router router(routing, normal_values(shape.tokens * experts, 1, routing.type, seed));
    require_success(router.launch());
    Layer layer(shape,
                {.ids = router.ids(),
                 .weights = router.weights(),
                 .has_biases = flags.get_bool("bias"),
                 .seed = seed,
                 .w1_scaling = scaling,
                 .w2_scaling = scaling,
                 .fp8_type = flags.get_str("quant") == "fp8_block_fnuz" ? data_type::fp8_fnuz
                                                                        : data_type::fp8_ocp});
    require_success(layer.launch(instances));
    std::printf("moe %s tokens=%ld hidden=%ld intermediate=%ld experts=%ld top=%ld on %s\n",
                name_of(shape.type), shape.tokens, shape.hidden, shape.intermediate, experts,
                shape.top, ck_tile::runtime::current_device().name);
    if (!ck_tile::runtime::is_emulated())
        std::printf("%.4f ms without the router\n", example::mean_milliseconds(timing, [&] {
                        require_success(fused_moe(layer.args, instances));
                    }));
    if (!checks) return 0;
    const std::string failure = router.failure().empty() ? layer.failure() : router.failure();
    if (failure.empty())
        std::puts("valid:y");
    else
        std::printf("valid:n (%s)\n", failure.c_str());
    return failure.empty() ? 0 : example::other_failure;
}

} // namespace
} // namespace moe_example

int main(int argc, char** argv) {
    return example::run(moe_example::declare_flags(), argc, argv, moe_example::run_example);
}
