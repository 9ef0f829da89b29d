// HIP calls: launching a kernel, and its attributes and occupancy.
#include "runtime/launch.hpp"

#include <algorithm>

using namespace ck_emu;

namespace {

/// What `kernel<<<...>>>` leaves for the kernel's host stub. Its arguments may launch kernels too.
struct Configuration {
    dim3 grid, block;
    std::size_t dynamic_lds_bytes;
    hipStream_t stream;
    Configuration* outer;
};
thread_local Configuration* configuration = nullptr;

void launch(Device& device, const LaunchRequest& request, hipStream_t handle,
            hipEvent_t start = nullptr, hipEvent_t stop = nullptr) {
    Stream& stream = device.streams[handle];
    Work work = prepare_launch(device, request);
    Event* const after = stop != nullptr ? &device.events[stop] : nullptr;
    if (start != nullptr) device.streams.record(stream, device.events[start]);
    device.streams.enqueue(stream, hipGraphNodeTypeKernel, std::move(work));
    if (after != nullptr) device.streams.record(stream, *after);
}

/// A kernel as either half of the API names it.
const Kernel& kernel_of(Device& device, hipFunction_t function) {
    return *device.functions[function].kernel;
}
const Kernel& kernel_of(Device& device, const void* stub) {
    return kernel_of(device, device.function(stub));
}

hipFuncAttributes attributes(const Device& device, const Kernel& kernel) {
    hipFuncAttributes result{};
    result.binaryVersion = result.ptxVersion = device.chip.major * 10 + device.chip.minor;
    result.localSizeBytes = kernel.scratch_bytes;
    result.sharedSizeBytes = kernel.lds_bytes;
    result.maxDynamicSharedSizeBytes = lds_capacity(device.arch) - kernel.lds_bytes;
    result.maxThreadsPerBlock = kernel.max_block_size;
    result.numRegs = kernel.registers;
    return result;
}

template <typename Name>
hipError_t active_blocks(int* blocks, Name name, int block_size, std::size_t dynamic_lds_bytes) {
    return api([&](Device& device) {
        require(block_size > 0);
        pointee(blocks) =
            resident_blocks(device, kernel_of(device, name), block_size, dynamic_lds_bytes);
    });
}

/// The largest block size among those that keep the most threads resident.
template <typename Name>
hipError_t best_block_size(int* grid_size, int* block_size, Name name,
                           std::size_t dynamic_lds_bytes, int limit) {
    return api([&](Device& device) {
        const Kernel& kernel = kernel_of(device, name);
        require(limit >= 0);
        const int largest = std::min<int>(kernel.max_block_size, limit > 0 ? limit : INT32_MAX);
        const int wave = wave_size(device.arch);
        int most_threads = pointee(grid_size) = pointee(block_size) = 0;
        for (int size = largest; size > 0; size = (size - 1) / wave * wave) {
            const int blocks = resident_blocks(device, kernel, size, dynamic_lds_bytes);
            if (blocks * size <= most_threads) continue;
            most_threads = blocks * size;
            *block_size = size;
            *grid_size = blocks * device.compute_units();
        }
    });
}

} // namespace

#pragma GCC visibility push(default)
extern "C" {

// NOLINTBEGIN(bugprone-reserved-identifier): the compiler emits calls to these names.
hipError_t __hipPushCallConfiguration(dim3 grid, dim3 block, size_t lds_bytes, hipStream_t stream) {
    configuration = new Configuration{grid, block, lds_bytes, stream, configuration};
    return hipSuccess;
}
hipError_t __hipPopCallConfiguration(dim3* grid, dim3* block, size_t* lds_bytes,
                                     hipStream_t* stream) {
    const std::unique_ptr<Configuration> top(configuration);
    if (!top) return last_error = hipErrorMissingConfiguration;
    std::tie(*grid, *block, *lds_bytes, *stream, configuration) =
        std::tie(top->grid, top->block, top->dynamic_lds_bytes, top->stream, top->outer);
    return hipSuccess;
}
// NOLINTEND(bugprone-reserved-identifier)

hipError_t hipExtLaunchKernel(const void* stub, dim3 grid, dim3 block, void** parameters,
                              size_t lds_bytes, hipStream_t stream, hipEvent_t start,
                              hipEvent_t stop, int) {
    return api([&](Device& device) {
        launch(device, {device.function(stub), grid, block, lds_bytes, parameters}, stream, start,
               stop);
    });
}
hipError_t hipLaunchKernel(const void* stub, dim3 grid, dim3 block, void** parameters,
                           size_t lds_bytes, hipStream_t stream) {
    return hipExtLaunchKernel(stub, grid, block, parameters, lds_bytes, stream, nullptr, nullptr,
                              0);
}
hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned grid_x, unsigned grid_y,
                                 unsigned grid_z, unsigned block_x, unsigned block_y,
                                 unsigned block_z, unsigned lds_bytes, hipStream_t stream,
                                 void** parameters, void** extra) {
    return api([&](Device& device) {
        launch(device,
               {function, dim3(grid_x, grid_y, grid_z), dim3(block_x, block_y, block_z), lds_bytes,
                parameters, extra, hipErrorInvalidValue},
               stream);
    });
}
/// Its grid is in threads.
hipError_t hipExtModuleLaunchKernel(hipFunction_t function, unsigned x, unsigned y, unsigned z,
                                    unsigned block_x, unsigned block_y, unsigned block_z,
                                    size_t lds_bytes, hipStream_t stream, void** parameters,
                                    void** extra, hipEvent_t start, hipEvent_t stop, unsigned) {
    return api([&](Device& device) {
        require(block_x != 0 && block_y != 0 && block_z != 0);
        if (x % block_x != 0 || y % block_y != 0 || z % block_z != 0)
            unsupported("hipExtModuleLaunchKernel with a partial last workgroup");
        launch(device,
               {function, dim3(x / block_x, y / block_y, z / block_z),
                dim3(block_x, block_y, block_z), lds_bytes, parameters, extra,
                hipErrorInvalidValue},
               stream, start, stop);
    });
}

hipError_t hipFuncGetAttributes(hipFuncAttributes* result, const void* stub) {
    return api(
        [&](Device& device) { pointee(result) = attributes(device, kernel_of(device, stub)); });
}
hipError_t hipFuncGetAttribute(int* value, hipFunction_attribute which, hipFunction_t function) {
    return api([&](Device& device) {
        const hipFuncAttributes all = attributes(device, kernel_of(device, function));
        // In the order of hipFunction_attribute.
        const std::array values = {all.maxThreadsPerBlock,
                                   static_cast<int>(all.sharedSizeBytes),
                                   static_cast<int>(all.constSizeBytes),
                                   static_cast<int>(all.localSizeBytes),
                                   all.numRegs,
                                   all.ptxVersion,
                                   all.binaryVersion,
                                   all.cacheModeCA,
                                   all.maxDynamicSharedSizeBytes,
                                   all.preferredShmemCarveout};
        require(which < values.size());
        pointee(value) = values[which];
    });
}
/// Only checks the value: on AMD's devices all of the LDS is there without asking.
hipError_t hipFuncSetAttribute(const void* stub, hipFuncAttribute which, int value) {
    return api([&](Device& device) {
        const hipFuncAttributes all = attributes(device, kernel_of(device, stub));
        if (which == hipFuncAttributeMaxDynamicSharedMemorySize)
            require(value >= 0 && value <= all.maxDynamicSharedSizeBytes);
        else
            require(which == hipFuncAttributePreferredSharedMemoryCarveout && value >= -1 &&
                    value <= 100);
    });
}
hipError_t hipFuncSetCacheConfig(const void* stub, hipFuncCache_t) {
    return api([&](Device& device) { device.function(stub); });
}

hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* stub,
                                                        int block_size, size_t lds_bytes) {
    return active_blocks(blocks, stub, block_size, lds_bytes);
}
hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* stub,
                                                                 int block_size, size_t lds_bytes,
                                                                 unsigned) {
    return active_blocks(blocks, stub, block_size, lds_bytes);
}
hipError_t hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, hipFunction_t function,
                                                              int block_size, size_t lds_bytes) {
    return active_blocks(blocks, function, block_size, lds_bytes);
}
hipError_t hipOccupancyMaxPotentialBlockSize(int* grid_size, int* block_size, const void* stub,
                                             size_t lds_bytes, int limit) {
    return best_block_size(grid_size, block_size, stub, lds_bytes, limit);
}
hipError_t hipModuleOccupancyMaxPotentialBlockSize(int* grid_size, int* block_size,
                                                   hipFunction_t function, size_t lds_bytes,
                                                   int limit) {
    return best_block_size(grid_size, block_size, function, lds_bytes, limit);
}

} // extern "C"
#pragma GCC visibility pop
