// Refusals and the choice of instance, for a device that need not be there.
#include "ck_tile/ops/fmha/api/calls.hpp"
#include "ck_tile/ops/fmha/forward/even_order.hpp"

#include <algorithm>
#include <gtest/gtest.h>
#include <random>
#include <set>
#include <tuple>

namespace {

using namespace ck_tile;

alignas(16) float memory[8]; // never read
const std::int32_t* const table = reinterpret_cast<std::int32_t*>(memory);
const runtime::device_info device{.arch = "gfx942", .compute_units = 304};

/// Addresses that are far apart, and never followed.
char* place(std::uintptr_t number) {
    return reinterpret_cast<char*>(number << 40); // NOLINT(performance-no-int-to-ptr)
}

FmhaFwdArgs call(FmhaShape shape = {.batch = 2, .heads = 8, .seqlen_q = 4096, .head_dim = 128}) {
    const auto q = FmhaStrides::bhsd(shape.heads, shape.seqlen_q, shape.head_dim);
    const auto k = FmhaStrides::bhsd(shape.heads_k, shape.seqlen_k, shape.head_dim);
    return {
        .shape = shape,
        .q = {place(1), q},
        .k = {place(2), k},
        .v = {place(3), k},
        .o = {place(4), q},
        .lse = {reinterpret_cast<float*>(place(5)), shape.heads * shape.seqlen_q, shape.seqlen_q}};
}

FmhaBwdArgs backward_call() {
    const FmhaFwdArgs forward = call();
    const FmhaStrides strides = forward.q.strides;
    return {.forward = forward,
            .d_o = {place(6), strides},
            .d_q = {place(7), strides},
            .d_k = {place(8), strides},
            .d_v = {place(9), strides}};
}

template <class Args>
using Faults = std::initializer_list<std::pair<const char*, void (*)(Args&)>>;

template <class Args>
void expect_refusals(const Args& valid, Faults<Args> faults) {
    EXPECT_STREQ(fmha_validate(valid).message(), "");
    for (const auto& [words, plant] : faults) {
        Args args = valid;
        plant(args);
        const status outcome = fmha_validate(args);
        EXPECT_EQ(outcome.code(), status_code::invalid_argument) << words;
        EXPECT_TRUE(std::string(outcome.message()).starts_with(words)) << outcome.message();
    }
}

TEST(Validation, Forward) {
    using A = FmhaFwdArgs;
    expect_refusals<A>(
        call(),
        {{"type is int8", [](A& a) { a.type = data_type::int8; }},
         {"output_type is fp32", [](A& a) { a.output_type = data_type::fp32; }},
         {"scales are for fp8", [](A& a) { a.scales.k.data = memory; }},
         {"shape.heads_k is 3", [](A& a) { a.shape.heads_k = 3; }},
         {"shape.heads_k is 0", [](A& a) { a.shape.heads_k = 0; }},
         {"shape.seqlen_k is -1", [](A& a) { a.shape.seqlen_k = -1; }},
         {"shape.head_dim is 577", [](A& a) { a.shape.head_dim = 577; }},
         {"shape.head_dim_v is 513", [](A& a) { a.shape.head_dim_v = 513; }},
         {"shape.head_dim is 576; above 512, v must", [](A& a) { a.shape.head_dim = 576; }},
         {"shape.batch * shape.heads", [](A& a) { a.shape.batch = 1 << 30; }},
         {"splits is 129", [](A& a) { a.splits = 129; }},
         {"k.data is null", [](A& a) { a.k.data = nullptr; }},
         {"q.data must be aligned", [](A& a) { a.q.data = reinterpret_cast<char*>(memory) + 1; }},
         {"v.strides must not be negative", [](A& a) { a.v.strides.head = -8; }},
         {"k.strides.column is 2", [](A& a) { a.k.strides.column = 2; }},
         {"q.strides.row is 4194304", [](A& a) { a.q.strides.row = 1 << 22; }},
         {"o is written", [](A& a) { a.o.strides.row = 64; }},
         {"lse is written", [](A& a) { a.lse.head_stride = 0; }},
         {"o overlaps k", [](A& a) { a.o.data = place(2); }},
         {"o overlaps v", [](A& a) { a.o.data = place(3) + 2 * 8 * 4096 * 128 * 2 - 2; }},
         {"o overlaps q", [](A& a) { a.o.data = place(1) + 256; }},
         {"lse overlaps o", [](A& a) { a.lse.data = reinterpret_cast<float*>(place(4)); }},
         {"o overlaps keys.used",
          [](A& a) { a.keys.used = reinterpret_cast<std::int32_t*>(place(4)); }},
         {"cache.page_table_rows is 3", [](A& a) { a.cache.page_table_rows = 3; }},
         {"mask.left", [](A& a) { a.mask.left = -2; }},
         {"scores.scale is nan", [](A& a) { a.scores.scale = __builtin_nanf(""); }},
         {"scores.scale is 1e+38; its size must be from 1e-30 to 1e30",
          [](A& a) { a.scores.scale = 1e38F; }},
         {"scores.soft_cap is -1", [](A& a) { a.scores.soft_cap = -1; }},
         {"dropout.probability is 1", [](A& a) { a.dropout.probability = 1; }},
         {"queries.cu_seqlens needs", [](A& a) { a.queries.cu_seqlens = table; }},
         {"keys.appended needs", [](A& a) { a.keys.appended = 1; }},
         {"cache.entries is 0", [](A& a) { a.cache.batch_index = table; }},
         {"cache.page_size is 0", [](A& a) { a.cache = {9, nullptr, table, 999, 0}; }},
         {"cache_type is bf8_ocp", [](A& a) { a.cache_type = data_type::bf8_ocp; }},
         {"scales.q is for fp8",
          [](A& a) {
              a.cache_type = data_type::fp8_ocp;
              a.scales.q.data = memory;
          }},
         {"keys.cu_seqlens cannot describe a cache",
          [](A& a) {
              a.keys = {table, 99};
              a.cache = {9, nullptr, table, 0, 16};
          }},
         {"with keys.cu_seqlens, cache.page_table is a flat list",
          [](A& a) {
              a.keys = {table, 99};
              a.cache = {9, nullptr, table, 4096, 1};
          }},
         {"cache.page_table_stride is 255", [](A& a) { a.cache = {9, nullptr, table, 255, 16}; }}});
}

TEST(Validation, Backward) {
    using A = FmhaBwdArgs;
    expect_refusals<A>(
        backward_call(),
        {{"in forward: q.data", [](A& a) { a.forward.q.data = nullptr; }},
         {"forward.lse.data is null", [](A& a) { a.forward.lse = {}; }},
         {"forward.type is fp8_ocp", [](A& a) { a.forward.type = data_type::fp8_ocp; }},
         {"forward.cache", [](A& a) { a.forward.cache = {2, table}; }},
         {"forward.cache_type", [](A& a) { a.forward.cache_type = data_type::fp8_ocp; }},
         {"d_k is written", [](A& a) { a.d_k.strides.head = 0; }},
         {"d_v overlaps d_k", [](A& a) { a.d_v = a.d_k; }},
         {"d_q overlaps forward.q", [](A& a) { a.d_q.data = place(1); }},
         {"forward.o overlaps forward.q", [](A& a) { a.forward.o.data = place(1); }},
         {"d_bias needs", [](A& a) { a.d_bias = a.d_q; }},
         {"d_sinks needs", [](A& a) { a.d_sinks = memory; }}});
}

TEST(Validation, Append) {
    using A = FmhaAppendKvArgs;
    const FmhaFwdArgs f = call();
    expect_refusals<A>({.shape = f.shape,
                        .new_rows = 3,
                        .new_k = f.k,
                        .new_v = f.v,
                        .k = f.o,
                        .v = {place(6), f.o.strides},
                        .used = table,
                        .rotary = {.dim = 64, .cos = memory, .sin = memory, .positions = 4096}},
                       {{"new_rows is 4097", [](A& a) { a.new_rows = 4097; }},
                        {"v overlaps k", [](A& a) { a.v.data = place(4) + 16; }},
                        {"new_v must be null", [](A& a) { a.v = a.k; }},
                        {"cache_type is fp32", [](A& a) { a.cache_type = data_type::fp32; }},
                        {"k_scales and v_scales are for", [](A& a) { a.v_scales.data = memory; }},
                        {"total_rows is 0", [](A& a) { a.cu_seqlens = table; }},
                        {"used is null", [](A& a) { a.used = nullptr; }},
                        {"rotary.dim is 63", [](A& a) { a.rotary.dim = 63; }},
                        {"rotary.positions is 4095", [](A& a) { a.rotary.positions = 4095; }},
                        {"rotated_q.data is null", [](A& a) { a.q = a.new_k; }}});
}

TEST(Validation, AcceptsGradientsThatInterleave) {
    FmhaBwdArgs args = backward_call();
    const auto packed = FmhaStrides::bshd(3 * 8, 4096, 128);
    args.d_q = {place(7), packed};
    args.d_k = {place(7) + 8 * 128 * 2, packed};
    args.d_v = {place(7) + 16 * 128 * 2, packed};
    EXPECT_STREQ(fmha_validate(args).message(), "");
    args.d_v.data = place(7) + 16 * 128 * 2 + 2;
    EXPECT_TRUE(std::string(fmha_validate(args).message()).starts_with("d_v overlaps d_q"));
}

TEST(Overlap, AgreesWithListingEveryByte) {
    std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): the test must repeat
    const auto draw = [&](std::set<const char*>& bytes) {
        memory_region region{place(1) + random() % 64, 1 << random() % 3};
        std::vector<long_index_t> offsets{0};
        for (auto& [length, stride] : region.dimensions) {
            length = 1 + random() % 3, stride = random() % 48;
            for (const long_index_t offset : std::vector(offsets))
                for (int i = 1; i < length; ++i) offsets.push_back(offset + i * stride);
        }
        for (const long_index_t offset : offsets)
            for (int i = 0; i < region.element_bytes; ++i)
                bytes.insert(static_cast<const char*>(region.data) + offset * region.element_bytes +
                             i);
        return region;
    };
    int apart = 0;
    for (int trial = 0; trial < 2000; ++trial) {
        std::set<const char*> first, second;
        const memory_region a = draw(first), b = draw(second);
        const bool shares =
            std::ranges::any_of(first, [&](auto byte) { return second.contains(byte); });
        ASSERT_EQ(share_memory(a, b), shares) << trial;
        apart += shares ? 0 : 1;
    }
    EXPECT_GT(apart, 100);
}

TEST(Lengths, StayInsideTheirTensorAndTellIfThatCutThem) {
    const std::int32_t starts[] = {0, 50, 40, 500}, used[] = {45, 7, -1};
    const FmhaLengths packed{.cu_seqlens = starts, .total_rows = 60};
    EXPECT_EQ(packed.sequence(0, 30).length, 30);
    EXPECT_EQ(packed.sequence(1, 30).length, 0);
    EXPECT_EQ(packed.sequence(2, 30).length, 20);
    const FmhaLengths cached{.used = used, .appended = 2};
    EXPECT_EQ(cached.sequence(0, 46).length, 46);
    EXPECT_EQ(cached.sequence(1, 46).length, 9);
    EXPECT_EQ(cached.sequence(2, 46).length, 0);
    for (const int b : {0, 1, 2}) {
        EXPECT_EQ(packed.fits(b, 30), b == 1);
        EXPECT_EQ(cached.fits(b, 46), b != 0);
    }
}

constexpr FmhaFwdInstance instance(const char* name, index_t head_dim, index_t tile_q,
                                   FmhaFeatures features = {}) {
    return {.name = name,
            .arch = target::gfx942,
            .serves = {.head_dim = head_dim, .features = features},
            .tile_q = tile_q,
            .tile_k = 64,
            .packs_heads = tile_q == 16,
            .can_split = tile_q == 16};
}
constexpr FmhaFwdInstance instances[] = {
    instance("general", 128, 128, {.bias = true, .dropout = true, .unaligned = true}),
    instance("dropout", 128, 128, {.dropout = true}), instance("decode", 128, 16),
    instance("large", 128, 128), instance("narrow", 64, 128)};

std::string choice(const FmhaFwdArgs& args, const runtime::device_info& on = device) {
    const FmhaFwdPlan plan = fmha_fwd_plan(args, instances, on);
    return plan.outcome.ok() ? plan.instance->name : plan.outcome.message();
}

TEST(EvenOrder, AgreesWithTheOrderOfItsTiles) {
    EXPECT_FALSE(FmhaFwdEvenOrder{}.exists());
    const FmhaShape shape{.batch = 5, .heads = 6, .heads_k = 2};
    for (const index_t group_rows : {1, 6, 8, 29, 30}) {
        const grouped_order tiles{shape.batch * shape.heads, 7, group_rows};
        const FmhaFwdEvenOrder even(tiles, shape);
        ASSERT_TRUE(even.exists());
        for (index_t position = 0; position < tiles.size(); ++position) {
            const auto [batch, head, head_k, number] = even[position];
            const tile_index tile = tiles[position];
            EXPECT_EQ(std::tuple(batch, head, head_k, number),
                      std::tuple(tile.m / 6, tile.m % 6, tile.m % 6 / 3, 6 - tile.n));
        }
    }
}

TEST(Choice, TakesTheLeastThatServes) {
    EXPECT_EQ(choice(call()), "large");
    EXPECT_EQ(choice(call({.seqlen_q = 4096, .head_dim = 40})), "narrow");
    EXPECT_EQ(choice(call({.seqlen_q = 4096, .head_dim = 33})), "general");
    FmhaFwdArgs args = call();
    args.dropout.probability = 0.1F;
    EXPECT_EQ(choice(args), "dropout");
    args = call({.seqlen_q = 4096, .head_dim = 128});
    args.k.strides.batch = args.k.strides.head = 3; // of dimensions of length 1
    EXPECT_EQ(choice(args), "large");
}

TEST(Choice, SplitsOnlyToFillTheDevice) {
    FmhaShape decode{.heads = 32, .heads_k = 8, .seqlen_q = 1, .seqlen_k = 65536, .head_dim = 128};
    FmhaFwdArgs args = call(decode);
    args.mask = FmhaMask::causal();
    const FmhaFwdPlan plan = fmha_fwd_plan(args, instances, device);
    EXPECT_STREQ(plan.instance->name, "decode");
    EXPECT_GE(8 * plan.args.splits, 0.8 * device.compute_units);
    EXPECT_FALSE(plan.args.mask.enabled());
    decode.batch = 152;
    decode.seqlen_k = 4096;
    EXPECT_EQ(fmha_fwd_plan(call(decode), instances, device).args.splits, 1);
}

TEST(Choice, NamesWhatNothingServes) {
    EXPECT_EQ(choice(call({.seqlen_q = 9, .head_dim = 136})),
              "no gfx942 instance serves shape.head_dim; instantiate FmhaProblem<bf16_t, 144, 144, "
              "FmhaFeatures{}>");
    FmhaFwdArgs args = call();
    args.scores.soft_cap = 30;
    EXPECT_EQ(choice(args), "no gfx942 instance serves scores.soft_cap; instantiate "
                            "FmhaProblem<bf16_t, 128, 128, FmhaFeatures{.soft_cap = true}>");
    args = call();
    args.type = data_type::fp8_ocp;
    EXPECT_EQ(choice(args), "type is fp8_ocp, a format that gfx942 does not have");
    EXPECT_EQ(
        choice(call(), {.arch = "gfx1100"}),
        "no instance was built for this device; add gfx1100 to GPU_TARGETS or CK_TILE_TARGETS");
    EXPECT_EQ(choice(call(), {.arch = "gfx1170"}),
              "the device is gfx1170, which is not supported; the chips are" CK_TILE_CHIP_NAMES);
}

TEST(Choice, DeterminismIsPaidForOnlyWhenAsked) {
    const FmhaBwdInstance ordered{.name = "ordered",
                                  .arch = target::gfx942,
                                  .serves = {.head_dim = 128},
                                  .tile_q = 32,
                                  .tile_k = 128,
                                  .is_deterministic = true};
    FmhaBwdInstance both[] = {ordered, ordered};
    both[1].is_deterministic = false;
    FmhaBwdArgs args = backward_call();
    EXPECT_EQ(fmha_bwd_plan(args, both, device).instance, &both[1]);
    args.deterministic = true;
    EXPECT_EQ(fmha_bwd_plan(args, both, device).instance, &both[0]);
    EXPECT_EQ(fmha_bwd_plan(args, {&both[1], 1}, device).outcome.code(), status_code::unsupported);
}

} // namespace
