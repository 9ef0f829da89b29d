// Packed conversions reach the packed instructions, and Philox its wide multiplies.
#include "ck_tile/core/arch/convert.hpp"
#include "ck_tile/core/numeric/philox.hpp"

#ifdef __HIP__
#include <hip/hip_runtime.h>
#endif

using namespace ck_tile;

template <class T>
struct alignas(4 * sizeof(T)) Four {
    T element[4];
};

template <value_range Range, class To>
CK_TILE_DEVICE void convert(Four<To>* out, const Four<float>* in) {
    const Four<float> source = in[threadIdx.x];
    Four<To> result;
    convert_elements<Range>(result.element, source.element);
    out[threadIdx.x] = result;
}

// AMD-LABEL: probabilities_to_bf16:
// GFX942-NOT: {{v_pk_|v_cndmask}}
// GFX942-COUNT-4: v_fma
// GFX942-NOT: {{v_pk_|v_cndmask}}
// GFX950-COUNT-2: v_cvt_pk_bf16_f32
// AMD: s_endpgm
// PTX-LABEL: .entry probabilities_to_bf16
// PTX-COUNT-2: cvt.rn.bf16x2.f32
extern "C" __global__ void probabilities_to_bf16(Four<bf16_t>* out, const Four<float>* in) {
    convert<value_range::moderate>(out, in);
}

// AMD-LABEL: saturate_to_fp8:
// AMD: v_med3_f32
// AMD-COUNT-2: v_cvt_pk_fp8_f32
// AMD-NOT: v_cvt_pk_fp8_f32
// AMD: s_endpgm
// PTX-LABEL: .entry saturate_to_fp8
// PTX-COUNT-2: cvt.rn.satfinite.e4m3x2.f32
extern "C" __global__ void saturate_to_fp8(Four<fp8_t>* out, const Four<float>* in) {
    convert<value_range::any>(out, in);
}

// AMD-LABEL: philox_per_lane:
// AMD-COUNT-14: v_mad_u64_u32
// AMD-NOT: v_m{{ul|ad}}_
// AMD: s_endpgm
extern "C" __global__ void philox_per_lane(philox_block* blocks, uint64_t key) {
    blocks[threadIdx.x] = philox4x32<7>(blocks[threadIdx.x], key);
}

// AMD-LABEL: philox_uniform:
// AMD-NOT: v_m{{ul|ad}}_
// AMD: s_endpgm
extern "C" __global__ void philox_uniform(philox_block* out, philox_block counter, uint64_t key) {
    *out = philox4x32<7>(counter, key);
}
