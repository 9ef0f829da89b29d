// Tuning tables and named instances, for a device that need not be there.
#include "ck_tile/ops/fmha/api/tuning_table.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

namespace {

using namespace ck_tile;

const runtime::device_info device{.arch = "gfx942", .compute_units = 304};

constexpr FmhaFwdInstance forward_instance(const char* name, index_t tile_q, bool dropout) {
    return {.name = name,
            .arch = target::gfx942,
            .serves = {.head_dim = 128, .features = {.dropout = dropout}},
            .tile_q = tile_q,
            .tile_k = 64,
            .can_split = true};
}
const FmhaFwdInstance forwards[] = {forward_instance("large", 256, false),
                                    forward_instance("small", 64, true)};
const FmhaBwdInstance backwards[] = {
    {.name = "fast", .arch = target::gfx942, .serves = {.head_dim = 128}, .tile_k = 128},
    {.name = "slow", .arch = target::gfx942, .serves = {.head_dim = 128}, .tile_k = 32}};

alignas(16) float memory[4]; // never read

FmhaFwdArgs call() {
    const auto strides = FmhaStrides::bhsd(64, 4096, 128);
    return {.shape = {.heads = 64, .seqlen_q = 4096, .head_dim = 128},
            .q = {memory, strides},
            .k = {memory, strides},
            .v = {memory, strides},
            .o = {memory, strides},
            .lse = {memory, 0, 4096},
            .mask = FmhaMask::causal()};
}

std::string choice(const FmhaFwdArgs& args) {
    const FmhaFwdPlan plan = fmha_fwd_plan(args, forwards, device);
    if (!plan.outcome.ok()) return plan.outcome.message();
    return plan.instance->name + std::to_string(plan.args.splits);
}

class AttentionTuning : public testing::Test {
protected:
    void TearDown() override { std::remove(path.c_str()); }

    std::string path = testing::TempDir() + "attention" + std::to_string(getpid()) + ".tuning";
    FmhaTuningTable table;
};

TEST_F(AttentionTuning, ConfigNamesOneInstance) {
    FmhaFwdArgs args = call();
    EXPECT_EQ(choice(args), "large1");
    args.config = "small_bf16_d128x128_t64x64_dropout";
    EXPECT_EQ(choice(args), "small1");
    args.config = "small";
    EXPECT_EQ(choice(args), "config 'small' names no gfx942 instance that serves this call");
}

TEST_F(AttentionTuning, ASavedEntryOverridesTheModelForItsOwnCallOnly) {
    FmhaFwdArgs args = call();
    args.splits = 3;
    FmhaTuningTable saved;
    saved.insert(fmha_tuning_entry(fmha_fwd_plan(args, {&forwards[1], 1}, device)));
    ASSERT_TRUE(saved.save(path).ok());
    ASSERT_TRUE(table.load(path).ok());
    EXPECT_TRUE(table.notes(forwards, backwards).empty());
    EXPECT_EQ(table.notes(backwards).size(), 1U);

    const auto tuned_choice = [&](auto change) {
        FmhaFwdArgs changed = call();
        changed.tuning = table.entries();
        change(changed);
        return choice(changed);
    };
    EXPECT_EQ(tuned_choice([](auto&) {}), "small3");
    EXPECT_EQ(tuned_choice([](auto& a) { a.splits = 2; }), "small2");
    EXPECT_EQ(tuned_choice([](auto& a) { a.mask = {}; }), "large1");
    EXPECT_EQ(tuned_choice([](auto& a) { a.shape.seqlen_k = 4000; }), "large1");
    EXPECT_EQ(tuned_choice([](auto& a) { a.dropout.probability = 0.1F; }), "small1");
}

TEST_F(AttentionTuning, ARaggedCallTakesItsEntrysSplitsAndADeterministicOneNoEntry) {
    FmhaFwdInstance listing[] = {forwards[0], forwards[1]};
    for (FmhaFwdInstance& each : listing)
        each.launch_part = [](const FmhaFwdArgs&, const FmhaFwdPart&, runtime::stream_t) {
            return status{};
        };
    FmhaFwdArgs args = call();
    args.keys.used = reinterpret_cast<const std::int32_t*>(memory);
    for (const index_t splits : {1, 3}) {
        args.splits = splits;
        table.insert(fmha_tuning_entry(fmha_fwd_plan(args, {&listing[1], 1}, device)));
        FmhaFwdArgs tuned = args;
        tuned.splits = 0;
        tuned.tuning = table.entries();
        const FmhaFwdPlan plan = fmha_fwd_plan(tuned, listing, device);
        EXPECT_STREQ(plan.instance->name, "small");
        EXPECT_EQ(plan.parts.parts[0].splits, splits);
        EXPECT_EQ(plan.parts.parts[0].rule,
                  splits > 1 ? fmha_split_rule::fixed : fmha_split_rule::by_batch);
        tuned.deterministic = true;
        EXPECT_STREQ(fmha_fwd_plan(tuned, listing, device).instance->name, "large");
    }
}

TEST_F(AttentionTuning, OneFileServesBothPasses) {
    std::ofstream(path)
        << "ck_tile attention tuning 1\n"
           "gfx942 fwd_bf16_mask-1,0 1 64 64 4096 4096 128 128 999 large_bf16_d128x128_t256x64\n"
           "gfx942 bwd_bf16_mask-1,0 1 64 64 4096 4096 128 128 1 slow_bf16_d128x128_t0x32\n";
    ASSERT_STREQ(table.load(path).message(), "");
    FmhaFwdArgs forward = call();
    FmhaBwdArgs args{forward, forward.q, {}, forward.o, forward.o, forward.o};
    EXPECT_STREQ(fmha_bwd_plan(args, backwards, device).instance->name, "fast");
    args.tuning = forward.tuning = table.entries();
    EXPECT_STREQ(fmha_bwd_plan(args, backwards, device).instance->name, "slow");
    EXPECT_EQ(choice(forward), "large1"); // No call may have 999 parts.
}

TEST_F(AttentionTuning, RefusesAGemmTable) {
    std::ofstream(path) << "ck_tile gemm tuning 1\n";
    EXPECT_TRUE(std::string(table.load(path).message())
                    .ends_with("the first line must be 'ck_tile attention tuning 1'"));
}

} // namespace
