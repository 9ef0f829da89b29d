// What a server hands over in device memory, in either pass: keys that no query sees, and lengths
// beyond those that the call states.
#include "fmha/support.hpp"

namespace fmha_test {
namespace {

// The harness fills such keys with NaN.
FMHA_TEST(FMHA_EVERY_TYPE, UnseenKeys, NeverReachTheResult) {
    if (!device_has_type()) return;
    for (const std::string flags : {"-s=1 -s_k=320 -mask=b:95,0", "-s=260 -s_k=500 -mask=b:95,0",
                                    "-s=261 -s_k=400 -mask=t"}) {
        SCOPED_TRACE(flags);
        const Case test = narrow_case("-b=1 -h=1 " + flags);
        expect_every_instance_matches(test, make_inputs(test));
    }
}

/// Expects NaN in all the second sequence's results, and none in the first's.
void expect_second_is_void(const AttentionResult& results) {
    using R = AttentionResult;
    for (const auto output : {&R::o, &R::lse, &R::d_q, &R::d_k, &R::d_v}) {
        if ((results.*output).empty()) continue;
        EXPECT_TRUE(all_near({(results.*output)[0]}, 0, HUGE_VAL));
        EXPECT_TRUE(all_nan({(results.*output)[1]}));
    }
}

FMHA_TEST(FMHA_EVERY_TYPE, StatedMaximum, BelowARealLengthVoidsThatSequence) {
    if (!device_has_type()) return;
    const Case test = narrow_case(std::string("-mode=1 -h=1 -s=50,150 ") +
                                  (pass == Pass::forward ? "-lse=1" : "-deterministic=1"));
    for (const auto longest : {&ck_tile::FmhaShape::seqlen_q, &ck_tile::FmhaShape::seqlen_k}) {
        // The right results stay in the outputs, as they do when a graph is replayed.
        on_every_instance(test, make_inputs(test), [&](Run& run) {
            run.forward.shape.*longest = 128;
            ASSERT_TRUE(succeeded(run.prepare())); // Another instance may now be the cheapest.
            ASSERT_TRUE(succeeded(run.launch()));
            expect_second_is_void(run.results());
        });
    }
}

FMHA_TEST("bf16", StatedMaximum, OfZeroVoidsEverySequence) {
    Run run(narrow_case("-mode=1 -h=1 -s=5,15"));
    if (!started(run)) return;
    run.forward.shape.seqlen_q = 0;
    ASSERT_TRUE(succeeded(run.launch()));
    const AttentionResult results = run.results();
    EXPECT_TRUE(all_nan(pass == Pass::forward ? results.o : results.d_q));
}

} // namespace
} // namespace fmha_test
