// How the kernels of these tests are launched. Each is written once, for the target being compiled.
#pragma once

#include "ck_tile/core.hpp"
#include "ck_tile/host/launch.hpp"

namespace tile_test {

/// Blocks of 256 threads.
template <class Kernel, class... Arguments>
void launch(dim3 grid, const Arguments&... arguments) {
    ck_tile::launch_kernel({}, ck_tile::make_kernel<256, 1>(Kernel{}, grid, 256, 0, arguments...));
}

/// One block of so many of the device's warps.
template <class Kernel, class... Arguments>
void launch_warps(int warps, const Arguments&... arguments) {
    const int threads = warps * ck_tile::runtime::current_device().warp_size;
    ck_tile::launch_kernel({}, ck_tile::make_kernel<512, 1>(Kernel{}, 1, threads, 0, arguments...));
}

} // namespace tile_test
