// HIP calls: allocation, copies and fills.
#include "runtime/device.hpp"

using namespace ck_emu;

namespace {

using Kind = Memory::Kind;
#if HIP_VERSION_MAJOR >= 7
using HostSource = const void*;
#else
using HostSource = void*;
#endif

/// A copy from pageable memory up to this size is staged; a larger one waits for its stream.
constexpr std::size_t most_staged_bytes = std::size_t{16} << 20;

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
}

/// `height` rows of `width` bytes.
struct Shape {
    std::size_t width;
    std::size_t height = 1;

    bool empty() const { return width == 0 || height == 0; }
};
struct Rows {
    const void* start;
    std::size_t pitch = 0;

    char* operator[](std::size_t row) const {
        return const_cast<char*>(static_cast<const char*>(start)) + row * pitch;
    }
};

/// The block that holds all of `rows`, or null for pageable host memory.
const Memory::Block* locate(Device& device, Rows rows, Shape shape, bool on_device,
                            const std::string& role) {
    require(rows.start != nullptr);
    const Memory::Block* block = device.memory.find(rows.start);
    if (block == nullptr) {
        if (on_device) throw Error{hipErrorInvalidValue, role + " is not in a live allocation"};
        return nullptr;
    }
    const std::uint64_t room = block->range.end - address_of(rows.start);
    if (shape.width > room ||
        (shape.height > 1 && rows.pitch > (room - shape.width) / (shape.height - 1)))
        throw Error{hipErrorInvalidValue, role + " runs past the end of its allocation of " +
                                              std::to_string(block->size()) + " bytes"};
    return block;
}

void copy_rows(Rows to, Rows from, Shape shape) {
    for (std::size_t row = 0; row < shape.height; ++row)
        std::memmove(to[row], from[row], shape.width);
}

/// How a call that moves data relates to the host: the plain calls block, the Async ones need not.
struct Queue {
    hipStream_t stream = nullptr;
    bool blocking = false;
};
constexpr Queue blocking_call{.blocking = true};

Stream& resolve(Device& device, Queue queue) {
    if (queue.blocking)
        device.streams.refuse_in_capture("a synchronous copy or fill",
                                         hipErrorStreamCaptureImplicit);
    return device.streams[queue.stream];
}

void copy(Device& device, Rows to, Rows from, Shape shape, hipMemcpyKind kind, Queue queue) {
    const bool within_device =
        kind == hipMemcpyDeviceToDevice || kind == hipMemcpyDeviceToDeviceNoCU;
    require(kind <= hipMemcpyDefault || within_device, hipErrorInvalidMemcpyDirection);
    Stream& stream = resolve(device, queue);
    if (shape.empty()) return;
    const Memory::Block* target = locate(
        device, to, shape, within_device || kind == hipMemcpyHostToDevice, "a copy's destination");
    const Memory::Block* source = locate(
        device, from, shape, within_device || kind == hipMemcpyDeviceToHost, "a copy's source");

    // The host waits as little as HIP allows: never between device blocks, and always when the
    // call could not otherwise be done with pageable memory by the time it returns.
    const bool captured = stream.end.capture != nullptr;
    if (!captured && !queue.blocking && source == nullptr && target != nullptr &&
        shape.width * shape.height <= most_staged_bytes) {
        std::string staged(shape.width * shape.height, '\0');
        copy_rows({staged.data(), shape.width}, from, shape);
        device.streams.enqueue(stream, hipGraphNodeTypeMemcpy,
                               [=, staged = std::move(staged)](const Settings&) {
                                   copy_rows(to, {staged.data(), shape.width}, shape);
                               });
        return;
    }
    device.streams.enqueue(stream, hipGraphNodeTypeMemcpy, [=, &device](const Settings&) {
        // A graph can outlive the memory that it names.
        locate(device, to, shape, target != nullptr, "a queued copy's destination");
        locate(device, from, shape, source != nullptr, "a queued copy's source");
        copy_rows(to, from, shape);
    });
    const auto holds_host = [&](const void* pointer) {
        const Memory::Block* block = device.memory.find(pointer);
        return block == nullptr || (queue.blocking && block->kind != Kind::device);
    };
    if (!captured && (holds_host(to.start) || holds_host(from.start)))
        device.streams.synchronize(stream);
}

hipError_t copy(void* to, const void* from, std::size_t size, hipMemcpyKind kind, Queue queue) {
    return api([&](Device& device) { copy(device, {to}, {from}, {size}, kind, queue); });
}

hipError_t copy_2d(Rows to, Rows from, Shape shape, hipMemcpyKind kind, Queue queue) {
    return api([&](Device& device) {
        require(shape.width <= to.pitch && shape.width <= from.pitch, hipErrorInvalidPitchValue);
        copy(device, to, from, shape, kind, queue);
    });
}

Rows symbol_rows(Device& device, const void* symbol, std::size_t size, std::size_t offset) {
    const Range range = device.variable(symbol);
    require(offset <= range.end - range.begin && size <= range.end - range.begin - offset);
    return {reinterpret_cast<const void*>(range.begin + offset)};
}

hipError_t copy_to_symbol(const void* symbol, const void* from, std::size_t size,
                          std::size_t offset, hipMemcpyKind kind, Queue queue) {
    return api([&](Device& device) {
        require(kind != hipMemcpyHostToHost && kind != hipMemcpyDeviceToHost,
                hipErrorInvalidMemcpyDirection);
        copy(device, symbol_rows(device, symbol, size, offset), {from}, {size}, kind, queue);
    });
}

hipError_t copy_from_symbol(void* to, const void* symbol, std::size_t size, std::size_t offset,
                            hipMemcpyKind kind, Queue queue) {
    return api([&](Device& device) {
        require(kind != hipMemcpyHostToHost && kind != hipMemcpyHostToDevice,
                hipErrorInvalidMemcpyDirection);
        copy(device, {to}, symbol_rows(device, symbol, size, offset), {size}, kind, queue);
    });
}

/// `elements` counts values of type T, not bytes.
template <typename T>
hipError_t fill(Rows to, T value, Shape elements, Queue queue) {
    return api([&](Device& device) {
        Stream& stream = resolve(device, queue);
        if (elements.empty()) return;
        require(elements.width <= SIZE_MAX / sizeof(T));
        const Shape shape{elements.width * sizeof(T), elements.height};
        require(shape.height == 1 || shape.width <= to.pitch);
        const Kind kind = locate(device, to, shape, true, "a fill's destination")->kind;
        device.streams.enqueue(stream, hipGraphNodeTypeMemset, [=, &device](const Settings&) {
            locate(device, to, shape, true, "a queued fill's destination");
            for (std::size_t row = 0; row < shape.height; ++row) {
                if (sizeof(T) == 1 || value == 0)
                    device.memory.fill(to[row], value, shape.width);
                else
                    for (std::size_t i = 0; i < shape.width; i += sizeof(T))
                        std::memcpy(to[row] + i, &value, sizeof(T));
            }
        });
        // Even the plain call returns at once when it fills device memory.
        if (queue.blocking && kind != Kind::device) device.streams.synchronize(stream);
    });
}

/// For hints about where managed memory should live: there is only one place.
hipError_t accept_hint(const void* pointer, std::size_t size) {
    return api([&](Device& device) { locate(device, {pointer}, {size}, true, "a hint's range"); });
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
    *pitch = (width + 255) / 256 * 256;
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
                locate(device, {start}, {size}, true, "a graph's allocation");
                device.memory.fill(start, fresh_byte, size);
            });
    });
}
hipError_t hipFreeAsync(void* pointer, hipStream_t handle) {
    return api([&](Device& device) {
        Stream& stream = device.streams[handle];
        if (pointer == nullptr) return;
        check_freeable(device, pointer);
        // The block goes with the last copy of the work: once it has run, or with its graph.
        const std::shared_ptr<void> owner(
            pointer, [&device](void* block) { device.memory.release(address_of(block)); });
        device.streams.enqueue(stream, hipGraphNodeTypeMemFree, [owner](const Settings&) {});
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
hipError_t hipMemPrefetchAsync(const void* pointer, size_t size, int, hipStream_t) {
    return accept_hint(pointer, size);
}
hipError_t hipMemAdvise(const void* pointer, size_t size, hipMemoryAdvise, int) {
    return accept_hint(pointer, size);
}

hipError_t hipMemcpy(void* to, const void* from, size_t size, hipMemcpyKind kind) {
    return copy(to, from, size, kind, blocking_call);
}
hipError_t hipMemcpyAsync(void* to, const void* from, size_t size, hipMemcpyKind kind,
                          hipStream_t stream) {
    return copy(to, from, size, kind, {stream});
}
hipError_t hipMemcpyWithStream(void* to, const void* from, size_t size, hipMemcpyKind kind,
                               hipStream_t stream) {
    return copy(to, from, size, kind, {.stream = stream, .blocking = true});
}
hipError_t hipMemcpyHtoD(hipDeviceptr_t to, HostSource from, size_t size) {
    return copy(to, from, size, hipMemcpyHostToDevice, blocking_call);
}
hipError_t hipMemcpyDtoH(void* to, hipDeviceptr_t from, size_t size) {
    return copy(to, from, size, hipMemcpyDeviceToHost, blocking_call);
}
hipError_t hipMemcpyDtoD(hipDeviceptr_t to, hipDeviceptr_t from, size_t size) {
    return copy(to, from, size, hipMemcpyDeviceToDevice, blocking_call);
}
hipError_t hipMemcpyHtoDAsync(hipDeviceptr_t to, HostSource from, size_t size, hipStream_t stream) {
    return copy(to, from, size, hipMemcpyHostToDevice, {stream});
}
hipError_t hipMemcpyDtoHAsync(void* to, hipDeviceptr_t from, size_t size, hipStream_t stream) {
    return copy(to, from, size, hipMemcpyDeviceToHost, {stream});
}
hipError_t hipMemcpyDtoDAsync(hipDeviceptr_t to, hipDeviceptr_t from, size_t size,
                              hipStream_t stream) {
    return copy(to, from, size, hipMemcpyDeviceToDevice, {stream});
}
hipError_t hipMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                       size_t height, hipMemcpyKind kind) {
    return copy_2d({to, to_pitch}, {from, from_pitch}, {width, height}, kind, blocking_call);
}
hipError_t hipMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                            size_t width, size_t height, hipMemcpyKind kind, hipStream_t stream) {
    return copy_2d({to, to_pitch}, {from, from_pitch}, {width, height}, kind, {stream});
}

hipError_t hipMemcpyToSymbol(const void* symbol, const void* from, size_t size, size_t offset,
                             hipMemcpyKind kind) {
    return copy_to_symbol(symbol, from, size, offset, kind, blocking_call);
}
hipError_t hipMemcpyToSymbolAsync(const void* symbol, const void* from, size_t size, size_t offset,
                                  hipMemcpyKind kind, hipStream_t stream) {
    return copy_to_symbol(symbol, from, size, offset, kind, {stream});
}
hipError_t hipMemcpyFromSymbol(void* to, const void* symbol, size_t size, size_t offset,
                               hipMemcpyKind kind) {
    return copy_from_symbol(to, symbol, size, offset, kind, blocking_call);
}
hipError_t hipMemcpyFromSymbolAsync(void* to, const void* symbol, size_t size, size_t offset,
                                    hipMemcpyKind kind, hipStream_t stream) {
    return copy_from_symbol(to, symbol, size, offset, kind, {stream});
}

hipError_t hipMemset(void* to, int value, size_t size) {
    return fill<std::uint8_t>({to}, value, {size}, blocking_call);
}
hipError_t hipMemsetAsync(void* to, int value, size_t size, hipStream_t stream) {
    return fill<std::uint8_t>({to}, value, {size}, {stream});
}
hipError_t hipMemsetD8(hipDeviceptr_t to, unsigned char value, size_t count) {
    return fill({to}, value, {count}, blocking_call);
}
hipError_t hipMemsetD8Async(hipDeviceptr_t to, unsigned char value, size_t count,
                            hipStream_t stream) {
    return fill({to}, value, {count}, {stream});
}
hipError_t hipMemsetD16(hipDeviceptr_t to, unsigned short value, size_t count) {
    return fill({to}, value, {count}, blocking_call);
}
hipError_t hipMemsetD16Async(hipDeviceptr_t to, unsigned short value, size_t count,
                             hipStream_t stream) {
    return fill({to}, value, {count}, {stream});
}
hipError_t hipMemsetD32(hipDeviceptr_t to, int value, size_t count) {
    return fill({to}, value, {count}, blocking_call);
}
hipError_t hipMemsetD32Async(hipDeviceptr_t to, int value, size_t count, hipStream_t stream) {
    return fill({to}, value, {count}, {stream});
}
hipError_t hipMemset2D(void* to, size_t pitch, int value, size_t width, size_t height) {
    return fill<std::uint8_t>({to, pitch}, value, {width, height}, blocking_call);
}
hipError_t hipMemset2DAsync(void* to, size_t pitch, int value, size_t width, size_t height,
                            hipStream_t stream) {
    return fill<std::uint8_t>({to, pitch}, value, {width, height}, {stream});
}

} // extern "C"
#pragma GCC visibility pop
