// HIP calls: allocating, registering and asking about memory.
#include "runtime/device.hpp"

using namespace ck_emu;

namespace {

using Kind = Memory::Kind;

bool is_host(Kind kind) { return kind == Kind::pinned || kind == Kind::registered; }

hipError_t allocate(const char* call, void** pointer, std::size_t size, Kind kind,
                    unsigned flags = 0) {
    return api([&](Device& device) {
        pointee(pointer) = nullptr;
        device.streams.refuse_in_capture(call);
        if (size != 0) *pointer = device.memory.allocate(size, kind, flags);
    });
}

const Memory::Block& block_at(Device& device, const void* pointer,
                              hipError_t code = hipErrorInvalidValue) {
    const Memory::Block* block = device.memory.find(pointer);
    if (block == nullptr) throw Error{code};
    return *block;
}

void check_freeable(Device& device, const void* pointer) {
    const Memory::Block& block = block_at(device, pointer);
    require(block.range.begin == address_of(pointer) && block.kind < Kind::registered);
    if (block.free_is_queued)
        throw Error{hipErrorInvalidValue, "hipFreeAsync has already freed this allocation"};
}

/// For hints about where managed memory should live: there is only one place.
hipError_t accept_hint(const void* pointer, std::size_t size, int ordinal, hipStream_t stream) {
    return api([&](Device& device) {
        require(ordinal == 0 || ordinal == hipCpuDeviceId, hipErrorInvalidDevice);
        std::ignore = device.streams[stream];
        device.memory.holding(pointer, size, "a hint's range");
    });
}

} // namespace

#pragma GCC visibility push(default)
extern "C" {

hipError_t hipMalloc(void** pointer, size_t size) {
    return allocate("hipMalloc", pointer, size, Kind::device);
}
hipError_t hipExtMallocWithFlags(void** pointer, size_t size, unsigned flags) {
    return allocate("hipExtMallocWithFlags", pointer, size, Kind::device, flags);
}
hipError_t hipMallocManaged(void** pointer, size_t size, unsigned flags) {
    if (flags != hipMemAttachGlobal && flags != hipMemAttachHost)
        return last_error = hipErrorInvalidValue;
    return allocate("hipMallocManaged", pointer, size, Kind::managed, flags);
}
hipError_t hipHostMalloc(void** pointer, size_t size, unsigned flags) {
    return allocate("hipHostMalloc", pointer, size, Kind::pinned, flags);
}
hipError_t hipHostAlloc(void** pointer, size_t size, unsigned flags) {
    return hipHostMalloc(pointer, size, flags);
}
hipError_t hipMallocHost(void** pointer, size_t size) { return hipHostMalloc(pointer, size, 0); }
hipError_t hipMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height) {
    if (pitch == nullptr) return last_error = hipErrorInvalidValue;
    *pitch = round_up(width, 256);
    std::size_t size = 0;
    if (*pitch < width || __builtin_mul_overflow(*pitch, height, &size)) size = SIZE_MAX;
    return allocate("hipMallocPitch", pointer, size, Kind::device);
}

hipError_t hipFree(void* pointer) {
    return api([&](Device& device) {
        if (pointer == nullptr) return;
        device.streams.refuse_in_capture("freeing memory");
        device.streams.synchronize_all();
        check_freeable(device, pointer);
        device.memory.release(address_of(pointer));
    });
}
hipError_t hipHostFree(void* pointer) { return hipFree(pointer); }
hipError_t hipFreeHost(void* pointer) { return hipFree(pointer); }

hipError_t hipMallocAsync(void** pointer, size_t size, hipStream_t handle) {
    return api([&](Device& device) {
        pointee(pointer) = nullptr;
        Stream& stream = device.streams[handle];
        if (size == 0) return;
        void* const start = *pointer = device.memory.allocate(size, Kind::device);
        // Each replay of a graph gets the block fresh.
        if (stream.end.capture)
            device.streams.enqueue(stream, hipGraphNodeTypeMemAlloc, [=, &device](const Settings&) {
                device.memory.holding(start, size, "a graph's allocation");
                device.memory.fill(start, fresh_byte, size);
            });
    });
}
hipError_t hipFreeAsync(void* pointer, hipStream_t handle) {
    return api([&](Device& device) {
        Stream& stream = device.streams[handle];
        if (pointer == nullptr) return;
        check_freeable(device, pointer);
        // The block goes with the last copy of the work: once it has run, or with its graph. A
        // call that the stream refuses frees nothing.
        const auto owner = std::make_shared<std::shared_ptr<void>>();
        device.streams.enqueue(stream, hipGraphNodeTypeMemFree, [owner](const Settings&) {});
        device.memory.queue_free(address_of(pointer));
        owner->reset(pointer, [&device](void* block) { device.memory.release(address_of(block)); });
    });
}

hipError_t hipHostRegister(void* pointer, size_t size, unsigned flags) {
    return api([&](Device& device) {
        const Range range{address_of(pointer), address_of(pointer) + size};
        require(pointer != nullptr && range.end > range.begin);
        require(device.memory.add({range, Kind::registered, flags}),
                hipErrorHostMemoryAlreadyRegistered);
    });
}
hipError_t hipHostUnregister(void* pointer) {
    return api([&](Device& device) {
        device.streams.refuse_in_capture("hipHostUnregister");
        device.streams.drain();
        const Memory::Block& block = block_at(device, pointer, hipErrorHostMemoryNotRegistered);
        require(block.kind == Kind::registered && block.range.begin == address_of(pointer),
                hipErrorHostMemoryNotRegistered);
        device.memory.release(address_of(pointer));
    });
}
hipError_t hipHostGetDevicePointer(void** result, void* pointer, unsigned flags) {
    return api([&](Device& device) {
        require(flags == 0 && is_host(block_at(device, pointer).kind));
        pointee(result) = pointer;
    });
}
hipError_t hipHostGetFlags(unsigned* flags, void* pointer) {
    return api([&](Device& device) {
        require(is_host(block_at(device, pointer).kind));
        pointee(flags) = block_at(device, pointer).flags;
    });
}

hipError_t hipMemGetInfo(size_t* available, size_t* total) {
    return api([&](Device& device) {
        if (available != nullptr) *available = device.memory.available();
        if (total != nullptr) *total = device.memory.capacity();
    });
}
hipError_t hipMemGetAddressRange(hipDeviceptr_t* base, size_t* size, hipDeviceptr_t pointer) {
    return api([&](Device& device) {
        const Memory::Block& block = block_at(device, pointer, hipErrorNotFound);
        if (base != nullptr) *base = reinterpret_cast<void*>(block.range.begin);
        if (size != nullptr) *size = block.size();
    });
}
hipError_t hipPointerGetAttributes(hipPointerAttribute_t* attributes, const void* pointer) {
    return api([&](Device& device) {
        pointee(attributes) = {.type = hipMemoryTypeUnregistered, .device = hipInvalidDeviceId};
        const Memory::Block* block = device.memory.find(pointer);
        if (block == nullptr) return;
        const bool managed = block->kind == Kind::managed;
        void* const same = const_cast<void*>(pointer);
        *attributes = {.type = managed                ? hipMemoryTypeManaged
                               : is_host(block->kind) ? hipMemoryTypeHost
                                                      : hipMemoryTypeDevice,
                       .device = 0,
                       .devicePointer = same,
                       .hostPointer = managed || is_host(block->kind) ? same : nullptr,
                       .isManaged = managed,
                       .allocationFlags = block->flags};
    });
}
hipError_t hipMemPrefetchAsync(const void* pointer, size_t size, int ordinal, hipStream_t stream) {
    return accept_hint(pointer, size, ordinal, stream);
}
hipError_t hipMemAdvise(const void* pointer, size_t size, hipMemoryAdvise advice, int ordinal) {
    const bool names_device = advice == hipMemAdviseSetPreferredLocation ||
                              advice == hipMemAdviseSetAccessedBy ||
                              advice == hipMemAdviseUnsetAccessedBy;
    return accept_hint(pointer, size, names_device ? ordinal : 0, nullptr);
}

} // extern "C"
#pragma GCC visibility pop
