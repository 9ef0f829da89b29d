// HIP calls: registration of a program's device code, modules, launches and occupancy.
#include "loader/bundle.hpp"
#include "runtime/launch.hpp"

#include <algorithm>
#include <fstream>
#include <sstream>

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

/// Registration runs before main(), and has nothing to say when there is no device.
template <typename Body>
void registration(const Body& body) {
    if (find_device() != nullptr) std::ignore = api(body);
}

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
    result.binaryVersion = result.ptxVersion = device.model.major * 10 + device.model.minor;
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
FatBinary* __hipRegisterFatBinary(const void* data) {
    struct Wrapper {
        std::uint32_t magic, version;
        const void* image;
    };
    FatBinary* handle = nullptr;
    registration([&](Device& device) {
        const void* const image = static_cast<const Wrapper*>(data)->image;
        device.binaries.add(&handle, std::make_shared<FatBinary>(FatBinary{image}));
    });
    return handle;
}
void __hipUnregisterFatBinary(FatBinary* binary) {
    registration([&](Device& device) {
        device.streams.drain();
        std::erase_if(device.symbols,
                      [&](const auto& symbol) { return symbol.second.binary == binary; });
        device.binaries.remove(binary);
    });
}
void __hipRegisterFunction(FatBinary* binary, const void* stub, char*, const char* name, unsigned,
                           void*, void*, void*, void*, int*) {
    registration([&](Device& device) { device.symbols.insert({stub, {binary, name}}); });
}
void __hipRegisterVar(FatBinary* binary, void* shadow, char*, char* name, int, size_t, int, int) {
    registration([&](Device& device) { device.symbols.insert({shadow, {binary, name}}); });
}
/// Host and device both reach a __managed__ variable through a pointer: here, to its initial value.
void __hipRegisterManagedVar(FatBinary* binary, void** pointer, void* value, const char* name,
                             size_t size, unsigned) {
    *pointer = value;
    registration([&](Device& device) {
        device.memory.add({{address_of(value), address_of(value) + size}, Memory::Kind::internal});
        device.symbols.insert({value, {binary, name}});
        binary->managed[name] = value;
    });
}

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

hipError_t hipModuleLoad(hipModule_t* module, const char* path) {
    return api([&](Device& device) {
        require(module != nullptr && path != nullptr);
        const std::ifstream file(path, std::ios::binary);
        require(file.is_open(), hipErrorFileNotFound);
        std::ostringstream image;
        image << file.rdbuf();
        device.modules.add(module, std::make_shared<Module>(image.view(), path));
    });
}
hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
    return api([&](Device& device) {
        require(module != nullptr && image != nullptr);
        device.modules.add(module, std::make_shared<Module>(readable_from(image), "the image"));
    });
}
/// AMD's runtime has no use for the options either.
hipError_t hipModuleLoadDataEx(hipModule_t* module, const void* image, unsigned, hipJitOption*,
                               void**) {
    return hipModuleLoadData(module, image);
}
hipError_t hipModuleUnload(hipModule_t module) {
    return api([&](Device& device) {
        device.modules[module].withdraw_functions();
        device.modules.remove(module);
    });
}
hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
    return api([&](Device& device) {
        require(name != nullptr);
        const auto& functions = device.modules[module].functions;
        require(functions.contains(name), hipErrorNotFound);
        pointee(function) = functions.at(name);
    });
}
hipError_t hipModuleGetGlobal(hipDeviceptr_t* pointer, size_t* size, hipModule_t module,
                              const char* name) {
    return api([&](Device& device) {
        require(name != nullptr);
        const std::optional<Range> range = device.modules[module].object.find_object(name);
        if (!range) throw Error{hipErrorNotFound};
        if (pointer != nullptr) *pointer = reinterpret_cast<void*>(range->begin);
        if (size != nullptr) *size = range->end - range->begin;
    });
}

hipError_t hipGetSymbolAddress(void** pointer, const void* symbol) {
    return api([&](Device& device) {
        pointee(pointer) = reinterpret_cast<void*>(device.variable(symbol).begin);
    });
}
hipError_t hipGetSymbolSize(size_t* size, const void* symbol) {
    return api([&](Device& device) {
        const Range range = device.variable(symbol);
        pointee(size) = range.end - range.begin;
    });
}
hipError_t hipGetFuncBySymbol(hipFunction_t* function, const void* stub) {
    return api([&](Device& device) { pointee(function) = device.function(stub); });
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
