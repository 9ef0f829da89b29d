// Launching the test kernels by name.
#pragma once

#include <hip/hip_runtime_api.h>

#include <dlfcn.h>

#include <stdexcept>
#include <string>
#include <vector>

inline void require(hipError_t status) {
    if (status != hipSuccess) throw std::runtime_error(hipGetErrorName(status));
}

inline std::string arch() {
    hipDeviceProp_t device{};
    require(hipGetDeviceProperties(&device, 0));
    const std::string name = device.gcnArchName;
    return name.substr(0, name.find(':'));
}
/// The chip that gives its name to the device's family.
inline std::string family() {
    const std::string chip = arch();
    return chip.starts_with("gfx10")   ? "gfx1030"
           : chip.starts_with("gfx11") ? "gfx1100"
           : chip.starts_with("gfx12") ? "gfx1201"
                                       : chip;
}
inline bool is_cdna() { return arch().starts_with("gfx9"); }
inline int wave_size() { return is_cdna() ? 64 : 32; }
/// Whether the device's family is among the space-separated ones.
inline bool runs_on(const std::string& targets) {
    return targets.find(family()) != std::string::npos;
}

/// A kernel argument. A vector is copied to the device for the launch, and back after it.
class Argument {
public:
    template <class T>
    Argument(std::vector<T>& values) : host_(values.data()), bytes_(values.size() * sizeof(T)) {}
    Argument(std::size_t value) : value_(value) {}

    void* upload() {
        if (host_ == nullptr) return &value_;
        require(hipMalloc(&device_, bytes_));
        require(hipMemcpy(device_, host_, bytes_, hipMemcpyHostToDevice));
        return static_cast<void*>(&device_);
    }
    void download() const {
        if (host_ == nullptr) return;
        require(hipMemcpy(host_, device_, bytes_, hipMemcpyDeviceToHost));
        require(hipFree(device_));
    }

private:
    void *host_ = nullptr, *device_ = nullptr;
    std::size_t bytes_ = 0, value_ = 0;
};

inline void launch(const std::string& name, dim3 grid, dim3 block, std::vector<Argument> arguments,
                   std::size_t lds_bytes = 0) {
    const void* kernel = dlsym(RTLD_DEFAULT, name.c_str());
    if (kernel == nullptr) throw std::runtime_error("there is no kernel " + name);
    std::vector<void*> pointers;
    pointers.reserve(arguments.size());
    for (Argument& argument : arguments) pointers.push_back(argument.upload());
    require(hipLaunchKernel(kernel, grid, block, pointers.data(), lds_bytes, nullptr));
    require(hipDeviceSynchronize());
    for (const Argument& argument : arguments) argument.download();
}
