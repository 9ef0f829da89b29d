// The router and the fused layer, over whichever instances were built.
#include "moe/harness.hpp"
#include "prebuilt.hpp"

#include <gtest/gtest.h>

#include <climits>
#include <random>

namespace moe_example {
namespace {

using namespace ck_tile;

std::vector<MoeInstance> instances_here(bool are_quantized = false) {
    std::vector<MoeInstance> here;
    for (const MoeInstance& instance : prebuilt::instances<MoeInstance>())
        if (instance.down.where == gemm_example::current_target() &&
            instance.down.b_scaling.is_present() == are_quantized)
            here.push_back(instance);
    if (here.empty()) throw std::runtime_error("no instance was built for this device");
    return here;
}

testing::AssertionResult passes(const status& outcome, const auto& checked) {
    const std::string failure = outcome.ok() ? checked.failure() : outcome.message();
    return failure.empty() ? testing::AssertionSuccess() : testing::AssertionFailure() << failure;
}

/// Slots that choose among `choices` experts at random, so that a token may name one twice.
Contents random_contents(const MoeArgs& shape, long_index_t choices, std::uint32_t seed) {
    std::mt19937 random(seed);
    Contents contents{.ids = {},
                      .weights = normal_values(shape.tokens * shape.top, 1, data_type::fp32, seed),
                      .seed = seed};
    for (long_index_t pair = 0; pair < shape.tokens * shape.top; ++pair)
        contents.ids.push_back(static_cast<std::int32_t>(random() % choices));
    return contents;
}

TEST(Router, ChoosesTheLargestLogitsAndWeighsThem) {
    std::uint32_t seed = 0;
    for (const data_type type : {data_type::fp32, data_type::fp16, data_type::bf16})
        for (const moe_scoring scoring : {moe_scoring::softmax, moe_scoring::sigmoid})
            for (const bool renormalise : {false, true})
                for (const auto& [experts, top] : {std::pair{1, 1}, {8, 8}, {60, 4}, {257, 32}}) {
                    const MoeRouteArgs shape{.tokens = 9,
                                             .experts = experts,
                                             .top = top,
                                             .type = type,
                                             .logits_stride = experts + ++seed % 2,
                                             .scoring = scoring,
                                             .renormalise = renormalise};
                    const Router router(shape,
                                        normal_values(shape.tokens * experts, 4, type, seed));
                    EXPECT_TRUE(passes(router.launch(), router)) << "seed " << seed;
                }
}

TEST(Router, TakesTiesMaskedExpertsHugeLogitsAndNaN) {
    const std::vector<float> logits{0,         -0.0F, 0,   -0.0F, -INFINITY, 1,    -INFINITY,
                                    -INFINITY, 3e4,   2e4, 3e4,   -3e4,      -200, -201,
                                    -203,      -202,  1,   NAN,   2,         3};
    for (const moe_scoring scoring : {moe_scoring::softmax, moe_scoring::sigmoid})
        for (const bool renormalise : {false, true}) {
            const Router router({.tokens = 5,
                                 .experts = 4,
                                 .top = 2,
                                 .scoring = scoring,
                                 .renormalise = renormalise},
                                logits);
            EXPECT_TRUE(passes(router.launch(), router));
            EXPECT_EQ(router.ids(), (std::vector<std::int32_t>{0, 1, 1, 0, 0, 2, 0, 1, 1, 3}));
        }
}

bool is_fp8(const MoeInstance& instance) { return instance.down.a_scaling.is_present(); }

/// What an instance's weights need, if they are quantised. The variant has int4's `g_idx`, or fp8's
/// scales adjacent along N.
gemm_example::Scaling scaling_for(const MoeInstance& instance, bool is_variant = false) {
    if (const GemmScaling& own = instance.down.b_scaling; is_fp8(instance))
        return {own.type,
                own.block_mn,
                own.block_k,
                {},
                {.layout = is_variant ? gemm_layout::column_major : gemm_layout::row_major,
                 .ends_flush = true}};
    if (instance.down.b_input == data_type::fp4)
        return {data_type::e8m0, 1, 32, {}, {}, checkpoint_format::mxfp4};
    if (instance.down.b_input != data_type::int4) return {};
    return {data_type::fp16, 1, 32, data_type::int8, {}, checkpoint_format::gptq, is_variant};
}

class EachKindOfWeights : public testing::TestWithParam<bool> {};
INSTANTIATE_TEST_SUITE_P(FusedMoe, EachKindOfWeights, testing::Bool(), [](const auto& info) {
    return std::string(info.param ? "Quantised" : "Dense");
});

TEST_P(EachKindOfWeights, EveryPairOfFeatures) {
    for (const MoeInstance& instance : instances_here(GetParam()))
        for (std::uint32_t run = 0; run < 16; ++run) {
            // The activation takes the two low bits. Any two of these parities are independent, of
            // each other and of those.
            const auto has = [run](std::uint32_t mask) {
                return std::popcount(run & mask) % 2 == 1;
            };
            // fp8 gets a whole block of scales and a partial one, in either format.
            const long_index_t narrow = GetParam() ? 32 : 8,
                               wide = narrow + (is_fp8(instance) ? 144 : 64);
            const long_index_t hidden = has(4) ? wide : narrow, experts = has(5) ? 3 : 7;
            const MoeArgs shape{.tokens = has(6) ? 1 : 23,
                                .hidden = hidden,
                                .intermediate = has(7) ? narrow : wide,
                                .experts = experts,
                                .top = 3,
                                .type = instance.down.output,
                                .x_stride = has(8) ? hidden + 8 : 0,
                                .out_stride = has(8) ? hidden + 16 : 0,
                                .activation = static_cast<moe_activation>(run % 4),
                                .limit = has(9) ? 2.5F : 0,
                                .interleaved = has(10),
                                .weigh_input = has(11)};
            Contents contents = random_contents(shape, has(12) ? 2 * experts : experts, run + 1);
            for (int id = 0; id < 2 * experts && has(12); ++id)
                contents.expert_map.push_back(id % 2 == 1 ? id / 2 : -1);
            contents.has_biases = has(13);
            contents.spread = has(14) ? 6 : 1;
            contents.w1_scaling = scaling_for(instance, has(13));
            contents.w2_scaling = scaling_for(instance, has(14));
            contents.fp8_type = instance.down.b_input;
            Layer layer(shape, contents);
            if (has(15)) layer.work_in_place();
            EXPECT_TRUE(passes(layer.launch({&instance, 1}), layer))
                << instance.down.name().text << ", run " << run;
        }
}

// A capture fails on any allocation or wait, and leaves out whatever goes to another stream.
TEST_P(EachKindOfWeights, AGraphRepeatsTheSameBits) {
    runtime::stream_t stream = nullptr;
    runtime::check(runtime::create_stream(&stream), "making a stream");
    for (const MoeInstance& instance : instances_here(GetParam())) {
        const MoeArgs shape{.tokens = 5,
                            .hidden = 64,
                            .intermediate = 32,
                            .experts = 3,
                            .top = 2,
                            .type = instance.down.output};
        Contents contents = random_contents(shape, shape.experts, 4);
        contents.w1_scaling = contents.w2_scaling = scaling_for(instance, true);
        contents.fp8_type = instance.down.b_input;
        Layer layer(shape, contents);
        ASSERT_TRUE(passes(layer.launch({&instance, 1}), layer));
        const std::vector<double> direct = layer.output();

        runtime::graph_t graph = nullptr;
        runtime::graph_exec_t executable = nullptr;
        runtime::check(runtime::begin_capture(stream), "capturing");
        EXPECT_TRUE(layer.launch({&instance, 1}, stream).ok());
        runtime::check(runtime::end_capture(stream, &graph), "capturing");
        runtime::check(runtime::instantiate(&executable, graph), "instantiating");
        const GemmWorkspace& workspace = layer.args.workspace;
        runtime::check(runtime::memset_async(workspace.data, 0, workspace.bytes, stream),
                       "clearing");
        runtime::check(runtime::memset_async(layer.args.out, 0, 2 * direct.size(), stream),
                       "clearing");
        runtime::check(runtime::launch(executable, stream), "replaying");
        runtime::check(runtime::synchronize(stream), "replaying");
        EXPECT_EQ(layer.output(), direct) << instance.down.name().text;
        runtime::check(runtime::destroy(executable), "cleaning up");
        runtime::check(runtime::destroy(graph), "cleaning up");
    }
    runtime::check(runtime::destroy(stream), "cleaning up");
}

TEST(FusedMoe, OneMatrixAloneMayBeQuantised) {
    const MoeInstance dense = instances_here().front();
    const MoeArgs shape{.tokens = 5,
                        .hidden = 64,
                        .intermediate = 32,
                        .experts = 3,
                        .top = 2,
                        .type = dense.down.output};
    int runs = 0;
    for (const MoeInstance& instance : instances_here(true)) {
        if (instance.down.output != shape.type) continue;
        const MoeInstance both[] = {dense, instance};
        for (const auto which : {&Contents::w1_scaling, &Contents::w2_scaling}) {
            Contents contents = random_contents(shape, 4, 2);
            contents.*which = scaling_for(instance);
            contents.fp8_type = instance.down.b_input;
            Layer layer(shape, contents);
            EXPECT_TRUE(passes(layer.launch(both), layer)) << instance.down.name().text;
            layer.args.w1 = layer.args.w2 = layer.args.x;
            const std::string said = layer.launch(both).message();
            EXPECT_NE(said.find("must then be null"), std::string::npos) << said;
            ++runs;
        }
    }
    EXPECT_GT(runs, 0);
}

TEST(FusedMoe, TheBoundOfQuantisedRowsRejectsAnotherExpertsScales) {
    std::vector<MoeInstance> instances = instances_here(true);
    std::erase_if(instances, [](const MoeInstance& each) { return !is_fp8(each); });
    if (instances.empty()) GTEST_SKIP() << "test_ck_tile_moe_fp8 has the fp8 experts";
    for (const MoeInstance& instance : instances)
        for (const auto which : {&MoeArgs::quantized_w1, &MoeArgs::quantized_w2}) {
            const MoeArgs shape{.tokens = 4,
                                .hidden = 160,
                                .intermediate = 144,
                                .experts = 2,
                                .top = 2,
                                .type = instance.down.output};
            Contents contents = random_contents(shape, 2, 4);
            contents.w1_scaling = contents.w2_scaling = scaling_for(instance);
            contents.fp8_type = instance.down.b_input;
            Layer layer(shape, contents);
            if (std::optional<GemmInput>& weights = layer.args.*which)
                weights->scales.batch_stride = 0;
            ASSERT_TRUE(layer.launch({&instance, 1}).ok());
            EXPECT_NE(layer.failure(), "") << instance.down.name().text;
        }
}

TEST(FusedMoe, AnExpertOfSeveralTilesAmongManyThatAreEmpty) {
    for (const MoeInstance& instance : instances_here()) {
        const GemmTile tile = instance.down.config.tile;
        const MoeArgs shape{.tokens = tile.m + 5,
                            .hidden = 3 * tile.k + 8,
                            .intermediate = tile.n / 2 + 8,
                            .experts = 70,
                            .top = 2,
                            .type = instance.down.input};
        Contents contents = random_contents(shape, 2, 5);
        for (std::size_t pair = 0; pair < contents.ids.size(); ++pair)
            contents.ids[pair] = pair % 2 == 0 ? 66 : 69 * contents.ids[pair];
        Layer layer(shape, contents);
        EXPECT_TRUE(passes(layer.launch({&instance, 1}), layer)) << instance.down.name().text;
    }
}

TEST(FusedMoe, SkipsIdsThatNameNoExpertWhateverTheirWeights) {
    const MoeInstance instance = instances_here().front();
    const MoeArgs shape{.tokens = 700,
                        .hidden = 8,
                        .intermediate = 8,
                        .experts = 3,
                        .top = 2,
                        .type = instance.down.input};
    const std::int32_t bad[] = {-1, 3, 4, INT_MAX, INT_MIN};
    for (const std::vector<std::int32_t>& map : {std::vector<std::int32_t>{}, {2, 77, 0, -5}}) {
        Contents contents = random_contents(shape, 3, 7);
        contents.expert_map = map;
        for (std::size_t pair = 0; pair < contents.ids.size(); ++pair) {
            if (pair % 9 == 0) continue;
            contents.ids[pair] = bad[pair % 5];
            contents.weights[pair] = NAN;
        }
        Layer layer(shape, contents);
        EXPECT_TRUE(passes(layer.launch({&instance, 1}), layer));
    }
}

TEST(FusedMoe, ATokensBitsDoNotDependOnTheOthers) {
    const MoeInstance instance = instances_here().front();
    const MoeArgs shape{.tokens = 40,
                        .hidden = 136,
                        .intermediate = 40,
                        .experts = 4,
                        .top = 3,
                        .type = instance.down.input};
    Contents contents = random_contents(shape, 4, 9);
    Layer first(shape, contents);
    for (long_index_t pair = 0; pair < (shape.tokens - 1) * shape.top; ++pair)
        contents.ids[pair] = 2;
    Layer second(shape, contents);
    ASSERT_TRUE(passes(first.launch({&instance, 1}), first));
    ASSERT_TRUE(passes(second.launch({&instance, 1}), second));
    const std::vector<double> one = first.output(), other = second.output();
    EXPECT_TRUE(std::equal(one.end() - shape.hidden, one.end(), other.end() - shape.hidden));
}

TEST(FusedMoe, TheBoundRejectsAnotherActivationOrALostBias) {
    const MoeInstance instance = instances_here().front();
    const MoeArgs shape{.tokens = 16,
                        .hidden = 64,
                        .intermediate = 64,
                        .experts = 2,
                        .top = 2,
                        .type = instance.down.input,
                        .activation = moe_activation::gelu};
    Contents contents = random_contents(shape, 2, 3);
    contents.has_biases = true;
    Layer wrong_form(shape, contents), no_bias(shape, contents);
    wrong_form.args.activation = moe_activation::gelu_tanh;
    no_bias.args.bias2 = nullptr;
    for (Layer* layer : {&wrong_form, &no_bias}) {
        ASSERT_TRUE(layer->launch({&instance, 1}).ok());
        EXPECT_NE(layer->failure(), "");
    }
}

TEST(FusedMoe, RefusesByNameAndWritesNothing) {
    const MoeInstance instance = instances_here().front();
    const MoeArgs shape{.tokens = 4,
                        .hidden = 16,
                        .intermediate = 8,
                        .experts = 2,
                        .top = 2,
                        .type = instance.down.input};
    Layer layer(shape, random_contents(shape, 2, 1));
    MoeArgs good = layer.args;
    const DeviceMem workspace(fused_moe_workspace_bytes(good, {&instance, 1}));
    good.workspace = {workspace.GetDeviceBuffer(), workspace.GetBufferSize()};
    const auto refuses = [&](const char* message, auto change) {
        MoeArgs args = good;
        change(args);
        const std::string said = fused_moe(args, {&instance, 1}).message();
        EXPECT_NE(said.find(message), std::string::npos) << said;
    };
    refuses("hidden is 12, but it must be a multiple of 8",
            [](MoeArgs& args) { args.hidden = 12; });
    refuses("top is 0", [](MoeArgs& args) { args.top = 0; });
    refuses("x_stride is 8", [](MoeArgs& args) { args.x_stride = 8; });
    refuses("type is fp32", [](MoeArgs& args) { args.type = data_type::fp32; });
    refuses("limit is -1", [](MoeArgs& args) { args.limit = -1; });
    refuses("x must span less than 2 GiB", [](MoeArgs& args) { args.tokens = 1 << 26; });
    refuses("w2 is null", [](MoeArgs& args) { args.w2 = nullptr; });
    refuses("workspace.bytes is", [](MoeArgs& args) { --args.workspace.bytes; });
    refuses("out overlaps w1", [](MoeArgs& args) { args.w1 = args.out; });
    refuses("expert_map and mapped_experts", [](MoeArgs& args) { args.mapped_experts = 4; });
    refuses("x must be aligned to 16",
            [](MoeArgs& args) { args.x = static_cast<const char*>(args.x) + 2; });
    MoeArgs unserved = good;
    unserved.workspace = {};
    EXPECT_TRUE(
        std::string(fused_moe(unserved, {}).message()).starts_with("fused_moe: no instance"));
    for (const double value : layer.output()) EXPECT_TRUE(std::isnan(value));

    good.tokens = 0;
    EXPECT_TRUE(fused_moe(good, {&instance, 1}).ok());
    Router router({.tokens = 1, .experts = 2, .top = 2}, {1, 2});
    router.args.top = 3;
    EXPECT_STREQ(router.launch().message(), "moe_route: top is 3, but it must be from 1 to 2");
}

} // namespace
} // namespace moe_example
