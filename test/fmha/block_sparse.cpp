// What the sweeps leave out of block-sparse attention: long lists, hidden values and bad lists.
#include "fmha/support.hpp"

namespace fmha_test {
namespace {

using ck_tile::FmhaBlockLists;

Inputs with_lists(const Case& test, const std::vector<std::vector<int>>& lists) {
    Inputs inputs = make_inputs(test);
    inputs.blocks.lists = lists;
    inputs.is_visible = inputs.blocks;
    return inputs;
}

// A word of the tables has 32 cells.
FMHA_TEST("bf16", BlockSparse, GapsSpanWordsInBothDirections) {
    for (const std::string flags :
         {"-s=130 -s_k=9000 -block_q=128 -block_density=0.04",
          "-s=9000 -s_k=130 -block_q=128 -block_density=0.04",
          "-s=1500 -s_k=1700 -block_q=16 -block_k=48 -block_density=0.004 -mask=b",
          "-s=900 -s_k=1300 -block_q=384 -block_k=256 -block_density=0.4",
          "-s=200 -s_k=300 -block_q=128 -block_density=0"}) {
        SCOPED_TRACE(flags);
        const Case test = case_of("-b=1 -h=1 -d=64 " + flags);
        expect_every_instance_matches(test, make_inputs(test));
    }
}

FMHA_TEST("bf16", BlockSparse, SplitKeysMayHaveNoBlock) {
    const Case test = read_case("-prec=bf16 -init=nf -b=2 -h=2 -h_k=1 -s=140 -s_k=1400 -d=64 "
                                "-block_q=128 -block_lists=2 -num_splits=5 -lse=1",
                                Pass::forward);
    Run run(test);
    if (started(run)) {
        EXPECT_TRUE(matches(run));
    }
}

FMHA_TEST("bf16", BlockSparse, HiddenBlocksAndRepeatsChangeNothing) {
    const Case test =
        case_of("-b=1 -h=2 -h_k=1 -s=380 -s_k=600 -d=64 -block_q=128 -deterministic=1");
    Run plain(test, with_lists(test, {{1, 4}, {}, {3}}));
    if (!started(plain)) return;
    EXPECT_TRUE(matches(plain));

    Inputs inputs = with_lists(test, {{4, 1, 4, 4, 1}, {}, {3, 3}});
    for (Heads* tensor : {&inputs.k, &inputs.v})
        for (const int block : {0, 2}) std::fill_n(&(*tensor)[0](128 * block, 0), 128 * 64, NAN);
    Run hidden(test, inputs);
    if (!started(hidden)) return;
    EXPECT_TRUE(identical(plain.results(), hidden.results()));
}

FMHA_TEST("bf16", BlockSparse, ABadListVoidsItsSequenceAlone) {
    // The second sequence has the last four lists, and is told that it has three blocks of keys.
    const Case test = case_of("-b=2 -h=2 -s=200 -s_k=300 -d=64 -block_q=128 -block_lists=2");
    const auto expect_void = [](const Run& run) {
        using R = AttentionResult;
        const R results = run.results();
        for (const auto output : {&R::o, &R::lse, &R::d_q, &R::d_k, &R::d_v}) {
            const Heads& heads = results.*output;
            EXPECT_TRUE(all_near({heads[0], heads[1]}, 0, HUGE_VAL));
            EXPECT_TRUE(all_nan({heads[2], heads[3]}));
        }
    };
    for (const int index : {3, -1, INT32_MAX, INT32_MIN}) {
        SCOPED_TRACE(index);
        Run run(test, with_lists(test, {{0}, {1}, {2}, {0}, {0}, {1}, {2}, {1, index}}));
        if (started(run)) expect_void(run);
    }
    for (const int count : {4, -1, INT32_MAX}) {
        SCOPED_TRACE(count);
        Run run(test, with_lists(test, std::vector(8, std::vector{0, 1, 2})));
        const ck_tile::DeviceMem counts(std::vector<std::int32_t>{1, 2, 3, 1, 3, 3, 3, count});
        run.forward.blocks.counts = counts.GetDeviceBuffer<std::int32_t>();
        if (started(run)) expect_void(run);
    }
}

FMHA_TEST("bf16", BlockSparse, RefusalsNameTheArgument) {
    const auto refusal = [](auto change) {
        Run run(case_of("-b=1 -h=1 -s=20 -d=64 -block_q=16"));
        EXPECT_TRUE(succeeded(run.prepare()));
        change(run.forward);
        return std::string(run.launch_forward().message());
    };
    const auto expect = [&](const char* words, auto change) {
        const std::string message = refusal(change);
        EXPECT_NE(message.find(words), std::string::npos) << message;
    };
    expect("blocks.block_q and blocks.block_k are 16 and 24",
           [](auto& a) { a.blocks.block_k = 24; });
    expect("are 0 and 16", [](auto& a) { a.blocks.block_q = 0; });
    expect("blocks.capacity is -1", [](auto& a) { a.blocks.capacity = -1; });
    expect("blocks.indices.data is null", [](auto& a) { a.blocks.indices = nullptr; });
    expect("blocks.indices needs blocks.counts", [](auto& a) { a.blocks.counts = nullptr; });
    expect("blocks.counts.strides must not", [](auto& a) { a.blocks.count_strides.row = -1; });
    expect("combined with variant", [](auto& a) { a.variant = &a; });
    expect("workspace has 0 bytes", [](auto& a) { a.workspace = {}; });
    expect("overlaps blocks.counts",
           [](auto& a) { a.blocks.counts = static_cast<const std::int32_t*>(a.o.data); });
    // These kernels would find no tables.
    expect("instance serves", [](auto& a) { a.blocks = FmhaBlockLists{}; });
}

} // namespace
} // namespace fmha_test
