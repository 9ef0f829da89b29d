// Programs that the launcher's tests run, chosen by name. Each prints the status that its work
// ended with and exits with 0, so any other exit status is the launcher's.
#include "kernels.hpp"

#include <cstdio>
#include <string_view>
#include <tuple>

int main(int argc, char** argv) {
    using kernels::launch;
    const kernels::Addresses kernel = kernels::addresses();
    const std::string_view name = argc > 1 ? argv[1] : "";
    constexpr unsigned count = 64;
    int* x = nullptr;
    hipError_t status = hipMalloc(&x, (name == "copy" ? 2 : 1) * count * sizeof(int));
    if (name == "copy") status = launch(kernel.copy, 2, count, 0, x, x);
    if (name == "overrun") status = launch(kernel.copy, 1, count + 1, 0, x, x);
    if (name == "freed" && hipFree(x) == hipSuccess) status = launch(kernel.copy, 1, 1, 0, x, x);
    if (name == "race" || name == "unawaited") status = launch(kernel.race, 1, 128, 0, x);
    if (name == "unawaited") return 0;
    if (name == "spin") status = launch(kernel.spin, 1, 1, 0, x);
    if (name == "print") status = launch(kernel.print, 1, 2, 0);
    if (name == "assert") status = launch(kernel.expect_one, 1, 1, 0, 2);
    if (name == "missing") status = hipIpcCloseMemHandle(x);
    if (status == hipSuccess) status = hipDeviceSynchronize();
    std::printf("status %s", hipGetErrorName(status));
    std::printf(", then %s", hipGetErrorName(hipDeviceSynchronize()));
    std::ignore = hipDeviceReset();
    std::printf(", after a reset %s\n", hipGetErrorName(hipDeviceSynchronize()));
}
