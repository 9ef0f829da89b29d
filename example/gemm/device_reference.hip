// The fp64 reference on the GPU, for problems that would keep the CPU busy for minutes.
#include "gemm/instances.hpp"

#include "ck_tile/host/device_memory.hpp"

#ifdef __HIP__
#include <hip/hip_runtime.h>
#endif

namespace gemm_example {
namespace {

__global__ void multiply_naively(const float* a, const float* b, double* value, double* magnitude,
                                 std::size_t m, std::size_t n, std::size_t k, std::size_t count) {
    const std::size_t threads = std::size_t{gridDim.x} * blockDim.x;
    for (std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count;
         i += threads) {
        const std::size_t row = i / n;
        double sum = 0, absolute_sum = 0;
        for (std::size_t p = 0; p < k; ++p) {
            const double product = double{a[row * k + p]} * b[(row / m * k + p) * n + i % n];
            sum += product;
            absolute_sum += fabs(product);
        }
        value[i] = sum;
        magnitude[i] = absolute_sum;
    }
}

} // namespace

ck_tile::reference::GemmResult multiply_on_device(std::span<const float> a,
                                                  std::span<const float> b, std::size_t m,
                                                  std::size_t n, std::size_t k, std::size_t batch) {
    using ck_tile::DeviceMem;
    const std::size_t count = batch * m * n;
    const DeviceMem a_copy(a), b_copy(b);
    const DeviceMem value(count * sizeof(double)), magnitude(count * sizeof(double));
    multiply_naively<<<std::min<std::size_t>(count / 256 + 1, 4096), 256>>>(
        a_copy.GetDeviceBuffer<float>(), b_copy.GetDeviceBuffer<float>(),
        value.GetDeviceBuffer<double>(), magnitude.GetDeviceBuffer<double>(), m, n, k, count);
    ck_tile::runtime::check(ck_tile::runtime::last_error(), "launching the reference");

    ck_tile::reference::GemmResult result{std::vector<double>(count), std::vector<double>(count)};
    value.FromDevice(result.value.data());
    magnitude.FromDevice(result.magnitude.data());
    return result;
}

} // namespace gemm_example
