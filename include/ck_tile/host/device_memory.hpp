// An owned allocation in device memory.
#pragma once

#include "ck_tile/host/runtime.hpp"

#include <cstddef>
#include <stdexcept>
#include <utility>

namespace ck_tile {

/// Owns device memory. Copies wait until they are done; a failure throws `runtime::failure`.
class DeviceMem {
public:
    DeviceMem() = default;
    /// Allocates `bytes`, uninitialised. For 0 bytes the buffer is null.
    explicit DeviceMem(std::size_t bytes) { Realloc(bytes); }

    /// Allocates a copy of a `HostTensor`, a `std::vector` or another contiguous range.
    template <class Range>
        requires requires(const Range& host) { host.data() + host.size(); }
    explicit DeviceMem(const Range& host) : DeviceMem(host.size() * sizeof(*host.data())) {
        ToDevice(host.data());
    }

    DeviceMem(DeviceMem&& other) noexcept
        : buffer_(std::exchange(other.buffer_, nullptr)), bytes_(std::exchange(other.bytes_, 0)) {}
    DeviceMem& operator=(DeviceMem&& other) noexcept {
        std::swap(buffer_, other.buffer_);
        std::swap(bytes_, other.bytes_);
        return *this;
    }
    ~DeviceMem() {
        if (buffer_ != nullptr) static_cast<void>(runtime::free(buffer_));
    }

    /// The device address, as `void*` or as the `T*` asked for.
    template <class T = void>
    T* GetDeviceBuffer() const {
        return static_cast<T*>(buffer_);
    }
    std::size_t GetBufferSize() const { return bytes_; }

    /// Replaces the allocation. The contents are lost.
    void Realloc(std::size_t bytes) {
        *this = DeviceMem();
        if (bytes != 0)
            runtime::check(runtime::allocate(&buffer_, bytes), "allocating device memory");
        bytes_ = bytes;
    }

    /// Copies the whole allocation, or its first `bytes`.
    void ToDevice(const void* host) const { ToDevice(host, bytes_); }
    void ToDevice(const void* host, std::size_t bytes) const {
        copy(buffer_, host, bytes, runtime::direction::to_device, "copying to the device");
    }
    void FromDevice(void* host) const { FromDevice(host, bytes_); }
    void FromDevice(void* host, std::size_t bytes) const {
        copy(host, buffer_, bytes, runtime::direction::to_host, "copying from the device");
    }

    void SetZero() const { SetBytes(0); }
    /// Sets every byte. 0xff makes NaNs of most float types, which shows what a kernel left out.
    void SetBytes(unsigned char byte) const {
        if (bytes_ != 0)
            runtime::check(runtime::memset(buffer_, byte, bytes_), "setting device memory");
    }

private:
    void copy(void* to, const void* from, std::size_t bytes, runtime::direction way,
              const char* action) const {
        if (bytes > bytes_)
            throw std::out_of_range("ck_tile: DeviceMem: the copy is larger than the allocation");
        if (bytes != 0) runtime::check(runtime::copy(to, from, bytes, way), action);
    }

    void* buffer_ = nullptr;
    std::size_t bytes_ = 0;
};

} // namespace ck_tile
