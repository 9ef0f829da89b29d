// The norms and the quantisers, over whichever set of instances was built.
#include "ck_tile/core/numeric/microscaling.hpp"
#include "ck_tile/reference/quantize.hpp"
#include "norm/harness.hpp"
#include "prebuilt.hpp"
#include "support/messages.hpp"

#include <cstring>
#include <random>

namespace norm_example {
namespace {

using namespace ck_tile;

NormFwdInstances all_forward() { return prebuilt::instances<NormFwdInstance>(); }
NormBwdInstances all_backward() { return prebuilt::instances<NormBwdInstance>(); }
target current_target() { return runtime::current_device().chip()->family; }

/// The smoke instances take bf16 only in whole vectors and at usual strides, and fp32 always.
Harness prepare(Case problem) {
    if (problem.n % 8 != 0 || problem.padding > 0) problem.type = data_type::fp32;
    Harness run(problem);
    run.forward_instances = all_forward();
    run.backward_instances = all_backward();
    return run;
}

std::string failure_of(Harness& run) {
    const status outcome = run.launch();
    return outcome.ok() ? run.verify() : outcome.message();
}

bool have_same_bits(const std::vector<double>& left, const std::vector<double>& right,
                    std::size_t count) {
    return std::memcmp(left.data(), right.data(), count * sizeof(double)) == 0;
}

/// Case `number` of a sweep over one kernel. The formats take turns, and the rest is random.
Case make_case(data_type type, row_shape shape, bool backward, unsigned number, int most_tiles) {
    std::mt19937 random(number);
    const auto below = [&](long_index_t count) -> long_index_t { return random() % count; };
    Case c{.kind = below(2) ? norm_kind::rms : norm_kind::layer,
           .type = type,
           .eps = below(4) == 0 ? 0 : 1e-5F,
           .backward = backward,
           .residual = below(3) == 0,
           .weight = below(4) > 0,
           .bias = below(2) == 0,
           .fp32_weights = below(3) == 0,
           .in_place = below(3) == 0,
           .column_major_scales = below(2) == 0,
           .padding = below(3) * shape.vector,
           .offset = below(3) * shape.vector,
           .values = below(4) == 0 ? Values::normal
                     : below(4)    ? Values::hard
                                   : Values::not_finite,
           .seed = number};
    // Streamed rows go on beyond a block's tiles.
    const index_t tiles = number % 7 == 0 ? shape.max_warps * (shape.is_resident ? 1 : 2)
                                          : 1 + below(min(most_tiles, shape.max_warps));
    c.n = tiles * shape.columns() - below(shape.columns() / shape.vector) * shape.vector;
    c.m = 1 + below(max<long_index_t>(3000 * most_tiles / c.n, 3) % 300 + 1);
    if (backward || number % 5 == 0) return c;

    c.format = {static_cast<quant_type>(number % 5), static_cast<quant_scaling>(number / 5 % 4),
                static_cast<scale_rule>(below(2) * below(3))};
    if (c.format.type == quant_type::fp4) c.n += c.n % 2;
    if (c.format.has_squares() && shape.is_resident) c.format.scaling = quant_scaling::block_1x128;
    if (c.format.type == quant_type::int8 && c.format.scaling == quant_scaling::mx)
        c.format.scaling = quant_scaling::per_token;
    if (c.format.has_squares() || below(2) == 0) c.kind = norm_kind::none;
    if (c.format.has_squares()) {
        c.residual = false;
        c.m = 120 + below(20);
        c.n = min<long_index_t>(c.n, 136);
    }
    return c;
}

void sweep(unsigned first, unsigned count, int most_tiles) {
    int kernels = 0;
    const auto run_cases = [&](const auto& instance, auto member, bool backward) {
        if (instance.where != current_target()) return;
        const unsigned start = first + count * kernels++;
        for (unsigned number = start; number < start + count; ++number) {
            const Case c = make_case(instance.type, instance.shape, backward, number, most_tiles);
            Harness run(c);
            run.*member = {&instance, 1};
            EXPECT_EQ(failure_of(run), "") << instance.name().text << " " << describe(c);
        }
    };
    for (const auto& each : all_forward()) run_cases(each, &Harness::forward_instances, false);
    for (const auto& each : all_backward()) run_cases(each, &Harness::backward_instances, true);
    EXPECT_GT(kernels, 0);
}

TEST(Sweep, EveryKernelMeetsTheReference) { sweep(0, 20, 2); }
TEST(LongSweep, EveryKernelMeetsTheReference) { sweep(1000, 200, 8); }

TEST(LongStrides, RowsMayLieGibibytesApart) {
    for (const bool backward : {false, true}) {
        Harness run =
            prepare({.m = 2, .n = 64, .backward = backward, .in_place = true, .padding = 1 << 29});
        EXPECT_EQ(failure_of(run), "");
    }
}

TEST(Hard, EverySortOfRowIsNormalised) {
    for (const norm_kind kind : {norm_kind::rms, norm_kind::layer})
        for (const bool backward : {false, true})
            for (const float eps : {0.0F, 1e-6F})
                // With such lengths, the computed mean of a constant row is not exact.
                for (const long_index_t n : {41, 328, 752}) {
                    const Case c{.kind = kind,
                                 .m = 10,
                                 .n = n,
                                 .eps = eps,
                                 .backward = backward,
                                 .values = Values::hard};
                    Harness run = prepare(c);
                    EXPECT_EQ(failure_of(run), "") << describe(c);
                }
}

TEST(Fusion, LeavingOutYChangesNoCode) {
    for (const long_index_t n : {256, 258}) {
        Harness run = prepare({.m = 3, .n = n, .format = {quant_type::fp8_ocp}});
        ASSERT_EQ(failure_of(run), "");
        const std::vector<double> with_y = run.outputs();
        run.reset();
        run.forward.y = {};
        ASSERT_TRUE(run.launch().ok());
        EXPECT_TRUE(have_same_bits(run.outputs(), with_y, 3 * n + 3));
    }
}

TEST(Launch, AGridThatIsTooLargeIsCut) {
    Harness run = prepare({.m = 100, .n = 8});
    auto plan = norm_fwd_plan(run.forward, all_forward());
    plan.blocks_per_launch = 3;
    ASSERT_GT(plan.blocks, 3);
    ASSERT_TRUE(plan.instance->launch(plan, nullptr).ok());
    EXPECT_EQ(run.verify(), "");
}

TEST(Launch, BlocksAddUpTheGradientsOfManyRows) {
    runtime::device_info device = runtime::current_device();
    device.compute_units = 1;
    for (const long_index_t n : {648, 1031}) {
        Harness run =
            prepare({.kind = norm_kind::layer, .m = 39, .n = n, .backward = true, .bias = true});
        ASSERT_EQ(failure_of(run), "");
        run.reset();
        const auto plan = norm_bwd_plan(run.backward, all_backward(), &device);
        ASSERT_LT(plan.blocks * plan.instance->shape.rows(), 39);
        ASSERT_TRUE(plan.instance->launch(plan, nullptr).ok());
        EXPECT_EQ(run.verify(), "");
    }
}

TEST(LongSums, ManyBlocksLeavePartialSums) {
    runtime::device_info device = runtime::current_device();
    device.compute_units = 304;
    Harness run = prepare({.m = 9000, .n = 40, .backward = true, .bias = true});
    auto plan = norm_bwd_plan(run.backward, all_backward(), &device);
    ASSERT_GT(plan.blocks, 1024);
    const DeviceMem workspace(plan.workspace_bytes);
    plan.args.workspace = {workspace.GetDeviceBuffer(), plan.workspace_bytes};
    ASSERT_TRUE(plan.instance->launch(plan, nullptr).ok());
    EXPECT_EQ(run.verify(), "");
}

TEST(Launch, AGraphRepeatsTheSameBits) {
    runtime::stream_t stream = nullptr;
    ASSERT_EQ(runtime::create_stream(&stream), runtime::success);
    for (const bool backward : {false, true}) {
        Harness run = prepare({.m = 20, .n = 40, .backward = backward, .fp32_weights = true});
        ASSERT_EQ(failure_of(run), "");
        const std::vector<double> direct = run.outputs();
        runtime::graph_t graph = nullptr;
        runtime::graph_exec_t executable = nullptr;
        runtime::check(runtime::begin_capture(stream), "capturing");
        EXPECT_TRUE(run.launch(stream).ok());
        runtime::check(runtime::end_capture(stream, &graph), "capturing");
        runtime::check(runtime::instantiate(&executable, graph), "instantiating");
        run.reset();
        EXPECT_NE(run.verify(), "");
        runtime::check(runtime::launch(executable, stream), "replaying");
        runtime::check(runtime::synchronize(stream), "replaying");
        EXPECT_TRUE(have_same_bits(run.outputs(), direct, direct.size()));
        runtime::check(runtime::destroy(executable), "cleaning up");
        runtime::check(runtime::destroy(graph), "cleaning up");
    }
    runtime::check(runtime::destroy(stream), "cleaning up");
}

TEST(Launch, NoRowsGiveGradientsOfZero) {
    for (const Case& c : {Case{.m = 0, .n = 40, .backward = true, .bias = true},
                          Case{.m = 0, .n = 40}, Case{.m = 3, .n = 0, .backward = true}}) {
        Harness run = prepare(c);
        EXPECT_EQ(failure_of(run), "") << describe(c);
    }
}

TEST(Checks, AnotherEpsOrNormFails) {
    Harness run = prepare({.m = 4, .n = 64});
    run.forward.eps = 0.01F;
    EXPECT_TRUE(mentions(failure_of(run), "of y"));
    run = prepare({.m = 4, .n = 64, .backward = true});
    run.backward.kind = norm_kind::layer;
    EXPECT_TRUE(mentions(failure_of(run), "of d_x"));
    run = prepare({.m = 4, .n = 64, .format = {quant_type::fp4, quant_scaling::mx}});
    run.forward.quantized.format.rule = scale_rule::floor;
    EXPECT_TRUE(mentions(failure_of(run), "of the scales"));
}

TEST(Refusals, NameTheArgumentAndWriteNothing) {
    Harness run = prepare(
        {.m = 4, .n = 64, .residual = true, .format = {quant_type::fp4, quant_scaling::mx}});
    const std::vector<double> before = run.outputs();
    using A = NormFwdArgs;
    const std::pair<void (*)(A&), const char*> cases[] = {
        {[](A& a) { a.m = -1; }, "m is -1"},
        {[](A& a) { a.n = 1L << 31; }, "n is 2147483648"},
        {[](A& a) { a.n = 63; }, "must be even"},
        {[](A& a) { a.eps = NAN; }, "eps is nan"},
        {[](A& a) { a.type = data_type::int8; }, "type is int8"},
        {[](A& a) { a.kind = norm_kind::none; }, "takes no weight"},
        {[](A& a) { a.x.data = nullptr; }, "x.data is null"},
        {[](A& a) { a.x.stride = 63; }, "x.stride is 63"},
        {[](A& a) { a.y.stride = 1L << 60; }, "strides of y"},
        {[](A& a) { a.weight = static_cast<const char*>(a.weight) + 1; }, "weight must be aligned"},
        {[](A& a) { a.residual = {}; }, "sum needs a residual"},
        {[](A& a) { a.sum = a.y; }, "sum overlaps y"},
        {[](A& a) { a.x.data = static_cast<char*>(a.y.data) + 2; }, "y overlaps x without"},
        {[](A& a) { a.quantized.scales = nullptr; }, "quantized.scales is null"},
        {[](A& a) { a.quantized.scales = a.quantized.data; }, "scales overlaps quantized"},
        {[](A& a) { a.quantized.scale_row_stride = 1; }, "4 x 2 scales meet"},
        {[](A& a) { a.quantized.format.type = quant_type::int8; }, "not int8"},
        {[](A& a) { a.quantized.format.type = quant_type::none; }, "format.type is none"},
        {[](A& a) { a.quantized.format.scaling = quant_scaling::block_128x128; }, "takes no norm"},
        {[](A& a) { a.quantized = {}, a.y = {}; }, "y.data is null"}};
    for (const auto& [spoil, text] : cases) {
        A args = run.forward;
        spoil(args);
        EXPECT_TRUE(mentions(norm_fwd(args, all_forward()).message(), text));
    }
    EXPECT_TRUE(mentions(norm_fwd(run.forward, {}).message(), "there is no instance on"));
    EXPECT_TRUE(have_same_bits(run.outputs(), before, before.size()));

    run = prepare({.m = 4, .n = 64, .backward = true});
    const auto refusal = [&](device_workspace workspace) -> std::string {
        run.backward.workspace = workspace;
        return norm_bwd(run.backward, all_backward()).message();
    };
    EXPECT_TRUE(mentions(refusal({}), "workspace.bytes is 0"));
    EXPECT_TRUE(mentions(refusal({nullptr, 1 << 20}), "workspace.data is null"));
    EXPECT_TRUE(mentions(refusal({run.backward.d_x.data, 1 << 20}), "workspace overlaps"));
}

TEST(Chooser, PrefersWideAccessesAndRowsInRegisters) {
    const target where = current_target();
    std::vector<NormFwdInstance> instances;
    for (const norm_rows rows : {norm_rows::streamed, norm_rows::wide, norm_rows::narrow})
        for (const index_t alignment : {2, 4, 8, 16})
            if (rows != norm_rows::narrow || alignment == 16)
                instances.push_back(
                    {where, data_type::bf16, make_row_shape(where, {rows, alignment}, 2, false)});
    const auto chosen = [&](long_index_t n, long_index_t stride) -> std::string {
        auto* const x = reinterpret_cast<void*>(4096);
        const auto plan =
            norm_fwd_plan({.m = 9, .n = n, .x = {x, stride}, .y = {x, stride}}, instances);
        return plan.outcome.ok() ? plan.instance->name().text : plan.outcome.message();
    };
    EXPECT_EQ(chosen(128, 0), "bf16_8x2x8_v8");
    EXPECT_TRUE(chosen(7168, 0).ends_with("v8"));
    EXPECT_TRUE(chosen(7168, 7172).ends_with("v4"));
    EXPECT_TRUE(chosen(7170, 0).ends_with("v2"));
    EXPECT_TRUE(chosen(7169, 0).ends_with("v1"));
    EXPECT_TRUE(mentions(chosen(40000, 0), "v8_streamed"));
}

TEST(Formats, E2m1AndE8m0MatchTheirTables) {
    const float values[] = {0, 0.5, 1, 1.5, 2, 3, 4, 6};
    for (unsigned code = 0; code < 8; ++code) {
        const pk_fp4_t pair{static_cast<uint8_t>(code | (15 - code) << 4)};
        EXPECT_TRUE(pair[0] == values[code] && pair[1] == -values[7 - code]) << code;
    }
    const auto e2m1 = reference::ElementFormat::e2m1();
    for (int quarters = -32; quarters <= 32; ++quarters)
        for (const float toward : {-INFINITY, quarters / 4.0F, INFINITY}) {
            const float x = std::nextafter(quarters / 4.0F, toward);
            EXPECT_EQ(encode_e2m1(x), e2m1.nearest(x)) << x;
        }
    static_assert(encode_e2m1(0.25F) == 0 && encode_e2m1(0.75F) == 2 && encode_e2m1(-5) == 14);
    static_assert(encode_e2m1(1e38F) == 7);
    for (int code = 0; code < 255; ++code)
        EXPECT_EQ(static_cast<float>(e8m0_t{static_cast<uint8_t>(code)}),
                  std::ldexp(1.0F, code - 127));
    EXPECT_TRUE(std::isnan(static_cast<float>(e8m0_t{255})));

    constexpr auto scale = [](float a, scale_rule rule) {
        return power_of_two_scale(a, 6, rule).bits;
    };
    using enum scale_rule;
    static_assert(scale(5, rceil) == 127 && scale(6, rceil) == 127 && scale(6.5, rceil) == 128);
    static_assert(scale(4, floor) == 127 && scale(7, floor) == 127 && scale(8, floor) == 128);
    static_assert(scale(0, rceil) == 0 && scale(INFINITY, floor) == 255);
}

} // namespace
} // namespace norm_example
