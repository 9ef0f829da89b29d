// HIP calls: the device and its properties, and the emulator's own two calls.
#include "runtime/device.hpp"
#include "runtime/report.hpp"

#include <algorithm>
#include <cstdio>

using namespace ck_emu;

namespace {

void check_ordinal(int ordinal) { require(ordinal == 0, hipErrorInvalidDevice); }

hipDeviceProp_t properties(const Device& device) {
    const Chip& chip = device.chip;
    const ComputeUnit unit = chip.compute_unit();
    const std::string arch(chip.name);
    const int wave = wave_size(device.arch);
    hipDeviceProp_t p{};
    std::snprintf(p.name, sizeof p.name, "ck-emu %s", arch.c_str());
    std::snprintf(p.gcnArchName, sizeof p.gcnArchName, "%s%s", arch.c_str(),
                  is_cdna(device.arch) ? ":sramecc+:xnack-" : "");
    std::memcpy(p.uuid.bytes, p.name, sizeof p.uuid.bytes);
    p.major = chip.major;
    p.minor = chip.minor;
    p.warpSize = wave;
    p.multiProcessorCount = device.compute_units();
    p.maxThreadsPerBlock = max_block_size;
    std::ranges::fill(p.maxThreadsDim, max_block_size);
    std::ranges::copy(max_grid_size, p.maxGridSize);
    p.maxBlocksPerMultiProcessor = ComputeUnit::simds * unit.waves_per_simd;
    p.maxThreadsPerMultiProcessor = p.maxBlocksPerMultiProcessor * wave;
    p.regsPerBlock = p.regsPerMultiprocessor = ComputeUnit::simds * unit.registers_per_lane * wave;
    p.sharedMemPerBlock = p.sharedMemPerBlockOptin = lds_capacity(device.arch);
    p.sharedMemPerMultiprocessor = p.maxSharedMemoryPerMultiProcessor = unit.lds_bytes;
    p.totalGlobalMem = device.memory.capacity();
    p.totalConstMem = p.memPitch = 0x7fffffff;
    p.textureAlignment = p.texturePitchAlignment = p.surfaceAlignment = 256;
    p.l2CacheSize = chip.l2_kibibytes << 10;
    // Placeholders that programs can divide by: the emulator has no clock.
    p.clockRate = p.memoryClockRate = p.clockInstructionRate = 1'000'000;
    p.memoryBusWidth = 256;
    p.asyncEngineCount = p.deviceOverlap = p.concurrentKernels = p.streamPrioritiesSupported = 1;
    p.unifiedAddressing = p.canMapHostMemory = p.hostRegisterSupported = 1;
    p.canUseHostPointerForRegisteredMem = p.hostNativeAtomicSupported = 1;
    p.managedMemory = p.concurrentManagedAccess = p.memoryPoolsSupported = p.isLargeBar = 1;
    p.globalL1CacheSupported = p.localL1CacheSupported = 1;
    hipDeviceArch_t& has = p.arch;
    has.hasGlobalInt32Atomics = has.hasSharedInt32Atomics = has.hasFloatAtomicAdd = 1;
    has.hasGlobalInt64Atomics = has.hasSharedInt64Atomics = has.hasDoubles = has.has3dGrid = 1;
    has.hasGlobalFloatAtomicExch = has.hasSharedFloatAtomicExch = has.hasThreadFenceSystem = 1;
    has.hasWarpVote = has.hasWarpBallot = has.hasWarpShuffle = 1;
    return p;
}

/// An attribute that is not named here is a feature that the device lacks, or an id: 0.
std::size_t attribute(const hipDeviceProp_t& p, hipDeviceAttribute_t which) {
    switch (which) {
    case hipDeviceAttributeAsyncEngineCount: return p.asyncEngineCount;
    case hipDeviceAttributeCanMapHostMemory: return p.canMapHostMemory;
    case hipDeviceAttributeCanUseHostPointerForRegisteredMem:
        return p.canUseHostPointerForRegisteredMem;
    case hipDeviceAttributeClockInstructionRate:
    case hipDeviceAttributeWallClockRate: return p.clockInstructionRate;
    case hipDeviceAttributeClockRate: return p.clockRate;
    case hipDeviceAttributeComputeCapabilityMajor: return p.major;
    case hipDeviceAttributeComputeCapabilityMinor: return p.minor;
    case hipDeviceAttributeConcurrentKernels: return p.concurrentKernels;
    case hipDeviceAttributeConcurrentManagedAccess: return p.concurrentManagedAccess;
    case hipDeviceAttributeDeviceOverlap: return p.deviceOverlap;
    case hipDeviceAttributeGlobalL1CacheSupported: return p.globalL1CacheSupported;
    case hipDeviceAttributeHostNativeAtomicSupported: return p.hostNativeAtomicSupported;
    case hipDeviceAttributeHostRegisterSupported: return p.hostRegisterSupported;
    case hipDeviceAttributeIsLargeBar: return p.isLargeBar;
    case hipDeviceAttributeL2CacheSize: return p.l2CacheSize;
    case hipDeviceAttributeLocalL1CacheSupported: return p.localL1CacheSupported;
    case hipDeviceAttributeManagedMemory: return p.managedMemory;
    case hipDeviceAttributeMaxBlockDimX: return p.maxThreadsDim[0];
    case hipDeviceAttributeMaxBlockDimY: return p.maxThreadsDim[1];
    case hipDeviceAttributeMaxBlockDimZ: return p.maxThreadsDim[2];
    case hipDeviceAttributeMaxBlocksPerMultiProcessor: return p.maxBlocksPerMultiProcessor;
    case hipDeviceAttributeMaxGridDimX: return p.maxGridSize[0];
    case hipDeviceAttributeMaxGridDimY: return p.maxGridSize[1];
    case hipDeviceAttributeMaxGridDimZ: return p.maxGridSize[2];
    case hipDeviceAttributeMaxPitch: return p.memPitch;
    case hipDeviceAttributeMaxRegistersPerBlock: return p.regsPerBlock;
    case hipDeviceAttributeMaxRegistersPerMultiprocessor: return p.regsPerMultiprocessor;
    case hipDeviceAttributeMaxSharedMemoryPerBlock:
    case hipDeviceAttributeSharedMemPerBlockOptin: return p.sharedMemPerBlock;
    case hipDeviceAttributeMaxSharedMemoryPerMultiprocessor:
    case hipDeviceAttributeSharedMemPerMultiprocessor: return p.sharedMemPerMultiprocessor;
    case hipDeviceAttributeMaxThreadsDim:
    case hipDeviceAttributeMaxThreadsPerBlock: return p.maxThreadsPerBlock;
    case hipDeviceAttributeMaxThreadsPerMultiProcessor: return p.maxThreadsPerMultiProcessor;
    case hipDeviceAttributeMemoryBusWidth: return p.memoryBusWidth;
    case hipDeviceAttributeMemoryClockRate: return p.memoryClockRate;
    case hipDeviceAttributeMemoryPoolsSupported: return p.memoryPoolsSupported;
    case hipDeviceAttributeMultiprocessorCount:
    case hipDeviceAttributePhysicalMultiProcessorCount: return p.multiProcessorCount;
    case hipDeviceAttributeStreamPrioritiesSupported: return p.streamPrioritiesSupported;
    case hipDeviceAttributeSurfaceAlignment: return p.surfaceAlignment;
    case hipDeviceAttributeTextureAlignment: return p.textureAlignment;
    case hipDeviceAttributeTexturePitchAlignment: return p.texturePitchAlignment;
    case hipDeviceAttributeTotalConstantMemory: return p.totalConstMem;
    case hipDeviceAttributeTotalGlobalMem: return p.totalGlobalMem;
    case hipDeviceAttributeUnifiedAddressing: return p.unifiedAddressing;
    case hipDeviceAttributeWarpSize: return p.warpSize;
    default: require(which < hipDeviceAttributeVendorSpecificBegin); return 0;
    }
}

/// For the calls that answer one question about device `ordinal`.
template <typename T, typename Get>
hipError_t answer(T* result, int ordinal, const Get& get) {
    return api([&](Device& device) {
        check_ordinal(ordinal);
        pointee(result) = get(device);
    });
}

} // namespace

#pragma GCC visibility push(default)
extern "C" {

/// Sets a flag (named without its dashes) for the work submitted from now on; a null `name` returns
/// to the command line's settings. Returns 0, or says what is wrong and returns 1.
int ck_emu_set_option(const char* name, const char* value) {
    return hipSuccess != api([&](Device& device) {
               if (name == nullptr) {
                   device.settings = device.command_line;
                   return;
               }
               try {
                   if (name == Bytes("arch") || name == Bytes("report"))
                       throw std::invalid_argument(name + std::string(" is fixed for the run"));
                   Settings changed = device.settings;
                   apply_flag(changed, name, value != nullptr ? value : "");
                   check_estimate(changed);
                   device.settings = std::move(changed);
               } catch (const std::invalid_argument& error) {
                   throw Error{hipErrorInvalidValue,
                               std::string("ck_emu_set_option: ") + error.what()};
               }
           });
}

/// The number of findings in the work that has run so far.
unsigned long ck_emu_finding_count() { return finding_count(); }

hipError_t hipInit(unsigned flags) {
    return api([&](Device&) { require(flags == 0); });
}
hipError_t hipRuntimeGetVersion(int* version) {
    return answer(version, 0, [](Device&) { return HIP_VERSION; });
}
hipError_t hipDriverGetVersion(int* version) { return hipRuntimeGetVersion(version); }

hipError_t hipGetDeviceCount(int* count) {
    if (count != nullptr) *count = 0;
    return answer(count, 0, [](Device&) { return 1; });
}
hipError_t hipDeviceGet(hipDevice_t* result, int ordinal) {
    return answer(result, ordinal, [](Device&) { return 0; });
}
hipError_t hipGetDevice(int* ordinal) { return hipDeviceGet(ordinal, 0); }
hipError_t hipSetDevice(int ordinal) {
    return api([&](Device&) { check_ordinal(ordinal); });
}
hipError_t hipDeviceCanAccessPeer(int* can, int ordinal, int peer) {
    return answer(can, ordinal | peer, [](Device&) { return 0; });
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t* result, int ordinal) {
    return answer(result, ordinal, properties);
}
hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t which, int ordinal) {
    return answer(value, ordinal, [&](Device& device) {
        return std::min<std::size_t>(attribute(properties(device), which), 0x7fffffff);
    });
}
hipError_t hipDeviceTotalMem(size_t* bytes, hipDevice_t ordinal) {
    return answer(bytes, ordinal, [](Device& device) { return device.memory.capacity(); });
}
hipError_t hipDeviceComputeCapability(int* major, int* minor, hipDevice_t ordinal) {
    return answer(major, ordinal, [&](Device& device) {
        pointee(minor) = device.chip.minor;
        return device.chip.major;
    });
}
hipError_t hipDeviceGetName(char* name, int size, hipDevice_t ordinal) {
    return api([&](Device& device) {
        check_ordinal(ordinal);
        require(name != nullptr && size > 0);
        std::snprintf(name, size, "%s", properties(device).name);
    });
}

hipError_t hipGetDeviceFlags(unsigned* flags) {
    return answer(flags, 0, [](Device& device) { return device.flags; });
}
hipError_t hipSetDeviceFlags(unsigned flags) {
    return api([&](Device& device) { device.flags = flags; });
}
hipError_t hipDeviceGetLimit(size_t* value, hipLimit_t limit) {
    return answer(value, 0, [&](Device& device) {
        require(limit == hipLimitStackSize, hipErrorUnsupportedLimit);
        return device.stack_bytes;
    });
}
hipError_t hipDeviceSetLimit(hipLimit_t limit, size_t value) {
    return api([&](Device& device) {
        require(limit == hipLimitStackSize, hipErrorUnsupportedLimit);
        require(value <= std::size_t{128} * 1024);
        device.stack_bytes = value;
    });
}
/// A hint that AMD's devices ignore too.
hipError_t hipDeviceSetCacheConfig(hipFuncCache_t) { return hipSetDevice(0); }

hipError_t hipDeviceSynchronize() {
    return api([](Device& device) {
        device.streams.refuse_in_capture("hipDeviceSynchronize");
        device.streams.synchronize_all();
    });
}
hipError_t hipDeviceReset() {
    return api([](Device& device) {
        device.streams.reset();
        device.events.clear();
        device.executable_graphs.clear();
        device.graphs.clear();
        device.memory.reset();
    });
}

} // extern "C"
#pragma GCC visibility pop
