// The kernels and variables of kernels.hip, as plain C++ can name them.
#pragma once

#include <hip/hip_runtime_api.h>

namespace kernels {

/// Padded in the middle and at the end.
struct Mixed {
    char letter;
    double real;
    short small;
};

struct Addresses {
    const void* accumulate; ///< (int* x, int digit): *x = 10 * *x + digit
    const void* copy;       ///< (int* to, const int* from), one element for each thread
    const void* geometry;   ///< (unsigned* out): gridDim, blockDim, then a count of the threads
    const void* mixed;      ///< (char, Mixed, short, double* out): the sum of all of them
    const void* reverse;    ///< (int* x), through dynamic LDS; at most 128 threads
    const void* staged;     ///< (int* x), with 16 KiB of static LDS
    const void* arrivals;   ///< (int* log): log[++log[0]] = blockIdx.x
    const void* variables;  ///< (int* out): *out = table[1] + ++managed
    const void* print;      ///< ()
    const void* expect_one; ///< (int): asserts that it is 1
    const void* race;       ///< (int* out): two waves share LDS with no barrier
    const void* spin;       ///< (int* flag): waits for it to be 0
    const void* table;      ///< int[4], initially 1, 2, 3, 4
    int* managed;           ///< initially 40
};
Addresses addresses();

/// Launches `accumulate` by the <<<...>>> syntax.
void accumulate(int* x, int digit, hipStream_t stream);

template <typename... Arguments>
hipError_t launch(const void* kernel, dim3 grid, dim3 block, std::size_t lds_bytes,
                  Arguments... arguments) {
    void* pointers[] = {static_cast<void*>(&arguments)..., nullptr};
    return hipLaunchKernel(kernel, grid, block, pointers, lds_bytes, nullptr);
}

} // namespace kernels
