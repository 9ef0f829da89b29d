// The runtime seam and DeviceMem, from plain C++.
#include "ck_tile/host/runtime.hpp"

#include "ck_tile/core/arch/target.hpp"
#include "ck_tile/host/device_memory.hpp"
#include "support/messages.hpp"

#include <gtest/gtest.h>

#include <vector>

namespace {

using namespace ck_tile;

std::vector<int> contents(const DeviceMem& memory) {
    std::vector<int> values(memory.GetBufferSize() / sizeof(int));
    memory.FromDevice(values.data());
    return values;
}

TEST(Runtime, DescribesTheDeviceAsTheTargetTableDoes) {
    const runtime::device_info device = runtime::current_device();
    ASSERT_NE(device.chip(), nullptr) << device.arch;
    const target_traits traits = traits_of(device.chip()->family);
    EXPECT_TRUE(listed_targets::contains(device.chip()->family));
    EXPECT_EQ(device.warp_size, traits.warp_size);
    EXPECT_EQ(device.lds_bytes, traits.lds_bytes);
    EXPECT_GT(device.compute_units, 0);
    // The emulated devices are the largest of their kind.
    if (runtime::is_emulated()) {
        EXPECT_EQ(device.chiplets, traits.chiplets);
    }
}

TEST(Runtime, ReplaysACapturedStream) {
    const DeviceMem memory(std::vector{1, 2});
    runtime::stream_t stream{};
    runtime::graph_t graph{};
    runtime::graph_exec_t executable{};
    runtime::check(runtime::create_stream(&stream), "create");
    runtime::check(runtime::begin_capture(stream), "begin");
    runtime::check(runtime::memset_async(memory.GetDeviceBuffer(), 0, sizeof(int), stream), "set");
    runtime::check(runtime::end_capture(stream, &graph), "end");
    runtime::check(runtime::instantiate(&executable, graph), "instantiate");
    EXPECT_EQ(contents(memory), (std::vector{1, 2}));
    runtime::check(runtime::launch(executable, stream), "launch");
    runtime::check(runtime::synchronize(stream), "wait");
    EXPECT_EQ(contents(memory), (std::vector{0, 2}));
    runtime::check(runtime::destroy(executable), "destroy");
    runtime::check(runtime::destroy(graph), "destroy");
    runtime::check(runtime::destroy(stream), "destroy");
}

TEST(DeviceMem, OwnsItsAllocation) {
    DeviceMem first(std::vector{1, 2, 3});
    DeviceMem second = std::move(first);
    EXPECT_EQ(contents(second), (std::vector{1, 2, 3}));
    second.Realloc(2 * sizeof(int));
    second.SetZero();
    EXPECT_EQ(contents(second), (std::vector{0, 0}));
    second.Realloc(0);
    EXPECT_EQ(second.GetDeviceBuffer(), nullptr);
}

TEST(DeviceMem, RefusesWhatDoesNotFit) {
    const int two[2] = {};
    EXPECT_THROW(DeviceMem(sizeof(int)).ToDevice(two, sizeof two), std::out_of_range);
    EXPECT_TRUE(mentions(exception_of([] { DeviceMem(std::size_t{1} << 60); }), "allocating"));
    static_cast<void>(runtime::last_error());
}

} // namespace
