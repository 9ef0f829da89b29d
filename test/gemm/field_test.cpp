// Faults that users of GEMM libraries have met, each reduced to a small input.
#include "gemm/support.hpp"

namespace gemm_example {
namespace {

namespace runtime = ck_tile::runtime;
using enum gemm_layout;

constexpr long_index_t mebi = 1 << 20;

/// Runs the automatic choice, and then every instance that serves `problem`.
void on_every_pipeline(Case problem) {
    EXPECT_TRUE(passes(problem));
    for (const GemmInstance& instance : instances_here()) {
        problem.config = instance.name().text;
        if (is_served(problem)) {
            EXPECT_TRUE(passes(problem));
        }
    }
}

TEST(LargeOffsets, OffsetsOfAnOperandPass4GiB) {
    on_every_pipeline({.m = 4100, .n = 64, .k = 64, .a = {.stride = mebi}});
    on_every_pipeline({.m = 64, .n = 4100, .k = 64, .b = {.layout = column_major, .stride = mebi}});
}

TEST(LargeOffsets, OffsetsAlongKPass4GiB) {
    const Case problem{
        .m = 16, .n = 64, .k = 4100, .a = {column_major, mebi}, .b = {row_major, mebi}};
    on_every_pipeline(problem);
}

TEST(LargeOffsets, ATileThatSpansGigabytesIsRightOrRefused) {
    const Case problem{.m = 257, .n = 64, .k = 64, .a = {.stride = 16 * mebi}};
    const std::string refusal = gemm_plan(outline(problem), all_instances()).outcome.message();
    if (refusal.empty())
        on_every_pipeline(problem);
    else
        EXPECT_NE(refusal.find("a.stride"), std::string::npos) << refusal;
}

TEST(LargeOffsets, APartialLastTileOfAnOutputOver2GiB) {
    on_every_pipeline({.m = 1100, .n = 64, .k = 64, .c = {.stride = mebi}});
    for (const int m : {1000, 1280})
        EXPECT_TRUE(passes({.m = m, .n = 64, .k = 64, .c = {.stride = mebi}}));
    on_every_pipeline({.m = 257, .n = 64, .k = 64, .c = {.stride = 16 * mebi}});
}

TEST(Tuning, TablesOfTheFirstReleaseStillFindTheirKernelOnCdna) {
    if (current_target() != ck_tile::target::gfx90a && current_target() != ck_tile::target::gfx942)
        GTEST_SKIP() << "only gfx90a and gfx942 have another default now";
    auto args = outline({.m = 19 * 256L, .n = 8192, .k = 8192, .b = {.layout = column_major}});
    const auto chosen = [&] {
        return std::string(gemm_plan(args, all_instances()).instance->name().text);
    };
    EXPECT_EQ(chosen(), "bf16_bf16_rc_staged_ping_pong_256x256x64_w2x4_s2_direct");
    const ck_tile::GemmTuningEntry entries[] = {{current_target(), args.m, args.n, args.k, 1, 1,
                                                 "bf16_bf16_rc_compute_256x256x32_w2x4_s2_direct"}};
    args.tuning = entries;
    EXPECT_EQ(chosen(), entries[0].config);
}

TEST(Edges, OddSizesAndMisalignedPointers) {
    int served = 0;
    for (const data_type type : {data_type::fp16, data_type::bf16})
        for (const gemm_layout a : {row_major, column_major})
            for (const gemm_layout b : {row_major, column_major})
                for (const auto [m, n, k, off] :
                     {std::array{1, 1, 1, 0}, {5, 7, 3, 0}, {33, 17, 65, 0}, {64, 64, 64, 1}}) {
                    const auto place = [&](gemm_layout layout) {
                        return Placement{.layout = layout, .misalignment = off, .ends_flush = true};
                    };
                    const Case problem{
                        m, n, k, 1, type, type, place(a), place(b), place(row_major)};
                    Case odd = problem;
                    odd.m = odd.n = odd.k = 3;
                    if (!is_served(odd)) continue;
                    EXPECT_TRUE(passes(problem));
                    ++served;
                }
    EXPECT_GT(served, 0);
}

TEST(Prefetch, EveryCountOfKStepsAroundThePrefetchDepth) {
    for (const GemmInstance& instance : instances_here()) {
        if (instance.a_layout != row_major || instance.b_layout == row_major) continue;
        const auto [m, n, k] = instance.config.tile;
        for (int steps = 1; steps <= 2 * instance.config.stages + 2; ++steps)
            for (const fill init : {fill::ones, fill::integers}) {
                Case problem = case_for(instance, m, n, steps * k);
                problem.output = data_type::fp32;
                problem.init = init;
                EXPECT_TRUE(passes(problem));
            }
    }
}

class Streams : public testing::Test {
protected:
    void SetUp() override {
        runtime::check(runtime::create_nonblocking_stream(&stream), "creating a stream");
        run.provide_workspace(all_instances());
        runtime::check(runtime::synchronize(), "setting up");
    }
    void TearDown() override { EXPECT_EQ(runtime::destroy(stream), runtime::success); }

    /// Enough earlier work on the stream that anything launched elsewhere would run before it.
    void poison_slowly() const {
        for (int i = 0; i < 50; ++i) {
            const auto fill = [&](void* data, std::size_t bytes) {
                runtime::check(runtime::memset_async(data, 0xff, bytes, stream), "poisoning");
            };
            fill(run.args.workspace.data, run.args.workspace.bytes);
            fill(run.args.c.data, sizeof(std::uint16_t) * 64 * 64);
        }
    }

    Harness run{{.m = 64, .n = 64, .k = 1024, .split_k = 4}};
    runtime::stream_t stream = nullptr;
};

TEST_F(Streams, SplitKStaysOnTheCallersStream) {
    poison_slowly();
    ASSERT_TRUE(gemm(run.args, all_instances(), stream).ok());
    ASSERT_EQ(runtime::synchronize(stream), runtime::success);
    EXPECT_EQ(run.verify().failure, "");
}

// A capture fails on any allocation or wait, and leaves out whatever goes to another stream.
TEST_F(Streams, SplitKCanBeCapturedAndReplayed) {
    runtime::graph_t graph = nullptr;
    runtime::graph_exec_t executable = nullptr;
    ASSERT_EQ(runtime::begin_capture(stream), runtime::success);
    ASSERT_TRUE(gemm(run.args, all_instances(), stream).ok());
    ASSERT_EQ(runtime::end_capture(stream, &graph), runtime::success);
    ASSERT_EQ(runtime::instantiate(&executable, graph), runtime::success);
    for (int replay = 0; replay < 2; ++replay) {
        poison_slowly();
        ASSERT_EQ(runtime::launch(executable, stream), runtime::success);
        ASSERT_EQ(runtime::synchronize(stream), runtime::success);
        EXPECT_EQ(run.verify().failure, "");
    }
    EXPECT_EQ(runtime::destroy(executable), runtime::success);
    EXPECT_EQ(runtime::destroy(graph), runtime::success);
}

TEST(Rounding, ABf16OutputRoundsToNearest) {
    Inputs inputs{.a = std::vector<float>(16 * 32), .b = std::vector<float>(32 * 16, 1)};
    for (int row = 0; row < 16; ++row) {
        inputs.a[row * 32] = 1;
        inputs.a[row * 32 + 1] = 3.0F / 512;
    }
    Harness run({.m = 16, .n = 16, .k = 32}, inputs);
    ASSERT_TRUE(run.launch(all_instances()).ok());
    EXPECT_EQ(run.output(), std::vector<double>(16 * 16, 1 + 1.0 / 128)); // 0x3F81
}

TEST(Fp8, EachFp8FormatIsMultipliedAsItselfOrRefused) {
    const ck_tile::fp8_format native = traits_of(current_target()).fp8;
    bool multiplied = false;
    for (const bool fnuz : {true, false}) {
        Harness run({.m = 32,
                     .n = 32,
                     .k = 64,
                     .input = fnuz ? data_type::fp8_fnuz : data_type::fp8_ocp,
                     .output = data_type::fp32});
        for (const void* input : {run.args.a.data, run.args.b.data})
            runtime::check(runtime::memset(const_cast<void*>(input), 0x40, 32 * 64), "filling");
        const ck_tile::status outcome = run.launch(all_instances());

        if (native != ck_tile::fp8_format::none &&
            native != (fnuz ? ck_tile::fp8_format::fnuz : ck_tile::fp8_format::ocp)) {
            EXPECT_NE(std::string(outcome.message()).find("8-bit floats"), std::string::npos);
            continue;
        }
        if (outcome.code() == ck_tile::status_code::unsupported) continue;
        ASSERT_TRUE(outcome.ok()) << outcome.message();
        EXPECT_EQ(run.output(), std::vector<double>(32 * 32, fnuz ? 64 : 256));
        multiplied = true;
    }
    if (!multiplied) GTEST_SKIP() << "no fp8 instance was built";
}

TEST(Fp8, EveryByteIsMultipliedAsItsValue) {
    for (const GemmInstance& instance : instances_here()) {
        if (size_of(instance.input) != 1 || instance.input == data_type::int8) continue;
        // Row i of A is the byte i and then zeros, and B is all ones.
        Case problem = case_for(instance, 256, 16, 16);
        problem.output = data_type::fp32;
        Inputs inputs{.a = std::vector<float>(256 * 16), .b = std::vector<float>(16 * 16, 1)};
        ck_tile::visit_data_type(instance.input, [&]<class T>(std::type_identity<T>) {
            if constexpr (ck_tile::is_8bit_float_v<T>)
                for (int code = 0; code < 256; ++code) {
                    const float value = ck_tile::bit_cast<T>(static_cast<std::uint8_t>(code));
                    inputs.a[code * 16] = std::isinf(value) ? 0 : value; // Uploading saturates.
                }
        });
        Harness run(problem, inputs);
        EXPECT_TRUE(passes(run, problem));
    }
}

// It matters in a program built for targets of both wave sizes.
TEST(WaveSize, TheBlockSuitsTheRunningDevice) {
    for (const GemmInstance& instance : instances_here())
        EXPECT_EQ(instance.threads % runtime::current_device().warp_size, 0);
    EXPECT_TRUE(
        passes({.m = 128, .n = 128, .k = 64, .input = data_type::fp16, .output = data_type::fp16}));
}

TEST(Tf32, OperandsAreRoundedNotTruncated) {
    const Case problem{
        .m = 16, .n = 16, .k = 16, .input = data_type::tf32, .output = data_type::fp32};
    if (!is_served(problem)) GTEST_SKIP() << "no tf32 instance was built";
    const float above_half = 1 + 0x1.8p-11F;
    Harness run(problem,
                {std::vector<float>(256, above_half), std::vector<float>(256, above_half)});
    ASSERT_TRUE(run.launch(all_instances()).ok());
    EXPECT_NEAR(run.output()[0], 16 * (1 + 0x1p-10) * (1 + 0x1p-10), 1e-5);
}

} // namespace
} // namespace gemm_example
