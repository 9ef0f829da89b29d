// The scratch memory that a caller lends to an operator.
#pragma once

#include <cstddef>

namespace ck_tile {

/// Device memory, aligned to 16 bytes. Its contents do not matter, before or after a call.
struct device_workspace {
    void* data = nullptr;
    std::size_t bytes = 0;
};

} // namespace ck_tile
