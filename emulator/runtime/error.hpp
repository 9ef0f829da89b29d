// How the runtime refuses a call: by an exception that the entry point turns into its code.
#pragma once

#include <hip/hip_runtime_api.h>

#include <string>

namespace ck_emu {

struct Error {
    hipError_t code;
    std::string reason; ///< Printed as a note, where the code alone would leave the user guessing.
};

inline void require(bool condition, hipError_t code = hipErrorInvalidValue) {
    if (!condition) throw Error{code};
}

/// What a pointer argument points to; a null one is refused.
template <typename T>
T& pointee(T* pointer) {
    if (pointer == nullptr) throw Error{hipErrorInvalidValue};
    return *pointer;
}

} // namespace ck_emu
