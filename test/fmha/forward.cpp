// Faults that users of attention libraries have met in the forward pass.
#include "fmha/support.hpp"

namespace fmha_test {
namespace {

using namespace ck_tile;

FMHA_TEST("bf16", Field, PagesBeyond4GiB) {
    const Case test = case_of("-b=1 -h=2 -h_k=1 -s=4 -s_k=500 -d=128 -page_block_size=128 -lse=1");
    Run run(test);
    if (!started(run)) return;
    ASSERT_TRUE(matches(run));
    const AttentionResult expected = run.results();
    const FmhaFwdArgs compact = run.forward;
    std::int32_t compact_pages[4];
    runtime::check(runtime::copy(compact_pages, compact.cache.page_table, sizeof compact_pages,
                                 runtime::direction::to_host),
                   "reading the page table");

    // Only the pages in use are ever touched. V's follow K's, one page on.
    constexpr std::size_t page_bytes = 128 * 128 * 2, pool_pages = 262200;
    if (runtime::current_device().memory_bytes < 2 * pool_pages * page_bytes)
        GTEST_SKIP() << "too little memory";
    const DeviceMem pool((pool_pages + 8) * page_bytes);
    const auto check = [&](std::byte* k, std::byte* v, std::vector<std::int32_t> pages,
                           int entries) {
        for (const auto& [from, to] : {std::pair{compact.k.data, k}, {compact.v.data, v}})
            for (int i = 0; i < 4; ++i)
                runtime::check(runtime::copy(to + pages[i] * page_bytes,
                                             static_cast<const std::byte*>(from) +
                                                 compact_pages[i] * page_bytes,
                                             page_bytes, runtime::direction::on_device),
                               "moving a page");
        pages.push_back(0);
        const DeviceMem table(pages);
        run.reload(test, make_inputs(test));
        run.forward.k.data = k;
        run.forward.v.data = v;
        run.forward.cache.page_table = table.GetDeviceBuffer<std::int32_t>();
        run.forward.cache.entries = entries;
        ASSERT_TRUE(succeeded(run.launch()));
        EXPECT_TRUE(identical(run.results(), expected));
    };
    auto* const base = pool.GetDeviceBuffer<std::byte>();
    check(base, base + page_bytes, {3, 65536, 131072, 262150}, pool_pages);

    const auto address = reinterpret_cast<std::uintptr_t>(base);
    std::byte* const boundary = base + (((address + 4 * page_bytes) | 0xffffffff) + 1 - address);
    check(boundary - 3 * page_bytes / 2, boundary + 4 * page_bytes, {2, 0, 3, 1}, 4);
}

FMHA_TEST("bf16", Field, KeysAndValuesRepeatOverHeads) {
    Case test = case_of("-b=2 -h=3 -s=62 -s_k=33 -d=128");
    test.strides["k"] = test.strides["v"] = {.batch = 33 * 128, .head = 0, .row = 128};
    Inputs inputs = make_inputs(test);
    for (int m = 0; m < 6; ++m) {
        inputs.k[m] = inputs.k[m / 3 * 3];
        inputs.v[m] = inputs.v[m / 3 * 3];
    }
    Run run(test, inputs);
    if (!started(run)) return;
    EXPECT_TRUE(matches(run));
}

// same_bits.sh repeats these with each wave ahead and behind.
FMHA_TEST("fp16", Long, NoWaveOverwritesWhatAnotherReads) {
    for (const std::string d : {"32", "64", "128", "256"}) {
        const Case test = case_of("-b=1 -h=1 -s=128 -s_k=384 -lse=1 -d=" + d);
        Run run(test), again(test);
        if (!started(run) || !started(again)) return;
        EXPECT_TRUE(matches(run)) << d;
        EXPECT_TRUE(identical(run.results(), again.results())) << d;
    }
}

FMHA_TEST("bf16", Field, HugeScores) {
    for (const auto& [keys, q, k] : {std::tuple{1, 100352, 100352}, {70, 256, -256}}) {
        const Case test = case_of("-b=1 -h=1 -s=4 -d=64 -lse=1 -s_k=" + std::to_string(keys));
        Inputs inputs = make_inputs(test);
        fill(inputs.q, q);
        fill(inputs.k, k);
        expect_every_instance_matches(test, inputs);
    }
}

FMHA_TEST("bf16", Field, UnusedCacheRowsHoldAnything) {
    for (const std::string paging : {" -page_block_size=0", " -page_block_size=128"}) {
        for (const char* splits : {" -num_splits=1", " -num_splits=2"}) {
            const std::string flags =
                "-b=3 -h=4 -h_k=2 -s=1 -s_k=256 -d=64 -kv_eff_lens=1,47,130 -lse=1" + paging +
                splits;
            Run clean(case_of(flags + " -gaps=zero"));
            if (!started(clean)) return;
            EXPECT_TRUE(matches(clean)) << flags;
            for (const char* gaps : {" -gaps=nan", " -gaps=inf"}) {
                Run poisoned(case_of(flags + gaps));
                ASSERT_TRUE(started(poisoned));
                EXPECT_TRUE(identical(poisoned.results(), clean.results())) << flags << gaps;
            }
        }
    }
}

FMHA_TEST("fp8", Field, SmallProbabilitiesCountInBothSums) {
    if (!device_has_type()) return;
    const Case test = case_of("-b=1 -h=1 -s=16 -s_k=2049 -d=128 -scale_s=1 -qscale=n");
    for (const int large_key : {0, 2048}) {
        Inputs inputs = make_inputs(test);
        fill(inputs.q, 0);
        fill(inputs.k, 0);
        fill(inputs.v, 1);
        for (int row = 0; row < 16; ++row) inputs.q[0](row, 0) = 1;
        inputs.k[0](large_key, 0) = 8;
        Run run(test, inputs);
        if (!started(run)) return;
        EXPECT_TRUE(all_near(run.results().o, 1, 0.0625)) << large_key;
    }
}

// A kernel may bet that a row's maximum stays put. Here a late key overtakes it in a few rows: by
// a little, by more than an exponential can hold, by a huge score, and from just under a huge one.
FMHA_TEST("bf16 fp8", Softmax, LateKeysOvertakeTheMaximum) {
    const std::string scales = std::string(precision) == "fp8" ? " -qscale=n" : "";
    const Case test = case_of("-b=1 -h=1 -s=200 -s_k=900 -d=128 -lse=1 -scale_s=0.125" + scales);
    Inputs inputs = make_inputs(test);
    auto &q = inputs.q[0], &k = inputs.k[0];
    constexpr double jumps[] = {0.75, 3, 20, 96}; // The late key scores ten times this.
    for (int column = 0; column < 5; ++column) {
        for (int row = 0; row < 200; ++row)
            q(row, column) = column < 4 && row % 67 == 16 * column ? jumps[column] : 0;
        for (int key = 0; key < 900; ++key)
            k(key, column) = column == 4 ? 88 : key == 130 * (column + 1) + 7 ? 80 : 0;
    }
    for (int column = 0; column < 128; ++column) q(130, column) = 0;
    q(130, 4) = 64; // Every key scores 704, and one 714.
    q(130, 0) = 1;

    expect_every_instance_matches(test, inputs);
}

FMHA_TEST("bf16", Append, RotatesAndScattersWholeHeads) {
    for (const std::string flags :
         {"-d=128 -rotary_dim=128 -rotary_interleaved=0 -mask=b -page_block_size=16",
          "-d=128 -rotary_dim=64 -rotary_interleaved=1 -cache_batch_idx=1 -iperm=0 -pad=8",
          "-d=72 -d_v=40 -rotary_dim=46 -rotary_interleaved=0 -mask=b"}) {
        Run run(case_of("-b=2 -h=4 -h_k=2 -s=37 -s_k=120 -kv_eff_lens=120,50 -s_knew=37 " + flags));
        if (!started(run)) return;
        EXPECT_TRUE(matches(run)) << flags;
    }
}

FMHA_TEST(FMHA_EVERY_TYPE, Overlap, OutputMayTakeThePlaceOfQueries) {
    if (!device_has_type()) return;
    const std::string same_type = std::string(precision) == "fp8" ? " -prec=fp8" : "";
    const Case test = narrow_case("-b=1 -h=2 -h_k=1 -s=270 -s_k=70" + same_type);
    on_every_instance(test, make_inputs(test), [&](Run& run) {
        const AttentionResult apart = run.results();
        runtime::check(runtime::copy(run.forward.o.data, run.forward.q.data,
                                     std::size_t{2} * 270 * test.head_dim * size_of(test.type),
                                     runtime::direction::on_device),
                       "copying Q");
        run.forward.q.data = run.forward.o.data;
        ASSERT_TRUE(succeeded(run.launch()));
        EXPECT_TRUE(identical(run.results(), apart)) << run.kernel_name();
    });
}

FMHA_TEST("fp8", Sink, LeavesItsTailWithinFivePercent) {
    if (!device_has_type()) return;
    for (const auto& [key, nats] : {std::pair{0, 14.0}, {4000, 11.0}}) {
        SCOPED_TRACE(key);
        const Case test = narrow_case("-b=1 -h=1 -s=16 -s_k=8300 -lse=1");
        Inputs inputs = make_inputs(test);
        plant_sink(inputs, key, nats);
        quantise(inputs, test);
        on_every_instance(test, inputs, [](const Run& run) {
            const Judgement judgement = run.judge();
            EXPECT_TRUE(judgement.ok) << run.kernel_name() << "\n" << judgement.text;
            EXPECT_NE(judgement.text.find("flat tail"), std::string::npos);
        });
    }
}

// Beside the sink's 32, each key would be 4.24, which e4m3 rounds down by 5.7%.
FMHA_TEST("fp8", Sink, LeavesATailOfEqualScoresExact) {
    if (!device_has_type()) return;
    const Case test = narrow_case("-b=1 -h=1 -s=16 -s_k=8300 -qscale=n -scale_s=2.021");
    Inputs inputs = make_inputs(test);
    fill(inputs.q, 1);
    fill(inputs.k, 0);
    fill(inputs.v, 1);
    inputs.k[0](0, 0) = 1;
    on_every_instance(test, inputs, [](const Run& run) {
        EXPECT_TRUE(all_near(run.results().o, 1, 0x1p-7)) << run.kernel_name();
    });
}

FMHA_TEST("bf16", Overlap, IsRefusedWithNothingWritten) {
    Run run(case_of("-b=1 -h=1 -s=64 -s_k=300 -d=64 -num_splits=2"));
    ASSERT_TRUE(succeeded(run.prepare()));
    const FmhaFwdArgs apart = run.forward;
    run.forward.o.data = const_cast<void*>(apart.k.data);
    EXPECT_TRUE(std::string(run.launch().message()).starts_with("o overlaps k"));
    run.forward = apart;
    run.forward.workspace.data = apart.o.data;
    EXPECT_TRUE(std::string(run.launch().message()).starts_with("workspace overlaps o"));
    EXPECT_TRUE(all_nan(run.results().o));
}

FMHA_TEST("bf16", Refusal, WritesNothing) {
    Run run(case_of("-b=1 -h=1 -s=4 -s_k=300 -d=64 -num_splits=2"));
    ASSERT_TRUE(succeeded(run.prepare()));
    run.forward.workspace.bytes -= 1;
    const status outcome = run.launch();
    EXPECT_EQ(outcome.code(), status_code::invalid_argument);
    EXPECT_TRUE(std::string(outcome.message()).starts_with("workspace has")) << outcome.message();
    EXPECT_TRUE(all_nan(run.results().o));
}

} // namespace
} // namespace fmha_test
