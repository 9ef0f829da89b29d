// The choices among sm_90a's kernels, for a device that need not be there.
#include "ck_tile/ops/fmha/api/bwd_balance.hpp"
#include "ck_tile/ops/fmha/api/calls.hpp"

#include <gtest/gtest.h>

namespace {

using namespace ck_tile;
using namespace ck_tile::detail::fmha;

const runtime::device_info device{.arch = "sm_90a", .compute_units = 132};
alignas(16) std::int32_t memory[4]; // never read

FmhaFwdInstance kernel(const char* name, FmhaCoverage serves, index_t tile_q, index_t tile_k) {
    return {.name = name,
            .arch = target::sm_90a,
            .serves = serves,
            .tile_q = tile_q,
            .tile_k = tile_k,
            .packs_heads = true,
            .can_split = true,
            .launch_part = [](const FmhaFwdArgs&, const FmhaFwdPart&, runtime::stream_t) {
                return status{};
            }};
}

FmhaFwdArgs call(FmhaShape shape, FmhaMask mask = FmhaMask::causal()) {
    const auto q = FmhaStrides::bshd(shape.heads, shape.seqlen_q, shape.head_dim);
    const auto k = FmhaStrides::bshd(shape.heads_k, shape.seqlen_k, shape.head_dim);
    FmhaFwdArgs args{
        .shape = shape, .q = {memory, q}, .k = {memory, k}, .v = {memory, k}, .o = {memory, q}};
    args.mask = mask;
    args.splits = 0;
    return args;
}

FmhaShape grouped(index_t batch, index_t queries, index_t keys) {
    return {batch, 32, 8, queries, keys, 128};
}

FmhaFwdArgs ragged(FmhaShape shape, index_t all_queries, index_t all_keys) {
    FmhaFwdArgs args = call(shape);
    args.queries = {.cu_seqlens = memory, .total_rows = all_queries};
    args.keys = {.cu_seqlens = memory, .total_rows = all_keys};
    return args;
}

/// Each kernel's rows, and the heads among them.
std::string packing(const FmhaFwdArgs& args) {
    FmhaFwdInstance both[] = {kernel("large", {.head_dim = 128}, 128, 128),
                              kernel("small", {.head_dim = 128}, 64, 64)};
    both[0].packing_keys = producer_packing_keys;
    const FmhaFwdPlan plan = fmha_fwd_plan(args, both, device);
    if (!plan.outcome.ok()) return plan.outcome.message();
    const auto describe = [](index_t rows, index_t heads) {
        return std::to_string(rows) + "/" + std::to_string(heads);
    };
    if (plan.parts.count == 0)
        return describe(plan.instance->tile_q, packed_heads_of(plan.args, *plan.instance));
    std::string text;
    for (const FmhaFwdPart& part : std::span(plan.parts.parts).first(plan.parts.count))
        text += (text.empty() ? "" : " ") + describe(part.tile_q, part.packed_heads);
    return text;
}

TEST(CopyEngineChoice, PacksAnEvenBatchOnlyForFewQueriesOverManyKeys) {
    EXPECT_EQ(packing(call(grouped(32, 448, 448))), "128/1");
    EXPECT_EQ(packing(call(grouped(2, 8192, 8192))), "128/1");
    EXPECT_EQ(packing(call(grouped(32, 160, 8192))), "128/4");
    FmhaMask window = FmhaMask::causal();
    window.left = 63;
    EXPECT_EQ(packing(call(grouped(32, 448, 8192))), "128/4");
    EXPECT_EQ(packing(call(grouped(32, 448, 8192), window)), "128/1");
}

TEST(CopyEngineChoice, ARaggedBatchIsOneLaunchOfPackedHeads) {
    EXPECT_EQ(packing(ragged(grouped(91, 1500, 9000), 1590, 165000)), "128/4");
    EXPECT_EQ(packing(ragged({3, 28, 4, 2000, 9000, 128}, 3000, 15700)), "128/7");
    EXPECT_EQ(packing(ragged(grouped(40, 3500, 3500), 28000, 28000)), "128/4");
    EXPECT_EQ(packing(ragged({300, 16, 16, 900, 900, 128}, 27000, 27000)), "128/1");
}

TEST(CopyEngineChoice, DeterministicPackingDoesNotDependOnTheBatch) {
    const auto deterministic = [](FmhaFwdArgs args) {
        args.deterministic = true;
        return packing(args);
    };
    EXPECT_EQ(deterministic(ragged(grouped(91, 1500, 9000), 1590, 165000)), "128/4 64/4");
    EXPECT_EQ(deterministic(call(grouped(1, 160, 8192))), "128/4");
    EXPECT_EQ(deterministic(call(grouped(2, 8192, 8192))), "128/4");
    EXPECT_EQ(deterministic(call(grouped(1, 1, 8192))), "64/4");
}

TEST(CopyEngineChoice, TheRelayServesLatentKeysUnlessTheirPagesAreSmall) {
    const FmhaCoverage latent{
        .head_dim = 576, .head_dim_v = 512, .features = {.paged = true, .v_in_k = true}};
    FmhaFwdInstance both[] = {kernel("wide", latent, 16, 16), kernel("relay", latent, 64, 48)};
    both[0].serves.any_page_size = true;
    both[1].relative_time = relay_block_time;
    for (const index_t heads : {1, 16, 32, 128}) {
        for (const index_t page_size : {64, 1}) {
            FmhaFwdArgs args = call({128, heads, 1, 1, 4096, 576, 512});
            args.keys.used = args.cache.page_table = memory;
            args.cache.page_size = page_size;
            args.cache.page_table_stride = args.cache.entries = 4096;
            const FmhaFwdPlan plan = fmha_fwd_plan(args, both, device);
            ASSERT_STREQ(plan.outcome.message(), "");
            EXPECT_STREQ(plan.instance->name, page_size == 1 ? "wide" : "relay") << heads;
        }
    }
}

TEST(CopyEngineChoice, TakesShortStepsOnlyWhereItNeedsNoMoreOfThem) {
    FmhaFwdInstance both[] = {kernel("short", {.head_dim = 64}, 192, 96),
                              kernel("usual", {.head_dim = 64}, 192, 128)};
    both[0].usual_tile_k = 128;
    const auto step = [&](const FmhaFwdArgs& args) {
        const FmhaFwdPlan plan = fmha_fwd_plan(args, both, device);
        return plan.outcome.ok() ? plan.instance->tile_k : 0;
    };
    const auto over = [](index_t keys) { return call({96, 16, 16, 257, keys, 64}, {}); };
    for (const index_t keys : {77, 96, 192, 257}) EXPECT_EQ(step(over(keys)), 96) << keys;
    for (const index_t keys : {97, 197, 384, 577, 4429}) EXPECT_EQ(step(over(keys)), 128) << keys;
    FmhaFwdArgs args = over(257);
    args.deterministic = true;
    EXPECT_EQ(step(args), 128);
    args = over(257);
    args.keys.used = memory;
    EXPECT_EQ(step(args), 128);
}

TEST(CopyEngineChoice, ALongCausalBackwardBlockSumsFewHeads) {
    const auto heads = [](const FmhaFwdArgs& forward, bool uses_copy_engine) {
        return choose_heads_per_block({.forward = forward}, 128, 1, device.compute_units,
                                      uses_copy_engine);
    };
    for (const FmhaShape& shape : {FmhaShape{1, 40, 8, 7000, 7000, 128},
                                   {2, 14, 2, 8192, 8192, 128},
                                   {4, 16, 4, 2560, 2560, 128}}) {
        EXPECT_LE(heads(call(shape), true), 2);
        EXPECT_EQ(heads(call(shape), false), shape.group_size());
        EXPECT_EQ(heads(call(shape, {}), true), heads(call(shape, {}), false));
    }
    EXPECT_EQ(heads(call(grouped(32, 448, 448)), true), 4);
}

} // namespace
