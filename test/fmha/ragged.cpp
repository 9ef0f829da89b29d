// Forward batches whose sequences differ widely, and results that do not depend on the batch.
#include "fmha/support.hpp"

namespace fmha_test {
namespace {

/// A prefill among decodes, one of them long enough to be split, and sequences with nothing to do.
constexpr const char* mixed =
    "-mode=1 -h=2 -h_k=1 -s=1,270,0,3,40,1 -s_k=70,300,9,1100,0,200 -mask=b -lse=1 -sinks=1 ";

ck_tile::FmhaFwdPlan plan_of(const Run& run) {
    return ck_tile::fmha_fwd_plan(run.forward, linked_kernels().forward);
}

void expect_mixed_batch_matches(const std::string& flags) {
    Run run(narrow_case(mixed + flags));
    if (!started(run)) return;
    EXPECT_TRUE(plan_of(run).parts.parts[0].is_listed);
    EXPECT_TRUE(matches(run)) << flags;
}

FMHA_TEST("bf16", Ragged, PrefillAmongDecodes) {
    expect_mixed_batch_matches("-num_splits=0 -page_block_size=16");
}

FMHA_TEST(FMHA_EVERY_TYPE, Long, PrefillAmongDecodesWithEachRuleOfSplitting) {
    if (!device_has_type()) return;
    for (const std::string splits : {"-num_splits=0", "-num_splits=1", "-num_splits=3"})
        for (const char* more : {"", " -deterministic=1", " -p_drop=0.2"})
            expect_mixed_batch_matches(splits + more);
}

FMHA_TEST("bf16", Ragged, NeedsNoWorkspace) {
    for (const char* flags : {"", " -deterministic=1"}) {
        Run run(narrow_case(std::string("-mode=1 -h=1 -s=2,140,30 -num_splits=0") + flags));
        ASSERT_TRUE(succeeded(run.prepare()));
        run.forward.workspace = {};
        ASSERT_TRUE(succeeded(run.launch()));
        EXPECT_TRUE(matches(run)) << flags;
    }
}

// They have more tiles than their tensor could hold, and so than the grid has blocks.
FMHA_TEST("bf16", Ragged, SequencesThatShareTheirRowsAreVoid) {
    Run run(narrow_case("-mode=1 -h=1 -s=600,0,0,0,0 -s_k=8,8,8,8,8"));
    if (!started(run)) return;
    const ck_tile::DeviceMem starts(std::vector<std::int32_t>{0, 600, 0, 600, 0, 600});
    run.forward.queries.cu_seqlens = starts.GetDeviceBuffer<std::int32_t>();
    ASSERT_TRUE(succeeded(run.launch()));
    EXPECT_TRUE(all_nan({run.results().o[0]}));
    EXPECT_EQ(run.judge().text.find("written"), std::string::npos) << run.judge().text;
}

/// Runs each sequence of a batch by itself, as a dense call, and expects the bits that it had.
void expect_same_bits_alone(const std::string& lengths, const std::string& flags) {
    const std::string shared = " -h=2 -h_k=1 -lse=1 -deterministic=1 -num_splits=0 " + flags;
    const Case test = narrow_case("-mode=1 " + lengths + shared);
    Inputs inputs = make_inputs(test);
    // With scores so far apart, a row's reference moves often, and its neighbours' with it.
    if (ck_tile::size_of(test.type) > 1)
        for (Matrix& q : inputs.q)
            for (double& x : q.values) x *= 4;
    Run batch(test, inputs);
    if (!started(batch)) return;
    EXPECT_TRUE(matches(batch));
    const AttentionResult together = batch.results();
    for (int b = 0; b < test.batch; ++b) {
        const auto own = [&](const Heads& tensor) {
            const std::ptrdiff_t heads = std::ssize(tensor) / test.batch;
            return Heads(tensor.begin() + b * heads, tensor.begin() + (b + 1) * heads);
        };
        Inputs single = inputs;
        single.q = own(inputs.q), single.k = own(inputs.k), single.v = own(inputs.v);
        Run alone(narrow_case("-b=1 -s=" + std::to_string(test.queries.used[b]) +
                              " -s_k=" + std::to_string(test.keys.used[b]) + shared),
                  single);
        ASSERT_TRUE(started(alone));
        EXPECT_TRUE(identical(alone.results(), {.o = own(together.o), .lse = own(together.lse)}))
            << "sequence " << b << " of " << lengths << shared;
    }
}

FMHA_TEST("bf16", Deterministic, BitsDoNotDependOnTheBatch) {
    expect_same_bits_alone("-s=170,1,20 -s_k=170,1100,300", "-mask=b");
}

FMHA_TEST(FMHA_EVERY_TYPE, Long, BitsDoNotDependOnTheBatch) {
    if (!device_has_type()) return;
    for (const char* flags : {"", "-mask=b", "-mask=b:1200,0 -page_block_size=16 -sinks=1"})
        expect_same_bits_alone("-s=300,1,65,4,130,5 -s_k=1100,2100,700,1600,130,1100", flags);
}

} // namespace
} // namespace fmha_test
