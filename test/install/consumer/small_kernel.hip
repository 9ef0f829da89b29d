// The least that needs the headers, the target list and a device.
#include <ck_tile/core/arch/convert.hpp>
#include <ck_tile/host/device_memory.hpp>

#ifdef __HIP__
#include <hip/hip_runtime.h>
#endif

__global__ void encode(ck_tile::fp8_t* out, float x) {
    *out = ck_tile::type_convert<ck_tile::fp8_t>(x);
}

int main() try {
    ck_tile::fp8_t result{};
    const ck_tile::DeviceMem memory(sizeof result);
    encode<<<1, 1>>>(memory.GetDeviceBuffer<ck_tile::fp8_t>(), 144);
    memory.FromDevice(&result);
    return result == 144 ? 0 : 1;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
}
