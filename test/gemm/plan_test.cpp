// The host API's refusals and choices, over made-up instances. No device is needed.
#include "ck_tile/ops/gemm/api/calls.hpp"
#include "ck_tile/ops/gemm/api/tuning_table.hpp"
#include "ck_tile/reference/gemm.hpp"

#include <gtest/gtest.h>

#include <fstream>
#include <set>

namespace {

using namespace ck_tile;
using enum gemm_layout;

constexpr runtime::device_info device{"a gfx942", "gfx942", 304, 64, 65536, 0, 0};

GemmInstance instance(gemm_tile_class tile_class, gemm_pipeline pipeline, GemmTile tile,
                      int stages) {
    GemmInstance result{};
    result.where = target::gfx942;
    result.config = {tile_class, pipeline, tile, {2, 2}, stages, gemm_store::lds, 1};
    result.input = result.b_input = result.output = data_type::bf16;
    result.b_layout = column_major;
    result.alignment = tile_class == gemm_tile_class::unaligned ? 2 : 16;
    result.max_stride_bytes = (1L << 31) / tile.m;
    return result;
}

const GemmInstance all[] = {
    instance(gemm_tile_class::large, gemm_pipeline::compute, {256, 256, 64}, 2),
    instance(gemm_tile_class::medium, gemm_pipeline::compute, {128, 128, 64}, 2),
    instance(gemm_tile_class::skinny, gemm_pipeline::memory, {32, 64, 128}, 4),
    instance(gemm_tile_class::unaligned, gemm_pipeline::memory, {64, 64, 32}, 2)};

GemmArgs problem(long_index_t m, long_index_t n, long_index_t k) {
    return {.m = m,
            .n = n,
            .k = k,
            .a = {.type = data_type::bf16},
            .b = {.type = data_type::bf16, .layout = column_major},
            .c = {.type = data_type::bf16}};
}

gemm_tile_class chosen(const GemmArgs& args) {
    const GemmPlan plan = gemm_plan(args, all, device);
    if (!plan.outcome.ok()) throw std::logic_error(plan.outcome.message());
    return plan.instance->config.tile_class;
}

void expect_message(const status& outcome, const std::string& words) {
    EXPECT_FALSE(outcome.ok()) << words;
    EXPECT_NE(std::string(outcome.message()).find(words), std::string::npos)
        << '"' << outcome.message() << "\" lacks \"" << words << '"';
}

void expect_refusal(void (*change)(GemmArgs&), const std::string& words,
                    GemmInstances instances = all) {
    GemmArgs args = problem(64, 64, 64);
    change(args);
    expect_message(gemm_plan(args, instances, device).outcome, words);
}

void* address(std::uintptr_t value) { return reinterpret_cast<void*>(value); }

TEST(GemmPlan, NamesTheArgumentThatBreaksARule) {
    expect_refusal([](GemmArgs& x) { x.m = -1; }, "m is -1");
    expect_refusal([](GemmArgs& x) { x.k = 1L << 31; }, "k is 2147483648");
    expect_refusal([](GemmArgs& x) { x.split_k = -2; }, "split_k is -2");
    expect_refusal([](GemmArgs& x) { x.a.stride = 63; }, "a.stride is 63");
    expect_refusal([](GemmArgs& x) { x.b.stride = -64; }, "b.stride is -64");
    expect_refusal([](GemmArgs& x) { x.c.stride = 1L << 62; }, "c spans more than");
    expect_refusal([](GemmArgs& x) { x.a.batch_stride = -2; }, "a.batch_stride is -2");
    expect_refusal([](GemmArgs& x) { x.batch = 2, x.c.batch_stride = 64; }, "batches of C overlap");
    expect_refusal([](GemmArgs& x) { x.a.data = address(1); }, "a.data must be aligned");
    expect_refusal([](GemmArgs& x) { x.a.layout = preshuffled; }, "only B can be");
    expect_refusal([](GemmArgs& x) { x.b.type = data_type::fp16; }, "b.type is fp16");
    expect_refusal([](GemmArgs& x) { x.workspace.data = address(8); }, "workspace.data");
    expect_refusal([](GemmArgs& x) { x.epilogue.bias.type = data_type::fp16; }, "bias is fp16");
    expect_refusal([](GemmArgs& x) { x.epilogue.a_scale.row_stride = -1; }, "epilogue.a_scale");
    expect_refusal([](GemmArgs& x) { x.c.type = data_type::int32, x.epilogue.alpha = 2; }, "int32");
}

TEST(GemmPlan, SaysWhyNoInstanceServes) {
    expect_refusal([](GemmArgs&) {}, "no instance was built for this device, gfx942", {});
    expect_refusal([](GemmArgs& x) { x.a.type = x.b.type = data_type::fp16; }, "this a.type");
    expect_refusal([](GemmArgs& x) { x.a.type = x.b.type = data_type::fp8_ocp; }, "are FNUZ");
    expect_refusal([](GemmArgs& x) { x.b.type = data_type::fp8_ocp; }, "this b.type");
    expect_refusal([](GemmArgs& x) { x.b.type = data_type::fp8_ocp, x.c.layout = column_major; },
                   "this b.type");
    expect_refusal([](GemmArgs& x) { x.c.type = data_type::fp16; }, "this c.type");
    expect_refusal([](GemmArgs& x) { x.b.layout = row_major; }, "these layouts");
    expect_refusal([](GemmArgs& x) { x.epilogue.functor.identity = address(8); }, "functor");
    expect_refusal([](GemmArgs& x) { x.pipeline = gemm_pipeline::async; }, "async was not built");
    expect_refusal([](GemmArgs& x) { x.pipeline = gemm_pipeline::producer_consumer; },
                   "gfx942 cannot run pipeline producer_consumer: it has no copy engine");
    expect_refusal([](GemmArgs& x) { x.config = "fastest"; }, "config 'fastest'");
    expect_refusal([](GemmArgs& x) { x.persistent = true; }, "persistent");
    expect_message(detail::plan_gemm(problem(64, 64, 63), {all, 3}, &device, 0).outcome,
                   "or give a workspace");
    expect_refusal([](GemmArgs& x) { x.a.stride = 1L << 30; }, "a.stride and b.stride");
}

TEST(GemmPlan, FitsTheTileToTheShape) {
    EXPECT_EQ(chosen(problem(4096, 4096, 512)), gemm_tile_class::large);
    EXPECT_EQ(chosen(problem(8192, 8192, 8192)), gemm_tile_class::large);
    EXPECT_EQ(chosen(problem(2048, 2048, 512)), gemm_tile_class::medium);
    EXPECT_EQ(chosen(problem(16, 8192, 8192)), gemm_tile_class::skinny);
}

TEST(GemmPlan, CopiesUnalignedOperandsWhereThatPaysAndFits) {
    EXPECT_EQ(chosen(problem(64, 64, 63)), gemm_tile_class::unaligned);
    const GemmArgs args = problem(19 * 256, 4096, 4095);
    const GemmPlan plan = gemm_plan(args, all, device);
    EXPECT_EQ(plan.instance, &all[0]);
    EXPECT_EQ(plan.a_copy.stride, 4096);
    EXPECT_EQ(plan.b_copy.offset, 2U * args.m * 4096);
    EXPECT_EQ(plan.workspace_bytes, 2U * (args.m + args.n) * 4096);
    EXPECT_EQ(detail::plan_gemm(args, all, &device, plan.workspace_bytes).instance, &all[0]);
    EXPECT_EQ(detail::plan_gemm(args, all, &device, plan.workspace_bytes - 1).instance, &all[3]);
}

TEST(GemmPlan, CopiesMakeWayForADemandedSplit) {
    GemmArgs args = problem(4096, 4096, 1023);
    args.split_k = 2;
    const double partial_bytes = 2.0 * 4 * 4096 * 4096;
    EXPECT_EQ(gemm_plan(args, all, device).a_copy.offset, partial_bytes);
    EXPECT_EQ(detail::plan_gemm(args, all, &device, partial_bytes).workspace_bytes, partial_bytes);
}

TEST(GemmPlan, WidensFirstIfManyTilesShareEachOperand) {
    constexpr runtime::device_info mi210{"a gfx90a", "gfx90a", 104, 64, 65536, 0, 0};
    GemmInstance pair[2];
    for (GemmInstance& each : pair) {
        each = instance(gemm_tile_class::large, gemm_pipeline::staged_ping_pong, {256, 256, 64}, 2);
        each.where = target::gfx90a;
        each.input = each.b_input = data_type::fp8_fnuz;
    }
    pair[1].config.widens_first = true;
    GemmArgs args = problem(4096, 4096, 4096);
    args.a.type = args.b.type = data_type::fp8_fnuz;
    EXPECT_EQ(gemm_plan(args, pair, mi210).instance, &pair[1]);
    EXPECT_EQ(detail::plan_gemm(args, pair, &mi210, 0).instance, &pair[0]);
    expect_message(detail::plan_gemm(args, {pair + 1, 1}, &mi210, 0).outcome,
                   "workspace.bytes is 0, too little for the widened copies");
    args.m = 256, args.n = 104 * 256;
    EXPECT_EQ(gemm_plan(args, pair, mi210).instance, &pair[0]);
}

TEST(GemmPlan, FillsTheLastTurnOfACopyEngineKernel) {
    constexpr runtime::device_info hopper{"an H100", "sm_90a", 132, 32, 232448, 0, 0};
    std::vector<GemmInstance> tiles;
    for (const int n : {256, 192, 128}) {
        tiles.push_back(
            instance(gemm_tile_class::large, gemm_pipeline::producer_consumer, {128, n, 64}, 4));
        tiles.back().where = target::sm_90a;
        tiles.back().config.cluster = n > 128 ? 2 : 1;
    }
    const auto width = [&](int m, int n) {
        return gemm_plan(problem(m, n, 2048), tiles, hopper).instance->config.tile.n;
    };
    EXPECT_EQ(width(4096, 4096), 256);
    EXPECT_EQ(width(3072, 3072), 192);
    EXPECT_EQ(width(2048, 1024), 128);
}

GemmPlan flexible_plan(const GemmArgs& args) {
    constexpr runtime::device_info hopper{"an H100", "sm_90a", 132, 32, 232448, 0, 0};
    static const GemmInstance flexible = [] {
        GemmInstance made =
            instance(gemm_tile_class::large, gemm_pipeline::producer_consumer, {128, 256, 64}, 4);
        made.where = target::sm_90a;
        made.config.is_flexible = made.can_persist = made.has_ragged_rows = true;
        return made;
    }();
    return gemm_plan(args, {&flexible, 1}, hopper);
}

TEST(GemmPlan, FitsAFlexibleTileToTheShape) {
    const GemmTiling even = flexible_plan(problem(8192, 8192, 8192)).tiling;
    EXPECT_GT(even.m * even.n, 128 * 192);
    EXPECT_EQ(even.cluster, 2);
    // Whole warpgroups would pad these rows by more than half.
    GemmArgs args = problem(168, 132 * 128, 4096);
    EXPECT_TRUE(flexible_plan(args).tiling.is_transposed);
    EXPECT_EQ(flexible_plan(args).tiling.n, 168);
    args.epilogue.beta = 1;
    args.split_k = 1;
    EXPECT_FALSE(flexible_plan(args).tiling.is_transposed);
    EXPECT_GT(flexible_plan(problem(256, 256, 65536)).args.split_k, 8);
}

TEST(GemmPlan, KeepsAFlexibleTileWithinItsKernel) {
    for (const long_index_t m : {0L, 1L, 63L, 65L, 1000L, 100'000L, gemm_max_size})
        for (const long_index_t n : {0L, 1L, 8L, 257L, 30'000L})
            for (const long_index_t k : {0L, 8L, 20'000L}) {
                const GemmPlan plan = flexible_plan(problem(m, n, k));
                ASSERT_TRUE(plan.outcome.ok()) << plan.outcome.message();
                const GemmTiling& tiling = plan.tiling;
                EXPECT_TRUE((tiling.m == 64 || tiling.m == 128) && tiling.n % 8 == 0 &&
                            tiling.n > 0 && tiling.n <= 256 && tiling.cluster <= 2)
                    << m << " x " << n << " x " << k;
            }
}

TEST(GemmPlan, PrefersStepsOfAWholeCacheLineOnCdna) {
    const GemmInstance tiles[] = {
        instance(gemm_tile_class::large, gemm_pipeline::compute, {256, 256, 32}, 2),
        instance(gemm_tile_class::large, gemm_pipeline::ping_pong, {256, 256, 32}, 2),
        instance(gemm_tile_class::large, gemm_pipeline::staged_ping_pong, {256, 256, 64}, 2)};
    for (const int k : {512, 4096 + 32})
        EXPECT_EQ(gemm_plan(problem(4096, 4096, k), tiles, device).instance, &tiles[2]) << k;
}

TEST(GemmPlan, OrdersTilesForTheDevicesOwnChiplets) {
    runtime::device_info mi300a = device;
    mi300a.compute_units = 228;
    mi300a.chiplets = 6;
    EXPECT_EQ(gemm_plan(problem(4096, 4096, 512), all, mi300a).chiplets, 6);
}

TEST(GemmPlan, AnUnalignedOutputKeepsTheWideLoads) {
    GemmArgs args = problem(4096, 50257, 768);
    args.c.data = address(2);
    EXPECT_EQ(chosen(args), gemm_tile_class::large);
}

TEST(GemmPlan, SplitsOnlyWhenTheDeviceWouldIdle) {
    EXPECT_EQ(gemm_plan(problem(19 * 256, 8192, 8192), all, device).workspace_bytes, 0U);
    const GemmPlan deep = gemm_plan(problem(16, 256, 65536), all, device);
    EXPECT_GT(deep.args.split_k, 8);
    EXPECT_EQ(deep.workspace_bytes, deep.args.split_k * sizeof(float) * 16 * 256);
}

TEST(GemmPlan, StreamsKWhenTheLastRoundWouldIdleAndTheWorkspaceAllows) {
    GemmArgs args = problem(8192, 8192, 8192); // 1024 tiles are 3 rounds and 112.
    const GemmPlan plan = gemm_plan(args, all, device);
    EXPECT_EQ(plan.cut.tiles, 112);
    EXPECT_EQ(plan.workspace_bytes, sizeof(float) * plan.cut.size() * 256 * 256);
    const GemmPlan without = detail::plan_gemm(args, all, &device, 0);
    ASSERT_TRUE(without.outcome.ok());
    EXPECT_EQ(without.cut.tiles, 0);
    args.split_k = 1;
    EXPECT_EQ(gemm_plan(args, all, device).cut.tiles, 0);
    args.stream_k = true;
    EXPECT_EQ(gemm_plan(args, all, device).cut.tiles, 112);
    expect_refusal([](GemmArgs& x) { x.stream_k = true, x.split_k = 2; }, "with stream_k");
}

TEST(GemmPlan, DropsEmptySplits) {
    GemmArgs args = problem(256, 256, 130);
    args.split_k = 100;
    args.a.stride = args.b.stride = 136;
    EXPECT_EQ(gemm_plan(args, all, device).args.split_k, 5);
}

TEST(GemmPlan, TransposesAColumnMajorOutput) {
    GemmArgs args = problem(24, 40, 64);
    args.c.layout = column_major;
    args.epilogue.bias.column_stride = 1;
    const GemmPlan plan = gemm_plan(args, all, device);
    ASSERT_TRUE(plan.outcome.ok());
    EXPECT_EQ(plan.args.m, 40);
    EXPECT_EQ(plan.args.c.stride, 24);
    EXPECT_EQ(plan.args.epilogue.bias.row_stride, 1);
}

class TuningTable : public testing::Test {
protected:
    status load(const std::string& text) {
        std::ofstream(path) << text;
        return table.load(path);
    }
    void TearDown() override { std::remove(path.c_str()); }

    std::string path = testing::TempDir() + "gemm" + std::to_string(getpid()) + ".tuning";
    std::string medium = all[1].name().text;
    GemmTuningTable table;
};

TEST_F(TuningTable, OverridesTheModelForItsOwnProblemOnly) {
    ASSERT_TRUE(load("\xEF\xBB\xBF"
                     "ck_tile gemm tuning 1\r\n\r\n# note\r\ngfx942 4096 4096 512 1 2 " +
                     medium + "\r\ngfx950 4096 4096 1024 1 1 " + medium)
                    .ok());
    ASSERT_TRUE(table.save(path).ok());
    GemmTuningTable copy;
    ASSERT_TRUE(copy.load(path).ok());
    GemmArgs args = problem(4096, 4096, 512);
    args.tuning = copy.entries();
    EXPECT_EQ(chosen(args), gemm_tile_class::medium);
    EXPECT_EQ(gemm_plan(args, all, device).args.split_k, 2);
    args.k = 1024;
    EXPECT_EQ(chosen(args), gemm_tile_class::large);
}

TEST_F(TuningTable, KeepsOneEntryAProblem) {
    table.insert({target::gfx942, 1, 2, 3, 1, 1, "fp8_ocp_fp16_rc_memory"});
    table.insert({target::gfx942, 1, 2, 3, 1, 1, "fp8_ocp_fp16_rr_memory"});
    table.insert({target::gfx942, 1, 2, 3, 1, 4, "fp8_ocp_fp16_rc_async"});
    ASSERT_EQ(table.entries().size(), 2U);
    EXPECT_EQ(table.entries()[0].split_k, 4);
}

TEST_F(TuningTable, RefusesOtherFiles) {
    expect_message(table.load(path), "cannot be opened");
    expect_message(load(""), "first line");
    expect_message(load("ck_tile gemm tuning 2\n"), "format version 2");
    expect_message(load({"\xFF\xFE"
                         "c\0k\0",
                         6}),
                   "UTF-16");
    for (const auto& [line, cause] : {std::pair{"gfx942 1 2 3", "an entry is the 7 fields"},
                                      {"gfx1 1 2 3 1 1 x", "unknown target 'gfx1'"},
                                      {"gfx942 1 4,096 3 1 1 x", "n is '4,096'"},
                                      {"gfx942 1 2 3 1 0 x", "split_k is '0'"},
                                      {"ck_tile gemm tuning 2", "format version 2"}})
        expect_message(load("ck_tile gemm tuning 1\r\n\ngfx942 1 2 3 1 1 x\n" + std::string(line)),
                       "line 4: " + std::string(cause));
    EXPECT_TRUE(table.entries().empty());
}

TEST_F(TuningTable, JoinedTablesLoadAndTheLaterEntryWins) {
    const std::string large = all[0].name().text;
    ASSERT_TRUE(load("ck_tile gemm tuning 1\rgfx942 64 64 64 1 1 " + large + "\rgfx942 8 8 8 1 1 " +
                     large +
                     "\r\xEF\xBB\xBF"
                     "ck_tile gemm tuning 1\ngfx942 64 64 64 1 1 " +
                     medium)
                    .ok());
    EXPECT_EQ(table.entries().size(), 2U);
    GemmArgs args = problem(64, 64, 64);
    args.tuning = table.entries();
    EXPECT_EQ(chosen(args), gemm_tile_class::medium);
    ASSERT_EQ(table.notes(all).size(), 1U);
    EXPECT_NE(table.notes(all)[0].find("line 2: replaced by"), std::string::npos);
}

TEST_F(TuningTable, AKernelThatTheBuildLacksIsKeptAndNoted) {
    ASSERT_TRUE(load("ck_tile gemm tuning 1\ngfx942 8 8 8 1 1 " + medium +
                     "\ngfx942 9 9 9 1 1 bf16_bf16_rc_compote\n")
                    .ok());
    EXPECT_EQ(table.entries().size(), 2U);
    EXPECT_EQ(table.notes(all),
              std::vector{"tuning table " + path +
                          ", line 3: the kernel 'bf16_bf16_rc_compote' is misspelt or was not "
                          "built for gfx942, so the entry is not used"});
}

TEST(Preshuffle, GivesEveryElementItsOwnPlace) {
    std::set<long_index_t> places;
    for (int row = 0; row < 300; ++row)
        for (int column = 0; column < 20; ++column)
            places.insert(gemm_preshuffled_offset(row, column, 300, 2));
    EXPECT_EQ(places.size(), 6000U);
    EXPECT_LT(*places.rbegin(), gemm_preshuffled_size(300, 20, 2));
    EXPECT_EQ(gemm_preshuffled_offset(9, 17, 300, 2), 16 * 512 + 128 + 8 + 1);
}

TEST(Reference, MultipliesAndJudges) {
    const float a[] = {1, -2, 3, 4}, b[] = {5, 6, 7, 8};
    const reference::GemmResult c = reference::gemm(a, b, 2, 2, 2);
    EXPECT_EQ(c.value, (std::vector<double>{-9, -10, 43, 50}));
    EXPECT_EQ(c.magnitude, (std::vector<double>{19, 22, 43, 50}));

    const auto to_integer = [](double x) { return std::nearbyint(x); };
    EXPECT_TRUE(reference::rounds_from_within(2, 2.4, 0, to_integer));
    EXPECT_FALSE(reference::rounds_from_within(3, 2.4, 0, to_integer));
    EXPECT_TRUE(reference::rounds_from_within(3, 2.4, 0.2, to_integer));
    EXPECT_FALSE(reference::rounds_from_within(NAN, 2.4, 100, to_integer));
}

} // namespace
