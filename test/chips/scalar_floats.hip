// What gfx115x adds to its family: floating point on the scalar unit, and scalar operands of DPP.
#include <hip/hip_runtime.h>

#include <cstdio>

constexpr int results = 8;

__global__ void compute([[maybe_unused]] float* out, [[maybe_unused]] float x,
                        [[maybe_unused]] float y) {
#if defined(__gfx1151__)
    float s[results - 1] = {0, 0, 1};
    asm("s_add_f32 %0, %1, %2" : "=s"(s[0]) : "s"(x), "s"(y));
    asm("s_max_f32 %0, %1, %2" : "=s"(s[1]) : "s"(x), "s"(y));
    asm("s_fmac_f32 %0, %1, %2" : "+s"(s[2]) : "s"(x), "s"(y));
    asm("s_fmaak_f32 %0, %1, %2, 0x41200000" : "=s"(s[3]) : "s"(x), "s"(y));
    asm("s_cvt_i32_f32 %0, %1\n s_cvt_f32_i32 %0, %0" : "=s"(s[4]) : "s"(y));
    asm("s_cvt_f16_f32 %0, %1\n s_mul_f16 %0, %0, %0\n s_cvt_f32_f16 %0, %0" : "=s"(s[5]) : "s"(y));
    asm("s_cmp_lt_f32 %2, %1\n s_cselect_b32 %0, 4.0, 0" : "=s"(s[6]) : "s"(x), "s"(y) : "scc");
    float shifted;
    asm("v_add_f32_e64_dpp %0, %1, %2 row_share:3 row_mask:0xf bank_mask:0xf"
        : "=v"(shifted)
        : "v"(static_cast<float>(threadIdx.x)), "s"(x));
    if (threadIdx.x != 0) return;
    for (int i = 0; i < results - 1; ++i) out[i] = s[i];
    out[results - 1] = shifted;
#endif
}

int main() {
    const float expected[results] = {-1, 1.5F, -2.75F, 6.25F, -2, 6.25F, 4, 4.5F};
    float* found = nullptr;
    if (hipHostMalloc(&found, sizeof expected) != hipSuccess) return 1;
    compute<<<1, 32>>>(found, 1.5F, -2.5F);
    if (hipDeviceSynchronize() != hipSuccess) return 1;
    int wrong = 0;
    for (int i = 0; i < results; ++i) {
        if (found[i] == expected[i]) continue;
        std::printf("result %d is %g, not %g\n", i, found[i], expected[i]);
        ++wrong;
    }
    return wrong != 0;
}
