// From a launch call's arguments to work for the engine.
#pragma once

#include "runtime/device.hpp"

namespace ck_emu {

struct LaunchRequest {
    hipFunction_t function = nullptr;
    dim3 grid;
    dim3 block;
    std::size_t dynamic_lds_bytes = 0;
    void** parameters = nullptr; ///< A pointer to each argument, or else:
    void** extra = nullptr;      ///< HIP_LAUNCH_PARAM_* pairs that give them packed.
    /// HIP's runtime calls and its module calls refuse a bad shape with different codes.
    hipError_t bad_shape = hipErrorInvalidConfiguration;
};

/// Checks the launch limits and copies the arguments, which the caller may then destroy.
Work prepare_launch(Device& device, const LaunchRequest& request);

/// How many such workgroups fit on a compute unit at once.
int resident_blocks(const Device& device, const Kernel& kernel, unsigned block_size,
                    std::size_t dynamic_lds_bytes);

} // namespace ck_emu
