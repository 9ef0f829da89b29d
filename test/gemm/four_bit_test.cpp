// 16-bit activations times 4-bit weights from each kind of checkpoint.
#include "four_bit/repacker.hpp"
#include "gemm/checkpoint.hpp"
#include "gemm/support.hpp"

#include <bit>
#include <cmath>

namespace gemm_example {
namespace {

using namespace ck_tile;
using enum checkpoint_format;

std::vector<GemmInstance> four_bit_here() {
    std::vector<GemmInstance> here;
    for (const GemmInstance& instance : all_instances())
        if (instance.where == current_target() && instance.b_layout == gemm_layout::repacked)
            here.push_back(instance);
    if (here.empty()) throw std::runtime_error("no 4-bit instance was built for this device");
    return here;
}

GemmInstance plain_int4() {
    for (const GemmInstance& instance : four_bit_here())
        if (instance.b_input == data_type::int4 && instance.grouping == gemm_grouping::none)
            return instance;
    throw std::runtime_error("no plain int4 instance was built for this device");
}

/// A grouped instance gets one group of all the rows.
Case four_bit_case(const GemmInstance& instance, long_index_t m, long_index_t n, long_index_t k) {
    Case problem = case_for(instance, m, n, k);
    problem.grouping = instance.grouping;
    if (instance.grouping == gemm_grouping::m) problem.group_ends = {static_cast<std::int32_t>(m)};
    return problem;
}

/// Multiplies by the identity, so that C is the weights as the kernel has rounded them.
void expect_one_rounding(const GemmInstance& instance, const Scaling& scaling, int lowest,
                         int highest) {
    constexpr long_index_t n = 40, k = 160;
    Case problem = four_bit_case(instance, k, n, k);
    problem.b_scaling = scaling;
    problem.init = fill::random;
    problem.output = data_type::fp32;
    Inputs inputs = make_inputs(problem);
    for (long_index_t i = 0; i < k * k; ++i) inputs.a[i] = i / k == i % k ? 1 : 0;
    int count = 0;
    for (float& scale : inputs.b_blocks.scales)
        scale = std::ldexp(scale, lowest + count++ % (highest - lowest + 1) - std::ilogb(scale));
    Harness run(problem, inputs);
    ASSERT_TRUE(run.launch(all_instances()).ok());
    const std::vector<float> exact = problem.b_operand().dequantize(inputs.b, inputs.b_blocks);
    const std::vector<double> actual = run.output();
    // gfx11 may lose the last bits of a sum, which this rounding brings back.
    for (std::size_t i = 0; i < exact.size(); ++i)
        ASSERT_EQ(round_to(instance.input, actual[i]), round_to(instance.input, exact[i]))
            << describe(problem) << ", element " << i;
}

TEST(FourBit, EachWeightIsRoundedOnce) {
    for (const GemmInstance& instance : four_bit_here()) {
        const bool is_half = instance.input == data_type::fp16;
        Scaling scaling = case_for(instance, 0, 0, 0).b_scaling;
        if (instance.b_input == data_type::fp4) {
            expect_one_rounding(instance, scaling, is_half ? -13 : -99, is_half ? 13 : 100);
            continue;
        }
        for (const data_type type : {data_type::fp16, data_type::bf16}) {
            scaling.type = type;
            expect_one_rounding(instance, scaling, -14, 11);
        }
    }
}

TEST(FourBit, EveryPairOfFeatures) {
    for (const GemmInstance& instance : four_bit_here())
        for (std::uint32_t run = 0; run < 16; ++run) {
            // The format takes the two low bits. Any two of these parities are independent, of each
            // other and of those.
            const auto has = [run](std::uint32_t mask) {
                return std::popcount(run & mask) % 2 == 1;
            };
            const bool is_mx = instance.b_input == data_type::fp4;
            Case problem = four_bit_case(instance, has(4) ? 1 : 19, has(5) ? 8 : 136,
                                         has(6)  ? 96
                                         : is_mx ? 416
                                                 : 424);
            problem.seed = run + 1;
            problem.init = has(7) ? fill::random : fill::integers;
            if (!is_mx) {
                Scaling& scaling = problem.b_scaling;
                scaling.checkpoint = static_cast<checkpoint_format>(1 + run % 4);
                scaling.block_k = has(8) ? (has(9) ? 32 : 64) : (has(9) ? 128 : 1000);
                scaling.type = has(10)  ? data_type::fp16
                               : has(9) ? data_type::bf16
                                        : data_type::fp32;
                scaling.has_g_idx = has(11);
                if (has(12)) scaling.zero_points.reset();
            }
            if (is_mx || problem.b_scaling.checkpoint == compressed_tensors) problem.n -= 3;
            if (has(13)) problem.bias = extent::column, problem.output = data_type::fp32;
            if (has(14)) problem.batch = 3;
            if (instance.grouping == gemm_grouping::m && has(14))
                problem.group_ends = {problem.m > 1 ? 5 : 0, 0, problem.m > 1 ? 17 : 1};
            if (instance.grouping == gemm_grouping::none && has(15)) problem.split_k = 3;
            if (instance.grouping == gemm_grouping::m && has(15)) problem.a.stride = problem.k + 8;
            EXPECT_TRUE(passes(problem)) << "run " << run;
        }
}

TEST(FourBit, SeveralTilesEachWay) {
    for (const GemmInstance& instance : four_bit_here()) {
        const GemmTile tile = instance.config.tile;
        Case problem = four_bit_case(instance, tile.m + 3, tile.n + 8, 2 * tile.k + 32);
        EXPECT_TRUE(passes(problem));
        if (instance.grouping != gemm_grouping::none) continue;
        problem.stream_k = true;
        problem.c.layout = gemm_layout::column_major;
        EXPECT_TRUE(passes(problem));
    }
}

TEST(FourBit, ANaNScaleSpoilsOnlyItsColumn) {
    for (const GemmInstance& instance : four_bit_here()) {
        const Case problem = four_bit_case(instance, 2, 16, 96);
        Inputs inputs = make_inputs(problem);
        inputs.b_blocks.scales[3 * 5 + 2] = NAN;
        Harness run(problem, inputs);
        ASSERT_TRUE(run.launch(all_instances()).ok());
        const std::vector<double> c = run.output();
        for (std::size_t i = 0; i < c.size(); ++i) EXPECT_EQ(std::isnan(c[i]), i % 16 == 5) << i;
    }
}

TEST(FourBit, DequantisingGivesTheRoundedWeights) {
    for (const GemmInstance& instance : four_bit_here())
        for (const data_type type : {data_type::fp16, data_type::bf16}) {
            const bool is_mx = instance.b_input == data_type::fp4;
            Case problem = case_for(instance, 1, 136, is_mx ? 160 : 168);
            problem.batch = 2;
            problem.init = fill::random;
            problem.b_scaling.has_g_idx = !is_mx && type == data_type::fp16;
            const Inputs inputs = make_inputs(problem);
            const Operand b = problem.b_operand();
            const Checkpoint checkpoint(b, inputs.b, inputs.b_blocks);
            RepackedWeights weights;
            ASSERT_TRUE(gemm_repack_plan(checkpoint.args, weights).ok());
            const DeviceMem memory(weights.bytes());
            ASSERT_TRUE(prebuilt::repack(checkpoint.args,
                                         {memory.GetDeviceBuffer(), weights.bytes()}, weights)
                            .ok());
            const DeviceMatrix out(type, b.count, b.k, b.mn, {gemm_layout::column_major});
            ASSERT_TRUE(
                prebuilt::dequantize(weights, memory.GetDeviceBuffer(), out.data(), type).ok());
            const auto [actual, is_intact] = out.download();
            EXPECT_TRUE(is_intact);
            const std::vector<float> exact = b.dequantize(inputs.b, inputs.b_blocks);
            for (std::size_t i = 0; i < exact.size(); ++i)
                ASSERT_EQ(actual[i], round_to(type, exact[i]))
                    << describe(problem) << ", element " << i;
        }
}

TEST(FourBit, TheFormatsPackZeroToSevenAsTheirMakersDo) {
    const auto first_word = [](checkpoint_format format, float zero) {
        const Operand b{true, data_type::int4, 1, 8, 8, {data_type::fp16, 1, 32, {}, {}, format}};
        std::vector<float> values(64);
        for (int i = 0; i < 64; ++i) values[i] = zero + (format == awq ? i % 8 : i / 8);
        const Checkpoint checkpoint(b, values, {std::vector<float>(8, 1)});
        std::uint32_t word = 0;
        runtime::check(runtime::copy(&word, checkpoint.args.values, 4, runtime::direction::to_host),
                       "reading a word");
        return word;
    };
    EXPECT_EQ(first_word(awq, 0), 0x75316420U);
    EXPECT_EQ(first_word(gptq, 0), 0x76543210U);
    EXPECT_EQ(first_word(compressed_tensors, 8), 0xfedcba98U);
}

TEST(FourBit, WeightsStayPacked) {
    RepackedWeights weights;
    ASSERT_TRUE(gemm_repack_plan({.n = 5760, .k = 2880}, weights).ok());
    EXPECT_LT(weights.bytes(), 5760 * 2880 * 0.55);
    ASSERT_TRUE(gemm_repack_plan({awq, 4096, 4096, 1, 128, {}, {}, data_type::fp16}, weights).ok());
    EXPECT_LT(weights.bytes(), 4096 * 4096 * 0.54);
}

TEST(FourBit, RepackingRefusesByNameAndWritesNothing) {
    Case problem = four_bit_case(plain_int4(), 1, 16, 64);
    problem.b_scaling.has_g_idx = true;
    const Inputs inputs = make_inputs(problem);
    const Checkpoint good(problem.b_operand(), inputs.b, inputs.b_blocks);
    RepackedWeights weights;
    ASSERT_TRUE(gemm_repack_plan(good.args, weights).ok());
    const DeviceMatrix memory(data_type::fp32, 1, 1, static_cast<long_index_t>(weights.bytes() / 4),
                              {});
    const auto refuses = [&](const char* message, auto change) {
        GemmCheckpoint from = good.args;
        device_workspace to{memory.data(), weights.bytes()};
        change(from, to);
        const std::string said = prebuilt::repack(from, to, weights).message();
        EXPECT_NE(said.find(message), std::string::npos) << said;
    };
    const DeviceMem one_group(std::vector<std::int32_t>(64, 1)),
        no_group(std::vector<std::int32_t>(64, 2));
    refuses("group_size is 48", [](auto& from, auto&) { from.group_size = 48; });
    refuses("k is 60, but it must be a multiple of 8", [](auto& from, auto&) { from.k = 60; });
    refuses("n is 12", [](auto& from, auto&) { from.n = 12; });
    refuses("scale_type is e8m0", [](auto& from, auto&) { from.scale_type = data_type::e8m0; });
    refuses("MXFP4 has 32 and e8m0", [](auto& from, auto&) { from.format = mxfp4; });
    refuses("scales is null", [](auto& from, auto&) { from.scales = nullptr; });
    refuses("repacked.bytes is", [](auto&, auto& to) { --to.bytes; });
    refuses("repacked.data overlaps values", [](auto& from, auto& to) { from.values = to.data; });
    refuses("g_idx gives group 1 too many rows",
            [&](GemmCheckpoint& from, auto&) { from.g_idx = one_group.GetDeviceBuffer<int>(); });
    refuses("g_idx[0] is 2, but there are 2 groups",
            [&](GemmCheckpoint& from, auto&) { from.g_idx = no_group.GetDeviceBuffer<int>(); });
    for (const double word : memory.download().values) EXPECT_TRUE(std::isnan(word));
}

TEST(FourBit, TheProductRefusesByNameAndWritesNothing) {
    Case problem = four_bit_case(plain_int4(), 2, 16, 64);
    problem.b_scaling.has_g_idx = true;
    Harness run(problem);
    ASSERT_TRUE(run.args.b.is_reordered);
    run.provide_workspace(all_instances());
    const auto refuses = [&](const char* message, auto change) {
        GemmArgs args = run.args;
        change(args);
        const std::string said = gemm(args, all_instances()).message();
        EXPECT_NE(said.find(message), std::string::npos) << said;
    };
    refuses("b.is_reordered needs 256", [](GemmArgs& args) { args.workspace = {}; });
    refuses("b was repacked with others", [](GemmArgs& args) { args.k = 256; });
    refuses("b was repacked with others", [](GemmArgs& args) { args.n = 256; });
    refuses("does not come from RepackedWeights::at", [](GemmArgs& args) { args.b.scales = {}; });
    refuses("only a repacked B", [](GemmArgs& args) { args.a.is_reordered = true; });
    refuses("b.stride must be 0", [](GemmArgs& args) { args.b.stride = 64; });
    for (const double value : run.output()) EXPECT_TRUE(std::isnan(value));
}

} // namespace
} // namespace gemm_example
