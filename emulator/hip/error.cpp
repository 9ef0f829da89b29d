// HIP calls: the last error, and the texts of errors.
#include "runtime/device.hpp"

#include <algorithm>
#include <utility>

using namespace ck_emu;

namespace ck_emu {
/// The body of every definition in missing.cpp.
int missing_call(const char* name) {
    return api([&](Device&) { unsupported(std::string("the HIP call ") + name); });
}
} // namespace ck_emu

namespace {

struct ErrorText {
    hipError_t code;
    const char* name;
    const char* description;
};
#define CK_EMU_ERROR(code, description) {code, #code, description}
/// Every code that the emulator returns, and those that libraries commonly pass on.
constexpr ErrorText error_texts[] = {
    CK_EMU_ERROR(hipSuccess, "no error"),
    CK_EMU_ERROR(hipErrorInvalidValue, "invalid argument"),
    CK_EMU_ERROR(hipErrorOutOfMemory, "out of memory"),
    CK_EMU_ERROR(hipErrorNotInitialized, "initialization error"),
    CK_EMU_ERROR(hipErrorInvalidConfiguration, "invalid configuration argument"),
    CK_EMU_ERROR(hipErrorInvalidPitchValue, "invalid pitch argument"),
    CK_EMU_ERROR(hipErrorInvalidSymbol, "invalid device symbol"),
    CK_EMU_ERROR(hipErrorInvalidDevicePointer, "invalid device pointer"),
    CK_EMU_ERROR(hipErrorInvalidMemcpyDirection, "invalid copy direction for memcpy"),
    CK_EMU_ERROR(hipErrorMissingConfiguration, "__global__ function call is not configured"),
    CK_EMU_ERROR(hipErrorInvalidDeviceFunction, "invalid device function"),
    CK_EMU_ERROR(hipErrorNoDevice, "no ROCm-capable device is detected"),
    CK_EMU_ERROR(hipErrorInvalidDevice, "invalid device ordinal"),
    CK_EMU_ERROR(hipErrorInvalidImage, "device kernel image is invalid"),
    CK_EMU_ERROR(hipErrorNoBinaryForGpu, "no kernel image is available for the device"),
    CK_EMU_ERROR(hipErrorUnsupportedLimit, "limit is not supported on this architecture"),
    CK_EMU_ERROR(hipErrorFileNotFound, "file not found"),
    CK_EMU_ERROR(hipErrorInvalidHandle, "invalid resource handle"),
    CK_EMU_ERROR(hipErrorIllegalState, "the operation cannot be performed in the present state"),
    CK_EMU_ERROR(hipErrorNotFound, "named symbol not found"),
    CK_EMU_ERROR(hipErrorNotReady, "device not ready"),
    CK_EMU_ERROR(hipErrorIllegalAddress, "an illegal memory access was encountered"),
    CK_EMU_ERROR(hipErrorLaunchOutOfResources, "too many resources requested for launch"),
    CK_EMU_ERROR(hipErrorLaunchTimeOut, "the launch timed out and was terminated"),
    CK_EMU_ERROR(hipErrorAssert, "device-side assert triggered"),
    CK_EMU_ERROR(hipErrorHostMemoryAlreadyRegistered, "the memory range is already registered"),
    CK_EMU_ERROR(hipErrorHostMemoryNotRegistered, "the pointer is not registered memory"),
    CK_EMU_ERROR(hipErrorLaunchFailure, "unspecified launch failure"),
    CK_EMU_ERROR(hipErrorNotSupported, "operation not supported"),
    CK_EMU_ERROR(hipErrorStreamCaptureUnsupported, "operation not permitted during capture"),
    CK_EMU_ERROR(hipErrorStreamCaptureInvalidated, "an earlier error invalidated the capture"),
    CK_EMU_ERROR(hipErrorStreamCaptureMerge, "the operation would merge two captures"),
    CK_EMU_ERROR(hipErrorStreamCaptureUnmatched, "the capture was not begun in this stream"),
    CK_EMU_ERROR(hipErrorStreamCaptureUnjoined, "the capturing stream has unjoined work"),
    CK_EMU_ERROR(hipErrorStreamCaptureIsolation, "dependency on work outside the capture"),
    CK_EMU_ERROR(hipErrorStreamCaptureImplicit, "the null stream would depend on a capture"),
    CK_EMU_ERROR(hipErrorCapturedEvent, "operation not permitted on a captured event"),
    CK_EMU_ERROR(hipErrorStreamCaptureWrongThread, "the capture belongs to another thread"),
    CK_EMU_ERROR(hipErrorUnknown, "unknown error"),
};

const ErrorText& describe(hipError_t code) {
    return *std::find_if(std::begin(error_texts), std::end(error_texts) - 1,
                         [&](const ErrorText& text) { return text.code == code; });
}

} // namespace

#pragma GCC visibility push(default)
extern "C" {

hipError_t hipGetLastError() { return std::exchange(last_error, hipSuccess); }
hipError_t hipExtGetLastError() { return hipGetLastError(); }
hipError_t hipPeekAtLastError() { return last_error; }
const char* hipGetErrorName(hipError_t code) { return describe(code).name; }
const char* hipGetErrorString(hipError_t code) { return describe(code).description; }

} // extern "C"
#pragma GCC visibility pop
