// The current device's chip, as a string.
#pragma once

#include "ck_tile/host/runtime.hpp"

#include <string>

namespace ck_tile {

/// "gfx942", "gfx1151" or "sm_90a"; empty if there is no device.
inline std::string get_device_name() {
    runtime::device_info device{};
    return runtime::get_device_info(&device) == runtime::success ? device.arch : "";
}

} // namespace ck_tile
