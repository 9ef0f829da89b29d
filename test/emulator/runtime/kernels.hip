#include "kernels.hpp"

#include <hip/hip_runtime.h>

#include <cassert>

namespace kernels {

__device__ int table[4] = {1, 2, 3, 4};
__managed__ int managed = 40;

__global__ void accumulate_digit(int* x, int digit) { *x = 10 * *x + digit; }

__global__ void copy(int* to, const int* from) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    to[i] = from[i];
}

__global__ void geometry(unsigned* out) {
    const unsigned sizes[] = {gridDim.x, gridDim.y, gridDim.z, blockDim.x, blockDim.y, blockDim.z};
    if (atomicAdd(out + 6, 1) == 0)
        for (int i = 0; i < 6; ++i) out[i] = sizes[i];
}

__global__ void mixed(char first, Mixed middle, short last, double* out) {
    *out = first + middle.letter + middle.real + middle.small + last;
}

__global__ __launch_bounds__(128) void reverse(int* x) {
    extern __shared__ int dynamic[];
    dynamic[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    x[threadIdx.x] = dynamic[blockDim.x - 1 - threadIdx.x];
}

__global__ void staged(int* x) {
    __shared__ int stage[4096];
    stage[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    x[threadIdx.x] = stage[threadIdx.x ^ 1];
}

__global__ void arrivals(int* log) { log[atomicAdd(log, 1) + 1] = blockIdx.x; }

__global__ void variables(int* out) { *out = table[1] + ++managed; }

__global__ void print() {
    printf("lane %u: %d %5.2f %s %c %llx %*d %%\n", threadIdx.x, -7, 1.5,
           "a string that is longer than the fifty-six bytes of one packet", 'z', 1ULL << 40, 4, 9);
}

__global__ void expect_one(int value) { assert(value == 1); }

__global__ void race(int* out) {
    __shared__ int exchange[128];
    exchange[threadIdx.x] = threadIdx.x;
    *out = exchange[127 - threadIdx.x];
}

__global__ void spin(int* flag) {
    while (atomicAdd(flag, 0) != 0) {
    }
}

Addresses addresses() {
    const auto stub = [](auto* kernel) { return reinterpret_cast<const void*>(kernel); };
    return {stub(accumulate_digit),
            stub(copy),
            stub(geometry),
            stub(mixed),
            stub(reverse),
            stub(staged),
            stub(arrivals),
            stub(variables),
            stub(print),
            stub(expect_one),
            stub(race),
            stub(spin),
            &table,
            &managed};
}

void accumulate(int* x, int digit, hipStream_t stream) {
    accumulate_digit<<<1, 1, 0, stream>>>(x, digit);
}

} // namespace kernels
