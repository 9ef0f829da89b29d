#include "numeric/convert_kernels.hpp"

#include "ck_tile/core/arch/convert.hpp"

#ifdef __HIP__
#include <hip/hip_runtime.h>
#endif

using namespace ck_tile;

template <class To, class From>
__global__ void convert_kernel(Path path, To* out, const From* in) {
    const auto first = (blockIdx.x * threads_per_block + threadIdx.x) * elements_per_thread;
    From source[elements_per_thread];
    To result[elements_per_thread];
    for (int i = 0; i < elements_per_thread; ++i) source[i] = in[first + i];
    if (path == Path::packed)
        convert_elements(result, source);
    else if (path == Path::packed_moderate)
        convert_elements<value_range::moderate>(result, source);
    else
        for (int i = 0; i < elements_per_thread; ++i) result[i] = type_convert<To>(source[i]);
    for (int i = 0; i < elements_per_thread; ++i) out[first + i] = result[i];
}

template <class To, class From>
void convert_on_device(Path path, To* out, const From* in, int blocks) {
    convert_kernel<<<blocks, threads_per_block>>>(path, out, in);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type
#define BOTH_WAYS(T)                                                                               \
    template void convert_on_device(Path, T*, const float*, int);                                  \
    template void convert_on_device(Path, float*, const T*, int)
// NOLINTEND(bugprone-macro-parentheses)

BOTH_WAYS(half_t);
BOTH_WAYS(bf16_t);
BOTH_WAYS(fp8_fnuz_t);
BOTH_WAYS(bf8_fnuz_t);
BOTH_WAYS(fp8_ocp_t);
BOTH_WAYS(bf8_ocp_t);
template void convert_on_device(Path, fp8_ocp_t*, const half_t*, int);
template void convert_on_device(Path, bf16_t*, const fp8_fnuz_t*, int);
template void convert_on_device(Path, int8_t*, const half_t*, int);
