// Built with -O0: real calls, a stack in scratch, and flat pointers to it. It needs none of HIP's
// device functions.
#include "../expressions.hpp"

#include <hip/hip_runtime_api.h>

extern "C" __attribute__((global, visibility("default"))) void
evaluate_unoptimised(const Inputs* in, u64* out) {
    const unsigned i = __builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x();
    out += i * max_expressions;
    all_expressions(in[i], [&](const char*, u64 bits) { *out++ = bits; });
}
