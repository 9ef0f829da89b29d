// What the runtime's tests share.
#pragma once

#include "kernels.hpp"

#include <gtest/gtest.h>

#include <dlfcn.h>
#include <fstream>
#include <sstream>

#define EXPECT_OK(call) EXPECT_EQ(call, hipSuccess)
#define ASSERT_OK(call) ASSERT_EQ(call, hipSuccess)

using kernels::launch;

inline int set_option(const char* name, const char* value) {
    return reinterpret_cast<int (*)(const char*, const char*)>(
        dlsym(RTLD_DEFAULT, "ck_emu_set_option"))(name, value);
}

inline std::string read_file(const std::string& path) {
    std::ostringstream text;
    text << std::ifstream(path, std::ios::binary).rdbuf();
    return text.str();
}

/// Each test starts on a fresh device, so none frees what it made.
class Emulator : public testing::Test {
protected:
    void SetUp() override {
        ASSERT_OK(hipGetDeviceProperties(&device, 0));
        arch = device.gcnArchName;
        arch = arch.substr(0, arch.find(':'));
    }
    void TearDown() override {
        EXPECT_OK(hipDeviceReset());
        EXPECT_EQ(set_option(nullptr, nullptr), 0);
        std::ignore = hipGetLastError();
    }

    /// Zeroed pinned memory: the host can look at it without making queued work run.
    template <typename T = int>
    static T* pinned(std::size_t count = 1) {
        T* pointer = nullptr;
        EXPECT_OK(hipHostMalloc(&pointer, count * sizeof(T)));
        std::fill_n(pointer, count, T{});
        return pointer;
    }
    template <typename T>
    static std::vector<T> download(const T* from, std::size_t count) {
        std::vector<T> values(count);
        EXPECT_OK(hipMemcpy(values.data(), from, count * sizeof(T), hipMemcpyDeviceToHost));
        return values;
    }

    const kernels::Addresses kernel = kernels::addresses();
    hipDeviceProp_t device{};
    std::string arch;
};
