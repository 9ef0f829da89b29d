// HIP calls: streams, events and host functions.
#include "runtime/device.hpp"

#include <algorithm>

using namespace ck_emu;

namespace {
constexpr int least_priority = 1;
constexpr int greatest_priority = -1;
} // namespace

#pragma GCC visibility push(default)
extern "C" {

hipError_t hipStreamCreateWithPriority(hipStream_t* stream, unsigned flags, int priority) {
    return api([&](Device& device) {
        require(flags == hipStreamDefault || flags == hipStreamNonBlocking);
        device.streams.created.add(
            stream, std::make_shared<Stream>(
                        Stream{flags, std::clamp(priority, greatest_priority, least_priority)}));
    });
}
hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags) {
    return hipStreamCreateWithPriority(stream, flags, 0);
}
hipError_t hipStreamCreate(hipStream_t* stream) {
    return hipStreamCreateWithFlags(stream, hipStreamDefault);
}
hipError_t hipStreamDestroy(hipStream_t stream) {
    return api([&](Device& device) { device.streams.destroy(stream); });
}
hipError_t hipDeviceGetStreamPriorityRange(int* least, int* greatest) {
    return api([&](Device&) {
        if (least != nullptr) *least = least_priority;
        if (greatest != nullptr) *greatest = greatest_priority;
    });
}
hipError_t hipStreamGetFlags(hipStream_t stream, unsigned* flags) {
    return api([&](Device& device) { pointee(flags) = device.streams[stream].flags; });
}
hipError_t hipStreamGetPriority(hipStream_t stream, int* priority) {
    return api([&](Device& device) { pointee(priority) = device.streams[stream].priority; });
}
hipError_t hipStreamGetDevice(hipStream_t stream, hipDevice_t* ordinal) {
    return api([&](Device& device) {
        std::ignore = device.streams[stream];
        pointee(ordinal) = 0;
    });
}
int hipGetStreamDeviceId(hipStream_t stream) {
    hipDevice_t ordinal = 0;
    return hipStreamGetDevice(stream, &ordinal) == hipSuccess ? ordinal : -1;
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
    return api([&](Device& device) { device.streams.synchronize(device.streams[stream]); });
}
hipError_t hipStreamQuery(hipStream_t stream) {
    return api([&](Device& device) {
        require(device.streams.query(device.streams[stream]), hipErrorNotReady);
    });
}
hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags) {
    return api([&](Device& device) {
        require(flags == 0);
        device.streams.wait(device.streams[stream], device.events[event]);
    });
}

hipError_t hipLaunchHostFunc(hipStream_t stream, hipHostFn_t function, void* data) {
    return api([&](Device& device) {
        require(function != nullptr);
        device.streams.enqueue(device.streams[stream], hipGraphNodeTypeHost,
                               [=](const Settings&) { function(data); });
    });
}
hipError_t hipStreamAddCallback(hipStream_t stream, hipStreamCallback_t callback, void* data,
                                unsigned flags) {
    return api([&](Device& device) {
        require(callback != nullptr && flags == 0);
        require(!device.streams[stream].end.capture, hipErrorStreamCaptureUnsupported);
        device.streams.enqueue(device.streams[stream], hipGraphNodeTypeHost,
                               [=](const Settings&) { callback(stream, hipSuccess, data); });
    });
}

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags) {
    return api([&](Device& device) {
        constexpr unsigned known = hipEventBlockingSync | hipEventDisableTiming |
                                   hipEventInterprocess | hipEventDisableSystemFence |
                                   hipEventReleaseToDevice | hipEventReleaseToSystem;
        require((flags & ~known) == 0);
        device.events.add(event, std::make_shared<Event>(Event{flags}));
    });
}
hipError_t hipEventCreate(hipEvent_t* event) {
    return hipEventCreateWithFlags(event, hipEventDefault);
}
hipError_t hipEventDestroy(hipEvent_t event) {
    return api([&](Device& device) { device.events.remove(event); });
}
hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
    return api([&](Device& device) {
        device.streams.record(device.streams[stream], device.events[event]);
    });
}
hipError_t hipEventSynchronize(hipEvent_t event) {
    return api([&](Device& device) { device.streams.synchronize(device.events[event]); });
}
hipError_t hipEventQuery(hipEvent_t event) {
    return api([&](Device& device) {
        require(device.streams.query(device.events[event]), hipErrorNotReady);
    });
}
/// Always 0 ms: how long the emulator took says nothing about a GPU.
hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t stop) {
    return api([&](Device& device) {
        for (const Event* event : {&device.events[start], &device.events[stop]})
            require((event->flags & hipEventDisableTiming) == 0 && event->recorded.task &&
                        !event->recorded.capture,
                    hipErrorInvalidHandle);
        require(device.streams.query(device.events[stop]), hipErrorNotReady);
        device.streams.synchronize(device.events[start]);
        pointee(milliseconds) = 0;
    });
}

} // extern "C"
#pragma GCC visibility pop
