// The seam over the two GPU runtimes: one spelling for HIP and CUDA.
//
// It follows the compiler: CUDA under nvcc, otherwise HIP. A plain C++ file that is linked into a
// CUDA program defines CK_TILE_RUNTIME_CUDA. Calls return the runtime's own error code and throw
// nothing; `check` turns a code into an exception.
#pragma once

#include "ck_tile/core/arch/chip.hpp"

#include <cstddef>
#include <cstdio>
#include <exception>

#if defined(__CUDACC__) && !defined(CK_TILE_RUNTIME_CUDA)
#define CK_TILE_RUNTIME_CUDA 1
#endif

#if defined(CK_TILE_RUNTIME_CUDA)
#include <cuda_runtime_api.h>
#define CK_TILE_API(name) cuda##name
#else
#if !defined(__HIP_PLATFORM_AMD__)
#define __HIP_PLATFORM_AMD__ 1 // NOLINT(bugprone-reserved-identifier): HIP's headers ask for it
#endif
#include <hip/hip_runtime_api.h>
#define CK_TILE_API(name) hip##name
#endif

namespace ck_tile::runtime {

using error_t = CK_TILE_API(Error_t);
using stream_t = CK_TILE_API(Stream_t);
using event_t = CK_TILE_API(Event_t);
using graph_t = CK_TILE_API(Graph_t);
using graph_exec_t = CK_TILE_API(GraphExec_t);

inline constexpr error_t success = CK_TILE_API(Success);

/// Which way a copy goes.
enum class direction {
    to_device = CK_TILE_API(MemcpyHostToDevice),
    to_host = CK_TILE_API(MemcpyDeviceToHost),
    on_device = CK_TILE_API(MemcpyDeviceToDevice),
};

// ---- Errors

/// Returns and clears the calling thread's last error, such as that of a launch.
inline error_t last_error() { return CK_TILE_API(GetLastError)(); }

/// Whether the runtime sees at least one device.
inline bool has_device() {
    int count = 0;
    return CK_TILE_API(GetDeviceCount)(&count) == success && count > 0;
}

/// An error in words. It names a missing GPU, for which the runtimes blame drivers or ordinals, and
/// a chip that the program has no code for. The text lasts until the thread's next call.
inline const char* error_string(error_t error);

/// What `check` throws.
class failure : public std::exception {
public:
    failure(error_t error, const char* action) : error_(error) {
        std::snprintf(text_, sizeof text_, "ck_tile: %s: %s", action, error_string(error));
    }
    const char* what() const noexcept override { return text_; }
    error_t error() const { return error_; }

private:
    error_t error_;
    char text_[448];
};

/// Throws a `failure` that names `action` unless `error` is `success`.
inline void check(error_t error, const char* action) {
    if (error != success) throw failure(error, action);
}

// ---- Memory

inline error_t allocate(void** pointer, std::size_t bytes) {
    return CK_TILE_API(Malloc)(pointer, bytes);
}
inline error_t free(void* pointer) { return CK_TILE_API(Free)(pointer); }
inline error_t copy(void* to, const void* from, std::size_t bytes, direction way) {
    return CK_TILE_API(Memcpy)(to, from, bytes, static_cast<CK_TILE_API(MemcpyKind)>(way));
}
inline error_t copy_async(void* to, const void* from, std::size_t bytes, direction way,
                          stream_t stream) {
    return CK_TILE_API(MemcpyAsync)(to, from, bytes, static_cast<CK_TILE_API(MemcpyKind)>(way),
                                    stream);
}
inline error_t memset(void* to, int byte, std::size_t bytes) {
    return CK_TILE_API(Memset)(to, byte, bytes);
}
inline error_t memset_async(void* to, int byte, std::size_t bytes, stream_t stream) {
    return CK_TILE_API(MemsetAsync)(to, byte, bytes, stream);
}

// ---- Streams and events

/// Waits for all work on the current device.
inline error_t synchronize() { return CK_TILE_API(DeviceSynchronize)(); }

inline error_t create_stream(stream_t* stream) { return CK_TILE_API(StreamCreate)(stream); }
/// A stream that does not wait for the default one.
inline error_t create_nonblocking_stream(stream_t* stream) {
    return CK_TILE_API(StreamCreateWithFlags)(stream, CK_TILE_API(StreamNonBlocking));
}
inline error_t destroy(stream_t stream) { return CK_TILE_API(StreamDestroy)(stream); }
inline error_t synchronize(stream_t stream) { return CK_TILE_API(StreamSynchronize)(stream); }

inline error_t create_event(event_t* event) { return CK_TILE_API(EventCreate)(event); }
inline error_t destroy(event_t event) { return CK_TILE_API(EventDestroy)(event); }
inline error_t synchronize(event_t event) { return CK_TILE_API(EventSynchronize)(event); }
inline error_t record(event_t event, stream_t stream) {
    return CK_TILE_API(EventRecord)(event, stream);
}
/// Makes later work on `stream` wait for `event`.
inline error_t wait(stream_t stream, event_t event) {
    return CK_TILE_API(StreamWaitEvent)(stream, event, 0);
}
inline error_t elapsed_ms(float* milliseconds, event_t start, event_t stop) {
    return CK_TILE_API(EventElapsedTime)(milliseconds, start, stop);
}

// ---- Graphs

/// Starts recording `stream` into a graph. Until `end_capture`, a call that would wait fails.
inline error_t begin_capture(stream_t stream) {
    return CK_TILE_API(StreamBeginCapture)(stream, CK_TILE_API(StreamCaptureModeGlobal));
}
inline error_t end_capture(stream_t stream, graph_t* graph) {
    return CK_TILE_API(StreamEndCapture)(stream, graph);
}
inline error_t instantiate(graph_exec_t* executable, graph_t graph) {
    return CK_TILE_API(GraphInstantiateWithFlags)(executable, graph, 0);
}
inline error_t launch(graph_exec_t executable, stream_t stream) {
    return CK_TILE_API(GraphLaunch)(executable, stream);
}
inline error_t destroy(graph_t graph) { return CK_TILE_API(GraphDestroy)(graph); }
inline error_t destroy(graph_exec_t executable) {
    return CK_TILE_API(GraphExecDestroy)(executable);
}

// ---- Kernels

/// Enqueues `kernel`, the address of a `__global__` function, with pointers to its arguments.
inline error_t launch(const void* kernel, dim3 grid, dim3 block, void** arguments,
                      std::size_t dynamic_lds_bytes, stream_t stream) {
    return CK_TILE_API(LaunchKernel)(kernel, grid, block, arguments, dynamic_lds_bytes, stream);
}

/// Lets `kernel` take `bytes` of dynamic LDS. CUDA grants only 48 KiB unasked; HIP grants it all.
inline error_t allow_dynamic_lds([[maybe_unused]] const void* kernel, [[maybe_unused]] int bytes) {
#if defined(CK_TILE_RUNTIME_CUDA)
    return cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
#else
    return success;
#endif
}

// ---- Devices

/// What the library needs to know of a device.
struct device_info {
    char name[256]; ///< The product's name.
    char arch[32];  ///< The chip without feature suffixes: "gfx942", "gfx1151", "sm_90a".
    int compute_units;
    int warp_size;
    int lds_bytes; ///< The most that one workgroup can have.
    int l2_bytes;
    std::size_t memory_bytes;
    int chiplets = 1; ///< Consecutive blocks go round this many dies, each with its own L2.

    /// Null if the library does not support the chip.
    const chip_traits* chip() const { return find_chip(arch); }
    /// What the chip's family has: nothing, if the library does not support it.
    target_traits traits() const {
        const chip_traits* const known = chip();
        return known != nullptr ? traits_of(known->family) : target_traits{};
    }
};

/// Why a program has no kernels for the chip `arch`, and what to do. The text lasts until the
/// thread's next call.
inline const char* explain_missing_code(const char* arch) {
    thread_local char text[320];
    std::snprintf(
        text, sizeof text,
        find_chip(arch) != nullptr
            ? "the device is %.31s, which this program was not built for; add it to GPU_TARGETS"
            : "the device is %.31s, which is not supported; the chips are" CK_TILE_CHIP_NAMES,
        arch);
    return text;
}

namespace detail {

inline error_t query_device(device_info& info, int device) {
#if defined(CK_TILE_RUNTIME_CUDA)
    // A new thread has no context until this, and the driver's tensor-map encoder needs one.
    if (const error_t error = cudaSetDevice(device); error != success) return error;
    cudaDeviceProp properties{};
    const error_t error = cudaGetDeviceProperties(&properties, device);
    std::snprintf(info.arch, sizeof info.arch, "sm_%d%d%s", properties.major, properties.minor,
                  properties.major >= 9 ? "a" : "");
    info.lds_bytes = static_cast<int>(properties.sharedMemPerBlockOptin);
#else
    hipDeviceProp_t properties{};
    const error_t error = hipGetDeviceProperties(&properties, device);
    std::sscanf(properties.gcnArchName, "%31[^:]", info.arch); // "gfx942:sramecc+:xnack-"
    info.lds_bytes = static_cast<int>(properties.sharedMemPerBlock);
#endif
    std::snprintf(info.name, sizeof info.name, "%s", properties.name);
    info.compute_units = properties.multiProcessorCount;
    info.warp_size = properties.warpSize;
    info.l2_bytes = properties.l2CacheSize;
    info.memory_bytes = properties.totalGlobalMem;
    const chip_traits* const chip = info.chip();
    info.chiplets = chip != nullptr ? chip->chiplets(info.compute_units) : 1;
#if !defined(CK_TILE_RUNTIME_CUDA) && HIP_VERSION_MAJOR >= 7
    // From HIP 7 the runtime knows, also of a device with fewer compute units on each die.
    int dies = 0;
    if (info.chiplets > 1 &&
        hipDeviceGetAttribute(&dies, hipDeviceAttributeNumberOfXccs, device) == success && dies > 0)
        info.chiplets = dies;
#endif
    return error;
}

} // namespace detail

/// Describes the calling thread's current device. Cheap enough to call before every launch: the
/// runtime's own query takes milliseconds, so each thread keeps its last answer.
inline error_t get_device_info(device_info* info) {
    thread_local int known_device = -1;
    thread_local device_info known{};
    int device = 0;
    if (const error_t error = CK_TILE_API(GetDevice)(&device); error != success) return error;
    if (device != known_device) {
        known_device = -1;
        if (const error_t error = detail::query_device(known, device); error != success)
            return error;
        known_device = device;
    }
    *info = known;
    return success;
}

inline const char* error_string(error_t error) {
    if (error == success) return CK_TILE_API(GetErrorString)(error);
#if defined(CK_TILE_RUNTIME_CUDA)
    if (!has_device())
        return "no NVIDIA GPU was found; a build for an AMD target runs without one under ck-emu";
    const bool lacks_code = error == cudaErrorNoKernelImageForDevice;
#else
    if (!has_device())
        return "no AMD GPU was found; to run without one: ck-emu --arch TARGET -- PROGRAM";
    const bool lacks_code =
        error == hipErrorNoBinaryForGpu || error == hipErrorInvalidDeviceFunction;
#endif
    device_info device{};
    if (lacks_code && get_device_info(&device) == success) return explain_missing_code(device.arch);
    return CK_TILE_API(GetErrorString)(error);
}

/// The calling thread's current device. Throws `failure` when there is none.
inline device_info current_device() {
    device_info info{};
    check(get_device_info(&info), "looking for a device");
    return info;
}

/// Whether kernels run on ck-emu, where time means nothing.
inline bool is_emulated() {
    device_info info{};
    return get_device_info(&info) == success && __builtin_strncmp(info.name, "ck-emu", 6) == 0;
}

} // namespace ck_tile::runtime

#undef CK_TILE_API
