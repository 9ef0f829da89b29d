// The rules for operands with scales, over made-up instances. No device is needed.
#include "ck_tile/ops/gemm/api/calls.hpp"
#include "ck_tile/reference/dequantize.hpp"

#include <gtest/gtest.h>

namespace {

using namespace ck_tile;
using enum data_type;

constexpr runtime::device_info device{"a gfx942", "gfx942", 304, 64, 65536, 0, 0};

const GemmInstance int4_weights = [] {
    GemmInstance result{};
    result.where = target::gfx942;
    result.config = {{}, gemm_pipeline::memory, {32, 64, 128}, {1, 4}, 2, gemm_store::lds, 1};
    result.input = result.output = bf16;
    result.b_input = data_type::int4;
    result.b_layout = gemm_layout::column_major;
    result.alignment = 16;
    result.max_stride_bytes = 1 << 20;
    result.b_scaling = {bf16, 1, -32, true, int8};
    return result;
}();

GemmArgs problem() {
    return {.m = 8,
            .n = 48,
            .k = 256,
            .batch = 3,
            .a = {.type = bf16},
            .b = {.type = data_type::int4,
                  .layout = gemm_layout::column_major,
                  .scales = {.type = bf16, .block_mn = 1, .block_k = 64}},
            .c = {.type = bf16}};
}

void* address(std::uintptr_t value) { return reinterpret_cast<void*>(value); }

void expect_refusal(void (*change)(GemmArgs&), const std::string& words) {
    GemmArgs args = problem();
    args.a.data = address(1 << 20);
    args.b.data = address(2 << 20);
    args.c.data = address(3 << 20);
    change(args);
    const GemmPlan plan = gemm_plan(args, {&int4_weights, 1}, device);
    const status outcome =
        plan.outcome.ok() ? detail::check_gemm_pointers(plan.args) : plan.outcome;
    EXPECT_NE(std::string(outcome.message()).find(words), std::string::npos)
        << '"' << outcome.message() << "\" lacks \"" << words << '"';
}

TEST(GemmScales, GetTheirDenseStridesAndAnInstanceThatNamesThem) {
    const GemmPlan plan = gemm_plan(problem(), {&int4_weights, 1}, device);
    ASSERT_TRUE(plan.outcome.ok()) << plan.outcome.message();
    EXPECT_EQ(plan.args.b.stride, 128);
    EXPECT_EQ(plan.args.b.scales.mn_stride, 4);
    EXPECT_EQ(plan.args.b.scales.k_stride, 1);
    EXPECT_EQ(plan.args.b.scales.batch_stride, 4 * 48);
    EXPECT_STREQ(plan.instance->name().text,
                 "bf16xint4.bf16.1x32n.zint8_bf16_rc_memory_32x64x128_w1x4_s2_lds");
}

TEST(GemmScales, AreRefusedByName) {
    expect_refusal([](GemmArgs& x) { x.b.scales = {}; }, "b.type is int4, which needs b.scales");
    expect_refusal([](GemmArgs& x) { x.k = 255; }, "k is 255");
    expect_refusal([](GemmArgs& x) { x.b.layout = gemm_layout::row_major; }, "adjacent along K");
    expect_refusal([](GemmArgs& x) { x.b.scales.type = int8; }, "b.scales.type is int8");
    expect_refusal([](GemmArgs& x) { x.b.scales.block_k = 0; }, "b.scales has blocks of 1 x 0");
    expect_refusal([](GemmArgs& x) { x.b.scales.block_k = 48; }, "int4.bf16.1x48 B");
    expect_refusal([](GemmArgs& x) { x.b.scales.k_stride = -1; }, "strides of b.scales");
    expect_refusal([](GemmArgs& x) { x.b.scales.mn_stride = 1L << 25; }, "less than 2 GiB");
    expect_refusal([](GemmArgs& x) { x.b.scales.data = address(1); }, "b.scales.data must be");
    expect_refusal([](GemmArgs& x) { x.a.scales.data = address(4); }, "a.scales.data is set");
    expect_refusal([](GemmArgs& x) { x.c.scales = x.b.scales; }, "only A and B");
    expect_refusal([](GemmArgs& x) { x.a.zero_points = x.b.scales; }, "a.zero_points need int4");
    expect_refusal([](GemmArgs& x) { x.b.zero_points = {nullptr, int8, 1, 32}; }, "of b.scales");
    expect_refusal([](GemmArgs& x) { x.b.zero_points = x.b.scales; }, "1x64.zbf16 B");
    expect_refusal([](GemmArgs&) {}, "b.scales.data is null");
    expect_refusal([](GemmArgs& x) { x.b.scales.data = x.c.data; }, "c.data overlaps b.scales");
}

TEST(GemmScales, AreLoadedInWordsOnlyIfTheyFillThem) {
    GemmInstance in_words = int4_weights;
    in_words.b_scaling.alignment = 4;
    const auto plan = [&](long_index_t n, long_index_t mn_stride, long_index_t k_stride) {
        GemmArgs args = problem();
        args.n = n;
        args.b.scales = {nullptr, bf16, 1, 64, mn_stride, k_stride};
        return gemm_plan(args, {&in_words, 1}, device).outcome;
    };
    EXPECT_TRUE(plan(48, 1, 50).ok());
    for (const status& refusal : {plan(48, 4, 1), plan(48, 1, 49), plan(47, 1, 48)})
        EXPECT_NE(std::string(refusal.message()).find("mn_stride of 1"), std::string::npos);
}

TEST(Dequantize, GivesPartialBlocksTheirOwnScalesAndZeroPoints) {
    const float values[] = {1, 2, 3, 4, 5, 6, 7, 8, 9}, scales[] = {2, 3, 5, 7},
                zero_points[] = {0, 1, 2, 3};
    EXPECT_EQ(reference::dequantize(values, scales, zero_points, 3, 3, 2, 2),
              (std::vector<double>{2, 4, 6, 8, 10, 15, 25, 30, 42}));
    EXPECT_THROW(reference::dequantize(values, scales, {}, 3, 3, 1, 2), std::invalid_argument);
}

} // namespace
