// The fp64 reference on the GPU, for problems that would keep the CPU busy for minutes.
#include "gemm/device_reference.hpp"

#include "ck_tile/host/device_memory.hpp"

#ifdef __HIP__
#include <hip/hip_runtime.h>
#endif

namespace gemm_example {
namespace {

/// The members of a `GemmResult`.
struct Sums {
    double *value, *magnitude, *squares, *drift;
};

__global__ void multiply_naively(const float* a, const float* b, Sums c, std::size_t m,
                                 std::size_t n, std::size_t k, std::size_t count) {
    const std::size_t threads = std::size_t{gridDim.x} * blockDim.x;
    for (std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count;
         i += threads) {
        const std::size_t row = i / n;
        double sum = 0, magnitude = 0, squares = 0, drift = 0;
        float plain = 0;
        for (std::size_t p = 0; p < k; ++p) {
            const float x = a[row * k + p], y = b[(row / m * k + p) * n + i % n];
            const double product = double{x} * y;
            sum += product;
            magnitude += fabs(product);
            squares += sum * sum;
            plain = fmaf(x, y, plain);
            const bool is_sampled =
                (p + 1) % ck_tile::reference::gemm_drift_interval == 0 || p + 1 == k;
            if (is_sampled && fabsf(plain) < INFINITY) drift = fmax(drift, fabs(plain - sum));
        }
        c.value[i] = sum;
        c.magnitude[i] = magnitude;
        c.squares[i] = squares;
        c.drift[i] = drift;
    }
}

} // namespace

ck_tile::reference::GemmResult multiply_on_device(std::span<const float> a,
                                                  std::span<const float> b, std::size_t m,
                                                  std::size_t n, std::size_t k, std::size_t batch) {
    using ck_tile::DeviceMem;
    const std::size_t count = batch * m * n;
    const DeviceMem a_copy(a), b_copy(b);
    const std::size_t bytes = count * sizeof(double);
    const DeviceMem value(bytes), magnitude(bytes), squares(bytes), drift(bytes);
    const Sums sums{value.GetDeviceBuffer<double>(), magnitude.GetDeviceBuffer<double>(),
                    squares.GetDeviceBuffer<double>(), drift.GetDeviceBuffer<double>()};
    multiply_naively<<<std::min<std::size_t>(count / 256 + 1, 4096), 256>>>(
        a_copy.GetDeviceBuffer<float>(), b_copy.GetDeviceBuffer<float>(), sums, m, n, k, count);
    ck_tile::runtime::check(ck_tile::runtime::last_error(), "launching the reference");

    ck_tile::reference::GemmResult result(count, k);
    value.FromDevice(result.value.data());
    magnitude.FromDevice(result.magnitude.data());
    squares.FromDevice(result.squares.data());
    drift.FromDevice(result.drift.data());
    return result;
}

} // namespace gemm_example
