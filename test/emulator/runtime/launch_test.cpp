// The device's description, launches and modules.
#include "support.hpp"

#include <numeric>
#include <random>
#include <sys/mman.h>

namespace {

using Device = Emulator;
using Launch = Emulator;

TEST_F(Device, DescribesItself) {
    EXPECT_EQ(device.name, "ck-emu " + arch);
    EXPECT_EQ(device.warpSize, arch.starts_with("gfx9") ? 64 : 32);
    EXPECT_EQ(device.sharedMemPerBlock, (arch == "gfx950" ? 160U : 64U) * 1024);
    int value = 0;
    EXPECT_OK(hipDeviceGetAttribute(&value, hipDeviceAttributeWarpSize, 0));
    EXPECT_EQ(value, device.warpSize);
    ASSERT_EQ(set_option("compute-units", "3"), 0);
    EXPECT_OK(hipDeviceGetAttribute(&value, hipDeviceAttributeMultiprocessorCount, 0));
    EXPECT_EQ(value, 3);
}

TEST_F(Device, TheLastErrorStaysUntilItIsRead) {
    EXPECT_EQ(hipSetDevice(1), hipErrorInvalidDevice);
    EXPECT_OK(hipSetDevice(0));
    EXPECT_STREQ(hipGetErrorName(hipPeekAtLastError()), "hipErrorInvalidDevice");
    EXPECT_EQ(hipGetLastError(), hipErrorInvalidDevice);
    EXPECT_OK(hipGetLastError());
}

TEST_F(Launch, HiddenArgumentsGiveTheGeometry) {
    unsigned* const out = pinned<unsigned>(7);
    EXPECT_OK(launch(kernel.geometry, {2, 3, 4}, {5, 6, 7}, 0, out));
    EXPECT_EQ(download(out, 7), (std::vector<unsigned>{2, 3, 4, 5, 6, 7, 5040}));
}

TEST_F(Launch, ArgumentsOfMixedAlignment) {
    double* const out = pinned<double>();
    EXPECT_OK(
        launch(kernel.mixed, 1, 1, 0, char{1}, kernels::Mixed{20, 0.5, 300}, short{4000}, out));
    EXPECT_EQ(download(out, 1)[0], 4321.5);
}

TEST_F(Launch, AllOfTheLdsCanBeDynamic) {
    int* const x = pinned(128);
    std::iota(x, x + 128, 0);
    EXPECT_OK(launch(kernel.reverse, 1, 128, device.sharedMemPerBlock, x));
    EXPECT_EQ(download(x, 2), (std::vector{127, 126}));
}

TEST_F(Launch, LimitsAreRefusedAtTheCall) {
    unsigned* const out = pinned<unsigned>(7);
    const std::pair<dim3, dim3> bad_shapes[] = {
        {0, 1},        {1, {1, 0, 1}},     {1, 1025},          {1, {32, 32, 2}},
        {1U << 31, 1}, {{1, 65536, 1}, 1}, {{1, 1, 65536}, 1}, {1U << 22, 1024}};
    for (const auto& [grid, block] : bad_shapes)
        EXPECT_EQ(launch(kernel.geometry, grid, block, 0, out), hipErrorInvalidConfiguration);
    EXPECT_EQ(launch(kernel.reverse, 1, 129, 1024, out), hipErrorLaunchFailure);
    EXPECT_EQ(launch(kernel.staged, 1, 2, device.sharedMemPerBlock - 16383, out),
              hipErrorInvalidValue);
    EXPECT_EQ(launch(kernel.geometry, 1, 1, 0), hipErrorInvalidValue);
    EXPECT_EQ(launch(out, 1, 1, 0), hipErrorInvalidDeviceFunction);
    EXPECT_EQ(download(out, 7), std::vector<unsigned>(7));
}

TEST_F(Launch, AttributesAndOccupancy) {
    hipFuncAttributes attributes{};
    EXPECT_OK(hipFuncGetAttributes(&attributes, kernel.staged));
    EXPECT_EQ(attributes.sharedSizeBytes, 16384U);
    EXPECT_GT(attributes.numRegs, 0);
    EXPECT_EQ(hipFuncSetAttribute(kernel.staged, hipFuncAttributeMaxDynamicSharedMemorySize,
                                  device.sharedMemPerBlock),
              hipErrorInvalidValue);
    int blocks = 0, grid = 0, block = 0;
    EXPECT_OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel.staged, 64, 16384));
    EXPECT_EQ(blocks, arch == "gfx950" ? 5 : arch.starts_with("gfx9") ? 2 : 4);
    EXPECT_OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel.copy, 256, 0));
    EXPECT_EQ(blocks, 8);
    EXPECT_OK(hipOccupancyMaxPotentialBlockSize(&grid, &block, kernel.reverse, 0, 0));
    EXPECT_EQ(block, 128);
    EXPECT_EQ(grid, 16 * device.multiProcessorCount);
}

TEST_F(Launch, EachLaunchKeepsTheOptionsOfItsCall) {
    int* const first = pinned(4);
    int* const second = pinned(4);
    ASSERT_EQ(set_option("threads", "1"), 0);
    EXPECT_OK(launch(kernel.arrivals, 3, 1, 0, first));
    ASSERT_EQ(set_option("workgroup-order", "reverse"), 0);
    EXPECT_OK(launch(kernel.arrivals, 3, 1, 0, second));
    EXPECT_EQ(download(first, 4), (std::vector{3, 0, 1, 2}));
    EXPECT_EQ(download(second, 4), (std::vector{3, 2, 1, 0}));
    EXPECT_EQ(set_option("workgroup-order", "sideways"), 1);
    EXPECT_EQ(set_option("arch", "gfx942"), 1);
}

TEST_F(Launch, OnlyAModelledTargetCanTurnTheEstimateOn) {
    const bool is_modelled = arch == "gfx942" || arch == "gfx950";
    EXPECT_EQ(set_option("estimate", ""), is_modelled ? 0 : 1);
    EXPECT_EQ(set_option("estimate-sweep", ""), is_modelled ? 0 : 1);
}

class Modules : public Emulator {
protected:
    static std::string path(const std::string& name) { return MODULE_FOLDER "/" + name; }

    /// Loads an image that ends at an unreadable page, so that a read past its end would crash.
    static hipError_t try_load(const std::string& image) {
        const std::size_t size = (image.size() / 4096 + 1) * 4096;
        char* const pages = static_cast<char*>(
            mmap(nullptr, size + 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
        mprotect(pages + size, 4096, PROT_NONE);
        char* const start = pages + size - image.size();
        image.copy(start, image.size());
        hipModule_t module = nullptr;
        const hipError_t status = hipModuleLoadData(&module, start);
        munmap(pages, size + 4096);
        return status == hipSuccess ? hipModuleUnload(module) : status;
    }
};

TEST_F(Modules, LoadFromElfFilesBundlesAndCompressedBundles) {
    ASSERT_TRUE(read_file(path("compressed.bundle")).starts_with("CCOB"));
    for (const std::string& name : {arch + ".elf", {"module.bundle"}, {"compressed.bundle"}}) {
        SCOPED_TRACE(name);
        hipModule_t module = nullptr;
        hipFunction_t function = nullptr;
        ASSERT_OK(hipModuleLoad(&module, path(name).c_str()));
        EXPECT_EQ(hipModuleGetFunction(&function, module, "absent"), hipErrorNotFound);
        ASSERT_OK(hipModuleGetFunction(&function, module, "module_fill"));
        struct {
            int* out;
            int step;
        } packed = {pinned(3), 2};
        const auto run = [&](void** parameters, void** extra) {
            return hipModuleLaunchKernel(function, 1, 1, 1, 3, 1, 1, 0, nullptr, parameters, extra);
        };
        void* parameters[] = {static_cast<void*>(&packed.out), &packed.step};
        EXPECT_OK(run(parameters, nullptr));
        EXPECT_EQ(download(packed.out, 3), (std::vector{100, 102, 104}));

        void* bias = nullptr;
        ASSERT_OK(hipModuleGetGlobal(&bias, nullptr, module, "module_bias"));
        EXPECT_OK(hipMemsetD32(bias, 50, 1));
        std::size_t size = sizeof packed;
        void* extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &packed, HIP_LAUNCH_PARAM_BUFFER_SIZE,
                         &size, HIP_LAUNCH_PARAM_END};
        EXPECT_OK(run(nullptr, extra));
        size = 8;
        EXPECT_EQ(run(nullptr, extra), hipErrorInvalidValue);
        EXPECT_OK(hipModuleUnload(module));
        EXPECT_EQ(run(parameters, nullptr), hipErrorInvalidHandle);
        EXPECT_EQ(download(packed.out, 3), (std::vector{50, 52, 54}));
    }
}

TEST_F(Modules, WrongFilesAreRefusedWithTheCause) {
    hipModule_t module = nullptr;
    EXPECT_EQ(hipModuleLoad(&module, path("absent").c_str()), hipErrorFileNotFound);
    EXPECT_EQ(hipModuleLoad(&module, MODULE_FOLDER), hipErrorInvalidImage);
    EXPECT_EQ(hipModuleLoad(&module, ROCM7_PROGRAM), hipErrorInvalidImage);
    testing::internal::CaptureStderr();
    EXPECT_EQ(hipModuleLoad(&module, path("foreign.bundle").c_str()), hipErrorNoBinaryForGpu);
    EXPECT_NE(testing::internal::GetCapturedStderr().find(arch + ", only for gfx906"),
              std::string::npos);
}

TEST_F(Modules, ArgumentsListedPastTheSegmentAreNotPassed) {
    std::string image = read_file(path(arch + ".elf"));
    const std::string key = ".kernarg_segment_size";
    char& size = image.at(image.find(key) + key.size());
    ASSERT_EQ(size, 12);
    size = 8;
    hipModule_t module = nullptr;
    hipFunction_t function = nullptr;
    ASSERT_OK(hipModuleLoadData(&module, image.data()));
    ASSERT_OK(hipModuleGetFunction(&function, module, "module_fill"));
    int *out = pinned(2), step = 3;
    void* parameters[] = {static_cast<void*>(&out), &step};
    EXPECT_OK(hipModuleLaunchKernel(function, 1, 1, 1, 2, 1, 1, 0, nullptr, parameters, nullptr));
    EXPECT_EQ(download(out, 2), (std::vector{100, 100}));
}

TEST_F(Modules, DamagedImagesNeverCrashTheLoader) {
    std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): the test is repeatable
    testing::internal::CaptureStderr();
    for (const std::string& name : {arch + ".elf", {"module.bundle"}, {"compressed.bundle"}}) {
        SCOPED_TRACE(name);
        const std::string image = read_file(path(name));
        EXPECT_OK(try_load(image));
        // A bundle that loses only other targets' code still loads.
        const std::size_t needed = name == "module.bundle" ? 4096 : image.size();
        for (std::size_t size = 0; size < needed; size += 61)
            EXPECT_EQ(try_load(image.substr(0, size)), hipErrorInvalidImage) << size;
        int refused = 0;
        for (int i = 0; i < 300; ++i) {
            std::string damaged = image;
            for (int j = 0; j < 4; ++j) damaged[random() % needed] = static_cast<char>(random());
            refused += try_load(damaged) != hipSuccess;
        }
        EXPECT_GT(refused, 10);
    }
    testing::internal::GetCapturedStderr();
}

} // namespace
