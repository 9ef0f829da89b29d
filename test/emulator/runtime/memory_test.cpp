#include "support.hpp"

#include <cmath>

namespace {

using Memory = Emulator;
using Bytes = std::vector<unsigned char>;
constexpr std::size_t gibibyte = std::size_t{1} << 30;

/// The memory that this process has written, in KiB.
long written_kibibytes() {
    const std::string status = read_file("/proc/self/status");
    return std::stol(status.substr(status.find("RssAnon:") + 8));
}

TEST_F(Memory, FreshMemoryIsNanEvenWhenReused) {
    for (const std::size_t count : {1, 1000, 1000, 5'000'000, 5'000'000}) {
        float* x = nullptr;
        ASSERT_OK(hipMalloc(&x, count * sizeof(float)));
        EXPECT_EQ(reinterpret_cast<std::uintptr_t>(x) % 256, 0U);
        EXPECT_TRUE(std::isnan(download(x, 1)[0]));
        EXPECT_TRUE(std::isnan(download(x + count - 1, 1)[0]));
        EXPECT_OK(hipMemset(x, 1, count * sizeof(float)));
        EXPECT_OK(hipFree(x));
    }
}

TEST_F(Memory, HugeAllocationsCostOnlyThePagesWritten) {
    const long before = written_kibibytes();
    constexpr std::size_t count = 20 * gibibyte / sizeof(int);
    int* x = nullptr;
    ASSERT_OK(hipMalloc(&x, count * sizeof(int)));
    int* const value = pinned();
    *value = 42;
    EXPECT_OK(launch(kernel.copy, 1, 1, 0, x + count - 1, value));
    EXPECT_EQ(download(x + count - 2, 2), (std::vector{-1, 42}));
    EXPECT_EQ(download(x + count / 2 - 1, 1)[0], -1);

    EXPECT_OK(hipMemset(x + 1, 0, (count - 2) * sizeof(int)));
    EXPECT_EQ(download(x, 2), (std::vector{-1, 0}));
    EXPECT_EQ(download(x + count / 2, 1)[0], 0);
    EXPECT_EQ(download(x + count - 2, 2), (std::vector{0, 42}));
    EXPECT_OK(hipMemset(x, 0xff, count * sizeof(int)));
    EXPECT_EQ(download(x + count / 2, 1)[0], -1);
    EXPECT_LT(written_kibibytes() - before, 64 * 1024);
}

TEST_F(Memory, TheDeviceRunsOut) {
    std::size_t available = 0, total = 0;
    void* x = nullptr;
    ASSERT_OK(hipMalloc(&x, gibibyte));
    EXPECT_OK(hipMemGetInfo(&available, &total));
    EXPECT_EQ(total - available, gibibyte);
    for (const std::size_t size : {available + 1, SIZE_MAX}) {
        EXPECT_EQ(hipMalloc(&x, size), hipErrorOutOfMemory);
        EXPECT_EQ(x, nullptr);
    }
}

TEST_F(Memory, BadPointersAndRangesAreRefusedWithNothingWritten) {
    unsigned char* x = nullptr;
    ASSERT_OK(hipMalloc(&x, 10));
    Bytes host(11, 7);
    EXPECT_EQ(hipMemcpy(x, host.data(), 11, hipMemcpyHostToDevice), hipErrorInvalidValue);
    EXPECT_EQ(hipMemcpy(host.data(), x + 1, 10, hipMemcpyDefault), hipErrorInvalidValue);
    EXPECT_EQ(hipMemcpy(x, nullptr, 1, hipMemcpyHostToDevice), hipErrorInvalidValue);
    EXPECT_EQ(hipMemset(x, 0, 11), hipErrorInvalidValue);
    EXPECT_EQ(hipMemset(host.data(), 0, 1), hipErrorInvalidValue);
    EXPECT_EQ(hipMemset2D(x, SIZE_MAX / 2 + 1, 0, 1, 3), hipErrorInvalidValue);
    EXPECT_EQ(download(x, 10), Bytes(10, 0xff));
    EXPECT_EQ(host, Bytes(11, 7));

    EXPECT_EQ(hipFree(x + 1), hipErrorInvalidValue);
    EXPECT_OK(hipFree(x));
    EXPECT_EQ(hipFree(x), hipErrorInvalidValue);
    EXPECT_EQ(hipMemcpy(x, host.data(), 1, hipMemcpyHostToDevice), hipErrorInvalidValue);
    EXPECT_OK(hipFree(nullptr));
}

TEST_F(Memory, PitchedCopiesAndFillsLeaveTheGaps) {
    unsigned char* x = nullptr;
    ASSERT_OK(hipMalloc(&x, 10));
    const Bytes packed = {1, 2, 3, 4, 5, 6};
    EXPECT_OK(hipMemcpy2DAsync(x, 4, packed.data(), 2, 2, 3, hipMemcpyHostToDevice, nullptr));
    EXPECT_OK(hipMemset2D(x + 2, 4, 9, 1, 2));
    EXPECT_EQ(download(x, 10), (Bytes{1, 2, 9, 0xff, 3, 4, 9, 0xff, 5, 6}));
    Bytes back(6);
    EXPECT_OK(hipMemcpy2D(back.data(), 2, x, 4, 2, 3, hipMemcpyDeviceToHost));
    EXPECT_EQ(back, packed);
    EXPECT_EQ(hipMemcpy2D(x, 1, packed.data(), 2, 2, 3, hipMemcpyHostToDevice),
              hipErrorInvalidPitchValue);
    EXPECT_OK(hipMemsetD16(x, 0x0102, 5));
    EXPECT_OK(hipMemsetD32(x, 0x03040506, 1));
    EXPECT_EQ(download(x, 10), (Bytes{6, 5, 4, 3, 2, 1, 2, 1, 2, 1}));
}

TEST_F(Memory, KernelsReachRegisteredHostMemory) {
    int host[4] = {5, 6, 0, 0};
    ASSERT_OK(hipHostRegister(host, sizeof host, hipHostRegisterMapped));
    EXPECT_EQ(hipHostRegister(host + 3, 8, 0), hipErrorHostMemoryAlreadyRegistered);
    void* mapped = nullptr;
    ASSERT_OK(hipHostGetDevicePointer(&mapped, host, 0));
    EXPECT_OK(launch(kernel.copy, 1, 2, 0, static_cast<int*>(mapped) + 2, mapped));
    EXPECT_OK(hipHostUnregister(host));
    EXPECT_EQ(host[3], 6);
    EXPECT_EQ(hipHostUnregister(host), hipErrorHostMemoryNotRegistered);
}

TEST_F(Memory, PointersKnowTheirKind) {
    const auto type = [](const void* pointer) {
        hipPointerAttribute_t attributes{};
        EXPECT_OK(hipPointerGetAttributes(&attributes, pointer));
        return attributes.type;
    };
    char *on_device = nullptr, *managed = nullptr;
    ASSERT_OK(hipMalloc(&on_device, 8));
    ASSERT_OK(hipMallocManaged(&managed, 8));
    EXPECT_EQ(type(on_device + 7), hipMemoryTypeDevice);
    EXPECT_EQ(type(on_device + 8), hipMemoryTypeUnregistered);
    EXPECT_EQ(type(managed), hipMemoryTypeManaged);
    EXPECT_EQ(type(pinned()), hipMemoryTypeHost);
}

TEST_F(Memory, HintsAboutManagedMemoryAreChecked) {
    void* x = nullptr;
    EXPECT_EQ(hipMallocManaged(&x, 8, 0), hipErrorInvalidValue);
    ASSERT_OK(hipMallocManaged(&x, 8, hipMemAttachHost));
    EXPECT_OK(hipMemPrefetchAsync(x, 8, hipCpuDeviceId, nullptr));
    EXPECT_EQ(hipMemPrefetchAsync(x, 9, 0, nullptr), hipErrorInvalidValue);
    EXPECT_EQ(hipMemPrefetchAsync(x, 8, 1, nullptr), hipErrorInvalidDevice);
    EXPECT_EQ(hipMemPrefetchAsync(x, 8, 0, static_cast<hipStream_t>(x)), hipErrorInvalidHandle);
    EXPECT_OK(hipMemAdvise(x, 8, hipMemAdviseSetReadMostly, 1));
    EXPECT_EQ(hipMemAdvise(x, 8, hipMemAdviseSetAccessedBy, 1), hipErrorInvalidDevice);
}

TEST_F(Memory, DeviceAndManagedVariables) {
    int second = 0;
    EXPECT_OK(hipMemcpyFromSymbol(&second, kernel.table, sizeof second, sizeof(int)));
    EXPECT_EQ(second, 2);
    second = 1000;
    EXPECT_OK(hipMemcpyToSymbol(kernel.table, &second, sizeof second, sizeof(int)));
    EXPECT_EQ(hipMemcpyToSymbol(kernel.table, &second, sizeof second, 13), hipErrorInvalidValue);
    EXPECT_EQ(hipMemcpyToSymbol(static_cast<void*>(&second), &second, 1), hipErrorInvalidSymbol);
    int* const out = pinned();
    EXPECT_OK(launch(kernel.variables, 1, 1, 0, out));
    EXPECT_OK(hipDeviceSynchronize());
    EXPECT_EQ(*out, 1041);
    EXPECT_EQ(*kernel.managed, 41);
}

} // namespace
