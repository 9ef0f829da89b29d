// Faults that users of attention libraries have met in the backward pass, on streams and in graphs.
#include "ck_tile/reference/fmha/accuracy.hpp"
#include "fmha/support.hpp"

namespace fmha_test {
namespace {

using namespace ck_tile;
using runtime::check;

class Stream {
public:
    Stream() { check(runtime::create_stream(&stream_), "making a stream"); }
    Stream(const Stream&) = delete;
    ~Stream() { static_cast<void>(runtime::destroy(stream_)); }
    operator runtime::stream_t() const { return stream_; }

private:
    runtime::stream_t stream_{};
};

FMHA_TEST("fp16 bf16", Field, VeryNegativeLse) {
    for (const int length : {5, 1, 17}) {
        const Case test = case_of("-b=1 -h=1 -d=32 -s=" + std::to_string(length));
        Inputs inputs = make_inputs(test);
        fill(inputs.q, 4);
        fill(inputs.k, -5);
        fill(inputs.d_o, 1);
        Run run(test, inputs);
        if (!started(run)) return;
        EXPECT_TRUE(matches(run)) << length;
        EXPECT_TRUE(all_near(run.results().d_v, 1, precision_of(test.type).ulp(1))) << length;
    }
}

FMHA_TEST("bf16", Field, KeysWithoutQueriesGetZeros) {
    for (const std::string mask : {" -mask=0", " -mask=b"}) {
        for (const char* mode : {" -deterministic=0", " -deterministic=1"}) {
            Run run(case_of("-mode=1 -h=4 -h_k=2 -d=128 -s=0,70,0,9,0 -s_k=40,70,130,9,5" + mask +
                            mode));
            if (!started(run)) return;
            EXPECT_TRUE(matches(run)) << mask << mode;
            const AttentionResult results = run.results();
            for (const int m : {0, 1, 4, 5, 8, 9})
                EXPECT_TRUE(all_near({results.d_k[m], results.d_v[m]}, 0, 0)) << mask << mode;
        }
    }
}

void reuse_workspace(const std::string& d) {
    for (const char* mode : {" -deterministic=0", " -deterministic=1"}) {
        const Case test = case_of("-b=1 -h=2 -s=300 -mask=t -d=" + d + mode);
        Run run(test);
        if (!started(run)) return;
        const AttentionResult first = run.results();
        EXPECT_TRUE(matches(run)) << d << mode;
        for (int call = 2; call <= 3; ++call) {
            ASSERT_TRUE(succeeded(run.launch_backward()));
            EXPECT_TRUE(test.deterministic ? identical(run.results(), first) : matches(run))
                << d << mode << ", call " << call;
        }
    }
}

FMHA_TEST("bf16", Field, WorkspaceIsReused) { reuse_workspace("64"); }
FMHA_TEST("bf16", Long, WorkspaceIsReusedWithPaddedColumns) { reuse_workspace("160"); }

FMHA_TEST("fp16", Subnormals, GradientsOfAnySizeCount) {
    const Case test = narrow_case("-b=1 -h=2 -h_k=1 -s=32 -s_k=1024");
    for (const double size : {1e-3, 2000.0}) {
        Inputs inputs = make_inputs(test);
        for (Matrix& d_o : inputs.d_o)
            for (double& x : d_o.values) x *= size;
        quantise(inputs, test);
        SCOPED_TRACE(size);
        expect_every_instance_matches(test, inputs);
    }
}

// Its own scores cannot give a shard the normaliser of all the keys, so it keeps to the LSE.
FMHA_TEST("fp32", HugeScores, AShardKeepsTheNormaliserOfAllTheKeys) {
    const Case test = narrow_case("-b=1 -h=1 -s=20 -s_k=40 -bias=e");
    Inputs inputs = make_inputs(test);
    fill(inputs.bias, 100);
    Run run(test, inputs);
    if (!started(run)) return;
    const AttentionResult whole = run.results();
    run.forward.shape.seqlen_k = 24;
    ASSERT_TRUE(succeeded(run.launch_backward()));
    const reference::Verdict verdict =
        reference::compare("dv", run.results().d_v, whole.d_v, [](auto...) { return 1e-4; });
    EXPECT_TRUE(verdict.ok()) << verdict.to_string();
}

// Each row has one key, so its probability is 1 however the forward pass rounded its score.
FMHA_TEST("fp32 bf16", HugeScores, MayCancelToASmallOne) {
    const Case test = narrow_case("-b=1 -h=1 -s=20 -s_k=1 -values=huge_scores");
    Inputs inputs = make_inputs(test);
    // Each row's second half undoes its first, but for one term in every other row.
    const std::int64_t half = inputs.k[0].columns / 2;
    for (std::int64_t i = 0; i < half; ++i) {
        inputs.k[0](0, half + i) = inputs.k[0](0, i);
        for (std::int64_t row = 0; row < 20; ++row)
            inputs.q[0](row, half + i) = i == 0 && row % 2 == 1 ? 0 : -inputs.q[0](row, i);
    }
    fill(inputs.d_o, 1);
    Run run(test, inputs);
    if (!started(run)) return;
    // Another order of adding these terms moves a score by this much.
    const Matrix found = run.results().lse[0];
    std::vector<float> lse(found.values.begin(), found.values.end());
    for (float& x : lse) x += 0.5F;
    ASSERT_EQ(ck_tile::runtime::copy(run.forward.lse.data, lse.data(), sizeof(float) * lse.size(),
                                     ck_tile::runtime::direction::to_device),
              ck_tile::runtime::success);
    ASSERT_TRUE(succeeded(run.launch_backward()));
    EXPECT_TRUE(all_near(run.results().d_v, 20, 1e-3));
}

// With few keys and many queries, several blocks share a group's heads.
FMHA_TEST("bf16 fp16", Edges, GroupIsSharedAmongBlocks) {
    for (const char* flags :
         {"-b=2 -h=4 -h_k=2 -s=260 -s_k=20 -d=32 -mask=t",
          "-mode=1 -h=6 -h_k=1 -s=130,0,9 -s_k=20,9,5 -d=24 -d_v=40 -deterministic=1"}) {
        Run run(case_of(flags));
        if (!started(run)) return;
        EXPECT_TRUE(matches(run)) << flags;
    }
}

// Nothing can move the probability of a row's only key, and rounding must not seem to.
FMHA_TEST("fp32 fp16 bf16", Edges, BiasOfAnOnlyKeyHasNoGradient) {
    for (const std::string flags :
         {"-s_k=1", "-s_k=1 -p_drop=0.3 -deterministic=1", "-s_k=70 -mask=t:0,0 -p_drop=0.3"}) {
        Run run(case_of("-b=1 -h=2 -s=70 -d=32 -bias=e -dbias=1 " + flags));
        if (!started(run)) return;
        EXPECT_TRUE(all_near(run.results().d_bias, 0, 0)) << flags;
    }
}

// The leading key's dP then differs from the row's mean by less than fp32 resolves.
FMHA_TEST("fp32 bf16", Edges, BiasOfAKeyThatLeadsByFar) {
    const Case test = case_of("-b=1 -h=2 -s=20 -s_k=40 -d=32 -bias=e -dbias=1");
    Inputs inputs = make_inputs(test);
    for (int row = 0; row < 20; ++row) inputs.bias[0](row, 2 * row) = 24;
    Run run(test, inputs);
    if (!started(run)) return;
    EXPECT_TRUE(matches(run));
}

// Given the O and LSE of all the keys, a call on some of them finds its part of the gradients.
FMHA_TEST("fp32 bf16", Edges, ShardOfTheKeys) {
    constexpr int shard = 24;
    const Case test = case_of("-b=1 -h=1 -s=20 -s_k=40 -d=32 -bias=e -dbias=1");
    Run run(test);
    if (!started(run)) return;
    const AttentionResult whole = run.results();
    run.forward.shape.seqlen_k = shard;
    ASSERT_TRUE(succeeded(run.launch_backward()));

    // The shard's means can only come from the rounded O. Its gradients overwrite the whole's.
    reference::AttentionSensitivity swing;
    reference::attention(run.attended(), {}, &swing);
    const reference::Precision precision = precision_of(test.type);
    const double roundoff = std::max(precision.unit_roundoff(), 2e-5);
    const reference::Verdict verdict = reference::compare(
        "dbias", run.results().d_bias, whole.d_bias, [&](auto m, auto i, double value) {
            return roundoff * swing.d_bias[m].values[i] + 2 * precision.ulp(value);
        });
    EXPECT_TRUE(verdict.ok()) << verdict.to_string();
}

FMHA_TEST("fp16", Field, DropoutStateIsReadOnTheStream) {
    const std::string flags =
        "-b=2 -h=2 -s=96 -d=64 -p_drop=0.5 -deterministic=1 -drop_seed=77 -drop_offset=40";
    Run by_value(case_of(flags));
    if (!started(by_value)) return;
    EXPECT_TRUE(matches(by_value));

    const DeviceMem state(std::vector<std::uint64_t>{0, 0}),
        later(std::vector<std::uint64_t>{77, 40});
    Run run(case_of(flags));
    run.forward.dropout = {.probability = 0.5,
                           .seed_pointer = state.GetDeviceBuffer<std::uint64_t>(),
                           .offset_pointer = state.GetDeviceBuffer<std::uint64_t>() + 1};
    ASSERT_TRUE(succeeded(run.prepare()));
    // Captured, the copy has certainly not happened when the calls are made.
    const Stream stream;
    runtime::graph_t graph{};
    runtime::graph_exec_t replay{};
    check(runtime::begin_capture(stream), "capturing");
    check(runtime::copy_async(state.GetDeviceBuffer(), later.GetDeviceBuffer(), 16,
                              runtime::direction::on_device, stream),
          "setting the state");
    EXPECT_TRUE(succeeded(run.launch(stream)));
    check(runtime::end_capture(stream, &graph), "capturing");
    check(runtime::instantiate(&replay, graph), "instantiating");
    check(runtime::launch(replay, stream), "replaying");
    EXPECT_TRUE(identical(run.results(), by_value.results()));
    check(runtime::destroy(replay), "cleaning up");
    check(runtime::destroy(graph), "cleaning up");
}

FMHA_TEST("bf16", Field, CapturedPassesFollowNewDataAndLengths) {
    const auto with = [](const std::string& flags) {
        Case test = case_of("-mode=1 -h=2 -d=64 " + flags);
        test.queries.longest = test.keys.longest = 128;
        return test;
    };
    Run run(with("-s=33,95"));
    if (!started(run)) return;
    const Stream stream;
    runtime::graph_t graph{};
    runtime::graph_exec_t replay{};
    check(runtime::begin_capture(stream), "capturing");
    EXPECT_TRUE(succeeded(run.launch(stream)));
    check(runtime::end_capture(stream, &graph), "capturing");
    run.forward = {};
    run.backward = {};
    check(runtime::instantiate(&replay, graph), "instantiating");
    for (const char* flags : {"-s=33,95 -seed=1", "-s=33,95 -seed=2", "-s=100,28 -seed=3"}) {
        run.reload(with(flags), make_inputs(with(flags)));
        check(runtime::launch(replay, stream), "replaying");
        EXPECT_TRUE(matches(run)) << flags;
    }
    check(runtime::destroy(replay), "cleaning up");
    check(runtime::destroy(graph), "cleaning up");
}

FMHA_TEST("bf16", Workspace, GrowsLinearlyWithTheLength) {
    for (const char* mode : {"-deterministic=0", "-deterministic=1"}) {
        Run run(case_of(std::string("-b=1 -h=1 -s=16 -d=128 ") + mode));
        FmhaBwdArgs args = run.backward;
        args.forward = run.forward;
        const auto bytes_at = [&](int length) {
            args.forward.shape.seqlen_q = args.forward.shape.seqlen_k = length;
            return fmha_bwd_workspace_bytes(args, linked_kernels().backward);
        };
        EXPECT_GT(bytes_at(1 << 15), 0U) << mode;
        EXPECT_LE(bytes_at(1 << 19), 17 * bytes_at(1 << 15)) << mode;
    }
}

// Most tiles of a grid for the longest sequence would be empty here, so the work is listed.
FMHA_TEST("bf16", Long, ListedWorkCoversEverySequenceOrVoidsAll) {
    const Case test =
        narrow_case("-mode=1 -h=4 -h_k=1 -mask=b -s=1000,3,0,70,1,9,2,5 -s_k=1000,3,8,70,0,9,2,5");
    on_every_instance(test, make_inputs(test), [](Run& run) {
        EXPECT_TRUE(matches(run));
        // Sequences that share their rows need more room than the lists have.
        const ck_tile::DeviceMem starts(
            std::vector<std::int32_t>{0, 1000, 0, 1000, 0, 1000, 0, 1000, 0});
        run.forward.queries.cu_seqlens = starts.GetDeviceBuffer<std::int32_t>();
        run.forward.keys.cu_seqlens = run.forward.queries.cu_seqlens;
        ASSERT_TRUE(succeeded(run.launch_backward()));
        const AttentionResult results = run.results();
        EXPECT_TRUE(all_nan({results.d_q[0], results.d_k[0], results.d_v[0]}));
    });
}

} // namespace
} // namespace fmha_test
