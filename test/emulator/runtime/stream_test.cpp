// `accumulate` appends a decimal digit to a number, so the number spells the order of execution.
#include "support.hpp"

#include <set>
#include <thread>

namespace {

using kernels::accumulate;

class Streams : public Emulator {
protected:
    void SetUp() override {
        Emulator::SetUp();
        x = pinned();
        ASSERT_OK(hipStreamCreateWithFlags(&a, hipStreamNonBlocking));
        ASSERT_OK(hipStreamCreateWithFlags(&b, hipStreamNonBlocking));
        ASSERT_OK(hipEventCreate(&event));
    }
    /// What is queued on `later` from now on follows what `earlier` holds now.
    void order(hipStream_t earlier, hipStream_t later) {
        EXPECT_OK(hipEventRecord(event, earlier));
        EXPECT_OK(hipStreamWaitEvent(later, event, 0));
    }
    int finish() {
        EXPECT_OK(hipDeviceSynchronize());
        return std::exchange(*x, 0);
    }

    int* x = nullptr;
    hipStream_t a = nullptr, b = nullptr;
    hipEvent_t event = nullptr;
};

TEST_F(Streams, WaitingForOneStreamRunsNoOther) {
    accumulate(x, 1, a);
    accumulate(x, 2, nullptr);
    accumulate(x, 3, b);
    accumulate(x, 4, b);
    EXPECT_EQ(*x, 0);
    EXPECT_OK(hipStreamSynchronize(b));
    EXPECT_EQ(*x, 34);
    EXPECT_EQ(finish(), 3421);
}

TEST_F(Streams, AnEventOrdersOnlyWhatCameBeforeItsRecord) {
    accumulate(x, 1, a);
    order(a, b);
    accumulate(x, 2, a);
    EXPECT_OK(hipEventRecord(event, a));
    accumulate(x, 3, b);
    EXPECT_OK(hipStreamSynchronize(b));
    EXPECT_EQ(*x, 13);
    EXPECT_OK(hipEventSynchronize(event));
    EXPECT_EQ(*x, 132);
}

TEST_F(Streams, TheNullStreamOrdersBlockingStreams) {
    hipStream_t blocking = nullptr;
    ASSERT_OK(hipStreamCreate(&blocking));
    accumulate(x, 1, blocking);
    accumulate(x, 2, nullptr);
    accumulate(x, 3, hipStreamPerThread);
    EXPECT_EQ(finish(), 123);
}

TEST_F(Streams, TheOrderCanBeSet) {
    const auto run = [&] {
        accumulate(x, 1, a);
        accumulate(x, 2, b);
        accumulate(x, 3, a);
        return finish();
    };
    EXPECT_EQ(run(), 213);
    ASSERT_EQ(set_option("stream-order", "issue"), 0);
    EXPECT_EQ(run(), 123);
    ASSERT_EQ(set_option("stream-order", "seeded"), 0);
    std::set<int> seen;
    for (int i = 0; i < 40; ++i) seen.insert(run());
    EXPECT_EQ(seen, (std::set{123, 132, 213}));
}

TEST_F(Streams, PollingMakesProgressAndIsNoError) {
    accumulate(x, 1, a);
    EXPECT_EQ(hipStreamQuery(a), hipErrorNotReady);
    EXPECT_EQ(*x, 0);
    EXPECT_OK(hipGetLastError());
    EXPECT_OK(hipStreamQuery(a));
    EXPECT_EQ(*x, 1);
}

TEST_F(Streams, EventsReportNoTime) {
    float milliseconds = -1;
    EXPECT_EQ(hipEventElapsedTime(&milliseconds, event, event), hipErrorInvalidHandle);
    EXPECT_OK(hipEventRecord(event, a));
    EXPECT_OK(hipEventSynchronize(event));
    EXPECT_OK(hipEventElapsedTime(&milliseconds, event, event));
    EXPECT_EQ(milliseconds, 0);
}

TEST_F(Streams, PageableSourcesAreReadAtTheCallAndPinnedOnesLater) {
    int pageable = 1;
    int* const source = pinned();
    int* const out = pinned(2);
    EXPECT_OK(hipMemcpyAsync(out, &pageable, sizeof(int), hipMemcpyDefault, a));
    EXPECT_OK(hipMemcpyAsync(out + 1, source, sizeof(int), hipMemcpyDefault, a));
    pageable = *source = 2;
    EXPECT_OK(hipStreamSynchronize(a));
    EXPECT_EQ(out[0], 1);
    EXPECT_EQ(out[1], 2);
}

TEST_F(Streams, HostFunctionsRunInOrderAndMayNotCallHip) {
    accumulate(x, 1, a);
    const auto append = [](void* data) {
        *static_cast<int*>(data) = 10 * *static_cast<int*>(data) + 2;
        EXPECT_EQ(hipDeviceSynchronize(), hipErrorIllegalState);
    };
    EXPECT_OK(hipLaunchHostFunc(a, append, x));
    accumulate(x, 3, a);
    EXPECT_EQ(finish(), 123);
}

TEST_F(Streams, AsynchronousFreesWaitTheirTurn) {
    int* scratch = nullptr;
    ASSERT_OK(hipMallocAsync(&scratch, sizeof(int), a));
    EXPECT_OK(hipMemsetD32Async(scratch, 7, 1, a));
    EXPECT_OK(hipMemcpyAsync(x, scratch, sizeof(int), hipMemcpyDeviceToHost, a));
    EXPECT_OK(hipFreeAsync(scratch, a));
    EXPECT_EQ(finish(), 7);
    EXPECT_EQ(hipFree(scratch), hipErrorInvalidValue);
}

TEST_F(Streams, AQueuedFreeCannotBeRepeated) {
    ASSERT_OK(hipMallocAsync(&x, sizeof(int), a));
    EXPECT_OK(hipFreeAsync(x, a));
    EXPECT_EQ(hipFreeAsync(x, b), hipErrorInvalidValue);
}

TEST_F(Streams, ACopyThatAFreeOvertakesIsAnError) {
    const int pageable = 1;
    ASSERT_OK(hipMallocAsync(&x, sizeof(int), a));
    EXPECT_OK(hipMemcpyAsync(x, &pageable, sizeof(int), hipMemcpyHostToDevice, a));
    EXPECT_OK(hipFreeAsync(x, b));
    EXPECT_EQ(hipDeviceSynchronize(), hipErrorInvalidValue);
}

TEST_F(Streams, LongQueuesFromSeveralThreadsLoseNothing) {
    const auto submit = [&](hipStream_t stream) {
        for (int i = 0; i < 5000; ++i)
            EXPECT_OK(hipLaunchHostFunc(stream, [](void* n) { ++*static_cast<int*>(n); }, x));
    };
    std::thread other(submit, a);
    submit(b);
    other.join();
    EXPECT_EQ(finish(), 10000);
}

TEST_F(Streams, DestroyedHandlesAreRefused) {
    accumulate(x, 1, a);
    EXPECT_OK(hipStreamDestroy(a));
    EXPECT_EQ(hipStreamSynchronize(a), hipErrorInvalidHandle);
    EXPECT_OK(hipEventDestroy(event));
    EXPECT_EQ(hipEventRecord(event, b), hipErrorInvalidHandle);
    EXPECT_EQ(finish(), 1);
}

class Graphs : public Streams {
protected:
    void begin() { EXPECT_OK(hipStreamBeginCapture(a, hipStreamCaptureModeGlobal)); }
    hipError_t end() { return hipStreamEndCapture(a, &graph); }
    void instantiate() {
        EXPECT_OK(hipGraphInstantiateWithFlags(&executable, graph, 0));
        EXPECT_OK(hipGraphDestroy(graph));
    }
    int replay() {
        EXPECT_OK(hipGraphLaunch(executable, b));
        return finish();
    }

    hipGraph_t graph = nullptr;
    hipGraphExec_t executable = nullptr;
};

TEST_F(Graphs, ReplaysKeepTheArgumentsAndReadNewData) {
    int* const input = pinned();
    begin();
    EXPECT_OK(hipMemcpyAsync(x, input, sizeof(int), hipMemcpyDefault, a));
    accumulate(x, 5, a);
    ASSERT_OK(end());
    std::size_t nodes = 0;
    EXPECT_OK(hipGraphGetNodes(graph, nullptr, &nodes));
    EXPECT_EQ(nodes, 2U);
    instantiate();
    EXPECT_EQ(finish(), 0);
    for (*input = 1; *input <= 3; ++*input) EXPECT_EQ(replay(), *input * 10 + 5);
}

TEST_F(Graphs, BranchesStayUnordered) {
    begin();
    accumulate(x, 1, a);
    order(a, b);
    accumulate(x, 2, a);
    accumulate(x, 3, b);
    order(b, a);
    accumulate(x, 4, a);
    ASSERT_OK(end());
    instantiate();
    EXPECT_EQ(replay(), 1324);
}

TEST_F(Graphs, AForkMustBeJoined) {
    begin();
    order(a, b);
    accumulate(x, 1, b);
    EXPECT_EQ(hipStreamEndCapture(b, &graph), hipErrorStreamCaptureUnmatched);
    EXPECT_EQ(end(), hipErrorStreamCaptureUnjoined);
}

TEST_F(Graphs, AllocatingOrWaitingInvalidatesTheCapture) {
    void* block = nullptr;
    int value = 0;
    const std::function<hipError_t()> calls[] = {
        [&] { return hipMalloc(&block, 4); }, [&] { return hipFree(x); },
        [&] { return hipStreamSynchronize(a); }, [&] { return hipDeviceSynchronize(); },
        [&] { return hipMemcpy(&value, x, sizeof value, hipMemcpyDeviceToHost); }};
    for (const auto& call : calls) {
        begin();
        EXPECT_NE(call(), hipSuccess);
        EXPECT_EQ(hipMemsetAsync(x, 0, 1, a), hipErrorStreamCaptureInvalidated);
        EXPECT_EQ(end(), hipErrorStreamCaptureInvalidated);
        EXPECT_EQ(graph, nullptr);
    }
    EXPECT_OK(hipStreamBeginCapture(a, hipStreamCaptureModeRelaxed));
    EXPECT_OK(hipMalloc(&block, 4));
    EXPECT_OK(end());
}

TEST_F(Graphs, AGraphsAllocationIsFreshInEachReplay) {
    int* scratch = nullptr;
    begin();
    ASSERT_OK(hipMallocAsync(&scratch, sizeof(int), a));
    accumulate(scratch, 3, a);
    EXPECT_OK(hipMemcpyAsync(x, scratch, sizeof(int), hipMemcpyDeviceToHost, a));
    EXPECT_OK(hipFreeAsync(scratch, a));
    ASSERT_OK(end());
    instantiate();
    EXPECT_EQ(replay(), -7);
    EXPECT_EQ(replay(), -7);
}

TEST_F(Graphs, ARefusedFreeKeepsTheMemory) {
    begin();
    EXPECT_NE(hipDeviceSynchronize(), hipSuccess);
    EXPECT_EQ(hipFreeAsync(x, a), hipErrorStreamCaptureInvalidated);
    EXPECT_EQ(end(), hipErrorStreamCaptureInvalidated);
    EXPECT_OK(hipFree(x));
}

TEST_F(Graphs, AReplayOverFreedMemoryIsAnError) {
    begin();
    EXPECT_OK(hipMemsetAsync(x, 0, sizeof(int), a));
    ASSERT_OK(end());
    instantiate();
    EXPECT_OK(hipHostFree(x));
    EXPECT_OK(hipGraphLaunch(executable, a));
    EXPECT_EQ(hipStreamSynchronize(a), hipErrorInvalidValue);
}

TEST_F(Graphs, NodesCanBeAddedByHand) {
    ASSERT_OK(hipGraphCreate(&graph, 0));
    int digit = 0;
    void* arguments[] = {static_cast<void*>(&x), &digit};
    const hipKernelNodeParams parameters{.blockDim = 1,
                                         .func = const_cast<void*>(kernel.accumulate),
                                         .gridDim = 1,
                                         .kernelParams = arguments};
    hipGraphNode_t nodes[2] = {};
    for (digit = 1; digit <= 2; ++digit)
        EXPECT_OK(hipGraphAddKernelNode(&nodes[digit - 1], graph, nodes, digit - 1, &parameters));
    instantiate();
    EXPECT_EQ(replay(), 12);
}

} // namespace
