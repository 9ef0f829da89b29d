// HIP calls: copies and fills.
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
    if (!on_device && device.memory.find(rows.start) == nullptr) return nullptr;
    std::size_t extent = 0;
    if (__builtin_mul_overflow(rows.pitch, shape.height - 1, &extent) ||
        __builtin_add_overflow(extent, shape.width, &extent))
        extent = SIZE_MAX;
    return &device.memory.holding(rows.start, extent, role);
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
                               [=, &device, staged = std::move(staged)](const Settings&) {
                                   locate(device, to, shape, true, "a queued copy's destination");
                                   copy_rows(to, {staged.data(), shape.width}, shape);
                               });
        return;
    }
    device.streams.enqueue(stream, hipGraphNodeTypeMemcpy, [=, &device](const Settings&) {
        // Queued work, and a graph, can outlive the memory that they name.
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

} // namespace

#pragma GCC visibility push(default)
extern "C" {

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
