// Every instance on ragged shapes, and a seeded sweep over everything that a call can vary.
#include "gemm/support.hpp"

#include <random>

#include <dlfcn.h>

namespace gemm_example {
namespace {

using ck_tile::gemm_activation;

TEST(EveryInstance, IsExactOnIntegersAcrossTileEdges) {
    for (const GemmInstance& instance : instances_here()) {
        const auto [m, n, k] = instance.config.tile;
        const int rag = instance.alignment / size_of(instance.input);
        EXPECT_TRUE(passes(case_for(instance, m + rag, n + 3 * rag, 3 * k + rag)));
    }
}

TEST(EveryInstance, IsExactWhateverOrderTheWavesRunIn) {
    using SetOption = int (*)(const char*, const char*);
    const auto set = reinterpret_cast<SetOption>(dlsym(RTLD_DEFAULT, "ck_emu_set_option"));
    if (set == nullptr) GTEST_SKIP() << "only the emulator can set the order";
    for (const auto& [order, landing] : {std::pair{"reverse", "issue"}, {"seeded", "wait"}}) {
        ASSERT_EQ(set("wave-order", order) | set("async-landing", landing), 0);
        for (const GemmInstance& instance : instances_here()) {
            const auto [m, n, k] = instance.config.tile;
            EXPECT_TRUE(passes(case_for(instance, m, n, (instance.config.stages + 3) * k)))
                << order;
        }
    }
    set(nullptr, nullptr);
}

TEST(EveryInstance, MeetsTheBoundOnRandomValues) {
    for (const GemmInstance& instance : instances_here()) {
        Case problem = case_for(instance, 48, 80, 208);
        problem.init = fill::random;
        // A narrow output's rounding would hide an error in the sum.
        if (problem.output != data_type::int32) problem.output = data_type::fp32;
        EXPECT_TRUE(passes(problem));
    }
}

// These terms are applied to a tile's registers, and the tile then leaves as a bare one does.
TEST(EveryInstance, AppliesScalesAndBiasesOfRowsAndOfColumns) {
    using enum extent;
    constexpr extent terms[][3] = {
        {none, none, column}, {row, column, row}, {tensor, row, column}, {tensor, tensor, tensor}};
    std::size_t turn = 0;
    for (const GemmInstance& instance : instances_here()) {
        const auto [m, n, k] = instance.config.tile;
        Case problem = case_for(instance, m + 16, n + 16, k);
        if (problem.output == data_type::int32) problem.output = data_type::fp32;
        const auto [a_scale, b_scale, bias] = terms[turn % std::size(terms)];
        problem.a_scale = a_scale, problem.b_scale = b_scale, problem.bias = bias;
        problem.fp32_bias = turn++ % 3 == 1;
        EXPECT_TRUE(passes(problem));
    }
}

class RandomCases {
public:
    explicit RandomCases(unsigned seed) : random_(seed) {}

    Case next(const GemmInstance& instance) {
        const int unit = instance.alignment / size_of(instance.input);
        const auto [tile_m, tile_n, tile_k] = instance.config.tile;
        const auto size = [&](int most, bool contiguous) {
            const int step = contiguous && !instance.has_ragged_rows ? unit : 1;
            return step * (1 + below(most / step));
        };
        const bool a_along_k = instance.a_layout == gemm_layout::row_major;
        const bool b_along_n = instance.b_layout == gemm_layout::row_major;
        Case p = case_for(instance, size(tile_m + 40, !a_along_k), size(tile_n + 40, b_along_n),
                          size(5 * tile_k, a_along_k || !b_along_n));
        p.seed = 1 + below(1000);
        p.batch = below(3) == 0 ? 2 + below(2) : 1;
        p.split_k = below(2) == 0 ? below(6) : 1;
        p.persistent = instance.can_persist && below(2) == 0;
        if (below(3) == 0) p.output = data_type::fp32;
        if (p.output != data_type::int32 && below(2) == 0) choose_epilogue(p);
        if (below(3) == 0) transpose_output(p);
        spread(p.a, p.m, p.k, unit, true);
        if (p.b.layout != gemm_layout::preshuffled) spread(p.b, p.k, p.n, unit, true);
        spread(p.c, p.m, p.n, below(2) == 0 ? 1 : 8, false);
        return p;
    }

private:
    int below(int limit) { return static_cast<int>(random_() % limit); }

    void choose_epilogue(Case& p) {
        const auto shape = [&] { return static_cast<extent>(below(2) * below(5)); };
        p.alpha = below(2) == 0 ? 1 : 0.3F;
        p.beta = below(2) == 0 ? 0 : -1.5F;
        p.a_scale = shape();
        p.b_scale = shape();
        p.bias = shape();
        p.fp32_bias = below(2) == 0;
        p.activation = static_cast<gemm_activation>(below(4));
    }

    /// The problem with a column-major C that the same instance serves.
    static void transpose_output(Case& p) {
        p.c.layout = gemm_layout::column_major;
        if (p.b.layout == gemm_layout::preshuffled) return;
        std::swap(p.m, p.n);
        if (p.a.layout == p.b.layout)
            p.a.layout = p.b.layout = p.a.layout == gemm_layout::row_major
                                          ? gemm_layout::column_major
                                          : gemm_layout::row_major;
    }

    void spread(Placement& matrix, long_index_t rows, long_index_t columns, int unit,
                bool is_input) {
        const bool by_rows = matrix.layout == gemm_layout::row_major;
        matrix.stride = ((by_rows ? columns : rows) + unit - 1) / unit * unit + unit * below(3);
        matrix.batch_stride = matrix.stride * (by_rows ? rows : columns) + unit * below(3);
        if (is_input && below(4) == 0) matrix.batch_stride = 0;
        matrix.misalignment = unit * below(3);
        matrix.ends_flush = is_input && below(2) == 0;
    }

    std::mt19937 random_;
};

TEST(Sweep, ShapesStridesSplitsAndEpilogues) {
    const std::vector<GemmInstance> instances = instances_here();
    RandomCases cases(2025);
    for (std::size_t i = 0; i < std::max<std::size_t>(60, 3 * instances.size()); ++i)
        EXPECT_TRUE(passes(cases.next(instances[i % instances.size()])));
}

// Odd lengths and strides give the lines of A, B and C every alignment in turn.
TEST(Copies, LetEveryInstanceTakeAnyAlignment) {
    for (const GemmInstance& instance : instances_here()) {
        if (instance.alignment < 16 || instance.b_layout == gemm_layout::preshuffled) continue;
        Case problem = case_for(instance, 19, 35, 2 * instance.config.tile.k + 3);
        problem.batch = problem.split_k = 2;
        problem.a.misalignment = problem.c.misalignment = 1;
        problem.a.ends_flush = problem.b.ends_flush = true;
        problem.b.batch_stride = 0;
        Harness run(problem);
        const ck_tile::GemmPlan plan = gemm_plan(run.args, all_instances());
        EXPECT_TRUE(plan.a_copy.stride > 0 && plan.b_copy.stride > 0) << describe(problem);
        EXPECT_TRUE(passes(run, problem));
    }
}

TEST(Copies, AreMadeOnlyOfTheOperandThatNeedsOne) {
    for (const GemmInstance& instance : instances_here()) {
        if (instance.alignment < 16 || instance.b_layout != gemm_layout::column_major) continue;
        Case problem = case_for(instance, 16, 21, 1040);
        problem.b.stride = 1043;
        Harness run(problem);
        const ck_tile::GemmPlan plan = gemm_plan(run.args, all_instances());
        EXPECT_EQ(plan.a_copy.stride > 0, instance.config.widens_first) << describe(problem);
        EXPECT_TRUE(passes(run, problem));
    }
}

TEST(Copies, AreDoneWithoutIfTheWorkspaceIsTooSmall) {
    Harness run({.m = 24, .n = 24, .k = 99});
    ASSERT_TRUE(gemm(run.args, all_instances()).ok());
    EXPECT_EQ(run.verify().failure, "");
}

TEST(Sizes, OfZeroLaunchNothingOrJustTheEpilogue) {
    EXPECT_TRUE(passes({.m = 0, .n = 8, .k = 8}));
    EXPECT_TRUE(passes({.m = 8, .n = 0, .k = 8}));
    EXPECT_TRUE(passes({.m = 8, .n = 8, .k = 8, .batch = 0}));
    EXPECT_TRUE(passes({.m = 5, .n = 9, .k = 0, .batch = 2, .split_k = 3}));
    EXPECT_TRUE(passes({.m = 5, .n = 9, .k = 0, .beta = 2, .bias = extent::column}));
}

TEST(Batches, MayInterleave) {
    const Placement interleaved{.stride = 3 * 40, .batch_stride = 40};
    EXPECT_TRUE(
        passes({.m = 33, .n = 40, .k = 40, .batch = 3, .a = interleaved, .c = interleaved}));
}

TEST(Persistent, BlocksTakeSeveralTiles) {
    for (const GemmInstance& instance : instances_here()) {
        if (!instance.can_persist) continue;
        Case problem =
            case_for(instance, instance.config.tile.m + 16, 32, 2 * instance.config.tile.k + 16);
        problem.batch = 3;
        problem.persistent = true;
        Harness run(problem);
        run.provide_workspace(all_instances());
        // On a device with one compute unit.
        ck_tile::runtime::device_info device = ck_tile::runtime::current_device();
        device.compute_units = 1;
        const ck_tile::GemmPlan plan = gemm_plan(run.args, all_instances(), device);
        ASSERT_TRUE(plan.outcome.ok() && plan.instance->launch(plan, nullptr).ok());
        EXPECT_EQ(run.verify().failure, "") << describe(problem);
    }
}

/// Runs `problem` by stream-K, as if so few blocks ran at once that some tiles are whole and a
/// spare block takes several last pieces.
std::vector<double> stream(const GemmInstance& instance, const Case& problem) {
    Harness run(problem);
    run.args.stream_k = true;
    ck_tile::runtime::device_info device = ck_tile::runtime::current_device();
    device.compute_units = 3 * instance.config.cluster;
    device.chiplets = std::min(device.chiplets, 3);
    ck_tile::GemmPlan plan = gemm_plan(run.args, all_instances(), device);
    EXPECT_TRUE(plan.outcome.ok() && plan.cut.tiles > 0) << describe(problem);
    if (!plan.outcome.ok()) return {};
    ck_tile::DeviceMem workspace(plan.workspace_bytes);
    workspace.SetBytes(0xff);
    plan.args.workspace = {workspace.GetDeviceBuffer(), plan.workspace_bytes};
    EXPECT_TRUE(plan.instance->launch(plan, nullptr).ok());
    EXPECT_EQ(run.verify().failure, "") << describe(problem);
    return run.output();
}

TEST(StreamK, IsExactOnEveryInstance) {
    for (const GemmInstance& instance : instances_here()) {
        const auto [m, n, k] = instance.config.tile;
        Case problem =
            case_for(instance, std::max(m * instance.config.cluster - 16, 16), 32, 2 * k + 16);
        problem.batch = 5 * instance.config.blocks_per_cu;
        stream(instance, problem);
    }
}

TEST(StreamK, IsReproducibleAndAppliesTheEpilogueOnce) {
    const GemmInstance instance = instances_here().front();
    const auto [m, n, k] = instance.config.tile;
    Case problem = case_for(instance, m * instance.config.cluster + 9, n + 8, 5 * k);
    problem.init = fill::random;
    problem.beta = 2;
    problem.bias = extent::element;
    problem.b_scale = extent::column;
    EXPECT_EQ(stream(instance, problem), stream(instance, problem));
}

TEST(StreamK, IsRefusedWithoutItsWorkspace) {
    Harness run({.m = 8, .n = 16, .k = 8192, .stream_k = true});
    const std::string refusal = gemm(run.args, all_instances()).message();
    EXPECT_NE(refusal.find("workspace.bytes is 0, but stream_k needs"), std::string::npos)
        << refusal;
    ASSERT_TRUE(run.launch(all_instances()).ok());
    EXPECT_EQ(run.verify().failure, "");
}

TEST(LaneShuffles, ATuningTableSelectsEitherForm) {
    std::vector<GemmInstance> instances = instances_here();
    const auto shuffling = std::ranges::find_if(
        instances, [](const GemmInstance& x) { return x.config.lane_shuffles; });
    if (shuffling == instances.end()) GTEST_SKIP() << "no instance multiplies on the vector unit";
    for (const bool shuffles : {false, true}) {
        ck_tile::GemmTuningEntry entry{current_target(), 40, 48, 96, 1, 1, {}};
        const std::string name = shuffling->name().text;
        name.copy(entry.config, shuffles ? name.size() : name.rfind("_shuffles"));
        Case problem = case_for(*shuffling, entry.m, entry.n, entry.k);
        problem.config.clear();
        Harness run(problem);
        run.args.tuning = {&entry, 1};
        EXPECT_STREQ(gemm_plan(run.args, instances).instance->name().text, entry.config);
        EXPECT_TRUE(passes(run, problem));
    }
}

TEST(SplitK, IsReproducibleAndRoundsOnce) {
    const Case problem{.m = 24, .n = 40, .k = 2048, .init = fill::random, .split_k = 7};
    Harness first(problem), second(problem);
    EXPECT_TRUE(passes(first, problem));
    EXPECT_TRUE(passes(second, problem));
    EXPECT_EQ(first.output(), second.output());
}

TEST(SplitK, NeedsAWorkspaceOnlyWhenDemanded) {
    Harness run({.m = 8, .n = 16, .k = 8192, .split_k = 4});
    const std::string refusal = gemm(run.args, all_instances()).message();
    EXPECT_NE(refusal.find("workspace.bytes is 0"), std::string::npos) << refusal;
    for (const double element : run.output()) ASSERT_TRUE(std::isnan(element));

    run.args.split_k = 0;
    EXPECT_GT(gemm_workspace_bytes(run.args, all_instances()), 0U);
    ASSERT_TRUE(gemm(run.args, all_instances()).ok());
    EXPECT_EQ(run.verify().failure, "");
}

TEST(Pointers, MustBePresentAndDistinct) {
    Harness run({.m = 8, .n = 8, .k = 8});
    for (const int bytes_in : {0, 16}) {
        run.args.a.data = static_cast<char*>(run.args.c.data) + bytes_in;
        EXPECT_STREQ(gemm(run.args, all_instances()).message(),
                     "gemm: c.data is also an input, but C must not overlap A or B");
    }
    Harness split({.m = 8, .n = 8, .k = 1024, .split_k = 2});
    split.args.workspace = {const_cast<void*>(split.args.b.data), 16384};
    EXPECT_STREQ(gemm(split.args, all_instances()).message(),
                 "gemm: workspace.data must not overlap A, B or C");
    run.args.b.data = nullptr;
    EXPECT_STREQ(gemm(run.args, all_instances()).message(), "gemm: b.data is null");
}

TEST(Verification, NoticesAWrongResult) {
    Harness run({.m = 8, .n = 8, .k = 8});
    run.args.k = 0;
    ASSERT_TRUE(run.launch(all_instances()).ok());
    EXPECT_NE(run.verify().failure, "");
}

} // namespace
} // namespace gemm_example
